"""The two tables of rules, and the loop that applies either to IR of any depth.

A rule that needs its parts converted is a generator: `a, b = yield node.a, node.b`.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Iterable
from operator import attrgetter
from types import GeneratorType
from typing import Any, ClassVar, TypeVar

import tvm
import tvm_ffi

from ...ir.data import NO_ATTRS, Attrs
from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.expr import GlobalVar, Twinned
from ...ir.node import Node
from ...ir.site import Cursor, Place, here, placed_at
from .spans import SpanReader, SpanWriter

Steps = Generator[Any, Any, Any]
Rule = Callable[[Any, Any], Any]
_Rule = TypeVar("_Rule", bound=Rule)
_PLAIN = frozenset({type(None), bool, int, float, str})
_DEEPEST = 48
"""An export recurses this far, which is faster, and goes on with an explicit stack."""
_MIRRORED: dict[Rule, tuple[Callable[[Any], Any], Callable[..., Any]]] = {}
"""For a rule that only passes fields and a span on: the fields' getter, and TVM's constructor."""


class _Conversion:
    """`done` maps each converted value to its result, so that shared nodes stay shared."""

    rules: ClassVar[dict[Any, Rule]]

    def __init__(self) -> None:
        self.done: dict[Hashable, tuple[Any, Any]] = {}
        self.dims: dict[int, Any] = {}
        """By `id`, the dimensions that the Relax function has defined so far."""

    @classmethod
    def rule(cls, *kinds: object) -> Callable[[_Rule], _Rule]:
        def register(rule: _Rule) -> _Rule:
            cls.rules.update(dict.fromkeys(kinds, rule))
            return rule

        return register

    def key(self, value: object) -> Hashable | None:
        """The identity of a value, if it has one that matters."""
        raise NotImplementedError

    def place(self, value: object) -> Place | None:
        raise NotImplementedError

    def refusal(self, failure: Exception, value: object) -> DiagnosticError:
        """The error for a value that has no rule (a `LookupError`), or whose rule failed."""
        raise NotImplementedError

    def _rule_for(self, value: object) -> Rule:
        for cls in type(value).__mro__:
            # A subclass of a node class means something else, and needs a rule of its own.
            if cls in self.rules and (cls is type(value) or not isinstance(value, Node)):
                return self.rules[cls]
        raise NoRule

    def run(self, root: Any) -> Any:
        stack: list[tuple[Steps, Any, Hashable | None, Place]] = []
        place: Place = here()
        value = root
        with placed_at(place) as cursor:
            try:
                while True:
                    key = None if type(value) in _PLAIN else self.key(value)
                    if type(value) in _PLAIN:
                        result = value
                    elif key in self.done:
                        result = self.done[key][1]
                    else:
                        own = self.place(value)
                        cursor.move(place := place if own is None else own)
                        result = self._rule_for(value)(self, value)
                        if type(result) is GeneratorType:
                            stack.append((result, value, key, place))
                            result = None
                        elif key is not None:
                            self.done[key] = value, result
                    while stack:
                        steps, value, key, place = stack[-1]
                        cursor.move(place)
                        try:
                            value = steps.send(result)
                            break
                        except StopIteration as stop:
                            result = stop.value
                        stack.pop()
                        if key is not None:
                            self.done[key] = value, result
                    else:
                        return result
            except (DiagnosticError, MemoryError):
                raise
            except Exception as failure:
                raise self.refusal(failure, value) from failure


class NoRule(LookupError):
    """The other side has nothing like this value."""


def _cause(failure: Exception) -> str:
    return " ".join(str(failure).split())[:300] or type(failure).__name__


class Exporter(_Conversion):
    rules: ClassVar[dict[Any, Rule]] = {}

    def __init__(self, lending: bool = False) -> None:
        """When `lending`, a variable is the same as in whatever was lent to TVM before."""
        super().__init__()
        self.span = SpanWriter()
        self.global_vars: dict[str, Any] = {}
        self._lending = lending

    def run(self, root: Any) -> Any:
        place = here()
        with placed_at(place) as cursor:
            return self._convert((root,), cursor, place, 0)[0]

    def _convert(self, values: Iterable[Any], cursor: Cursor, outer: Any, depth: int) -> list[Any]:
        """Each of `values` as TVM's. One that is not a node has the place of `outer`."""
        results: list[Any] = []
        for value in values:
            kind = type(value)
            if kind in _PLAIN:
                results.append(value)
            elif known := self.done.get(id(value)):
                results.append(known[1])
            elif depth > _DEEPEST:
                cursor.move(outer)
                results.append(super().run(value))
            elif kind is tuple or kind is list:
                results.append(self._convert(value, cursor, outer, depth + 1) if value else [])
            else:
                place = value if isinstance(value, Node) else outer
                try:
                    is_plain = kind in self.rules and not isinstance(value, Twinned)
                    rule = self.rules[kind] if is_plain else self._rule_for(value)
                    if mirrored := _MIRRORED.get(rule):
                        parts = self._convert(mirrored[0](value), cursor, place, depth + 1)
                        result = mirrored[1](*parts, self.span(value))
                    else:
                        cursor.syntax, cursor.origin = place._syntax, place._origin
                        result = rule(self, value)
                        if type(result) is GeneratorType:
                            result = self._finish(result, cursor, place, depth + 1)
                except (DiagnosticError, MemoryError):
                    raise
                except Exception as failure:
                    cursor.move(place)
                    raise self.refusal(failure, value) from failure
                self.done[id(value)] = value, result
                results.append(result)
        return results

    def _finish(self, steps: Steps, cursor: Cursor, place: Any, depth: int) -> Any:
        try:
            part = next(steps)
            while True:
                if type(part) is tuple:
                    result = self._convert(part, cursor, place, depth)
                else:
                    (result,) = self._convert((part,), cursor, place, depth)
                cursor.syntax, cursor.origin = place._syntax, place._origin
                part = steps.send(result)
        except StopIteration as stop:
            return stop.value

    def _rule_for(self, value: object) -> Rule:
        twin = getattr(value, "twin", None) if isinstance(value, Twinned) else None
        if twin is None or twin.kind is not type(value) or not (twin.firm or self._lending):
            return super()._rule_for(value)
        if type(value) is GlobalVar:  # A module's own function of that name comes first.
            return lambda out, var: self.global_vars.setdefault(var.name_hint, twin.value)
        return lambda out, var: twin.value

    def key(self, value: object) -> Hashable | None:
        return None if type(value) in (tuple, list) else id(value)

    def place(self, value: object) -> Place | None:
        return value if isinstance(value, Node) else None

    def refusal(self, failure: Exception, value: object) -> DiagnosticError:
        name = getattr(type(value), "tag", type(value).__name__)
        if isinstance(failure, NoRule):
            return cannot_export(f"`{name}`")
        return error("cannot-export", f"TVM does not accept this `{name}`: {_cause(failure)}")


