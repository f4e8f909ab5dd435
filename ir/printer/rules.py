"""The tables of print rules, and how a value without a rule is printed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ..registry import claim
from .direct import Writer, writer_of
from .doc import Doc, call, code
from .literals import LITERALS

Rule = Callable[[Any, Any], Any]
_R = TypeVar("_R", bound=Callable[..., Any])

EXPRESSIONS: dict[type, Rule] = {}
STATEMENTS: dict[type, Rule] = {}
OPERATORS: dict[object, Rule] = {}
IMPORTS: dict[str, str] = {"TypeVar": "from typing import TypeVar"}


WRITERS: dict[type, Writer] = {}
"""How a value of exactly each class is printed as an expression. It is filled as they are met."""
CALL_WRITERS: dict[tuple[type, str | None], Writer] = {}
"""How calls are printed, by the operator's class and name."""


def _adding(kind: str, table: dict[Any, Rule], keys: tuple[object, ...]) -> Callable[[_R], _R]:
    def add(rule: _R) -> _R:
        function = getattr(rule, "func", rule)  # That of a `partial`.
        name = getattr(function, "__qualname__", type(function).__qualname__)
        for key in keys:
            claim(f"{kind} rule for", key, function.__module__, name)
            table[key] = rule
        WRITERS.clear()
        CALL_WRITERS.clear()
        return rule

    return add


def expression(*classes: type) -> Callable[[_R], _R]:
    """Declare `rule(p, value)` for nodes, types or other data. It returns a `Doc` or any value."""
    return _adding("expression", EXPRESSIONS, classes)


def statement(*classes: type) -> Callable[[_R], _R]:
    """Declare `rule(p, node)`, which writes lines to `p` and yields the statements among them."""
    return _adding("statement", STATEMENTS, classes)


def operator(*keys: object) -> Callable[[_R], _R]:
    """Declare `rule(p, call)` for the calls of some operators, or of all in a class of them."""
    return _adding("call", OPERATORS, keys)


def namespace(name: str, import_line: str) -> None:
    """Keep variables from being called `name`, and list its import in any text that uses it."""
    module = import_line.split()[1]
    claim("language", name, module)
    IMPORTS[name] = import_line


def inherited(table: dict[Any, _R], cls: type) -> _R | None:
    """The rule for `cls` or for its nearest base that has one."""
    for base in cls.__mro__:
        if base in table:
            return table[base]
    return None


def writer_for(cls: type) -> Writer:
    rule = inherited(EXPRESSIONS, cls)
    return (None if rule else inherited(LITERALS, cls)) or writer_of(rule or _generic_expression)


def _fields(node: Any) -> dict[str, Any]:
    return {name: getattr(node, name) for name, _, _ in node.node_fields}


def _generic_expression(p: object, value: Any) -> Doc:
    """What looks like a call of the value's constructor."""
    if hasattr(value, "node_fields"):
        in_language = value.tag.partition(".")[0] in IMPORTS
        return call(value.tag if in_language else type(value).__name__, **_fields(value))
    if hasattr(value, "from_parts"):
        return call(type(value).__name__, *value.parts())
    return code(" ".join(repr(value).split()))


def _is_body(value: object) -> bool:
    first = value[0] if isinstance(value, tuple) and value else value
    return inherited(STATEMENTS, type(first)) is not None


def inherited_statement(p: Any, node: Any) -> Any:
    """The rule for a class that has none of its own."""
    return (inherited(STATEMENTS, type(node)) or _generic_statement)(p, node)


def _generic_statement(p: Any, node: Any) -> Iterator[Any]:
    """One line; or, for a node that holds statements, a `with` block."""
    known = inherited(EXPRESSIONS, type(node)) or not hasattr(node, "node_fields")
    fields = {} if known else _fields(node)
    bodies = {name: fields.pop(name) for name, value in list(fields.items()) if _is_body(value)}
    if not bodies:
        p.line("{}", node)
        return
    with p.block("with {}", call(type(node).__name__, **fields)):
        for name, body in bodies.items():
            if len(bodies) > 1:
                p.line(f"# {name}")
            yield from body if isinstance(body, tuple) else (body,)
