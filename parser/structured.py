"""The kit for a new language whose nodes are their own syntax, and so need no rules to print."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from types import UnionType
from typing import Any, ClassVar, Union, cast, get_args, get_origin, get_type_hints

from ..ir import printer
from ..ir.data import Data
from ..ir.display.diagnostics import NOTHING, error
from ..ir.expr import Expr, Var, describe
from ..ir.node import NODE_CLASSES, Node
from ..ir.numbers import scalar
from ..ir.numbers.arith import truth
from ..ir.numbers.convert import as_prim
from ..ir.printer import shared_rules
from ..ir.printer.rules import STATEMENTS
from ..ir.site import here
from ..ir.types import BOOL, Type
from .body import Body
from .dialect import Dialect
from .function import decorate
from .languages import LANGUAGES, Members

_STORABLE = (Node, Data, int, float, str, bytes, type(None))


class Structured(Dialect):
    """A dialect in which a statement is written by calling its node class.

    A node with a field called `body` is written with `with`. `function` is the node class for a
    whole definition, with the fields `params`, `body` and `name`. Override hooks to give Python's
    own statements a meaning, in terms of `emit` and `block`.
    """

    function: ClassVar[type[Node]]

    def start(self) -> None:
        self._statements: list[Node] = []
        self._params: tuple[Any, ...] = ()

    def emit(self, statement: Node) -> None:
        """Add a statement to the block being parsed."""
        self._statements.append(statement)

    def block(self, body: Callable[..., object], *values: Any) -> tuple[Node, ...]:
        """Call `body`, and give the statements that it emits."""
        outer, self._statements = self._statements, []
        try:
            body(*values)
            return tuple(self._statements)
        finally:
            self._statements = outer

    def parameter(self, name: str, annotation: Any) -> Any:
        ty = getattr(annotation, "ty", annotation)
        if not isinstance(ty, Type):
            code = "missing-annotation" if annotation is NOTHING else "bad-annotation"
            raise error(code, f"`{name}` needs a type, such as `T.int32`").about(annotation)
        return Var(name, ty)

    def declare(self, parameters: Sequence[Any], returns: Any) -> Any:
        if returns is not NOTHING and returns is not None:
            raise self.unsupported("a return annotation")
        self._params = tuple(parameters)

    def define(self, body: Body) -> Any:
        make: Any = self.function
        return make(params=self._params, body=self.block(body), name=self.name)

    def hold(self, value: Any) -> Any:
        raise self.unsupported("assigning several run-time values at once")

    def discard(self, value: Any) -> None:
        if not _is_statement(value):
            super().discard(value)
        self.emit(value)

    def with_(self, context: Any, body: Body) -> None:
        if not _is_statement(context) or not hasattr(context, "body"):
            raise error("bad-operand", f"{describe(context)} cannot have a body").about(context)
        self.emit(context.replace(body=self.block(body), at=here()))

    def logical(self, keyword: str, left: Any, right: Callable[[], Any]) -> Any:
        return (scalar.And if keyword == "and" else scalar.Or)(truth(left), truth(right()), BOOL)

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not (isinstance(callee, type) and issubclass(callee, Node)):
            return super().call(callee, args, kwargs)
        made = callee(*args, **kwargs)
        if "at" in kwargs or callee is self.function or getattr(made, "body", ()) != ():
            raise error("bad-call", "write the statements under `with`, or in a decorated function")
        hints = _field_types(cast(Any, callee))
        given = {name: getattr(made, name) for name, _, _ in made.node_fields}
        return made.replace(**{k: _checked(k, hints.get(k, Any), v) for k, v in given.items()})


def _is_statement(value: object) -> bool:
    return isinstance(value, Node) and not isinstance(value, Expr | Type)


@cache
def _field_types(cls: Any) -> dict[str, Any]:
    try:
        return get_type_hints(cls)
    except NameError:  # They name something that is not at hand, so are not checked.
        return {}


def _checked(name: str, hint: Any, value: Any) -> Any:
    """`value` as a field with this annotation holds it."""
    is_union = get_origin(hint) in (Union, UnionType)
    options = get_args(hint) if is_union else (hint,)
    for option in options:
        cls, arguments = get_origin(option) or option, get_args(option)
        if isinstance(value, tuple | list) and cls in (tuple, Any):
            item = arguments[0] if arguments[1:] == (...,) else Any
            return tuple(_checked(name, item, member) for member in value)
        if isinstance(value, _STORABLE) and (cls is Any or not isinstance(cls, type)):
            return value
        if cls is not Any and isinstance(cls, type) and isinstance(value, cls):
            return value
    if float in options and isinstance(value, int):
        return float(value)
    if Expr in options:
        return as_prim(value)
    wanted = " or ".join(getattr(option, "__name__", str(option)) for option in options)
    problem = error("bad-argument", f"`{name}` takes {wanted}, not {describe(value)}")
    raise problem.about(value)


def _print_statement(p: printer.Printer, statement: Any) -> Iterator[Node]:
    names = [field.name for field in statement.node_fields]
    split = names.index("body") if "body" in names else len(names)
    written = printer.call(
        statement.tag,
        *(getattr(statement, name) for name in names[:split]),
        **{name: getattr(statement, name) for name in names[split + 1 :]},
    )
    if split == len(names):
        p.line("{}", written)
        return
    with p.block("with {}", written):
        yield from statement.body


def _print_function(decorator: str, p: printer.Printer, function: Any) -> Iterator[Node]:
    with p.scope():
        parameters = [
            printer.code("{}: {}", p.define(parameter), shared_rules.annotation(parameter.ty))
            for parameter in function.params
        ]
        with p.function(
            printer.code(decorator), shared_rules.function_name(p, function), parameters
        ):
            yield from function.body


def register_language(name: str, /, **members: Any) -> Any:
    """Make the namespace of a language, which text can then use as `name`.

    It holds the node classes whose tags start with `name.`, and `members`, among which a dialect
    class becomes its decorator. Assign the result to `name` in the dialect's module.
    """
    tagged = (tag for tag in NODE_CLASSES if tag.startswith(f"{name}."))
    nodes = {tag.partition(".")[2]: NODE_CLASSES[tag] for tag in tagged}
    dialects = {k: v for k, v in members.items() if isinstance(v, type) and issubclass(v, Dialect)}
    if not dialects:
        raise TypeError("a language needs a dialect: `register_language(name, decorator=Dialect)`")
    structured = {key: each for key, each in dialects.items() if issubclass(each, Structured)}
    for key, dialect in structured.items():
        STATEMENTS.setdefault(dialect.function, partial(_print_function, f"{name}.{key}"))
    for cls in nodes.values() if structured else ():
        if not issubclass(cls, Expr | Type):
            STATEMENTS.setdefault(cls, _print_statement)
    decorators = {key: partial(decorate, dialect) for key, dialect in dialects.items()}
    home = next(iter(dialects.values())).__module__
    language = Members(name, (nodes if structured else {}) | members | decorators)
    LANGUAGES[name] = language, home
    printer.namespace(name, f"from {home} import {name}")
    return language
