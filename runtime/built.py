"""`build`, and the callable module that it returns."""

from __future__ import annotations

import importlib
import importlib.util
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple, Self, get_args

from ..ir.expr import describe
from ..ir.module import IRModule
from ..ir.node import Node
from ..ir.passes import normalize
from ..ir.pyfunc import PyFunc
from ..ir.relax.nodes import ExternFunc, Function
from ..ir.relax.normalize import has_nested_calls
from ..ir.tirx.nodes import PrimFunc
from .core import guards
from .core import nodes as core
from .core.guards import report
from .direct import Direct
from .errors import cannot_run
from .extensions import lowered
from .graph import Closure, Graphs
from .graph.weights import select_weights, with_weights
from .lowering import lower
from .sanitizer import fillings, requested_checks

Backend = Literal["auto", "python", "llvm"]
"""But for "auto", each names a folder of `runtime` that exports `compile_program`."""
Externs = Mapping[str, Callable[..., Any]]


class _Options(NamedTuple):
    backend: Backend
    externs: Externs
    trusted: bool
    optimize_guards: bool
    checks: bool
    sanitize: frozenset[str] = frozenset()
    timeout: float | None = None


def build(
    obj: object,
    backend: Backend = "auto",
    *,
    externs: Externs | None = None,
    trusted: bool = False,
    optimize_guards: bool = True,
    checks: bool = True,
    sanitize: bool | str | Iterable[str] = False,
    timeout: float | None = None,
) -> BuiltModule:
    """Make a module or a function callable on NumPy arrays, DLPack tensors and numbers.

    "auto" is "llvm" if llvmlite is installed. `externs` supplies the functions that are called by
    name, and `trusted` lets an `I.pyfunc` that is only text run. `optimize_guards=False` keeps
    every guard; `checks=False` makes none for indices and divisors, so a bad one may crash.

    `sanitize=True` raises a `DiagnosticError` at the first race, unwritten read or undeclared
    access; naming "non-finite" or "overflow" adds those checks. A call of a kernel that runs for
    more than `timeout` seconds raises `TimeoutError`.
    """
    if backend not in get_args(Backend):
        *others, last = (f'"{name}"' for name in get_args(Backend))
        raise ValueError(f"the back end is {', '.join(others)} or {last}, not {backend!r}")
    source = lowered(getattr(obj, "ir_module", obj) if not isinstance(obj, Node) else obj)
    if not isinstance(source, IRModule | PrimFunc | Function):
        hint = "; `irloom.parse` reads text" if isinstance(obj, str) else ""
        hint = "; give its class a `lower` method" if isinstance(obj, Node) else hint
        raise TypeError(f"`build` takes a module or a function of IR, not {describe(obj)}{hint}")
    if has_nested_calls(source):
        source = normalize(source)
    externs = {} if externs is None else externs
    for name, function in externs.items():
        if not callable(function):
            raise TypeError(f"the extern {name!r} must be callable, not {describe(function)}")
    if timeout is not None and (
        isinstance(timeout, bool) or not isinstance(timeout, Real) or not timeout > 0
    ):
        raise ValueError(f"`timeout` is a positive number of seconds, not {timeout!r}")
    wanted = requested_checks(sanitize)
    options = _Options(
        backend, externs, trusted, optimize_guards, checks or bool(wanted), wanted, timeout
    )
    return BuiltModule(source, options)


def _back_end(name: Backend) -> Any:
    has_llvm = name in ("auto", "llvm") and importlib.util.find_spec("llvmlite") is not None
    if name == "llvm" and not has_llvm:
        raise ImportError("the llvm back end needs llvmlite: install irloom with its `llvm` extra")
    chosen = "llvm" if has_llvm else "python" if name == "auto" else name
    return importlib.import_module(f".{chosen}", __package__)


class BuiltFunction(Direct):
    """One function of a built module."""

    module: BuiltModule
    __name__: str

    def __new__(cls, module: BuiltModule, name: str, function: Callable[..., Any]) -> Self:
        self = super().__new__(cls, function)
        self.module, self.__name__ = module, name
        return self

    def explain(self) -> str:
        """Which guards remain in this kernel, and why."""
        return self.module.explain(self.__name__)

    def bind(
        self,
        weights: Mapping[Any, Any],
        *,
        inputs: int | None = None,
        prefix: str = "",
        cast: bool = False,
    ) -> BoundFunction:
        """This Relax function, with the parameters that `weights` names already given.

        `{"fc1.weight": w}` and `{"fc1": {"weight": w}}` both name `fc1_weight`. Every parameter
        after the first `inputs` (by default, the "num_input" attribute or 1) must be there.
        Only names under `prefix` count, without it. `cast` converts weights of another dtype.
        """
        if not isinstance(self._callee, Closure):
            raise TypeError(f"`{self.__name__}` is not a Relax function, so it takes no weights")
        function = self._callee.function
        return BoundFunction(self, select_weights(function, weights, inputs, prefix, cast))

    def __reduce__(self) -> tuple[Any, ...]:
        return BuiltModule.__getitem__, (self.module, self.__name__)

    def __repr__(self) -> str:
        return f"<built function {self.__name__} ({self.module.backend})>"


