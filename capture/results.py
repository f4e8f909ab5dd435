"""Turns what a kernel returns back into the objects that the plain function would have given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Any

from ..ir.expr import Expr
from ..ir.jit.nodes import Return
from .inputs import Inputs
from .values import (
    PYTHON_KINDS,
    TAGS,
    TYPES,
    Array,
    Callee,
    Complex,
    Number,
    Opaque,
    Unset,
    described,
    is_constant,
    refusal,
)


class Exits:
    """Each `return` has a template: Python text with a `{}` field for each value that it passes."""

    def __init__(self, inputs: Inputs) -> None:
        self.templates: list[str] = []
        self._inputs = inputs
        self._constants: dict[str, Any] = {}

    def add(self, value: Any, wrapper: str = "{}") -> Return:
        values: list[Expr] = []
        self.templates.append(wrapper.replace("{}", self._text(value, values)))
        return Return(len(self.templates) - 1, tuple(values))

    def _constant(self, value: Any) -> str:
        self._constants[name := f"c{len(self._constants)}"] = value
        return name

    def _boxed(self, kind: type, word: str) -> str:
        """An operator makes a NumPy scalar in half the time that its class takes."""
        if kind in PYTHON_KINDS:
            return word
        if TYPES[kind].is_float:
            return f"{self._constant(kind(1))} * {word}"
        return f"{self._constant(kind(0))} | {word}"

    def _text(self, value: Any, values: list[Expr]) -> str:
        def passed(expr: Expr) -> str:
            if all(expr is not other for other in values):
                values.append(expr)
            return f"{{{[id(other) for other in values].index(id(expr))}}}"

        if type(value) is tuple:
            return f"({''.join(f'{self._text(item, values)}, ' for item in value)})"
        if isinstance(value, Complex):
            return f"complex({passed(value.real)}, {passed(value.imag)})"
        if isinstance(value, Number):
            text = ""
            for kind, part in value.parts.items():
                if kind in (NoneType, Unset):
                    case = "None" if kind is NoneType else self._constant(Unset)
                else:
                    case = self._boxed(kind, passed(part))
                if text:
                    case += f" if {passed(value.tag_expr())} == {TAGS[kind]} else {text}"
                text = case
            return f"({text})"
        if isinstance(value, Array) and value.which is not None:
            *others, last = value.choices
            cases = [
                f"{self._text(x, values)} if {passed(value.which)} == {x.serial}" for x in others
            ]
            return f"({' else '.join([*cases, self._text(last, values)])})"
        if isinstance(value, Array) and value.source is None:
            if value.base is not None:
                raise refusal("giving back a view of an array")
            return passed(value.memory)
        if isinstance(value, Array | Opaque | Callee):
            assert value.source is not None
            return f"a{self._inputs.position(value.source)}"
        if not is_constant(value):
            raise refusal(f"giving back {described(value)}")
        return "None" if value is None else self._constant(value)

    def finisher(
        self, slots: Mapping[int, Sequence[int]], width: int, count: int
    ) -> Callable[..., Any] | None:
        """A function of the kernel's `width` results and `count` arguments, unless none is needed.

        `slots` says where each exit leaves its values. With several, the first result says which.
        """
        words = [f"r[{slot}]" for slot in range(width)] if width > 1 else ["r"]
        texts = {k: self.templates[k].format(*(words[slot] for slot in slots[k])) for k in slots}
        last = texts.popitem()[1] if texts else "None"
        if not texts and last.strip("()") == ("r" if width else "None"):
            return None
        lines = [f"def finish(r, {''.join(f'a{k}, ' for k in range(count))}):"]
        lines += [f"    if {words[0]} == {k}: return {text}" for k, text in texts.items()]
        namespace = dict(self._constants)
        exec("\n".join([*lines, f"    return {last}"]), namespace)
        finish: Callable[..., Any] = namespace.pop("finish")
        return finish
