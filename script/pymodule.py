"""Modules with Python members: `@I.pyfunc`, and classes that derive from `BasePyModule`."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ..ir.data import Attrs
from ..ir.display.diagnostics import error
from ..ir.expr import IntImm, Var, describe
from ..ir.module import IRModule
from ..ir.numbers.numpy_dtypes import numpy_dtype
from ..ir.pyfunc import Live, PyFunc, movable_lines
from ..ir.relax.nodes import Function
from ..ir.site import Mark, TextOrigin, current
from ..ir.tirx.nodes import PrimFunc
from ..parser import Binding, Deferred, locate
from ..parser.driver import UNBOUND, Closure, Scope, being_defined, unwrap


def pyfunc(func: Callable[..., Any]) -> Any:
    """Keep a method of a module's class as Python. From untrusted text, only its text is kept."""
    if isinstance(func, Closure):
        tree, origin = func.tree, func.origin
    else:
        try:
            site = being_defined(func)  # The text includes the decorators that wrap the function.
            found = locate(site.function if site else unwrap(func))
        except TypeError:
            message = f"`I.pyfunc` decorates a `def`, not {describe(func)}"
            raise error("bad-definition", message) from None
        tree, origin = found.tree, TextOrigin(found.source)
    if not isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef):
        raise error("bad-definition", "`I.pyfunc` decorates a `def`")
    member = PyFunc(tree.name, _source(tree, origin), at=Mark(tree, origin))
    if not isinstance(func, Closure):
        return member.replace(live=Live(func))
    if func.policy.trusted:
        return member.replace(live=Live(member.compiled(_TextGlobals(func.scope))))
    return member


pyfunc.keeps_text = True  # type: ignore[attr-defined]


def _source(tree: Any, origin: TextOrigin) -> str:
    """The definition from its second decorator on, without its indentation."""
    source = origin.source
    first = tree.decorator_list[0].end_lineno + 1 if tree.decorator_list else tree.lineno
    while first < tree.lineno and not source.line(first).lstrip().startswith("@"):
        first += 1
    lines = [source.line(number) for number in range(first, tree.end_lineno + 1)]
    indentation = source.line(tree.lineno)[: tree.col_offset]
    return "\n".join(line.removeprefix(indentation) for line in movable_lines(lines, tree, first))


