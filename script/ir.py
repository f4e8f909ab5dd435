"""Modules: `from irloom.script import ir as I`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from ..ir import expr
from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.module import IRModule
from ..ir.site import current
from ..ir.target import DummyGlobalInfo, VDevice, find_vdevice
from ..parser import missing_name, watch_importers
from ..parser.driver import ClassBody, add_setting, class_settings, note_importers, parse_module
from .meta import as_attrs, as_text, meta_var
from .tirx.descriptions import Range

__all__ = [
    "Range",
    "StringImm",
    "dummy_global_info",
    "ir_module",
    "lookup_vdevice",
    "meta_var",
    "module_attrs",
    "module_get_attr",
    "module_global_infos",
    "module_set_attr",
    "pyfunc",
    "vdevice",
]

_UNSUPPORTED = (
    *("GenericConst", "StringType", "decl_function", "def_function", "lookup_name"),
    *("IRModuleFrame", "entry", "frame", "ir", "parser"),
)


if TYPE_CHECKING:
    from .pymodule import BasePyModule

    _Runnable = TypeVar("_Runnable", bound=BasePyModule)

    class _Module(IRModule):
        """In its own functions, a module's name reaches the others as attributes."""

        def __getattr__(self, name: str) -> Any: ...

    class _Decorator(Protocol):
        @overload
        def __call__(self, mod: type[_Runnable], /) -> type[_Runnable]: ...
        @overload
        def __call__(self, mod: Callable[..., Any], /) -> _Module: ...


@overload
def ir_module(mod: type[_Runnable], /) -> type[_Runnable]: ...
@overload
def ir_module(mod: Callable[..., Any], /) -> _Module: ...
@overload
def ir_module(
    mod: None = None, check_well_formed: bool = True, s_tir: bool = False
) -> _Decorator: ...
def ir_module(mod: object = None, check_well_formed: bool = True, s_tir: bool = False) -> Any:
    """Parse a class into a module. As in TVM, `s_tir` counts only on each `prim_func`."""
    if mod is None:
        return partial(ir_module, check_well_formed=check_well_formed)
    try:
        body = ClassBody.of(mod)
        module = parse_module(body, check_well_formed)
    except DiagnosticError as problem:
        raise problem.with_traceback(None) from None  # Our frames say nothing about the program.
    if body.bases in ([], (object,)):
        return module
    from .pymodule import BasePyModule, module_class

    runnable = any(isinstance(base, type) and issubclass(base, BasePyModule) for base in body.bases)
    return module_class(module, mod) if runnable else module


def module_attrs(attrs: dict[str, Any]) -> None:
    """In a module's class, add attributes to the module."""
    add_setting("attrs", as_attrs(attrs), "`I.module_attrs`")


def module_get_attr(attr_key: str) -> Any:
    """In a module's class, an attribute that has been set above, or None."""
    return _so_far(class_settings("`I.module_get_attr`"), "attrs").get(as_text(attr_key, "a key"))


def module_set_attr(attr_key: str, attr_value: object, allow_overwrite: bool = False) -> None:
    """In a module's class, set one attribute. None sets nothing."""
    settings, added = class_settings("`I.module_set_attr`"), as_attrs({attr_key: attr_value})
    if allow_overwrite:
        for position, (field, values) in enumerate(settings):
            if field == "attrs" and attr_key in values:
                settings[position] = field, {k: v for k, v in values.items() if k != attr_key}
    if attr_value is not None:
        settings.append(("attrs", added))


def lookup_vdevice(target_kind: str | None = None, device_index: int = -1) -> VDevice:
    """One of the module's virtual devices of a kind such as "cuda"; of any, for "vdevice"."""
    cursor = current()
    builder = cursor and cursor.builder
    module = getattr(builder, "enclosing_module", None) or getattr(builder, "module", None)
    what = "`I.lookup_vdevice`"
    infos = module.global_infos if module else _so_far(class_settings(what), "global_infos")
    return find_vdevice(infos, f"{target_kind}:{device_index}")


def _so_far(settings: Sequence[Any], wanted: str) -> dict[str, Any]:
    return {k: v for field, values in settings if field == wanted for k, v in values.items()}


def module_global_infos(global_infos: dict[str, Sequence[Any]]) -> None:
    """In a module's class, list what its functions can refer to, such as `"vdevice": [...]`."""
    infos = as_attrs(global_infos)
    for key, listed in infos.items():
        if not isinstance(listed, tuple):
            raise error("bad-argument", f"{key!r} must have a list").about(global_infos[key])
    add_setting("global_infos", infos, "`I.module_global_infos`")


def vdevice(target: object = None, vdevice_id: int = 0, memory_scope: str = "global") -> VDevice:
    """A device that tensors can be placed on."""
    if type(vdevice_id) is not int:
        raise error("not-an-integer", "a device's id must be an integer").about(vdevice_id)
    return VDevice(target, vdevice_id, as_text(memory_scope, "a scope"))


def dummy_global_info() -> DummyGlobalInfo:
    """A placeholder among a module's global infos."""
    return DummyGlobalInfo()


def StringImm(value: str) -> expr.StringImm:
    """A string as an expression."""
    return expr.StringImm(as_text(value, "the value"))


if TYPE_CHECKING:
    from .pymodule import pyfunc
else:

    def __getattr__(name: str) -> Any:
        if name == "pyfunc":
            from .pymodule import pyfunc

            return pyfunc
        raise missing_name("I", name, __all__, unsupported=_UNSUPPORTED)


note_importers("irloom.script")
watch_importers(__name__)
