"""Ufuncs, and the operators of arrays. NumPy is asked for the dtypes.

What is exact becomes part of a formula. For the rest, such as `exp` or a complex product, only
NumPy's own loop gives NumPy's bits, so native code calls that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...ir.site import here
from ...ir.types import BOOL, prim_type
from ...runtime.core import nodes as core
from ...runtime.core.nodes import Expr
from ...runtime.core.numpy_routines import inner_loop
from .. import complexes
from ..arithmetic import COMPARISONS, LONGEST_POWER, machine_int, signed
from ..builder import Builder
from ..conversions import converted, only
from ..expressions import cast, constant, is_finite, is_nan, is_nonzero, known, op, pick
from ..library import ON_ANY_TYPE, Rule
from ..values import (
    COMPLEX_PARTS,
    STORED,
    TYPES,
    Array,
    Complex,
    Formula,
    Scalar,
    Shaped,
    as_complex,
    as_number,
    described,
    is_complex,
    is_numeric,
    kind_name,
    refusal,
    size_of,
)
from . import formulas
from .formulas import Operand, as_kind, formula
from .memory import allocate, check_flags, coalesced, in_bytes, pointer, require_apart
from .views import Element, broadcast, value_of

OPERATORS: dict[str, Any] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide,
    "%": np.remainder, "**": np.power, "&": np.bitwise_and, "|": np.bitwise_or,
    "^": np.bitwise_xor, "<<": np.left_shift, ">>": np.right_shift, "==": np.equal,
    "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater,
    ">=": np.greater_equal, "neg": np.negative, "pos": np.positive, "~": np.invert,
}  # fmt: skip
_POWERS = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal}
"""`array ** k` is one of these, which may round otherwise than `np.power`."""
_LOOP_KNOWS_POWERS = np.lib.NumpyVersion(np.__version__) >= "2.3.0"
"""From then, `**` gives what `np.power` does for any other single real exponent."""


def _operation(name: str) -> Rule:
    return lambda b, *args: op(name, *args)


def _compared(symbol: str, b: Builder, x: Expr, y: Expr) -> Expr:
    pair = [cast(side, prim_type("int8")) if side.ty is BOOL else side for side in (x, y)]
    return op(COMPARISONS[symbol], *pair[:: -1 if symbol[0] == ">" else 1])


def _logical(name: str) -> Rule:
    return lambda b, *args: op(name, *map(is_nonzero, args))


_ANY: dict[Any, Rule] = {
    **ON_ANY_TYPE,
    np.positive: partial(signed, "pos"),
    np.conjugate: partial(signed, "pos"),
    **{OPERATORS[symbol]: partial(_compared, symbol) for symbol in COMPARISONS},
    **{getattr(np, f"logical_{name}"): _logical(name) for name in ("and", "or", "xor", "not")},
}
_INTEGERS: dict[Any, Rule] = {
    **{OPERATORS[s]: partial(machine_int, s) for s in ("+", "-", "*", "&", "|", "^", "<<", ">>")},
    np.invert: partial(signed, "~"),
    np.square: lambda b, x: op("mul", x, x),
}
_SIGNALLING: dict[Any, Rule] = {
    np.add: _operation("add"),
    np.subtract: _operation("sub"),
    np.multiply: _operation("mul"),
    np.divide: _operation("div"),
    np.sqrt: _operation("sqrt"),
    np.square: lambda b, x: op("mul", x, x),
    np.reciprocal: lambda b, x: op("div", 1, x),
}
_FLOATS: dict[Any, Rule] = {
    **_SIGNALLING,
    **{getattr(np, n): _operation(n) for n in ("floor", "ceil", "trunc", "fabs", "copysign")},
    np.rint: _operation("nearbyint"),
    np.isnan: lambda b, x: is_nan(x),
    np.isfinite: lambda b, x: is_finite(x),
    np.isinf: lambda b, x: op("eq", op("fabs", x), math.inf),
}
_COMPLEXES: dict[Any, Rule] = {
    np.add: partial(complexes.by_parts, "add"),
    np.subtract: partial(complexes.by_parts, "sub"),
    np.negative: complexes.negative,
    np.conjugate: complexes.conjugate,
}


def is_numpys(ufunc: object) -> bool:
    """Whether it works element by element, gives one result, and is known to need no GIL."""
    if type(ufunc) is not np.ufunc:
        return False
    return ufunc.nout == 1 and not ufunc.signature and getattr(np, ufunc.__name__, 0) is ufunc


def kinds_of(value: object) -> list[type]:
    if isinstance(value, Shaped):
        return [value.kind]
    if is_complex(value):
        return [as_complex(value).kind]
    if not is_numeric(value) or not as_number(value).parts.keys() & TYPES.keys():
        raise refusal(f"arithmetic on an array and {described(value)}")
    return [kind for kind in as_number(value).parts if kind in TYPES]


def resolved(
    b: Builder, operands: Sequence[Any], resolve: Callable[..., Sequence[Any]], name: str
) -> list[type]:
    """The kinds that `resolve(*kinds)` gives. A number may have others that give the same."""

    def attempt(kinds: Sequence[type]) -> list[type] | None:
        try:
            return [np.dtype(dtype).type for dtype in resolve(*kinds)]
        except TypeError:
            return None

    options = [*map(kinds_of, operands)]
    chosen = [kinds[-1] for kinds in options]
    found = attempt(chosen)
    if found is None or not STORED.keys() >= {*found}:
        raise refusal(f"`{name}` of {' and '.join(f'`{kind_name(kind)}`' for kind in chosen)}")
    varying = [k for k, kinds in enumerate(options) if len(kinds) > 1]
    for k in varying:
        alike = [x for x in options[k] if attempt([*chosen[:k], x, *chosen[k + 1 :]]) == found]
        is_alone = len(varying) == 1
        b.check(operands[k].is_a(alike if is_alone else chosen[k : k + 1]), "the dtype stays")
    return found


def _dtypes(ufunc: np.ufunc, *kinds: type) -> Any:
    given = (kind if kind in (int, float, complex) else np.dtype(kind) for kind in kinds)
    return ufunc.resolve_dtypes((*given, None))


def operand_of(b: Builder, value: object, kind: type) -> Operand:
    """An array or a number, converted to this kind."""
    if isinstance(value, Shaped):
        return as_kind(b, value, kind)
    if kind in COMPLEX_PARTS:
        return complexes.converted(b, value, kind)
    if is_complex(value):
        raise refusal("discarding the imaginary part")
    return b.let(only(b.across(lambda b, x: Scalar(kind, converted(b, x, TYPES[kind])), value)))


def operator(
    b: Builder, symbol: str, operands: list[Any], out: Array | None = None, writes: bool = True
) -> Any:
    """With `out`, it works in place. Unless it `writes`, it gives what would have been written."""
    ufunc, left, right = OPERATORS[symbol], operands[0], operands[-1]
    if symbol == "**" and isinstance(left, Shaped) and not isinstance(right, Shaped):
        ufunc, operands = _power(b, left, right)
    elif symbol == "*" and isinstance(right, Shaped) and out is None:
        # Reusing the right operand swaps the two, and a complex product then rounds otherwise.
        kinds = {*kinds_of(left), *kinds_of(right)}
        if kinds <= COMPLEX_PARTS.keys():
            formulas.refuse_reuse(b, right)
    return _apply(b, ufunc, operands, out, writes)


def _power(b: Builder, base: Shaped, exponent: Any) -> tuple[Any, list[Any]]:
    is_inexact = STORED[base.kind].is_float
    if type(exponent) is int and exponent == 2:
        return np.square, [base]
    if is_inexact and (type(exponent), exponent) in ((float, 0.5), (int, -1)):
        return _POWERS[exponent], [base]
    if is_inexact and (base.kind in COMPLEX_PARTS or not _LOOP_KNOWS_POWERS):
        value = operand_of(b, exponent, np.complex128)
        for special in (*_POWERS, 0, 1):
            b.check(op("ne", value.real, special), "NumPy has no shortcut")  # type: ignore[union-attr]
    elif base.kind is np.bool_:
        raise refusal("a power of an array of bools")
    return np.power, [base, exponent]


def call(b: Builder, ufunc: np.ufunc, *args: Any, out: Any = None) -> Any:
    if len(args) == ufunc.nin + 1 and out is None:
        *args, out = args  # type: ignore[assignment]
    out = b.solid(out[0] if type(out) is tuple and len(out) == 1 else out)
    if len(args) != ufunc.nin or not (out is None or isinstance(out, Array)):
        raise TypeError
    return _apply(b, ufunc, [*args], out, writes=True)


def _apply(b: Builder, ufunc: np.ufunc, args: list[Any], out: Array | None, writes: bool) -> Any:
    *given, kind = resolved(b, args, partial(_dtypes, ufunc), f"np.{ufunc.__name__}")
    if out is not None and not np.can_cast(kind, out.kind, "same_kind"):
        b.hand_over("the result can be cast")
    operands = [operand_of(b, *pair) for pair in zip(args, given, strict=True)]
    is_float = STORED[given[0]].is_float
    if given[0] in COMPLEX_PARTS:
        rule, signals = _COMPLEXES.get(ufunc), ufunc in _SIGNALLING
    else:
        rule = (_FLOATS if is_float else _INTEGERS).get(ufunc) or _ANY.get(ufunc)
        signals = is_float and ufunc in _SIGNALLING
    if ufunc is np.power:
        rule = _checked_power(b, operands, is_float)
    if rule is not None and len({*given}) == 1:
        result = formula(b, kind, rule, operands, signals, is_float and not signals)
    else:
        if out is not None:
            _require_plain_output(b, ufunc, operands, out)
        pairs = zip(args, operands, strict=True)
        is_cast = any(isinstance(x, Shaped) and x is not y for x, y in pairs)
        result = numpy_loop(b, ufunc, operands, [*given, kind], is_cast or out is not None)
    if out is None:
        return result if result.shape else value_of(b, b.solid(result))
    if not writes:
        formulas.require_fit(b, result.shape, out.shape)
        return as_kind(b, result, out.kind)
    formulas.assign(b, out, as_kind(b, result, out.kind))
    return out


def _require_plain_output(
    b: Builder, ufunc: np.ufunc, operands: Sequence[Operand], out: Array
) -> None:
    """A loop may round otherwise if its output has gaps, goes backward or lies among its inputs."""
    if not out.is_dense and ufunc not in (np.multiply, np.divide):
        raise refusal(f"`np.{ufunc.__name__}` into an array with gaps")
    for stride in out.strides:
        b.check(op("le", 0, stride), "the array goes forward")
    for array in (operand for operand in operands if isinstance(operand, Array)):
        if not formulas.is_same_view(array, out) and b.host.overlap(array, out):
            require_apart(b, array, out)


def _checked_power(b: Builder, operands: Sequence[Any], is_float: bool) -> Rule | None:
    base, exponent = operands
    if isinstance(exponent, Shaped):
        if not is_float:  # The loop would raise for a negative one.
            raise refusal("an array of integers as the exponent")
        if isinstance(base, Shaped):  # The loop takes a shortcut if its exponent stays the same.
            for given, wanted in zip(exponent.shape[::-1], base.shape[::-1], strict=False):
                b.check(op("eq", given, wanted), "the shapes agree")
            if len(exponent.shape) < len(base.shape):
                raise refusal("an exponent of a lower rank")
        b.check(op("ne", size_of(exponent.shape), 1), "there are several exponents")
        return None
    if is_float:
        return None
    b.check(op("le", 0, exponent), "the exponent is not negative")
    is_short = known(exponent) is not None and known(exponent) <= LONGEST_POWER
    return partial(machine_int, "**") if is_short else None


def _as_array(b: Builder, operand: Operand, kind: type) -> Array:
    if isinstance(operand, Shaped):
        return b.solid(operand)  # type: ignore[no-any-return]
    return formulas.fill(b, allocate(b, kind, ()), operand)


def numpy_loop(
    b: Builder, ufunc: object, operands: Sequence[Operand], kinds: Sequence[type], buffered: bool
) -> Array:
    """One call of the loop for these kinds. With `buffered`, NumPy may not pass its strides on."""
    arrays = [_as_array(b, *pair) for pair in zip(operands, kinds, strict=False)]
    shape = formulas.common_shape(b, [array.shape for array in arrays])
    result = allocate(b, kinds[-1], shape, formulas.common_order(b, arrays, shape))
    spread = [broadcast(b, array, result.shape) for array in arrays]
    for k, array in enumerate(spread):
        if buffered or len(shape) > 1:  # A loop may round otherwise when it goes backward.
            for stride in array.strides:
                b.check(op("le", 0, stride), "the array goes forward")
        if len(coalesced(result.shape, result.order, [array, result])) > 1:
            spread[k] = formulas.copied(b, array, result.order)
    runs = [coalesced(result.shape, result.order, [array]) for array in (*spread, result)]
    steps = [axes[-1].strides[0] if axes else constant(0) for axes in runs]
    run_loop(b, ufunc, kinds, [*spread, result], [size_of(result.shape)], steps)
    check_flags(b)
    return result


def run_loop(
    b: Builder,
    ufunc: Any,
    kinds: Sequence[type],
    arrays: Sequence[Array],
    sizes: Sequence[Expr],
    steps: Sequence[Expr],
) -> None:
    """`steps` count elements: one for each array, and then any for a product's own axes."""
    found = inner_loop(ufunc, tuple(map(np.dtype, kinds)))
    if found is None:
        raise refusal(f"`np.{ufunc.__name__}` of `{kind_name(kinds[0])}`")
    pointers = tuple(pointer(b, array) for array in arrays)
    steps = [in_bytes(arrays[min(k, len(arrays) - 1)], step) for k, step in enumerate(steps)]
    name = f"{ufunc.__name__}_{np.dtype(kinds[0])}"
    work = constant(1)
    for size in sizes:
        work = b.let(op("mul", op("min", work, 1 << 26), op("min", size, 1 << 26)), "work")
    args = pointers, (*sizes,), (*steps,), constant(found[1])
    b.emit(core.CallC(here(), None, name, found[0], args, work))


