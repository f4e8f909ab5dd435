"""The tirx dialect: what a function's signature, control flow and calls build."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...ir.data import Attrs
from ...ir.display.diagnostics import NOTHING, Diagnostic, DiagnosticError, error, plural, warning
from ...ir.expr import Call, Expr, GlobalVar, IntImm, Var, describe
from ...ir.node import Node
from ...ir.numbers import arith, scalar
from ...ir.numbers.convert import as_prim
from ...ir.site import here, is_own_function
from ...ir.tirx import nodes, ops
from ...ir.tirx.nodes import Buffer, BufferType, PrimFunc, Stmt, TensorRegion
from ...ir.tirx.verify import verify
from ...ir.traversal import replaced, walk
from ...ir.types import BOOL, VOID, OpaqueType, PointerType, PrimType
from ...parser import Body, Syntax, constexpr, resolved
from ..meta import MetaVar
from . import statements
from .blocks import with_root_block
from .builder import Domains, Frame
from .dtypes import as_type
from .loops import Loop, python_range
from .messages import Message, assert_with_values, f_string
from .python_builtins import FOR_RUN_TIME_VALUES
from .variables import Variables, is_number, is_scalar_load

KERNEL = OpaqueType("PrimFunc")
_COMPARISONS = {
    cls.symbol: cls for cls in (scalar.EQ, scalar.NE, scalar.LT, scalar.LE, scalar.GT, scalar.GE)
}


class OptionalParameter:
    """The annotation `T.Optional(...)`."""

    __slots__ = ("annotation",)

    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation


class Tirx(Variables):
    """Parses one `prim_func`."""

    chooses_without_statements = True
    hooks_language_calls = False
    intercepts = (ast.JoinedStr,)
    independent_codes = ("block-needs-s-tir", "loop-variable-in-block")

    def start(self) -> None:
        super().start()
        self.ret_type: Any = None
        self.signature: Sequence[Var] = ()
        self._expansions: Counter[str] | None = None
        self._unrolled_at: int | None = None
        """The nesting of the innermost loop, if that is being unrolled."""

    # The function

    def parameter(self, name: str, annotation: object) -> Var:
        if type(annotation) is BufferType:
            return Buffer.unchecked(name, annotation)
        if type(annotation) is Buffer:
            return Buffer(name, annotation.ty)
        if type(annotation) is Var and annotation.name and hasattr(annotation, "twin"):
            return annotation  # In TVM, a variable as an annotation is the parameter itself.
        if annotation is NOTHING:
            problem = error("missing-annotation", f"the parameter `{name}` has no type")
            raise problem.help(f'write `{name}: T.Buffer(shape, "float32")` or `{name}: T.int32`')
        if isinstance(annotation, OptionalParameter) and self.options.get("specialized"):
            return self.parameter(name, resolved(annotation.annotation))
        if isinstance(annotation, OptionalParameter) or annotation is constexpr:
            message = "only a `@T.jit` function can have such a parameter"
            raise error("bad-annotation", message).about(annotation)
        ty = as_type(annotation)
        symbol = self.symbols.get(name)
        return symbol if symbol is not None and symbol.ty is ty else Var(name, ty)

    def declare(self, parameters: Sequence[Any], returns: Any) -> OpaqueType:
        self.signature = parameters
        self.params = list(parameters)
        if returns is not NOTHING and returns is not None:
            self.ret_type = as_type(returns)
        return KERNEL

    def define(self, body: Body) -> PrimFunc:
        from_text = self.settled(self._parsed(body))
        if self.matched_handles:
            from_text = self._without_handles(from_text)
        attrs = self.attrs
        if not self.options.get("private"):
            attrs.setdefault("global_symbol", self.name)
        if self.s_tir:
            attrs["s_tir"] = True
        if self.options.get("persistent"):
            attrs["tirx.persistent_kernel"] = True
        whole = with_root_block(self, from_text)
        return PrimFunc.unchecked(tuple(self.params), self.ret_type, Attrs(attrs), whole, self.name)

    def _parsed(self, body: Body, *values: object) -> Stmt:
        self.begin()
        body(*values)
        return self.end()

    def _without_handles(self, body: Stmt) -> Stmt:
        """A matched handle is no longer a parameter, so its uses become its buffer's pointer."""
        if not any(id(node) in self.matched_handles for node in walk(body)):
            return body
        pointers = {}
        for key, (handle, buffer) in self.matched_handles.items():
            pointer: Expr = buffer if isinstance(handle, Buffer) else buffer.data
            if isinstance(handle.ty, PointerType) and pointer.ty != handle.ty:
                pointer = ops.REINTERPRET(pointer, ty=handle.ty)
            pointers[key] = pointer
        changed: Stmt = replaced(body, pointers)
        return changed

    def verify(self, function: Any) -> Iterable[Diagnostic]:
        return verify(function)

    # Statements

    def discard(self, value: object) -> None:
        if isinstance(value, Frame):
            self.open(value)
        elif isinstance(value, Stmt):
            self.emit(value)
        elif isinstance(value, Var) or (
            isinstance(value, tuple | list) and all(v is None or isinstance(v, Var) for v in value)
        ):
            return  # The variables that a call defined, which the program does not name.
        elif isinstance(value, Expr | int) and not isinstance(value, TensorRegion):
            if isinstance(value, scalar.Comparison):
                caution = warning("unused-comparison", "the result of this comparison is not used")
                caution.help("to assign, write `=`; to check, write `assert`").issue()
            statements.evaluate(value)
        else:
            problem = error("unused-value", f"{describe(value)} is not a statement")
            raise problem.help("call it, with parentheses" if callable(value) else None)

    def if_(self, branches: Iterable[tuple[Any, Body]]) -> None:
        tested = []
        otherwise = False
        for condition, body in branches:
            if condition is None:
                body()
                otherwise = True
                break
            test, place = self._condition(condition), here()
            tested.append((test, self._parsed(body), place))
            self.begin()  # What the next condition emits belongs to the `else`.
        for test, then, place in reversed(tested):
            emitted = self.statements
            rest = self.end()  # This adds a statement for a call that a false `elif` has made.
            has_else = otherwise or bool(emitted)
            self.emit(nodes.IfThenElse(test, then, rest if has_else else None, at=place))

    def _condition(self, value: object) -> Expr:
        """A bad condition is reported without leaving `if_`, whose blocks are still open."""
        try:
            return statements.as_condition(value)
        except DiagnosticError as problem:
            self.report(problem)
            return IntImm(1, BOOL)

    def range(self, *args: object, **kwargs: object) -> Loop:
        if not 1 <= len(args) <= 3:
            raise error("bad-call", "`range` takes one to three arguments")
        return python_range(*args, **kwargs)

    def for_(self, iterable: Any, body: Body) -> None:
        outer = self._unrolled_at
        self._unrolled_at = None if type(iterable) is Loop else self.nesting
        try:
            if type(iterable) is Loop:
                variables = iterable.begin(self, body.variables(iterable.variable_types()))
                self.emit_wrapped(iterable, self._repeated(iterable.domains, body, variables))
            else:
                self._unroll(iterable, body)
        finally:
            self._unrolled_at = outer

    def _repeated(self, domains: Domains | None, body: Body, variables: Sequence[Var] = ()) -> Stmt:
        self.open_loops.append(domains)
        try:
            self.begin()
            body(*variables)
            return self.end()
        finally:
            self.open_loops.pop()

    def _unroll(self, iterable: object, body: Body) -> None:
        if isinstance(iterable, Node) or not isinstance(iterable, Iterable):
            problem = error("bad-loop", f"cannot loop over {describe(iterable)}").about(iterable)
            raise problem.help("loop over indices, with `range`, `T.grid` or `T.serial`")
        self.values_escape = True
        super().for_(iterable, body)

    def while_(self, condition: Callable[[], Any], body: Body) -> None:
        test = statements.as_condition(
            self.without_statements(condition, "a `while` condition", repeats=True)
        )
        outer, self._unrolled_at = self._unrolled_at, None
        self.emit(nodes.While(test, self._repeated(None, body)))
        self._unrolled_at = outer

    def with_(self, context: Any, body: Body) -> None:
        if isinstance(context, Frame):
            values = context.enter(self)
            body.runs_once = context.runs_once
            if context.may_repeat and not context.runs_once:
                self.emit_wrapped(context, self._repeated(context.known_domains(), body, values))
            else:
                self.emit_wrapped(context, self._parsed(body, *values))
        elif hasattr(context, "__enter__"):  # The user's own, which opens frames while parsing.
            body.runs_once = self.values_escape = True
            with context as value:
                body(value)
        elif isinstance(context, Buffer):
            problem = error("old-spelling", "a buffer is no longer declared by `with`")
            raise problem.about(context).help("assign it to a name, and follow that with the body")
        else:
            raise error("bad-operand", f"`with` cannot take {describe(context)}").about(context)

    def assert_(self, condition: object, message: object) -> None:
        kind = "RuntimeError"
        if isinstance(message, tuple) and len(message) == 2:
            kind, message = message
        parts = message if isinstance(message, tuple | list) else [message]
        if any(isinstance(part, Message) for part in parts):
            assert_with_values(condition, parts, kind)
        else:
            statements.Assert(condition, "assertion failed" if message is None else message, kind)

    def syntax(self, written: Syntax) -> Any:
        return f_string(written)

    def jump(self, keyword: str) -> None:
        if self._unrolled_at == self.nesting:
            self.end_turn(keyword)
        if self._unrolled_at is not None:
            raise self.unsupported(f"a run-time `{keyword}` in a loop over a Python sequence")
        self.emit(nodes.Evaluate((ops.BREAK_LOOP if keyword == "break" else ops.CONTINUE_LOOP)()))

    def return_(self, value: object) -> None:
        if value is None and self.ret_type is not None:
            raise error("bad-return", f"the function must return {self.ret_type}")
        statements.Return(0 if value is None else value)

    def expand(self, name: str, body: Callable[[], Any], alone: bool) -> Any:
        expansions = self._expansions = self._expansions or Counter()
        suffix, self.values_escape = self.block_suffix, True
        self.block_suffix = f"_{expansions[name]}" if expansions[name] else ""
        expansions[name] += 1
        try:
            return body()
        finally:
            self.block_suffix = suffix

    # Expressions

    def capture(self, name: str, value: object) -> Any:
        return value.value if type(value) is MetaVar else super().capture(name, value)

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if type(callee) is GlobalVar:
            return self._call_in_module(callee, args, kwargs)
        if type(callee) is PrimFunc:
            problem = error("bad-call", f"`{callee.name}` is a `prim_func` outside this module")
            raise problem.help(
                "call it as `Module.name(...)` in one module, or make it `@T.inline`"
            )
        if (rule := FOR_RUN_TIME_VALUES.get(id(callee))) is not None:
            return rule(*args, **kwargs)
        if is_own_function(callee):
            return callee(*args, **kwargs)
        self.values_escape = True
        result = super().call(callee, args, kwargs)
        if hasattr(callee, "is_parse_time_state"):
            members = getattr(result, "__dict__", {}).values()
            self.substitute(each for each in members if is_scalar_load(each))
        return result

    def _call_in_module(self, callee: GlobalVar, args: Sequence[Any], kwargs: Any) -> Call:
        name = callee.name_hint
        module = self.module
        declared = module.declaration(name) if module and name in module.functions else None
        if declared is None and hasattr(callee, "twin"):
            message = f"a call of `{name}`, a global variable of TVM's that is not in this module"
            raise error("not-implemented", f"{message}, is not implemented")
        if not isinstance(declared, Tirx | PrimFunc):
            raise error("bad-call", f"`{name}` is not a `prim_func`, so a kernel cannot call it")
        parameters = declared.signature if isinstance(declared, Tirx) else declared.params
        given = [*args, *(kwargs[p.name] for p in parameters[len(args) :] if p.name in kwargs)]
        if not len(given) == len(args) + len(kwargs) == len(parameters):
            message = f"`{name}` takes {plural(len(parameters), 'argument')}"
            names = ", ".join(parameter.name for parameter in parameters)
            problem = error("bad-call", f"{message} ({names}), but gets {len(args) + len(kwargs)}")
            raise problem.note("declared here", at=parameters[0]) if parameters else problem
        operands = tuple(map(ops.as_operand, given))
        for parameter, operand, value in zip(parameters, operands, given, strict=True):
            if (type(parameter.ty) is PrimType) != (type(operand.ty) is PrimType):
                wanted = parameter.ty.operators.kind
                message = f"`{parameter.name}` is {wanted}, but gets {operand.ty.operators.kind}"
                raise error("bad-call", message).about(value).note("declared here", at=parameter)
        call = Call(callee, operands, declared.ret_type or VOID)
        self.on_computed(call)
        return call

    def operator(self, symbol: str, left: object, right: object = NOTHING) -> Any:
        if isinstance(left, Expr) and right is not NOTHING and symbol not in {"==", "!="}:
            try:
                return left.ty.operators[symbol](left, right)
            except DiagnosticError:
                if symbol != "+" or not hasattr(right, "takes_nodes"):
                    raise
                return right + left  # An offset of a layout, as in `n + 2 @ warpid`.
        if symbol in _COMPARISONS and is_number(left) and is_number(right):
            return arith.compared_as_written(_COMPARISONS[symbol], left, right)
        return super().operator(symbol, left, right)

    def logical(self, keyword: str, left: object, right: Callable[[], Any]) -> Expr:
        a = as_prim(left)
        b = as_prim(self.without_statements(right, f"the right side of `{keyword}`"))
        if a.ty is BOOL and b.ty is BOOL:
            joined = (scalar.And if keyword == "and" else scalar.Or)(a, b, BOOL)
            self.on_computed(joined)
            return joined
        if a.ty.kind == b.ty.kind == "bool":
            return (arith.bitwise_and if keyword == "and" else arith.bitwise_or)(a, b)
        return arith.if_then_else(a, *((b, a) if keyword == "and" else (a, b)))

    def choose(
        self, condition: object, then: Callable[[], Any], otherwise: Callable[[], Any]
    ) -> Any:
        where = "a branch of a conditional expression"
        values = self.without_statements(then, where), self.without_statements(otherwise, where)
        if isinstance(condition, IntImm) and not all(
            isinstance(v, Expr | int | float) for v in values
        ):
            self.on_skipped(values[bool(condition)])
            return values[not condition]
        return arith.if_then_else(condition, *values)
