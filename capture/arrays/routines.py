"""Has Python call a function of NumPy's from native code, for what has no loop to call directly."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ...ir.site import here
from ...ir.types import BOOL
from ...runtime.core import nodes as core
from ...runtime.core.nodes import Expr, Local
from ..builder import Builder
from ..conversions import only
from ..expressions import constant, op
from ..values import STORED, Array, Number, described, is_constant, refusal, size_of
from .formulas import order_of, rely_on_order, sample
from .memory import allocate, in_bytes
from .views import value_of

_ALL = constant(1 << 44)
"""A count of elements that covers any array. Nothing is read but through the array's own layout."""


class _Passed(NamedTuple):
    """An argument that native code gives: a number, or an array of this rank."""

    kind: type
    rank: int | None

    def take(self, words: Iterator[Any]) -> Any:
        if self.rank is None:
            return self.kind(next(words))
        memory, offset, *layout = islice(words, 2 + 2 * self.rank)
        return np.ndarray(layout[: self.rank], self.kind, memory, offset, layout[self.rank :])


@dataclass(frozen=True)
class Routine:
    """Stores what `function` gives in `results`, and says whether all went as capture foresaw.

    If not, or if NumPy would have warned or raised, Python takes over and calls it again.
    """

    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...]
    results: tuple[_Passed, ...]
    watched: frozenset[str]

    def __call__(self, *values: object) -> bool:
        words = iter(values)

        def given(value: object) -> Any:
            return value.take(words) if type(value) is _Passed else value

        args, keywords = [*map(given, self.args)], {k: given(x) for k, x in self.keywords}
        try:
            with np.errstate(**dict.fromkeys(self.watched, "raise")):  # type: ignore[arg-type]
                found = self.function(*args, **keywords)
        except Exception:
            return False
        parts = found if isinstance(found, tuple) else (found,)
        for part, room in zip(parts, map(given, self.results), strict=True):
            if not _are_alike(part, room):
                return False
            room[...] = part
        return True

    def __str__(self) -> str:
        return self.function.__name__


def _are_alike(x: Any, y: Any) -> bool:
    if x.dtype != y.dtype or x.shape != y.shape:
        return False
    steps = zip(x.shape, x.strides, y.strides, strict=True)
    return x.strides == y.strides or not x.size or all(n == 1 or a == b for n, a, b in steps)


def ask_numpy(
    b: Builder,
    function: Callable[..., Any],
    args: Sequence[Any],
    keywords: dict[str, Any],
    *shapes: Any,
) -> Any:
    """`function(*args, **keywords)`, which changes no argument and gives arrays of `shapes`."""
    args, keywords = b.solid([*args]), {name: b.solid(x) for name, x in keywords.items()}
    arrays = [x for x in (*args, *keywords.values()) if isinstance(x, Array)]
    rely_on_order(b, *arrays)
    for array in arrays:  # NumPy warns of empty arrays in ways that `np.errstate` does not govern.
        b.check(op("ne", size_of(array.shape), 0), "the array is not empty")
    try:
        with np.errstate(all="ignore"):
            models = function(*map(_sample, args), **{k: _sample(x) for k, x in keywords.items()})
    except (ValueError, IndexError):
        raise TypeError from None
    results = []
    for model, shape in zip(models if len(shapes) > 1 else [models], shapes, strict=True):
        is_plain = (type(model) is np.ndarray and model.ndim) or isinstance(model, np.generic)
        if not is_plain or model.dtype.type not in STORED or model.ndim != len(shape):
            raise TypeError
        results.append(allocate(b, model.dtype.type, shape, order_of(model)))
    words: list[Expr | core.Slice] = []

    def passed(value: object) -> Any:
        if isinstance(value, Array):
            layout = in_bytes(value, value.origin), *value.shape
            words.extend([core.Slice(value.memory, _ALL), *layout])
            words.extend(in_bytes(value, stride) for stride in value.strides)
            return _Passed(value.kind, len(value.shape))
        if isinstance(value, Number):
            words.append(only(value))
            return _Passed(next(iter(value.parts)), None)
        return value

    described_args = tuple(map(passed, args)), tuple((k, passed(x)) for k, x in keywords.items())
    routine = Routine(function, *described_args, tuple(map(passed, results)), b.host.watched())
    b.emit(core.CallPython(here(), done := Local("done", BOOL), routine, tuple(words)))
    b.check(done, "NumPy gives what was foreseen")
    values = tuple(value_of(b, result) for result in results)
    return values if len(shapes) > 1 else values[0]


def _sample(value: object) -> Any:
    if isinstance(value, Array):
        small = sample(value)
        if small.ndim > 1:  # Linear algebra wants a matrix that is positive definite.
            small[...] = np.eye(*small.shape[-2:])
        return small
    if isinstance(value, Number) and len(value.parts) == 1:
        return next(iter(value.parts))(2)
    if not is_constant(value):
        raise refusal(f"passing {described(value)} to this function")
    return value