def where(b: Builder, condition: object, x: object, y: object, /) -> Formula:
    def dtypes(*kinds: type) -> list[Any]:
        return [np.result_type(*(kind(1) for kind in kinds))]

    (kind,) = resolved(b, [x, y], dtypes, "np.where")
    if not any(isinstance(value, Shaped) for value in (condition, x, y)):
        raise refusal("`np.where` of numbers")
    choices = [operand_of(b, value, kind) for value in (x, y)]
    # NumPy would warn of an error even in an element that is not chosen.
    choices = [b.solid(c) if isinstance(c, Formula) and c.signals else c for c in choices]
    return formula(b, kind, chosen, [operand_of(b, condition, np.bool_), *choices])


def chosen(b: Builder, condition: Expr, x: Any, y: Any) -> Element:
    if isinstance(x, Complex):
        real, imag = pick(condition, x.real, y.real), pick(condition, x.imag, y.imag)
        return Complex(b.let(real), b.let(imag), x.kind)
    return pick(condition, x, y, "select")


def clip(b: Builder, array: Shaped, low: object = None, high: object = None, /) -> Any:
    if low is None or high is None:
        return call(b, *((np.minimum, array, high) if low is None else (np.maximum, array, low)))
    if isinstance(low, Shaped) or isinstance(high, Shaped):
        raise refusal("`np.clip` between arrays")
    return call(b, np._core.umath.clip, array, low, high)  # type: ignore[attr-defined]