class BoundFunction(Direct):
    """A Relax function with weights. It takes the other parameters."""

    _built: BuiltFunction
    _weights: dict[int, Any]

    def __new__(cls, built: BuiltFunction, weights: dict[int, Any]) -> Self:
        self = super().__new__(cls, with_weights(built._callee, weights))
        self._built, self._weights = built, weights
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundFunction, (self._built, self._weights)

    def __repr__(self) -> str:
        return f"<built function {self._built.__name__}, with weights>"


class BuiltModule(Direct):
    """Functions by name. Calling it calls its only public function, or else `main`."""

    backend: str
    _source: IRModule | PrimFunc | Function
    _options: _Options
    _aliases: dict[str, str]
    _program: core.Program
    _guards: dict[str, int]
    _functions: dict[str, BuiltFunction]

    def __new__(cls, source: IRModule | PrimFunc | Function, options: _Options) -> Self:
        members = source.functions if isinstance(source, IRModule) else {source.name: source}
        back_end = _back_end(options.backend)
        backend = back_end.__name__.rpartition(".")[2]
        graphs = Graphs(options.externs, compiles=backend == "llvm")
        graphs.prepare(members, late_externs="base_py_module" in source.attrs)
        program = lower(
            source, options.externs, options.checks, graphs.referenced, options.sanitize
        )
        graphs.planner.entries = program.entries
        made = {name: report.count_guards(f) for name, f in program.functions.items()}
        if options.optimize_guards:
            guards.optimize(program)
        callables = graphs.members
        callables |= back_end.compile_program(program, options.timeout)
        for each in fillings(source) if options.sanitize else ():
            graphs.filling[each] = callables.pop(each.entry)
        for name, member in members.items():
            if isinstance(member, Function):
                callables[name] = Closure(graphs, member, {})
            elif isinstance(member, ExternFunc):
                if name in graphs.referenced or member.global_symbol in options.externs:
                    callables[name] = graphs.extern(member.global_symbol, member)
            elif not isinstance(member, PrimFunc | PyFunc):
                raise cannot_run(f"`{name}`, which is neither tirx nor Relax,", member)
        runnable = [n for n in callables if isinstance(members[n], PrimFunc | Function)]
        public = [name for name in runnable if "global_symbol" in members[name].attrs] or runnable
        main = public[0] if len(public) == 1 else "main"
        self = super().__new__(cls, callables.get(main) or partial(_ambiguous, public))
        self.backend = backend
        self._source, self._options, self._program, self._guards = source, options, program, made
        for name, member in members.items():
            if isinstance(member, PyFunc):
                callables[name] = options.externs.get(name) or member.bound(self, options.trusted)
        self._functions = {name: BuiltFunction(self, name, f) for name, f in callables.items()}
        self._aliases = {"main": main}
        symbols = {name: members[name].attrs.get("global_symbol") for name in runnable}
        owners = Counter(symbol for symbol in symbols.values() if type(symbol) is str)
        for name, symbol in symbols.items():
            if type(symbol) is str and owners[symbol] == 1:  # A shared one names no function.
                self._aliases[symbol] = name
        return self

    def __getitem__(self, name: Any) -> BuiltFunction:
        name = getattr(name, "name_hint", name)
        found = self._functions.get(name) or self._functions.get(self._aliases.get(name, ""))
        if not found:
            raise KeyError(f"{name!r} was not built; there is {', '.join(self) or 'nothing'}")
        return found

    def __getattr__(self, name: str) -> BuiltFunction:
        if name not in vars(self).get("_functions", ()):
            raise AttributeError(f"a built module has no attribute or function {name!r}")
        return self._functions[name]

    def __contains__(self, name: object) -> bool:
        return name in self._functions

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def bind(
        self,
        weights: Mapping[Any, Any],
        *,
        inputs: int | None = None,
        prefix: str = "",
        cast: bool = False,
    ) -> BoundFunction:
        """The entry point, with weights. See `BuiltFunction.bind`."""
        return self["main"].bind(weights, inputs=inputs, prefix=prefix, cast=cast)

    def explain(self, name: str | None = None) -> str:
        """The guards of each kernel, or of one: how many went, and why each of the rest stays."""
        wanted = None if name is None else self[name].__name__
        texts = [
            report.explain(function, self._guards[key])
            for key, function in self._program.functions.items()
            if wanted in (None, key.partition(".")[0])
        ]
        return "\n".join(texts) or "no kernel, so no guards: Relax checks its values as it runs"

    def __reduce__(self) -> tuple[Any, ...]:
        return BuiltModule, (self._source, self._options)

    def __repr__(self) -> str:
        return f"<built module ({self.backend}): {', '.join(self)}>"


def _ambiguous(names: list[str], /, *args: object, **kwargs: object) -> None:
    if not names:
        raise TypeError("this module has no function to call")
    raise TypeError(f"choose one of {', '.join(names)}, as in `built[{names[0]!r}](...)`")
