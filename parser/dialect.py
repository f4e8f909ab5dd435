"""The protocol between the parser and a language. A dialect gets values, not syntax."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial, wraps
from typing import Any, ClassVar, NoReturn, Self, TypeVar

from ..ir.display.diagnostics import NOTHING, Diagnostic, DiagnosticError, error
from ..ir.expr import Expr, Var, christen, describe, operators_of
from ..ir.listener import Listener
from ..ir.node import Node
from ..ir.site import current, is_own_module
from ..ir.types import INT64, PrimType, prim_type
from .base import Parser, Unwind
from .body import Body, Syntax
from .deferring import Deferred
from .free_names import parameters_of
from .identity import as_key, call_checked, check_hashing, checked_method, identical
from .module_scope import VERIFYING, ModuleScope
from .mutation import unwatched
from .parameters import ParameterUse
from .quoted import evaluate_quoted
from .scope import POISON, Binding, Poisoned


class Dialect(Listener):
    """Gives the body of one function its meaning. The parser makes an instance for each function.

    Override the hooks for what the language has; the rest refuse, at the line. When a hook is
    called, new nodes and errors take the place of the text that caused the call. Values that are
    nodes are run-time values. Python values are evaluated by the parser without asking.
    """

    language: ClassVar[str] = "this language"
    """Names the dialect in messages."""
    scopes_blocks: ClassVar[bool] = True
    """Whether a name ends with the block that bound it, or lasts as in Python."""
    reads_annotations: ClassVar[bool] = True
    """Whether the annotation of a local is evaluated, or ignored as in Python."""
    option_names: ClassVar[tuple[str, ...] | None] = None
    """If it is given, the decorator refuses any other keyword."""
    intercepts: ClassVar[tuple[type[ast.AST], ...]] = ()
    """The kinds of Python's syntax that go to the hook `syntax`."""
    chooses_without_statements: ClassVar[bool] = False
    """Whether `choose` emits nothing. A chain of any length is then parsed without recursion."""
    hooks_language_calls: ClassVar[bool] = True
    """Whether `call` must be given the calls of `T.` and `R.` functions too."""
    independent_codes: ClassVar[tuple[str, ...]] = ()
    """What `verify` may report even of a function from which failed statements were dropped."""
    quoted_dtype: ClassVar[PrimType] = INT64
    """The type of a dimension that is declared by quoting its name."""

    _operating = 0

    def __init_subclass__(cls) -> None:
        for kind in {ast.Name, ast.Constant, ast.BinOp, ast.Call}.intersection(cls.intercepts):
            advice = "use the hooks `capture`, `operator` and `call`"
            raise TypeError(f"a dialect cannot intercept `ast.{kind.__name__}`: {advice}")
        if "call" in vars(cls) and "hooks_language_calls" not in vars(cls):
            cls.hooks_language_calls = True  # A base's False speaks only for the base's own `call`.
        # Operators in plain helpers go to the `operator` hook, unless that hook is running.
        hook = vars(cls).get("operator")
        if hook is not None and not is_own_module(cls.__module__):

            @wraps(hook)
            def counted(self: Dialect, *args: Any, **kwargs: Any) -> Any:
                self._operating += 1
                try:
                    return hook(self, *args, **kwargs)
                finally:
                    self._operating -= 1

            cls.operator = counted  # type: ignore[method-assign]
            cls.takes_operators = True

    def __init__(
        self,
        parser: Parser,
        name: str,
        options: Mapping[str, Any],
        module: ModuleScope | None = None,
        enclosing: Dialect | None = None,
    ) -> None:
        self._parser = parser
        self.name = name
        self.options = options
        """The keyword arguments of the decorator."""
        self.module = module
        self.enclosing = enclosing
        """The dialect of the function that was being parsed when this one was decorated."""
        self.symbols: dict[str, Var] = {}
        """The symbolic dimensions that a quoted name or a `TypeVar` has declared."""
        self.defaults: Mapping[str, Any] = {}
        """The default values of the parameters."""
        self.is_nested = getattr(current(), "statement", None) is parser.definition
        """Whether the `def` is a statement of the function that is being parsed."""
        self._keys: dict[int, Node] = {}
        self.start()

    # Services

    @classmethod
    def active(cls, what: str = "this") -> Self:
        """The instance for the function being parsed, for calls that emit into it."""
        cursor = current()
        builder = cursor and cursor.builder
        if not isinstance(builder, cls):
            raise error("misplaced", f"{what} can be used only in {cls.language}")
        return builder

    @property
    def docstring(self) -> str | None:
        definition = self._parser.definition
        return ast.get_docstring(definition) if hasattr(definition, "name") else None  # type: ignore[arg-type]

    @property
    def parameter_names(self) -> list[str]:
        return [each.arg for each in parameters_of(self._parser.definition)]

    @cached_property
    def indexed_names(self) -> set[str]:
        """The names that the definition writes with a subscript, as in `A[i]`."""
        owners = (n.value for n in ast.walk(self._parser.definition) if type(n) is ast.Subscript)
        return {owner.id for owner in owners if type(owner) is ast.Name}

    @property
    def is_verified(self) -> bool:
        """Whether `check_well_formed` is on: for the function, its module and the whole parse."""
        outer = self
        while outer.module is None and outer.is_nested and outer.enclosing:
            outer = outer.enclosing
        wanted = VERIFYING.get() and (outer.module is None or outer.module.is_verified)
        return wanted and bool(self.options.get("check_well_formed", True))

    def value_of(self, name: str) -> Any:
        """What a local name stands for now, or `NOTHING`."""
        scope = self._cursor().scope
        entry = unwatched(scope.names[name]) if name in scope.depths else NOTHING
        if entry is POISON:
            raise Poisoned
        return NOTHING if type(entry) is Binding and entry.target is None else entry

    def set_name(self, name: str, value: Any) -> None:
        """Bind a name in the open block, without asking `bind`."""
        self._cursor().bind(name, value)

    def _cursor(self) -> Parser:
        """The parser of the inline function that is being expanded, or else the function's own."""
        cursor = current()
        is_ours = isinstance(cursor, Parser) and cursor.builder is self and cursor.expanding
        return cursor if is_ours else self._parser  # type: ignore[return-value]

    def report(self, problem: DiagnosticError) -> None:
        """Record an error, and go on."""
        self._cursor().report(problem)

    def charge(self, steps: int) -> None:
        """Count work toward the limit on untrusted text."""
        self._parser.policy.charge(steps)

    def end_turn(self, keyword: str) -> NoReturn:
        """Carry out a "break" or a "continue" of a loop that is being written out."""
        raise Unwind(keyword)

    def unsupported(self, what: str) -> DiagnosticError:
        return error("unsupported", f"{what} is not supported in {self.language}")

    def symbol(self, name: str, ty: PrimType = INT64) -> Var:
        """The function's symbolic dimension of this name, declared here if it is new."""
        if name not in self.symbols:
            self.symbols[name] = Var(name, ty)
        return self.symbols[name]

    def dimension(self, value: Any) -> Any:
        """Resolve a `TypeVar`, or a quoted expression such as "n * 2". Other values are kept."""
        if isinstance(value, str):
            return evaluate_quoted(self._parser, partial(self.symbol, ty=self.quoted_dtype), value)
        return self.symbol(value.__name__) if isinstance(value, TypeVar) else value

    # Any syntax

    def syntax(self, written: Syntax) -> Any:
        """A statement or an expression that the class `intercepts`.

        Give an expression's value, or the names to bind after a statement.
        """
        return written.default()

    # The function

    def start(self) -> None:
        """Set up the instance's own state."""

    def parameter(self, name: str, annotation: Any) -> Any:
        """The value of a parameter. `annotation` is `NOTHING` if there is none."""
        raise self.unsupported("a parameter")

    def declare(self, parameters: Sequence[Any], returns: Any) -> Any:
        """Take the signature, before any body of the module is parsed; give the function's type.

        `returns` is the return annotation, or `NOTHING`.
        """
        return None

    def define(self, body: Body) -> Any:
        """Call `body()`, and give the function's node."""
        raise self.unsupported("a function")

    def define_class(self, definition: Any) -> Any:
        """Give the node for a decorated class, from its `ClassDefinition`."""
        raise self.unsupported("a class")

    def verify(self, function: Any) -> Iterable[Diagnostic | DiagnosticError]:
        """Give each `error(...)` in the finished node. The whole module is defined by now."""
        return ()

    # Statements

    def bind(self, name: str, value: Any, previous: Any) -> Any:
        """`name = value`: give what the name is to stand for.

        `previous` is what it stood for, or None. To update a variable, emit that and give back
        `previous`. A `Binding` stands for something that is read anew at each use.
        """
        if isinstance(value, Var):
            christen(value, name)
        return value

    def bind_annotated(self, name: str, annotation: Any, value: Any) -> Any:
        """`name: annotation = value`, where `value` may be `NOTHING`."""
        raise self.unsupported("an annotated assignment")

    def hold(self, value: Any) -> Any:
        """Keep `value` as it is now, because the stores of `a, b = b, a` come before its use."""
        return value

    def store(self, target: Any, index: Any, value: Any) -> None:
        """`target[index] = value`"""
        raise self.unsupported("assignment to an element")

    def discard(self, value: Any) -> None:
        """An expression statement whose value is neither None nor a string."""
        raise error("unused-value", f"{describe(value)} is not a statement")

    def if_(self, branches: Iterable[tuple[Any, Body]]) -> Mapping[str, Any] | None:
        """An `if` on a run-time value: each condition with its body, and None with `else`.

        A condition is evaluated when its pair is taken. Like the loops and `with_`, this may give
        names to bind after the statement.
        """
        raise self.unsupported("`if` on a run-time value")

    def range(self, *args: Any, **kwargs: Any) -> Any:
        """What `for_` iterates over, for a loop over the builtin `range`."""
        return self._parser.policy.builtins["range"](*args, **kwargs)

    def for_(self, iterable: Any, body: Body) -> Mapping[str, Any] | None:
        """`body(*values)` binds the loop's targets and parses its statements.

        By default, a loop over Python values is written out, and any other is refused.
        """
        if isinstance(iterable, Node) or not isinstance(iterable, Iterable):
            raise error("bad-loop", f"cannot loop over {describe(iterable)}").about(iterable)
        body.unroll(self._parser.policy.iterate(iterable))
        return None

    def while_(self, condition: Callable[[], Any], body: Body) -> Mapping[str, Any] | None:
        raise self.unsupported("`while`")

    def with_(self, context: Any, body: Body) -> Mapping[str, Any] | None:
        """`body(value)` binds the `as` target, if there is one, and parses the statements."""
        raise self.unsupported("`with`")

    def assert_(self, condition: Any, message: Any) -> None:
        """By default, a Python value is checked now, and a run-time one is refused."""
        if isinstance(condition, Expr) and self.scopes_blocks:
            raise self.unsupported("`assert` on a run-time value")
        if not condition:
            reason = "" if message is None else f": {self._parser.policy.sized(message)}"
            raise error("assertion-failed", f"this assertion failed{reason}")

    def raise_(self, exception: Any) -> None:
        raise self.unsupported("`raise`")

    def jump(self, keyword: str) -> None:
        """`keyword` is "break" or "continue". By default, it can end a turn that is written out."""
        cursor: Any = current()
        loop = cursor.loops[-1]
        if not loop.is_unrolled or loop.depth != cursor.scope.depth:
            raise self.unsupported(f"a run-time `{keyword}`")
        self.end_turn(keyword)

    def return_(self, value: Any) -> None:
        raise self.unsupported("`return`")

    def expand(self, name: str, body: Callable[[], Any], alone: bool) -> Any:
        """Expand an inline function here. It is `alone` if it is a statement's whole value."""
        return body()

    def argument(self, name: str, value: Any, use: ParameterUse) -> Any:
        """What a parameter of an inline function stands for, if the body assigns it."""
        return value

    # Expressions

    def capture(self, name: str, value: Any) -> Any:
        """What a name from outside the function stands for inside it."""
        if type(value) is Deferred:
            return value.resolve()
        return self.symbol(value.__name__) if type(value) is TypeVar else value

    def attribute(self, owner: Any, name: str) -> Any:
        if type(owner) is str and name in ("bits", "lanes"):  # TVM's dtypes are such strings.
            owner = prim_type(owner)
        return checked_method(owner, name, self._parser.policy.attribute(owner, name))

    def operator(self, symbol: str, left: Any, right: Any = NOTHING) -> Any:
        """An operator with a run-time operand. By default, the operand's type has the rule.

        `symbol` is a binary operator as written, "[]", or the unary "neg", "pos", "~" or "not".
        A Python object on the left keeps its own operators if its class sets `takes_nodes`.
        """
        if right is NOTHING:
            if isinstance(left, Expr):
                return operators_of(left)[symbol](left)
            return self._parser.policy.operator(symbol, left)
        if isinstance(left, Expr):
            return operators_of(left, right if symbol != "[]" else None)[symbol](left, right)
        if isinstance(right, Expr) and symbol != "[]" and not hasattr(left, "takes_nodes"):
            return operators_of(right)[symbol](left, right)
        if symbol == "[]":
            right = as_key(left, right)
        return self._parser.policy.operator(symbol, left, right)

    def identical(self, left: Any, right: Any) -> Any:
        """`left is right`, which may be known only at run time."""
        return identical(left, right)

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return call_checked(callee, args, kwargs, self.is_python_number)

    def is_python_number(self, value: Any) -> bool:
        """Whether a run-time value stands for what Python would hold as a plain number."""
        return False

    def on_operator(self, symbol: str, *operands: Any) -> Any:
        if self._operating or not isinstance(getattr(current(), "syntax", None), ast.Call):
            return NotImplemented
        return self.operator(symbol, *operands)

    def on_hashed(self, value: Node) -> None:
        check_hashing(value, self._keys, type(self).__module__.partition(".")[0])

    def logical(self, keyword: str, left: Any, right: Callable[[], Any]) -> Any:
        """`left and right()` or `left or right()`, where either side is a run-time value."""
        raise self.unsupported(f"`{keyword}` on a run-time value")

    def choose(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """`then() if condition else otherwise()`, for a run-time condition."""
        raise self.unsupported("a conditional expression on a run-time value")
