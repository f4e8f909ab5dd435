"""A ready dialect for languages in SSA form: names are carried through branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, NoReturn

from ..ir import ssa
from ..ir.display.diagnostics import NOTHING, DiagnosticError, error
from ..ir.equality import structural_equal
from ..ir.expr import Call, Expr, FloatImm, IntImm, Var, describe
from ..ir.node import Node
from ..ir.numbers import arith, scalar
from ..ir.numbers.convert import as_integer, as_prim, cast, common_type, const, python_number
from ..ir.site import Mark, here, placed_at
from ..ir.traversal import transform
from ..ir.types import BOOL, FLOAT64, INT64, PrimType
from .body import Body
from .restricted import versions_of
from .scope import POISON, Binding
from .structured import Structured
from .template import Template


class _Range(NamedTuple):
    start: Expr
    stop: Expr
    step: Expr


class _Arm(NamedTuple):
    statements: tuple[Node, ...]
    bound: Mapping[str, Any]

    @property
    def returns(self) -> bool:
        return _always_returns(self.statements)


def _is_value(value: object) -> bool:
    return isinstance(value, Expr) or python_number(value) is not None


def _type_of_literal(value: Any) -> PrimType:
    """As wide as Python's own, since no text states a width."""
    return BOOL if isinstance(value, bool) else FLOAT64 if isinstance(value, float) else INT64


def _holds(wide: Any, narrow: Any) -> bool:
    if type(wide) is PrimType and type(narrow) is PrimType and wide.kind == narrow.kind:
        return wide is narrow or (wide.bits > narrow.bits and wide.lanes == narrow.lanes)
    return structural_equal(wide, narrow)


def _takes_literal(ty: Any, value: Any) -> bool:
    if type(ty) is not PrimType or ty.is_float:
        return type(ty) is PrimType
    return bool(value in (0, 1) if ty is BOOL else float(value).is_integer())


def _is_integer(value: Any) -> bool:
    ty = getattr(value, "ty", None)
    return type(ty) is PrimType and not ty.is_float


def _always_returns(statements: Sequence[Node]) -> bool:
    pending = [statements]
    while pending:
        block = pending.pop()
        if not any(type(each) is ssa.Return for each in block):
            if not block or type(last := block[-1]) is not ssa.If:
                return False
            pending += last.then.statements, last.otherwise.statements
    return True


def _raise(problem: DiagnosticError) -> NoReturn:
    found = problem.diagnostics[-1]
    again = error(found.code, found.message).help(found.help)
    again.diagnostics[0].notes += found.notes
    raise again


