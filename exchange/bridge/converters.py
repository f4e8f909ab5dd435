"""The two tables of rules, and the loop that applies either to IR of any depth.

A rule that needs its parts converted is a generator: `a, b = yield node.a, node.b`. An export
that only passes fields and a span to a constructor is `Fields`, which is faster.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from dataclasses import dataclass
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
from .spans import SpanReader, SpanWriter, constructor

Steps = Generator[Any, Any, Any]
_PLAIN = frozenset({type(None), bool, int, float, str})


@dataclass(slots=True)
class Fields:
    """Exports a node as `build(*converted, span)`, from the values that `fetch` gives.

    With no `fetch`, nothing needs converting, and it is `build(node, span)`.
    """

    fetch: Callable[[Any], Iterable[Any]] | None
    build: Callable[..., Any]


Rule = Callable[[Any, Any], Any] | Fields
_Rule = TypeVar("_Rule", bound=Rule)


class _Conversion:
    """`done` maps each converted value to its result, so that shared nodes stay shared."""

    rules: ClassVar[dict[type, Rule]]
    by_class_alone: ClassVar[dict[type, Rule]] = {}
    """The rules that apply to every value of exactly their class."""
    gives_lists: ClassVar[bool]
    """Whether a tuple becomes a list, which TVM's Python functions expect."""
    key: Callable[[Any], Hashable | None]
    """The identity of a value, if it has one that matters."""
    span: Callable[[Any], Any]
    """Gives the other side's span: an exporter's for a node, an importer's for TVM's span."""

    def __init__(self) -> None:
        self.done: dict[Hashable, tuple[Any, Any]] = {}
        self.dims: dict[int, Any] = {}
        """By `id`, the dimensions that the Relax function has defined so far."""

    def place(self, value: object, outer: Place) -> Place:
        """Where `value` was written. One that does not say has the place of its parent."""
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
        place = here()
        with placed_at(place) as cursor:
            return self._loop(root, place, cursor)

    def _loop(self, root: Any, place: Place, cursor: Cursor) -> Any:
        """Convert `parts` into `results`, from which `finish` makes the result for their `owner`.

        `finish` is a constructor, a rule's suspended generator, or None for a tuple.
        """
        key_of, rules, span, done = self.key, self.by_class_alone, self.span, self.done
        stack: list[tuple[Any, ...]] = []
        parts: Iterator[Any] = iter((root,))
        results: list[Any] = []
        owner: Any = None
        finish: Any = None
        try:
            while True:
                for value in parts:
                    if (kind := type(value)) in _PLAIN:
                        results.append(value)
                        continue
                    if kind is tuple:
                        if not value:
                            results.append([] if self.gives_lists else ())
                            continue
                        stack.append((parts, results, owner, finish, place))
                        parts, results, finish = iter(value), [], None
                        break
                    if (key := key_of(value)) in done:
                        results.append(done[key][1])
                        continue
                    rule = rules[kind] if kind in rules else self._rule_for(value)
                    if type(rule) is not Fields:
                        cursor.move(inner := self.place(value, place))
                        result = rule(self, value)  # type: ignore[operator]
                        if type(result) is GeneratorType:
                            stack.append((parts, results, owner, finish, place))
                            parts, results = iter(()), [None]
                            owner, finish, place = value, result, inner
                            break
                    elif rule.fetch is None:
                        result = rule.build(value, span(value))
                    else:
                        stack.append((parts, results, owner, finish, place))
                        parts, results, finish = iter(rule.fetch(value)), [], rule.build
                        owner = place = value
                        break
                    if key is not None:
                        done[key] = value, result
                    results.append(result)
                else:
                    if finish is None:
                        if not stack:
                            return results[0]
                        result = results if self.gives_lists else tuple(results)
                    elif type(finish) is not GeneratorType:
                        results.append(span(value := owner))
                        done[id(value)] = value, (result := finish(*results))
                    else:
                        value = owner
                        cursor.move(place)
                        try:
                            parts, results = iter((finish.send(results[0]),)), []
                            done = self.done  # The rule for a module replaces it.
                            continue
                        except StopIteration as stop:
                            result = stop.value
                        if (key := key_of(value)) is not None:
                            done[key] = value, result
                    parts, results, owner, finish, place = stack.pop()
                    results.append(result)
        except (DiagnosticError, MemoryError):
            raise
        except Exception as failure:
            cursor.move(self.place(value, place))
            raise self.refusal(failure, value) from failure


class NoRule(LookupError):
    """The other side has nothing like this value."""


def _cause(failure: Exception) -> str:
    return " ".join(str(failure).split())[:300] or type(failure).__name__


