"""Checking what a script passes to an operator, and putting it in the form that calls hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...display.diagnostics import DiagnosticError, error, warning
from ...expr import Expr, FloatImm, IntImm, describe
from ...numbers.convert import python_number
from ...types import BOOL, PrimType
from ..op import as_dtype, as_expr

Ints = int | Sequence[int]
Scalar = int | float | Expr
Shape = Sequence[int | Expr] | Expr
Tensors = Sequence[Expr] | Expr
DType = str | PrimType
Words = Mapping[str, Collection[str]]
"""The words that each of some attributes may hold."""

_LIMIT = 1 << 63


def bad_argument(name: str, wanted: str, value: object) -> DiagnosticError:
    small = type(value) is int and abs(value) < _LIMIT
    found = f"`{value}`" if small else describe(value)
    return error("bad-argument", f"`{name}` must be {wanted}, not {found}").about(value)


def integer(value: object, name: str, least: int = -_LIMIT) -> int:
    """A constant integer that fits in 64 bits."""
    number = value
    if type(number) is not int:
        number = value.value if isinstance(value, IntImm) else python_number(value)
        if type(number) is not int:
            raise bad_argument(name, "a constant integer", value)
    if not least <= number < _LIMIT:
        bounded = least > -_LIMIT and number < least
        raise bad_argument(name, f"at least {least}" if bounded else "a 64-bit integer", value)
    return number


def optional_integer(value: object, name: str) -> int | None:
    return None if value is None else integer(value, name)


def integers(value: object, name: str, least: int = -_LIMIT) -> tuple[int, ...]:
    """One constant integer or a list of them, as a tuple."""
    if type(value) is list or isinstance(value, tuple):
        return tuple([integer(item, name, least) for item in value])
    return (integer(value, name, least),)


def optional_integers(value: object, name: str) -> tuple[int, ...] | None:
    return None if value is None else integers(value, name)


def per_axis(value: object, name: str, rank: int, least: int = 1) -> tuple[int, ...]:
    """An integer for each of `rank` axes. A single one stands for all."""
    values = integers(value, name, least)
    if len(values) == rank:
        return values
    if len(values) == 1:
        return values * rank
    raise wrong_count(name, {1, rank}, value)


def per_side(value: object, rank: int) -> tuple[int, ...]:
    """The padding before each of `rank` axes and then after each. Shorter forms are symmetric."""
    values = integers(value, "padding")
    if len(values) not in (1, rank, 2 * rank):
        raise wrong_count("padding", {1, rank, 2 * rank}, value)
    return values * (2 * rank // len(values))


def wrong_count(name: str, counts: set[int], value: Any) -> DiagnosticError:
    wanted = " or ".join(map(str, sorted(counts)))
    return error("bad-argument", f"`{name}` has {len(value)} values, not {wanted}").about(value)


def real(value: object, name: str) -> float:
    """A constant number."""
    if type(value) is float:
        return value
    number = value.value if isinstance(value, IntImm | FloatImm) else python_number(value)
    if number is None:
        raise bad_argument(name, "a constant number", value)
    return number if isinstance(number, float) else float(integer(number, name))


def reals(value: object, name: str, count: int) -> tuple[float, ...]:
    if not isinstance(value, list | tuple):
        raise bad_argument(name, f"a list of {count} numbers", value)
    if len(value) != count:
        raise wrong_count(name, {count}, value)
    return tuple([real(item, name) for item in value])


def flag(value: object, name: str) -> bool:
    if type(value) is bool:
        return value
    number = value.value if isinstance(value, IntImm) else python_number(value)
    if type(number) is not int:
        raise bad_argument(name, "`True` or `False`", value)
    return bool(number)


def string(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise bad_argument(name, "a string", value)
    return str(value)


def choice(value: object, name: str, choices: Collection[str]) -> str:
    word = string(value, name)
    if word in choices:
        return word
    message = unknown_word(word, name, choices)
    raise error("bad-argument", message).about(value).suggest(word, choices)


def option(value: object, name: str, options: Words) -> str:
    """Like `choice`, where TVM reads any word: an unknown one is refused only when it is run."""
    word, choices = string(value, name), options[name]
    if word not in choices:
        warning("bad-argument", unknown_word(word, name, choices)).suggest(word, choices).issue()
    return word


def unknown_word(word: str, name: str, choices: Collection[str]) -> str:
    listed = ", ".join(f'"{known}"' for known in choices)
    return f'`{name}` must be one of {listed}, not "{word[:60]}"'


def required_dtype(value: object, name: str = "dtype") -> PrimType:
    dtype = as_dtype(value)
    if dtype is None:
        raise bad_argument(name, 'a dtype such as "float32"', value)
    return dtype


def scalar(value: object, name: str) -> Expr:
    """A scalar operand. Python's numbers become bool, int64 or float64."""
    operand = IntImm(int(value), BOOL) if type(value) is bool else as_expr(value)
    if type(operand.ty) is not PrimType:
        raise bad_argument(name, "a scalar", value)
    return operand


def integer_scalar(value: object, name: str) -> Expr:
    operand = scalar(value, name)
    if not operand.ty.is_integer:
        raise bad_argument(name, "an integer", value)
    return operand
