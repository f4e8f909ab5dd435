"""The things that a `for` can run over."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...ir.algebra.simplify import extent_between, simplify
from ...ir.data import NO_ATTRS, Attrs
from ...ir.display.diagnostics import error
from ...ir.expr import Expr, IntImm, Var
from ...ir.numbers import arith
from ...ir.numbers.convert import as_integer, cast, const, unify
from ...ir.tirx.conversions import does_nothing, sequence
from ...ir.tirx.nodes import Bind, For, IterVar, SeqStmt, Stmt
from ...ir.types import PrimType, prim_type
from ..meta import as_attrs, as_text
from .builder import Builder, Domains, Frame

__all__ = ["grid", "parallel", "serial", "thread_binding", "unroll", "vectorized"]


class Loop(Frame):
    """A nest of loops, one for each `(min, extent)` in `domains`."""

    __slots__ = ("annotations", "domains", "kind", "step", "thread", "variables")
    runs_once = False

    def __init__(
        self,
        domains: Domains,
        kind: str = "serial",
        step: Expr | None = None,
        annotations: Attrs = NO_ATTRS,
        thread: str | None = None,
    ) -> None:
        self.domains = domains
        self.kind = kind
        self.step = step
        self.annotations = annotations
        self.thread = thread
        self.variables: list[Var] = []

    @property
    def spelling(self) -> str:  # type: ignore[override]
        return f"`T.{self.kind if len(self.domains) == 1 else 'grid'}`"

    def known_domains(self) -> Domains:
        return self.domains

    def variable_types(self) -> list[PrimType]:
        return [start.ty for start, _ in self.domains]

    def enter(self, builder: Builder) -> tuple[Any, ...]:
        return self.begin(builder, [Var("", ty) for ty in self.variable_types()])

    def begin(self, builder: Builder, variables: list[Var]) -> tuple[Any, ...]:
        self.variables = variables
        if self.step is None or not self._counts_down():
            builder.loop_domains.update(zip(map(id, variables), self.domains))  # noqa: B905
        return tuple(variables)

    def _counts_down(self) -> bool:
        return isinstance(self.step, IntImm) and self.step.value < 0

    def wrap(self, builder: Builder, body: Stmt) -> Stmt:
        if self.step is not None and self._counts_down():
            return self._counted_up(body)
        for variable, (start, extent) in zip(self.variables[::-1], self.domains[::-1]):  # noqa: B905
            builder.loop_domains.pop(id(variable), None)
            thread = self.thread and IterVar(None, Var("iter", start.ty), "thread", self.thread)
            body = For.unchecked(
                start,
                extent,
                variable,
                body,
                self.kind,
                self.step,
                thread or None,
                self.annotations,
            )
        return body

    def _counted_up(self, body: Stmt) -> Stmt:
        """TVM's loops never run backwards, so count the turns and derive the variable."""
        ((start, extent),), (variable,), step = self.domains, self.variables, self.step
        assert isinstance(step, IntImm)
        turn = Var(f"{variable.name}_turn", variable.ty)
        turns = simplify(arith.floordiv(-step - 1 - extent, -step))
        is_fixed = isinstance(start, IntImm | Var)  # Otherwise the body may change what it reads.
        first = Var(f"{variable.name}_first", start.ty)
        derived = Bind((start if is_fixed else first) - turn * -step, variable)
        body = derived if does_nothing(body) else sequence((derived, body))
        loop = For(const(0, turn.ty), turns, turn, body, self.kind, annotations=self.annotations)
        return loop if is_fixed else SeqStmt((Bind(start, first), loop))

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[Any]: ...


def _bound(value: object) -> Expr:
    bound = as_integer(value, "a loop's bound")
    if bound.ty.lanes != 1:
        raise error("lane-mismatch", "a loop's bound cannot be a vector").about(value)
    return bound


