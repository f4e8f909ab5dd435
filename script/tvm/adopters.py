"""What the members of TVM's languages mean in a definition, when they were read outside it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from ...ir.foreign import ADOPTERS, adopt, system_of
from ...parser import Inline
from .. import relax, tirx
from ..meta import MetaVar
from .languages import IR, LANGUAGES, RELAX, TILE, TIRX, LanguageModule, SignatureType
from .native import DtypeConstructor, ScriptMacro, dist, meta_var, relax_entry, tirx_entry


def _language(module: ModuleType) -> Any:
    language = LANGUAGES.get(getattr(module, "__name__", ""))
    return (language and language.ours) or module


def _function(function: FunctionType) -> Any:
    if system_of(function.__module__) is None:
        return function
    for language in (TIRX, RELAX, TILE, IR):
        if name := language.names.get(id(function)):
            return getattr(language.ours, name)
    cells = function.__closure__ or ()
    if len(cells) == 1 and isinstance(macro := cells[0].cell_contents, ScriptMacro):
        if "irloom_inline" not in vars(macro):  # TVM's own decorator made this macro.
            macro.irloom_inline = Inline(macro.func, macro.hygienic)
        return macro.irloom_inline
    return function


def _method(method: MethodType) -> Any:
    function = adopt(method.__func__)
    return partial(function, method.__self__) if isinstance(function, Inline) else method


def _fields(ours: Callable[..., Any], *names: str) -> Callable[[Any], Any]:
    """For a description of a type, which keeps the arguments that made it."""
    return lambda proxy: ours(*adopt([getattr(proxy, name) for name in names], fully=True))


def _distributed(proxy: Any) -> Any:
    tensor = proxy.tensor_ty_proxy
    parts = tensor.shape, tensor.dtype, proxy.device_mesh, proxy.placement, tensor.ndim
    return relax.DTensor(*adopt(parts, fully=True))


_TYPES = {
    relax_entry.AnyProxy: relax.Any,
    relax_entry.CallableProxy: relax.Callable,
    relax_entry.ShapeProxy: relax.Shape,
    relax_entry.TensorProxy: relax.Tensor,
    relax_entry.TupleProxy: relax.Tuple,
}

ADOPTERS.update(
    {
        ModuleType: _language,
        LanguageModule: _language,
        FunctionType: _function,
        MethodType: _method,
        type: lambda cls: _TYPES.get(cls, cls),
        SignatureType: lambda both: both.ours,
        DtypeConstructor: lambda constructor: getattr(tirx, constructor._dtype_str),
        meta_var: lambda marked: MetaVar(adopt(marked.value)),
        tirx_entry.BufferProxy: lambda proxy: tirx.Buffer,
        tirx_entry.PtrProxy: lambda proxy: tirx.Ptr,
        relax_entry.TensorProxy: _fields(relax.Tensor, "shape", "dtype", "vdevice", "ndim"),
        relax_entry.ShapeProxy: _fields(relax.Shape, "values", "ndim"),
        relax_entry.TupleProxy: _fields(relax.Tuple, "fields"),
        relax_entry.CallableProxy: _fields(
            relax.Callable, "params", "ret", "purity", "derive_func"
        ),
        dist.DTensorProxy: _distributed,
    }
)