class SSA(Structured):
    """Assignment makes a `Let`, and `if`, `for` and `while` make the nodes of `irloom.ir.ssa`.

    A Python number stays one until it meets another value of its name, in `merge`.
    """

    def merge(self, name: str, values: Sequence[Any]) -> Sequence[Expr]:
        """The values that `name` can have where paths meet, as expressions of one type.

        For a loop it is called with the value before the loop, and then with the values at the
        start and the end of an iteration.
        """
        known = [value.ty for value in values if isinstance(value, Expr)]
        known = known or [_type_of_literal(value) for value in values]
        ty = next((wide for wide in known if all(_holds(wide, each) for each in known)), known[0])
        if not any(isinstance(value, Expr) for value in values) and FLOAT64 in known:
            ty = FLOAT64
        merged = []
        for value in values:
            if not isinstance(value, Expr) and _takes_literal(ty, value):
                value = const(value, ty)
            if not isinstance(value, Expr) or not _holds(ty, value.ty):
                other = value.ty if isinstance(value, Expr) else describe(value)
                message = f"`{name}` is {ty} on one path, and {other} on another"
                problem = error("type-mismatch", message)
                if isinstance(value, Node):
                    problem.note("one value is here", at=value)
                raise problem.help(
                    f"give it one type on every path, as `{name}: T.float32 = 0` does"
                )
            merged.append(cast(value, ty) if type(ty) is PrimType else value)
        return merged

    def let(self, value: Expr, name: str = "value") -> Expr:
        """Compute `value` now, and give a variable or a constant for it."""
        if isinstance(value, Var | IntImm | FloatImm):
            return value
        variable = Var(name, value.ty)
        self.emit(ssa.Let(value, variable))
        return variable

    def bind(self, name: str, value: Any, previous: Any) -> Any:
        return self.let(value, name) if isinstance(value, Expr) else value

    def hold(self, value: Any) -> Any:
        return value

    def bind_annotated(self, name: str, annotation: Any, value: Any) -> Any:
        ty = getattr(annotation, "ty", annotation)
        if type(ty) is not PrimType or value is NOTHING:
            return super().bind_annotated(name, annotation, value)
        return self.let(arith.to_type(value, ty), name)

    def operator(self, symbol: str, left: Any, right: Any = NOTHING) -> Any:
        """Beside an integer, a Python float is a float64."""
        if type(left) is float and _is_integer(right):
            left = const(left, FLOAT64)
        elif type(right) is float and _is_integer(left):
            right = const(right, FLOAT64)
        return super().operator(symbol, left, right)

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """A template is expanded, unless it is the function itself."""
        if isinstance(callee, Template):
            if (itself := callee.recursion(*args, **kwargs)) is None:
                return callee.inline(*args, **kwargs)
            if itself.ty is None:
                problem = error("missing-annotation", f"`{callee.name}` calls itself")
                raise problem.help("annotate the type that it returns")
            given = callee.arguments(*args, **kwargs)
            operands = (a if isinstance(a, Expr) else const(a, callee.type_of(a)) for a in given)
            return self.let(Call(itself, tuple(operands), itself.ty), callee.name)
        are_numbers = all(type(getattr(each, "ty", BOOL)) is PrimType for each in args)
        if len(args) > 1 and are_numbers and any(isinstance(each, Expr) for each in args):
            for name, combine in (("min", arith.minimum), ("max", arith.maximum)):
                if any(callee is each for each in versions_of(name)) and not kwargs:
                    # Given a NaN, Python keeps its first operand and the node its second.
                    return reduce(lambda a, b: combine(b, a), args)
        return super().call(callee, args, kwargs)

    def start(self) -> None:
        super().start()
        self._returned: list[tuple[ssa.Return, tuple[Any, ...]]] = []
        self._result_type: Any = None

    def declare(self, parameters: Sequence[Any], returns: Any) -> Any:
        """A function has the type of its result, if its signature states one."""
        super().declare(parameters, NOTHING)
        self._result_type = None if returns is NOTHING else getattr(returns, "ty", returns)
        return self._result_type

    def return_(self, value: Any) -> None:
        values = () if value is None else value if isinstance(value, tuple) else (value,)
        if type(self._result_type) is PrimType and len(values) == 1:
            values = (arith.to_type(values[0], self._result_type),)
        for each in values:
            if not _is_value(each):
                raise error("bad-return", f"cannot return {describe(each)}").about(each)
        statement = ssa.Return(tuple(v if isinstance(v, Expr) else as_prim(v) for v in values))
        self._returned.append((statement, values))
        self.emit(statement)

    def define(self, body: Body) -> Any:
        """The values of all `return`s meet, as those of a name do."""
        function = super().define(body)
        if self._parser.failures or not any(values for _, values in self._returned):
            return function
        if not _always_returns(function.body):
            raise error("missing-return", f"`{self.name}` can end without returning a value")
        for statement, values in self._returned:
            if len(values) != len(self._returned[0][1]):
                message = "this returns another number of values than the first `return`"
                raise error("bad-return", message, at=statement)
        columns = zip(*(values for _, values in self._returned), strict=True)
        rows = zip(*(self.merge("the result", column) for column in columns), strict=True)
        pairs = zip(self._returned, rows, strict=True)
        merged = {id(statement): statement.replace(values=row) for (statement, _), row in pairs}
        return transform(function, lambda old, new: new, merged)

    def condition(self, value: Any) -> Expr:
        """What `if` and `while` test, given the value that is written."""
        return arith.truth(value)

    # Branches

    def _arm(self, body: Callable[[], Mapping[str, Any]]) -> _Arm:
        bound: list[Mapping[str, Any]] = []
        return _Arm(self.block(lambda: bound.append(body())), bound[0])

    def if_(self, branches: Iterable[tuple[Any, Body]]) -> Mapping[str, Any]:
        """Each `elif` is an `If` in the other arm of the one before it."""
        links: list[tuple[Expr, _Arm, list[Node], Mark]] = []
        last, outermost = _Arm((), {}), self._statements
        try:
            for condition, body in branches:
                if condition is None:
                    last = self._arm(body)
                    break
                test, place = self.condition(condition), here()
                links.append((test, self._arm(body), self._statements, place))
                self._statements = []  # For what the next condition emits.
            for test, then, around, place in reversed(links):
                last = _Arm((*self._statements, *last.statements), last.bound)
                self._statements = around
                with placed_at(place):
                    last = _Arm((), self._join(test, then, last))
        finally:
            self._statements = outermost
        return last.bound

    def _join(self, test: Expr, then: _Arm, otherwise: _Arm) -> Mapping[str, Any]:
        """Emit the `If`, and give the names that leave it."""
        if then.returns != otherwise.returns:  # The arm that does not return continues this block.
            rest = otherwise if then.returns else then
            leaving, staying = (
                ssa.Block((), (then if then.returns else otherwise).statements, ()),
                ssa.Block((), (), ()),
            )
            first, second = (leaving, staying) if then.returns else (staying, leaving)
            self.emit(ssa.If(test, first, second, ()))
            self._statements += rest.statements
            return rest.bound
        names: dict[str, Any] = {}
        results: list[Var] = []
        statements = [list(then.statements), list(otherwise.statements)]
        given: tuple[list[Expr], list[Expr]] = [], []
        for name in () if then.returns else {**then.bound, **otherwise.bound}:
            pair = [
                arm.bound[name] if name in arm.bound else self.value_of(name)
                for arm in (then, otherwise)
            ]
            if pair[0] is POISON or pair[1] is POISON:
                names[name] = POISON
            elif pair[0] is pair[1]:
                names[name] = pair[0]
            elif all(map(_is_value, pair)):
                try:
                    merged = self.merge(name, pair)
                except DiagnosticError as problem:  # Reported only if the name is read.
                    names[name] = Binding(partial(_raise, problem))
                    continue
                for arm, values, value in zip(statements, given, merged, strict=True):
                    arm += self.block(lambda: values.append(self.let(value, name)))  # noqa: B023
                results.append(Var(name, merged[0].ty))
                names[name] = results[-1]
        then_block, other_block = (
            ssa.Block((), tuple(s), tuple(v)) for s, v in zip(statements, given, strict=True)
        )
        self.emit(ssa.If(test, then_block, other_block, tuple(results)))
        return names

    def choose(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        test, name = self.condition(condition), "the result"
        arms = self._arm(lambda: {name: then()}), self._arm(lambda: {name: otherwise()})
        values = [arm.bound[name] for arm in arms]
        if not all(map(_is_value, values)):
            raise error("bad-operand", "each arm of this expression must give a value")
        merged = self.merge(name, values)
        if type(merged[0].ty) is PrimType and not any(arm.statements for arm in arms):
            return arith.if_then_else(test, *merged)
        first, second = (
            _Arm(arm.statements, {"choice": v}) for arm, v in zip(arms, merged, strict=True)
        )
        return self._join(test, first, second)["choice"]

    def logical(self, keyword: str, left: Any, right: Callable[[], Any]) -> Any:
        arm = self._arm(lambda: {"right": right()})
        value = arm.bound["right"]
        if not arm.statements and all(getattr(v, "ty", BOOL) is BOOL for v in (left, value)):
            cls = scalar.And if keyword == "and" else scalar.Or
            return cls(arith.truth(left), arith.truth(value), BOOL)

        def later() -> Any:
            self._statements += arm.statements
            return value

        first = self.let(left) if isinstance(left, Expr) else left
        return self.choose(
            first, *((later, lambda: first) if keyword == "and" else (lambda: first, later))
        )

    # Loops

    def range(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or not 1 <= len(args) <= 3:
            raise error("bad-call", "`range` takes one to three arguments")
        given = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        bounds = [as_integer(each, "a loop's bound") for each in given]
        if isinstance(bounds[2], IntImm) and not bounds[2].value:
            raise error("bad-argument", "a loop's step cannot be zero").about(args[2])
        ty = common_type(common_type(bounds[0].ty, bounds[1].ty), bounds[2].ty)
        return _Range(*(cast(each, ty) for each in bounds))

    def _enter(
        self, body: Body, skipped: Sequence[str] = ()
    ) -> tuple[dict[str, Var], tuple[Expr, ...]]:
        """The block's arguments by name, and their first values."""
        before = {name: self.value_of(name) for name in body.assigned if name not in skipped}
        carried = {name: value for name, value in before.items() if _is_value(value)}
        initial = {name: self.let(self.merge(name, [v])[0], name) for name, v in carried.items()}
        arguments = {name: Var(name, value.ty) for name, value in initial.items()}
        body.carry(arguments)
        return arguments, tuple(initial.values())

    def _turn(self, body: Body, arguments: Mapping[str, Var], *index: Var) -> ssa.Block:
        results: list[Expr] = []

        def parse() -> None:
            bound = body(*index)
            for name, argument in arguments.items():
                last = bound.get(name, argument)
                if type(last) is Binding:
                    last = last.read()
                first, last = self.merge(name, [argument, last])
                if first is not argument:
                    message = f"`{name}` enters the loop as {argument.ty}, and becomes {last.ty}"
                    raise error("type-mismatch", message).help("give it that type before the loop")
                results.append(self.let(last, name))

        statements = self.block(parse)
        return ssa.Block(tuple(arguments.values()), statements, tuple(results))

    def for_(self, iterable: Any, body: Body) -> Mapping[str, Any] | None:
        if type(iterable) is not _Range:
            return super().for_(iterable, body)
        (index,) = body.variables([iterable.start.ty])
        arguments, initial = self._enter(body, [index.name])
        block = self._turn(body, arguments, index)
        results = {name: Var(name, argument.ty) for name, argument in arguments.items()}
        self.emit(ssa.For(*iterable, initial, index, block, tuple(results.values())))
        return results

    def while_(self, condition: Callable[[], Any], body: Body) -> Mapping[str, Any]:
        arguments, initial = self._enter(body)
        tested = self._arm(lambda: {"test": self.condition(condition())})
        for statement in tested.statements:
            problem = error("unsupported", "a `while` condition cannot hold this", at=statement)
            raise problem.help("compute it before the loop, and again at the end of each turn")
        block = self._turn(body, arguments)
        results = {name: Var(name, argument.ty) for name, argument in arguments.items()}
        self.emit(ssa.While(initial, block, tested.bound["test"], tuple(results.values())))
        return results

    @staticmethod
    def print_body(p: Any, statements: Sequence[Node]) -> Iterator[Node]:
        ssa.name_variables(p, statements)
        yield from statements