def _loop(
    kind: str,
    start: object,
    stop: object,
    annotations: object,
    step: object = None,
    dtype: object = None,
    thread: str | None = None,
) -> Loop:
    if stop is None:
        end = _bound(start)
        first: Expr = IntImm.unchecked(0, end.ty)
        extent = simplify(end)
    else:
        begin, end = _bound(start), _bound(stop)
        first = unify(begin, end)[0]
        extent = cast(extent_between(begin, end), first.ty)
    if dtype is not None:
        ty = _counter_type(dtype)
        first, extent = cast(first, ty), cast(extent, ty)
    stride = None
    if step is not None:
        stride = cast(_bound(step), first.ty)
        if isinstance(stride, IntImm) and stride.value == 0:
            raise error("bad-argument", "a loop's step cannot be zero").about(step)
    attrs = NO_ATTRS if annotations is None else as_attrs(annotations)
    return Loop([(first, extent)], kind, stride, attrs, thread)


def _counter_type(dtype: object) -> PrimType:
    ty = prim_type(dtype)
    if not ty.is_integer or ty.lanes != 1:
        raise error("not-an-integer", f"a loop cannot count in {ty}").about(dtype)
    return ty


def python_range(start: Any, stop: Any = None, step: Any = None, /, **options: Any) -> Loop:
    """`range` in a `for`."""
    return serial(_widened(start), _widened(stop), step=step, **options)


def _widened(bound: Any) -> Any:
    """Unlike `T.serial`, `range` counts in at least 32 bits."""
    ty = bound.ty if isinstance(bound, Expr) else None
    if isinstance(ty, PrimType) and ty.bits < 32 and ty.is_integer and ty.lanes == 1:
        return cast(bound, prim_type(f"{ty.kind}32"))
    return bound


def serial(
    start: object,
    stop: object = None,
    *,
    annotations: dict[str, Any] | None = None,
    step: object = None,
    unroll: bool | int | None = None,
    dtype: object = None,
) -> Loop:
    """A loop that runs in order. `unroll` is a hint: yes, no, or how many turns."""
    if unroll is not None:
        if not isinstance(unroll, int) or (unroll is not False and unroll < 1):
            message = "`unroll` must be True, False or a positive integer"
            raise error("bad-argument", message).about(unroll)
        hint = {"pragma_unroll": unroll} if unroll else {"disable_unroll": True}
        annotations = {**as_attrs(annotations or {}), **hint}
    return _loop("serial", start, stop, annotations, step, dtype)


def parallel(
    start: object,
    stop: object = None,
    *,
    annotations: dict[str, Any] | None = None,
    step: object = None,
    dtype: object = None,
) -> Loop:
    """A loop whose turns are independent, and may run on several threads."""
    return _loop("parallel", start, stop, annotations, step, dtype)


def vectorized(
    start: object,
    stop: object = None,
    *,
    annotations: dict[str, Any] | None = None,
    step: object = None,
    dtype: object = None,
) -> Loop:
    """A loop whose turns are independent, and become the lanes of vectors."""
    return _loop("vectorized", start, stop, annotations, step, dtype)


def unroll(
    start: object,
    stop: object = None,
    *,
    annotations: dict[str, Any] | None = None,
    step: object = None,
    dtype: object = None,
) -> Loop:
    """A loop that the compiler writes out in full."""
    return _loop("unroll", start, stop, annotations, step, dtype)


def thread_binding(
    start: object,
    stop: object = None,
    thread: str | None = None,
    *,
    annotations: dict[str, Any] | None = None,
) -> Loop:
    """A loop whose turns are the threads of a GPU, such as "threadIdx.x"."""
    if thread is None and isinstance(stop, str):
        stop, thread = None, stop
    return _loop("thread_binding", start, stop, annotations, thread=as_text(thread, "the thread"))


def grid(*extents: object, dtype: object = None) -> Loop:
    """Nested loops. Each argument is an extent, or a pair `(start, extent)`."""
    if not extents:
        raise error("bad-argument", "`T.grid` needs at least one extent")
    domains: list[tuple[Expr, Expr]] = []
    zero = None
    for given in extents:
        if type(given) is tuple and len(given) == 2:
            start = _bound(given[0])
            extent = cast(_bound(given[1]), start.ty)
        else:
            extent = _bound(given)
            if zero is None or zero.ty is not extent.ty:
                zero = IntImm.unchecked(0, extent.ty)
            start = zero
        if dtype is not None:
            ty = _counter_type(dtype)
            start, extent = cast(start, ty), cast(extent, ty)
        domains.append((start, extent))
    return Loop(domains)