class _TextGlobals(dict[str, Any]):
    """The names of a trusted text, as the globals of a Python function in it."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __missing__(self, name: str) -> Any:
        value = self._scope.find(name)
        if value is UNBOUND:
            return vars(builtins)[name]
        return value.read() if type(value) is Binding else value


def module_class(module: IRModule, given: object) -> Any:
    """What `ir_module` gives for a subclass of `BasePyModule`: the class or, in text, its IR."""
    module = module.replace(attrs=Attrs({**module.attrs, "base_py_module": True}))
    if not isinstance(given, type):
        return module
    for name, member in {**module.functions, "ir_module": module}.items():
        setattr(given, name, member)
    return given


class BasePyModule:
    """Base of modules that run. Each function is a method of an instance, on NumPy arrays.

    `ir_module` is the IR. `device` and `target` are accepted as in TVM, and must mean the CPU.
    `BasePyModule(module)` runs a module that has no class of its own.
    """

    ir_module: IRModule
    exposed: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, *args: Any, device: object = None, target: object = None, **options: Any
    ) -> None:
        if policy := getattr(current(), "policy", None):
            policy.permit("running a module")
        from ..runtime import build

        if args and isinstance(args[0], IRModule):
            self.ir_module, args = args[0], args[1:]
        if not hasattr(self, "ir_module"):
            raise TypeError(
                f"{type(self).__name__} needs the decorator `@I.ir_module`, or a module"
            )
        for place in (*args, device, target):
            _require_cpu(place)
        self.pyfuncs: dict[str, Callable[..., Any]] = {}
        for name, member in self.ir_module.items():
            if isinstance(member, PyFunc):
                self.add_python_function(name, member.bound(self, options.get("trusted", False)))
        for name, function in (options.get("externs") or {}).items():
            self.pyfuncs.setdefault(name, function)
        self._members, self._options = dict(self.pyfuncs), options
        self._built = build(self.ir_module, **{**options, "externs": self.pyfuncs})
        for kind in ("tirx", "relax"):
            for name in self.list_functions()[kind]:
                setattr(self, name, self._built[name])

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """All but what `__init__` makes from the module, which a copy makes for itself."""
        made = {"_built", "_members", "pyfuncs", *self.pyfuncs, *self.ir_module}
        added = {name: f for name, f in self.pyfuncs.items() if f is not self._members.get(name)}
        return {name: value for name, value in vars(self).items() if name not in made}, added

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        vars(self).update(state[0])
        BasePyModule.__init__(self, **self._options)
        for name, function in state[1].items():
            self.add_python_function(name, function)

    def __class_getitem__(cls, name: str) -> Any:
        return cls.ir_module[name]

    @property
    def ir_mod(self) -> IRModule:
        """TVM's name for `ir_module`."""
        return self.ir_module

    def add_python_function(self, name: str, func: Callable[..., Any]) -> None:
        """Make `func` callable as a method, by `call_py_func`, and from Relax functions."""
        self.pyfuncs[name] = func
        setattr(self, name, func)

    def get_function(self, name: str) -> Callable[..., Any] | None:
        """The function of this name, or None."""
        return getattr(self, name) if name in self.pyfuncs or name in self.ir_module else None

    def list_functions(self) -> dict[str, list[str]]:
        """The names of the functions, under "tirx", "relax" and "python"."""
        members = self.ir_module.items()
        return {
            "tirx": [name for name, member in members if isinstance(member, PrimFunc)],
            "relax": [name for name, member in members if isinstance(member, Function)],
            "python": list(self.pyfuncs),
        }

    def call_tir(self, tir_func: object, args: object, out_ty: object) -> Any:
        """Allocate outputs of `out_ty`, call a kernel with `args` and them, and give them."""
        names = self.list_functions()["tirx"]
        name = next((n for n in names if tir_func is getattr(self, n) or tir_func == n), None)
        if name is None:
            raise ValueError(
                f"{tir_func!r} is not one of this module's kernels: {', '.join(names)}"
            )
        inputs = _listed(args)
        sizes = {
            dim.name: extent
            for param, value in zip(self.ir_module[name].params, inputs, strict=False)
            for dim, extent in zip(
                getattr(param, "shape", ()), getattr(value, "shape", ()), strict=False
            )
            if isinstance(dim, Var)
        }
        return _call_with_outputs(getattr(self, name), inputs, out_ty, sizes)

    def call_dps_packed(self, func_name: str, args: object, out_ty: object) -> Any:
        """Like `call_tir`, for a Python function that fills in its last arguments."""
        return _call_with_outputs(self._python(func_name), _listed(args), out_ty, {})

    def call_py_func(self, func_name: str, args: object) -> Any:
        """Call a Python member by its name."""
        return self._python(func_name)(*_listed(args))

    def _python(self, name: str) -> Callable[..., Any]:
        if name not in self.pyfuncs:
            raise ValueError(f"no Python function is called {name!r}; see `add_python_function`")
        return self.pyfuncs[name]

    class _OfModule:
        """A method of the module, on the class and on its instances."""

        def __set_name__(self, owner: type, name: str) -> None:
            self._name = name

        def __get__(self, instance: object, owner: type) -> Any:
            holder: Any = owner if instance is None else instance
            return getattr(holder.ir_module, self._name)

    script = _OfModule()
    show = _OfModule()
    explore = _OfModule()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def _require_cpu(place: object) -> None:
    if place is None or getattr(place, "device_type", None) == 1:
        return
    kind = getattr(place, "kind", place)
    if not str(getattr(kind, "name", kind)).startswith(("cpu", "llvm")):
        raise ValueError(f"irloom runs modules on the CPU only, not on {place!r}")


def _listed(values: object) -> Sequence[Any]:
    return values if isinstance(values, tuple | list) else [values]


def _call_with_outputs(
    function: Callable[..., Any], inputs: Sequence[Any], out_ty: Any, sizes: dict[str, int]
) -> Any:
    import numpy

    outputs = []
    for ty in _listed(out_ty):
        shape, dtype = (
            ty.args[:2] if isinstance(ty, Deferred) and len(ty.args) > 1 else (None, None)
        )
        if not isinstance(shape, tuple | list) or dtype is None:
            raise TypeError(f"an output needs `R.Tensor(shape, dtype)`, not {describe(ty)}")
        outputs.append(numpy.zeros([_extent(dim, sizes) for dim in shape], numpy_dtype(dtype)))
    arrays = [numpy.asarray(x, order="C") if type(x) is numpy.ndarray else x for x in inputs]
    function(*arrays, *outputs)
    return outputs[0] if len(outputs) == 1 else outputs


def _extent(dim: object, sizes: dict[str, int]) -> int:
    """A number, or the size that the inputs give to the kernel's dimension of the same name."""
    if isinstance(dim, IntImm) or (hasattr(dim, "__index__") and not hasattr(dim, "ty")):
        return int(dim)
    name = dim if isinstance(dim, str) else getattr(dim, "__name__", getattr(dim, "name", None))
    if name not in sizes:
        raise ValueError(f"the inputs do not give the dimension {dim!r}: write it as a number")
    return sizes[name]