class Importer(_Conversion):
    rules: ClassVar[dict[Any, Rule]] = {}

    def __init__(self) -> None:
        super().__init__()
        self._span = SpanReader()
        self.in_kernel = False

    def run(self, root: Any) -> Any:
        if not isinstance(root, tvm_ffi.Object | tuple | list):
            raise TypeError(f"`from_tvm` takes TVM's IR, not {type(root).__name__}")
        return super().run(root)

    def key(self, value: Any) -> Hashable | None:
        is_node = isinstance(value, tvm_ffi.Object) and not isinstance(value, str | tvm_ffi.Array)
        return value.__chandle__() if is_node else None

    def place(self, value: object) -> Place | None:
        span = getattr(value, "span", None)
        return self._span(span) if isinstance(span, tvm.ir.Span | tvm.ir.SequentialSpan) else None

    def refusal(self, failure: Exception, value: object) -> DiagnosticError:
        name = type(value).__name__
        if isinstance(failure, NoRule):
            return cannot_import(f"`{name}`")
        return error("cannot-import", f"TVM's `{name}` is malformed: {_cause(failure)}")


exports, imports = Exporter.rule, Importer.rule


def cannot_export(what: str) -> DiagnosticError:
    return error("cannot-export", f"TVM has no form for {what}")


def cannot_import(what: str) -> DiagnosticError:
    return error("cannot-import", f"irloom has no form for TVM's {what}")


def mirror(
    ours: Any, theirs: object, arguments: str, *, span: bool = True, build: Any = None
) -> None:
    """Both rules for classes whose fields have the same names and meanings.

    `arguments` names the fields that TVM's constructor, or `build`, takes before the span.
    """
    names = arguments.split()
    fields = [field.name for field in ours.node_fields]
    build = build or theirs

    @exports(ours)
    def export(out: Exporter, node: Any) -> Steps:
        values = []
        for name in names:
            values.append((yield getattr(node, name)))
        return build(*values, out.span(node)) if span else build(*values)

    if span:
        fetch = attrgetter(*names)
        _MIRRORED[export] = fetch if names[1:] else lambda node: (fetch(node),), build

    @imports(theirs)
    def import_(into: Importer, obj: object) -> Steps:
        values = []
        for name in fields:
            values.append((yield getattr(obj, name)))
        return ours(*values)


@exports(tuple, list)
@imports(tuple, list, tvm_ffi.Array, tvm_ffi.Shape)
def _sequence(conversion: _Conversion, items: Any) -> Steps:
    converted = []
    for item in items:
        converted.append((yield item))
    return converted if isinstance(conversion, Exporter) else tuple(converted)


@exports(dict)
@imports(dict, tvm_ffi.Map, tvm.ir.DictAttrs)
def _mapping(conversion: _Conversion, items: Any) -> Steps:
    converted = {}
    for name, item in items.items():
        if not isinstance(name, str):
            raise cannot_import(f"mapping whose keys are of class `{type(name).__name__}`")
        converted[str(name)] = yield item
    if isinstance(conversion, Exporter):
        return converted
    return Attrs(converted) if converted else NO_ATTRS


@exports(str)
@imports(str)
def _text(conversion: _Conversion, text: str) -> str:
    return str.__str__(text)[:]
