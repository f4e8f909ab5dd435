"""The policy for untrusted text: what it can reach, and how much work it can cause."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import EnumType
from functools import cache
from itertools import chain, repeat
from types import ModuleType
from typing import Any

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.expr import Expr, Var, describe
from ..ir.node import Node
from ..ir.site import current, is_own_module
from . import limits
from .identity import is_instance
from .languages import languages_in
from .namespace import Namespace, public_member
from .policy import OPERATORS, TRUSTED, Policy
from .scope import Binding

_CONTAINERS = (tuple, list, dict, set, frozenset)
_WEIGHED = (*_CONTAINERS, str, bytes, range, slice, Expr)
_Held = dict[int, tuple[Any, int]]
_ITEMS_PER_STEP = 4
_CALL_STEPS = 20
_FUNCTION_STEPS = 100
_LIGHT = 32
_PURE_METHODS: dict[type, tuple[str, ...]] = {
    str: (
        *("count", "endswith", "find", "index", "isdigit", "join", "lower", "lstrip"),
        *("partition", "removeprefix", "removesuffix", "replace", "rstrip", "split"),
        *("startswith", "strip", "upper"),
    ),
    tuple: ("count", "index"),
    list: ("copy", "count", "index"),
    dict: ("copy", "get", "items", "keys", "values"),
    int: ("bit_count", "bit_length"),
    float: ("is_integer",),
    slice: ("start", "step", "stop"),
    range: ("start", "step", "stop"),
}


def _forbidden(action: str) -> DiagnosticError:
    return error("not-allowed", f"{action} is not allowed in text").help(
        "pass what the text needs in `extra_vars`, or parse it with `trusted=True`"
    )


def _weight(value: object, cap: int, held: _Held | None = None) -> tuple[int, int]:
    """The number of items in `value`, and how many of them were not counted before.

    A shared item counts at each occurrence, and counting stops past `cap`. `held` has the weights
    of values that were counted before; if it is given, the nodes of expressions count too.
    """
    total = known = 0
    shared: set[int] = set()
    stack = [value]
    while stack and total <= cap:
        item = stack.pop()
        if held is not None and id(item) in held:
            if id(item) not in shared:
                known += held[id(item)][1]
            if isinstance(item, Expr):  # Walks over IR visit a shared operand only once.
                shared.add(id(item))
        elif held is not None and isinstance(item, Expr) and not isinstance(item, Var):
            total += 1
            stack += type(item).children_reversed(item)
        elif isinstance(item, _CONTAINERS):
            total += len(item)
            kinds = set(map(type, item))  # A flat list of numbers is weighed without a Python loop.
            if kinds == {int}:
                total += sum(map(int.bit_length, item)) // 64
            elif kinds != {float}:
                stack += item
            if isinstance(item, dict):
                stack += item.values()
        elif isinstance(item, (str, bytes)):
            total += len(item) // 10
        elif isinstance(item, range):
            bits = max(item.start.bit_length(), item.stop.bit_length())
            total += max((item.stop - item.start) // item.step, 0) * (1 + bits // 64)
        elif isinstance(item, slice):
            total += 3
            stack += item.start, item.stop, item.step
        elif isinstance(item, int):
            total += item.bit_length() // 64
    return total + known, total


def _is_function(value: object) -> bool:
    return getattr(value, "is_function", False)


def _cost(node: ast.AST) -> int:
    """A string among a call's arguments may be a quoted expression, which is evaluated too."""
    parts = node.args if isinstance(node, ast.Call) else getattr(node, "elts", ())
    texts = (part.value for part in parts if isinstance(part, ast.Constant))
    return bool(node._fields) + sum(len(text) for text in texts if isinstance(text, str))


@cache
def _exposed(cls: Any) -> frozenset[str]:
    names = {name for base in cls.__mro__ for name in vars(base).get("exposed", ())}
    return frozenset(names.union(field.name for field in getattr(cls, "node_fields", ())))