class Exporter(_Conversion):
    rules: ClassVar[dict[type, Rule]] = {}
    by_class_alone: ClassVar[dict[type, Rule]] = {}
    gives_lists = True

    def __init__(self, lending: bool = False) -> None:
        """When `lending`, a variable is the same as in whatever was lent to TVM before."""
        super().__init__()
        self.key, self.span = id, SpanWriter().span
        self.global_vars: dict[str, Any] = {}
        self._lending = lending

    def _rule_for(self, value: object) -> Rule:
        twin = getattr(value, "twin", None) if isinstance(value, Twinned) else None
        if twin is None or twin.kind is not type(value) or not (twin.firm or self._lending):
            return self.rules.get(type(value)) or super()._rule_for(value)
        if type(value) is GlobalVar:  # A module's own function of that name comes first.
            return lambda out, var: self.global_vars.setdefault(var.name_hint, twin.value)
        return lambda out, var: twin.value

    def place(self, value: object, outer: Place) -> Place:
        return value if isinstance(value, Node) else outer

    def refusal(self, failure: Exception, value: object) -> DiagnosticError:
        name = getattr(type(value), "tag", type(value).__name__)
        if isinstance(failure, NoRule):
            return cannot_export(f"`{name}`")
        return error("cannot-export", f"TVM does not accept this `{name}`: {_cause(failure)}")


def _handle(value: Any) -> int | None:
    is_node = isinstance(value, tvm_ffi.Object) and not isinstance(value, str | tvm_ffi.Array)
    return value.__chandle__() if is_node else None


class Importer(_Conversion):
    rules: ClassVar[dict[type, Rule]] = {}
    gives_lists = False

    def __init__(self) -> None:
        super().__init__()
        self.key, self.span = _handle, SpanReader()
        self.in_kernel = False

    def run(self, root: Any) -> Any:
        if not isinstance(root, tvm_ffi.Object | tuple | list):
            raise TypeError(f"`from_tvm` takes TVM's IR, not {type(root).__name__}")
        return super().run(root)

    def place(self, value: object, outer: Place) -> Place:
        span = getattr(value, "span", None)
        return (isinstance(span, tvm.ir.Span | tvm.ir.SequentialSpan) and self.span(span)) or outer

    def refusal(self, failure: Exception, value: object) -> DiagnosticError:
        name = type(value).__name__
        if isinstance(failure, NoRule):
            return cannot_import(f"`{name}`")
        return error("cannot-import", f"TVM's `{name}` is malformed: {_cause(failure)}")


def exports(*kinds: type) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        Exporter.rules |= dict.fromkeys(kinds, rule)
        Exporter.by_class_alone |= {kind: rule for kind in kinds if not issubclass(kind, Twinned)}
        return rule

    return register


def imports(*kinds: type) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        Importer.rules |= dict.fromkeys(kinds, rule)
        return rule

    return register


def cannot_export(what: str) -> DiagnosticError:
    return error("cannot-export", f"TVM has no form for {what}")


def cannot_import(what: str) -> DiagnosticError:
    return error("cannot-import", f"irloom has no form for TVM's {what}")


def fields(names: str, build: Callable[..., Any] | str) -> Fields:
    """Give these attributes and the span to `build`, or to TVM's constructor of that name."""
    fetch = attrgetter(*names.split())
    build = constructor(build) if isinstance(build, str) else build
    return Fields(fetch if " " in names else lambda node: (fetch(node),), build)


def mirror(
    ours: Any, theirs: Any, names: str, build: Callable[..., Any] | str | None = None
) -> None:
    """Both rules for classes whose fields have the same names and meanings.

    `names` are the fields that TVM's class, or `build`, takes before the span.
    """
    exports(ours)(fields(names, build or theirs))

    @imports(theirs)
    def import_(into: Importer, obj: object) -> Steps:
        return ours(*(yield tuple([getattr(obj, field.name) for field in ours.node_fields])))


def spanless(build: Callable[..., Any]) -> Callable[..., Any]:
    """A constructor for `mirror`, from one that takes no span."""
    return lambda *arguments: build(*arguments[:-1])


@exports(tuple, list)
@imports(tuple, list, tvm_ffi.Array, tvm_ffi.Shape)
def _sequence(conversion: _Conversion, items: Iterable[Any]) -> Steps:
    return (yield tuple(items))


@exports(dict)
@imports(dict, tvm_ffi.Map, tvm.ir.DictAttrs)
def _mapping(conversion: _Conversion, items: Any) -> Steps:
    mapping = dict(items.items())
    for name in mapping:
        if not isinstance(name, str):
            raise cannot_import(f"mapping whose keys are of class `{type(name).__name__}`")
    converted = dict(zip(map(str, mapping), (yield tuple(mapping.values())), strict=True))
    if isinstance(conversion, Exporter):
        return converted
    return Attrs(converted) if converted else NO_ATTRS


@exports(str)
@imports(str)
def _text(conversion: _Conversion, text: str) -> str:
    return str.__str__(text)[:]
