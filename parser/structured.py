"""The kit for a new language whose nodes are their own syntax, and so need no rules to print."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, EnumType
from functools import partial
from typing import Any, ClassVar, cast, get_args

from ..ir import printer
from ..ir.data import Data
from ..ir.display.diagnostics import NOTHING, DiagnosticError, error
from ..ir.expr import Expr, Var, describe
from ..ir.fields import allowed, hint_of
from ..ir.node import NODE_CLASSES, Node
from ..ir.numbers import scalar
from ..ir.numbers.arith import truth
from ..ir.printer import shared_rules
from ..ir.printer.rules import EXPRESSIONS, STATEMENTS
from ..ir.python_values import as_data
from ..ir.site import here
from ..ir.traversal import pre_order, walk
from ..ir.types import BOOL, INT64, Type
from .body import Body, Syntax
from .decorating import decorate
from .dialect import Dialect
from .languages import LANGUAGES, Language

_STORABLE = (Node, Data, Enum, int, float, str, bytes, type(None))


class Structured(Dialect):
    """A dialect in which a statement is written by calling its node class.

    A node with a field called `body` is written with `with`. `function` is the node class for a
    whole definition, with the fields `params`, `body` and `name`. Override hooks to give Python's
    own statements a meaning, in terms of `emit` and `block`.
    """

    function: ClassVar[type[Node]]
    intercepts: ClassVar[tuple[type[ast.AST], ...]] = (ast.NamedExpr,)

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

    def syntax(self, written: Syntax) -> Any:
        """`x := T.int32` declares a variable, for a field that defines one."""
        if type(written.tree) is not ast.NamedExpr:
            return written.default()
        annotation = written.evaluate(written.tree.value)
        ty = getattr(annotation, "ty", annotation)
        if isinstance(annotation, Expr) or not isinstance(ty, Type | Node):
            raise self.unsupported("`:=` of anything but a type").about(annotation)
        variable = Var(written.tree.target.id, ty)
        self.set_name(variable.name, variable)
        return variable

    @staticmethod
    def print_body(p: printer.Printer, statements: Sequence[Node]) -> Iterator[Node]:
        """Part of the print rule for `function`."""
        yield from statements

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
        names = [field.name for field in callee.node_fields]
        try:
            made = callee(*args, **kwargs)
        except DiagnosticError as problem:
            written = [*names[: len(args)], *kwargs]
            problem.position = written.index(problem.field) if problem.field in written else None
            raise
        if "at" in kwargs or callee is self.function or getattr(made, "body", ()) != ():
            raise error("bad-call", "write the statements under `with`, or in a decorated function")
        for name in names:
            _check_storable(name, hint_of(callee, name), getattr(made, name))
        return made


def _is_statement(value: object) -> bool:
    return isinstance(value, Node) and not isinstance(value, Expr | Type)


def _check_storable(name: str, hint: Any, value: Any) -> None:
    """A field whose annotation names no class holds only what can be printed and stored."""
    if isinstance(value, tuple | list):
        for member in value:
            _check_storable(name, allowed(hint).item, member)
        return
    is_open = hint is not object and object in allowed(hint).classes
    if is_open and not isinstance(as_data(value), _STORABLE):
        raise error("bad-argument", f"`{name}` cannot hold {describe(value)}").about(value)


def _print_statement(p: printer.Printer, statement: Any) -> Iterator[Node]:
    names = [field.name for field in statement.node_fields]
    split = names.index("body") if "body" in names else len(names)
    values = {name: getattr(statement, name) for name in names}
    for name, role, _ in statement.node_fields:
        if role == "definition":
            values[name] = _declared(p, values[name])
    written = printer.call(
        statement.tag,
        *(values[name] for name in names[:split]),
        **{name: values[name] for name in names[split + 1 :]},
    )
    if split == len(names):
        p.line("{}", written)
        return
    with p.block("with {}", written):
        yield from statement.body


def _declared(p: printer.Printer, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_declared(p, member) for member in value)
    if not isinstance(value, Var):
        return value
    name = value if p.is_defined(value) else p.define(value)
    return printer.code("({} := {})", name, shared_rules.annotation(value.ty))


def _print_function(
    dialect: type[Structured], decorator: str, p: printer.Printer, function: Any
) -> Iterator[Node]:
    with p.scope():
        own = set(map(id, function.params))
        for part in walk([parameter.ty for parameter in function.params]):
            if (
                type(part) is Var
                and part.ty is INT64
                and not (id(part) in own or p.is_defined(part))
            ):
                p.dimension(part)
        parameters = [
            printer.code("{}: {}", p.define(parameter), shared_rules.annotation(parameter.ty))
            for parameter in function.params
        ]
        name = shared_rules.function_name(p, function)
        with p.function(printer.code(decorator), name, parameters):
            yield from dialect.print_body(p, function.body)


def _print_enum(written: str, p: printer.Printer, member: Enum) -> printer.Doc:
    if member.name is not None and member.name.isidentifier():
        return printer.code(f"{written}.{member.name}")
    return printer.call(written, member.value)  # Several flags at once.


def _enums_of(classes: Iterable[type[Node]]) -> Iterator[type[Enum]]:
    hints = (hint_of(cls, field.name) for cls in classes for field in cls.node_fields)
    parts = (part for hint in hints for part in pre_order(hint, get_args))
    return (cast(type[Enum], part) for part in parts if isinstance(part, EnumType))


def register_language(name: str, base: object = None, /, **members: Any) -> Any:
    """Make the namespace of a language, which text can then use as `name`.

    It holds the node classes whose tags start with `name.`, and `members`, among which a dialect
    class becomes its decorator. Any other name is taken from `base`, such as `T`. Assign the result
    to `name` in the dialect's module.
    """
    tagged = (tag for tag in NODE_CLASSES if tag.startswith(f"{name}."))
    nodes = {tag.partition(".")[2]: NODE_CLASSES[tag] for tag in tagged}
    classes = {key: each for key, each in members.items() if isinstance(each, type)}
    dialects = {key: each for key, each in classes.items() if issubclass(each, Dialect)}
    if not dialects:
        raise TypeError("a language needs a dialect: `register_language(name, decorator=Dialect)`")
    home = next(iter(dialects.values())).__module__
    structured = {key: each for key, each in dialects.items() if issubclass(each, Structured)}
    enums = {each: each.__name__ for each in _enums_of(nodes.values())}
    enums |= {each: key for key, each in classes.items() if issubclass(each, Enum)}
    decorators = {key: partial(decorate, dialect) for key, dialect in dialects.items()}
    offered = (nodes if structured else {}) | {key: each for each, key in enums.items()}
    language = Language(name, offered | members | decorators, base)
    language._remake = partial(_registered, name, base, members, nodes)
    printer.namespace(name, f"from {home} import {name}")  # It refuses a name that is taken.
    LANGUAGES[name] = language, home
    for key, dialect in structured.items():
        STATEMENTS.setdefault(dialect.function, partial(_print_function, dialect, f"{name}.{key}"))
    for cls in nodes.values() if structured else ():
        if not issubclass(cls, Expr | Type):
            STATEMENTS.setdefault(cls, _print_statement)
    for enum, key in enums.items():
        EXPRESSIONS.setdefault(enum, partial(_print_enum, f"{name}.{key}"))
    return language


def _registered(name: str, base: object, members: dict[str, Any], nodes: dict[str, Any]) -> Any:
    """A language of `__main__`, whose classes have come to this process by value."""
    NODE_CLASSES.update({cls.tag: cls for cls in nodes.values()})
    return register_language(name, base, **members)
