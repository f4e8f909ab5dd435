"""Building statements and kernels from plain Python, with no source to parse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from ..algebra.simplify import extent_between
from ..display.diagnostics import error
from ..expr import Expr, IntImm, Var
from ..numbers.arith import truth
from ..numbers.convert import as_integer, as_prim, unify
from ..passes import verify
from ..site import here, placed_at
from ..types import prim_type
from . import buffers, nodes
from .conversions import sequence
from .nodes import Buffer, PrimFunc, Stmt

_Value = TypeVar("_Value")


class _Block(Generic[_Value]):
    """Collects the statements of a `with`, and emits what `wrap` makes of them."""

    def __init__(self, builder: KernelBuilder, value: _Value, wrap: Callable[[Stmt], Stmt]) -> None:
        self._builder, self._value, self._wrap, self._place = builder, value, wrap, here()
        builder._unentered.append(self)

    def __enter__(self) -> _Value:
        self._builder._unentered.remove(self)
        self._builder._blocks.append([])
        return self._value

    def __exit__(self, failure: object, *details: object) -> None:
        statements = self._builder._blocks.pop()
        if failure is None:
            with placed_at(self._place):
                self._builder.emit(self._wrap(sequence(statements)))


class KernelBuilder:
    """Each method adds a parameter or a statement, at the place of the Python call."""

    def __init__(self, name: str = "main") -> None:
        self._name = name
        self._place = here()
        self._params: list[Var] = []
        self._blocks: list[list[Stmt]] = [[]]
        self._unentered: list[_Block[Any]] = []

    def buffer(self, name: str, shape: Sequence[Any], dtype: object = "float32") -> Buffer:
        """Add a buffer parameter. A variable in its shape takes its value from the argument."""
        self._params.append(buffer := _buffer(name, shape, dtype, "global"))
        return buffer

    def scalar(self, name: str, dtype: object = "int32") -> Var:
        """Add a scalar parameter."""
        self._params.append(variable := Var(name, dtype))
        return variable

    def emit(self, statement: Stmt | Expr) -> None:
        """Add any statement, or evaluate an expression for its effect."""
        is_statement = isinstance(statement, Stmt)
        self._blocks[-1].append(statement if is_statement else nodes.Evaluate(statement))  # type: ignore[arg-type]

    def allocate(
        self, name: str, shape: Sequence[Any], dtype: object = "float32", scope: str = "global"
    ) -> Buffer:
        """A buffer that lasts to the end of the enclosing block."""
        self.emit(nodes.AllocBuffer(buffer := _buffer(name, shape, dtype, scope)))
        return buffer

    def let(self, name: str, value: object) -> Var:
        """Compute `value` now. Without this, an expression is computed at each of its uses."""
        value = value if isinstance(value, Expr) else as_prim(value)
        self.emit(nodes.Bind(value, variable := Var(name, value.ty)))
        return variable

    def store(self, buffer: Buffer, index: object, value: object) -> None:
        """`buffer[index] = value`, cast to the buffer's dtype."""
        if not isinstance(buffer, Buffer):
            raise error("bad-argument", f"`store` takes a buffer, not {type(buffer).__name__}")
        self.emit(buffers.store(buffer, index, value))

    def loop(
        self, name: str, start: object, stop: object = None, *, kind: str = "serial"
    ) -> _Block[Var]:
        """`with builder.loop("i", n) as i:` is `for i in range(n):`."""
        ends = (0, start) if stop is None else (start, stop)
        first, last = unify(*[as_integer(end, "a bound of a loop") for end in ends])
        is_from_zero = type(first) is IntImm and first.value == 0
        extent = last if is_from_zero else extent_between(first, last)
        empty = nodes.For(first, extent, Var(name, first.ty), sequence(()), kind)
        return _Block(self, empty.loop_var, lambda body: empty.replace(body=body))

    def while_(self, condition: object) -> _Block[None]:
        test = truth(condition)
        return _Block(self, None, lambda body: nodes.While(test, body))

    def if_(self, condition: object) -> _Block[None]:
        test = truth(condition)
        return _Block(self, None, lambda body: nodes.IfThenElse(test, body))

    def else_(self) -> _Block[None]:
        statements = self._blocks[-1]
        last = statements[-1] if statements else None
        if type(last) is not nodes.IfThenElse or last.else_case is not None:
            raise error("misplaced", "`else_` must directly follow the block of an `if_`")
        return _Block(self, None, lambda body: statements.pop().replace(else_case=body))

    def statement(self) -> Stmt:
        """All that has been emitted, as one statement."""
        for block in self._unentered:
            raise error("misplaced", "this needs a body: use it in a `with`", at=block._place)
        if len(self._blocks) > 1:
            raise error("misplaced", "a `with` of this builder is still open")
        with placed_at(self._place):
            return sequence(self._blocks[0])

    def finish(self, result: object = None) -> PrimFunc:
        """The kernel, verified. It returns `result`, if that is given."""
        body, ty = self.statement(), None
        if result is not None:
            value = as_prim(result)
            body, ty = sequence((body, nodes.Return(value))), value.ty
        attrs: Any = {"global_symbol": self._name}
        kernel = PrimFunc(tuple(self._params), ty, attrs, body, self._name, at=self._place)
        verify(kernel)
        return kernel


def _buffer(name: str, shape: object, dtype: object, scope: str) -> Buffer:
    sizes = shape if isinstance(shape, tuple | list) else (shape,)
    extents = tuple(as_integer(size, "an extent") for size in sizes)
    if any(type(extent) is IntImm and extent.value < 0 for extent in extents):
        raise error("bad-argument", "an extent cannot be negative")
    ty = prim_type(dtype)
    return Buffer(
        name, buffers.make_buffer_type(extents, ty, scope=scope, layout=nodes.DEFAULT_LAYOUT)
    )