class Restricted(Policy):
    """Reaches the dialects, `extra_vars` and a few pure builtins, within `limits`."""

    trusted = False

    def __init__(self, modules: Mapping[str, Any], given: Iterable[Any] = ()) -> None:
        Policy.__init__(self, modules)
        self.builtins = BUILTINS
        self._given = {id(value): value for value in given} if given else {}
        """What the user passed in, and what text has read from that."""
        self.is_closed = not self._given
        self._held: _Held = {}
        """The large values that names are bound to, with their weights."""
        self._parsed: set[ast.AST] = set()
        self._steps = 0
        self._costs: dict[ast.AST, int] = {}

    def charge(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.STEPS:
            raise limits.exceeded("the number of evaluation steps", limits.STEPS)

    def repeat(self, syntax: ast.AST) -> None:
        if syntax not in self._costs:
            self._costs[syntax] = sum(map(_cost, ast.walk(syntax)))
        self.charge(self._costs[syntax] + (_CALL_STEPS if hasattr(syntax, "args") else 2))

    def revisit(self, definition: ast.AST) -> None:
        if definition in self._parsed:
            self.repeat(definition)
            self.charge(_FUNCTION_STEPS)
        self._parsed.add(definition)

    def keyed(self, count: int) -> None:
        if count > limits.KEYS:
            raise limits.exceeded("the number of keys", limits.KEYS)
        self.charge(count * count // 1000)

    def sized(self, value: object) -> Any:
        if isinstance(value, int):
            self._fit_integer(value.bit_length())
        else:
            self._fit(_weight(value, limits.SEQUENCE_ITEMS)[0])
        return value

    def _fit(self, items: int) -> None:
        if items > limits.SEQUENCE_ITEMS:
            raise limits.exceeded("the size of this value", limits.SEQUENCE_ITEMS)
        self.charge(items // _ITEMS_PER_STEP)

    def _fit_integer(self, bits: int) -> None:
        if bits > limits.INTEGER_BITS:
            raise limits.exceeded("the number of bits in this integer", limits.INTEGER_BITS)

    def held(self, value: Any) -> Any:
        if not isinstance(value, _WEIGHED) or isinstance(value, Var) or _is_function(value):
            return value
        if id(value) not in self._held:
            weight, fresh = _weight(value, limits.STEPS * _ITEMS_PER_STEP, self._held)
            if weight <= _LIGHT:
                return value
            self.charge(fresh // _ITEMS_PER_STEP)
            self._held[id(value)] = value, weight
            self.holds_large_values = True

        # A read of a container costs little, since a call that takes all of it is charged
        # separately. An expression may be walked at each use, so each use but the first costs its
        # whole weight.
        weight = self._held[id(value)][1]
        costs = chain([0], repeat(weight)) if isinstance(value, Expr) else repeat(weight // _LIGHT)

        def read() -> Any:
            self.charge(next(costs))
            return value

        return Binding(read)

    def passed(self, callee: object, args: object, kwargs: object) -> None:
        if callee is not len and not getattr(callee, "is_interpreted", False):
            self.charge(_weight((args, kwargs), limits.STEPS * 2)[0] // 2)

    def iterate(self, iterable: Any) -> Iterator[Any]:
        for count, item in enumerate(iterable):
            if count > limits.SEQUENCE_ITEMS:
                raise limits.exceeded("the length of this sequence", limits.SEQUENCE_ITEMS)
            self.charge(1)
            yield item

    def permit(self, action: str) -> None:
        raise _forbidden(action)

    def module(self, name: str) -> Any:
        found = self.modules[name] if name in self.modules else languages_in(name)
        if found is None:
            given = (each for each in self._given.values() if isinstance(each, ModuleType))
            found = next((module for module in given if module.__name__ == name), None)
        if found is None:
            raise _forbidden(f"importing `{name}`")
        return found

    def attribute(self, owner: object, name: str) -> Any:
        kind = owner if isinstance(owner, type) else type(owner)
        if name.startswith("_"):
            raise _forbidden(f"the private attribute `{name}`")
        if isinstance(owner, ModuleType) and is_own_module(owner.__name__):
            return public_member(owner, name)
        is_member = isinstance(owner, EnumType) and name in owner.__members__
        if isinstance(owner, Namespace) or is_member or name in _exposed(kind):
            return getattr(owner, name)
        if name in _PURE_METHODS.get(type(owner), ()):
            return self._method(owner, name)
        if name == "mro" or not self._is_users(owner, kind):
            original = getattr(owner, "__wrapped__", kind)
            if not hasattr(original, name) and name not in getattr(owner, "__dict__", ()):
                raise AttributeError(name=name, obj=owner)
            raise _forbidden(f"the attribute `{name}` of {describe(owner)}")
        value = getattr(owner, name)
        prefix = f"{owner.__name__}." if isinstance(owner, ModuleType) else None
        if isinstance(value, ModuleType) and not (prefix and value.__name__.startswith(prefix)):
            raise _forbidden(f"reaching the module `{value.__name__}` through an attribute")
        self._given[id(value)] = value
        return value

    def _is_users(self, owner: object, kind: type) -> bool:
        """Whether `owner` came from `extra_vars`. Text can also make Python's objects and ours."""
        if any(is_own_module(base.__module__) for base in kind.__mro__):
            return False
        home = kind.__module__.partition(".")[0]
        if id(owner) in self._given:
            return home != "builtins" or kind is ModuleType
        return bool(self._given) and home not in sys.stdlib_module_names

    def _method(self, owner: Any, name: str) -> Any:
        member = getattr(owner, name)
        if not callable(member):
            return member

        def call(*args: Any, **kwargs: object) -> Any:
            args = tuple(self.materialised(arg) for arg in args)
            if name == "join" and args:
                self._fit(len(owner) * len(args[0]) // 10)
            elif name == "replace" and len(args) > 1:
                self._fit((owner.count(args[0]) + 1) * len(args[1]) // 10)
            elif name.endswith("strip") and args and args[0]:
                self.charge(len(owner) * len(args[0]) // 1000)
            if name != "get":
                self.sized(owner)
            result = member(*args, **self.sized(kwargs))
            return self.sized(list(result) if name in ("items", "keys", "values") else result)

        return call

    def materialised(self, value: object) -> Any:
        """`value`, accounted for; an iterator becomes a list."""
        return self.sized(list(self.iterate(value)) if isinstance(value, Iterator) else value)

    def operator(self, symbol: str, *operands: Any) -> Any:
        left, right = operands[0], operands[-1]
        if symbol == "[]":
            result = left[self.sized(right)]
            if id(left) in self._given:
                self._given[id(result)] = result
            return self.sized(result) if isinstance(result, (*_CONTAINERS, str)) else result
        if isinstance(left, int) and isinstance(right, int):
            self._fit_integer(max(left.bit_length(), right.bit_length()))
            if symbol == "**" and abs(left) > 1:
                self._fit_integer((left.bit_length() - 1) * max(right, 0))
            elif symbol == "<<" and left:
                self._fit_integer(right)
        else:
            for operand in operands:
                self.sized(operand)
            if symbol == "*":
                self._fit_repetition(left, right)
                self._fit_repetition(right, left)
            elif symbol == "%" and isinstance(left, (str, bytes)):
                text = left if isinstance(left, str) else left.decode("latin-1")
                for spec in re.findall(r"%(?:\([^%]*?\))?([-+ #*.\d]*)|%\(", text):
                    self._fit_format(spec)
                values = right if isinstance(right, tuple) else (right,)
                if any(isinstance(each, dict | Node) for each in values):
                    self.permit("formatting a dict or IR with `%`")
        return self.sized(OPERATORS[symbol](*operands))

    def _fit_repetition(self, sequence: object, count: object) -> None:
        if isinstance(sequence, (tuple, list, str, bytes)) and isinstance(count, int):
            text = isinstance(sequence, (str, bytes))
            items = len(sequence) if text else _weight(sequence, limits.SEQUENCE_ITEMS)[0]
            self._fit(max(count, 0) * items // (10 if text else 1))

    def _fit_format(self, spec: str) -> None:
        if re.search(r"\d{4}|\*(?![<>^=])", spec):
            raise limits.exceeded("the width of this format", 999)
        self.charge(sum(map(int, re.findall(r"\d+", spec))) // 40)

    def format(self, value: object, conversion: Callable[[Any], str] | None, spec: str) -> str:
        self._fit_format(spec)
        text: str = self.sized(super().format(self.sized(value), conversion, spec))
        return text


def _active() -> Restricted:
    policy = getattr(current(), "policy", None)
    return policy if isinstance(policy, Restricted) else Restricted({})


def _bounded(original: Any, run: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """A builtin whose arguments and result are accounted for."""

    def builtin(*args: Any, **kwargs: Any) -> Any:
        policy = _active()
        for value in kwargs.values():
            policy.sized(value)
        result = (run or original)(*map(policy.materialised, args), **kwargs)
        return policy.materialised(result)

    builtin.__wrapped__ = original  # type: ignore[attr-defined]
    builtin.__name__ = builtin.__qualname__ = original.__name__
    return builtin


def _sum(items: Iterable[Any], start: object = 0) -> Any:
    policy = _active()
    for item in policy.iterate(items):
        start = policy.operator("+", start, item)
    return start


def _isinstance(value: object, kinds: object) -> bool:
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    return is_instance(value, tuple(getattr(kind, "__wrapped__", kind) for kind in kinds))


def _pow(base: object, exp: object, mod: object = None) -> Any:
    if mod is not None:
        raise _forbidden("`pow` with a modulus")
    return _active().operator("**", base, exp)


def _dict(pairs: Any = (), /, **more: Any) -> dict[Any, Any]:
    _active().keyed(len(pairs))
    return dict(pairs, **more)


def _round(number: Any, ndigits: int | None = None) -> Any:
    if ndigits is not None and abs(ndigits) > 999:
        raise limits.exceeded("the number of digits", 999)
    return round(number, ndigits)


def _text(value: object = "") -> str:
    if isinstance(value, Node) and not isinstance(value, Var):
        raise _forbidden("printing IR")
    return str(value)  # The other forms of `str` decode, which imports codecs by name.


def _print(*values: object, **options: object) -> None:
    """It has a name in text only so that a dialect can print values at run time."""
    raise _forbidden("printing while parsing")


_PLAIN = (abs, all, any, bool, divmod, enumerate, filter, float, int, list, map, max, min)
BUILTINS: dict[str, Any] = {
    **{f.__name__: _bounded(f) for f in (*_PLAIN, range, reversed, slice, sorted, tuple, zip)},
    "dict": _bounded(dict, _dict),
    "isinstance": _isinstance,
    "len": len,
    "pow": _bounded(pow, _pow),
    "print": _print,
    "round": _bounded(round, _round),
    "str": _bounded(str, _text),
    "sum": _bounded(sum, _sum),
}


def versions_of(builtin: str) -> tuple[Any, Any]:
    """Python's builtin of this name, and the bounded one that untrusted text gets for it."""
    return TRUSTED.builtins[builtin], BUILTINS[builtin]
