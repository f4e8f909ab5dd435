"""The core's operators as LLVM instructions, on scalars or vectors. None gives poison."""

from __future__ import annotations

from collections.abc import Callable

from ...ir.numbers.ieee import C_FUNCTIONS
from ...ir.types import FLOAT64, INT64, PrimType
from ..core.nodes import Apply, Const
from ..core.scalars import bitcast
from . import halves, ufuncs
from .elementary import INLINE
from .text import Function, Value

_INTRINSICS = frozenset(("sqrt", "fabs", "floor", "ceil", "trunc", "nearbyint", "copysign", "fma"))


def element_of(ty: PrimType) -> str:
    """LLVM's type for a value in a register."""
    if ty.is_float and ty.bits > 16:
        return "float" if ty.bits == 32 else "double"
    return "i1" if ty.kind == "bool" else f"i{ty.bits}"


def stored_element_of(ty: PrimType) -> str:
    return "i8" if ty.kind == "bool" else element_of(ty)


def constant(function: Function, const: Const) -> Value:
    number, ty = const.value, const.ty
    if _is_half(ty):
        number = bitcast(number, ty.dtype, "int16")
    return function.constant(element_of(ty), number)


def to_word(value: Value, ty: PrimType) -> Value:
    """A number as Python reads it from a frame: 64 bits wide, and a float64 if it is a float."""
    return cast(value, ty, FLOAT64 if ty.is_float else INT64)


def from_word(pointer: Value, ty: PrimType) -> Value:
    wide = FLOAT64 if ty.is_float else INT64
    return cast(pointer.load(element_of(wide)), wide, ty)


def cast(value: Value, source: PrimType, target: PrimType, exact: bool = False) -> Value:
    if source is target:
        return value
    if _is_half(source):
        value = halves.widen(value, source.dtype)
    if _is_half(target):
        return halves.narrow(value, target.dtype)
    element, signed = element_of(target), target.kind == "int"
    if target.kind == "bool":
        return value.compare("une" if source.is_float else "ne", 0)
    if source.is_float and target.is_float:
        return value.convert("fpext" if element == "double" else "fptrunc", element)
    if source.is_float and exact:
        return value.convert("fptosi" if signed else "fptoui", element)
    if source.is_float:
        result = value.function.constant(element, 0, value.lanes)
        name = f"llvm.fpto{'s' if signed else 'u'}i.sat.{result.suffix}.{value.suffix}"
        return value.function.call(element, name, value, lanes=value.lanes)
    if target.is_float:
        return value.convert("sitofp" if source.kind == "int" else "uitofp", element)
    if source.kind == "bool" or source.bits < target.bits:
        return value.convert("sext" if source.kind == "int" else "zext", element)
    return value.convert(f"trunc{_no_wrap(target) if exact else ''}", element)


def works_on_vectors(node: Apply, libm: bool) -> bool:
    """Whether `apply` takes vectors for this operator. The C library takes none."""
    if node.op not in C_FUNCTIONS or node.op in _INTRINSICS:
        return True
    return not libm and (node.op, element_of(node.ty)) in INLINE


def apply(node: Apply, operands: list[Value], libm: bool) -> Value:
    """`node` on evaluated operands. With `libm`, the C library does all elementary functions."""
    if rule := _RULES.get(node.op):
        return rule(node, *operands)
    if node.op.startswith(ufuncs.PREFIX):
        return ufuncs.call(node.op, operands)
    first = operands[0]
    if node.op in _INTRINSICS:
        return first.intrinsic(node.op, *operands[1:])
    if works_on_vectors(node, libm):
        return INLINE[node.op, first.element](first)
    if node.op == "exp10":  # Not every C library has it.
        return _call_libm("pow", first.like(10), first)
    return _call_libm(node.op, *operands)


def _call_libm(name: str, *operands: Value) -> Value:
    first = operands[0]
    name += "f" if first.element == "float" else ""
    # `nobuiltin` stops LLVM from swapping in another function, which may round otherwise.
    traits = "nobuiltin willreturn memory(none)"
    return first.function.call(first.element, name, *operands, traits=traits)


def _is_half(ty: PrimType) -> bool:
    return ty.is_float and ty.bits == 16


def _no_wrap(ty: PrimType) -> str:
    return " nsw" if ty.kind == "int" else " nuw"


def _arithmetic(node: Apply, a: Value, b: Value) -> Value:
    if a.is_float:
        return a.binary(f"f{node.op}", b)
    return a.binary(node.op + (_no_wrap(node.ty) if node.exact else ""), b)


def _division(node: Apply, a: Value, b: Value) -> Value:
    quotient = node.op.endswith("div")
    kind = "div" if quotient else "rem"
    if a.is_float:
        return a.binary(f"f{kind}", b)
    if node.exact or node.ty.kind != "int":
        return a.binary(f"u{kind}", b)
    floors = node.op.startswith("floor")
    divisor = int(node.args[1].value) if isinstance(node.args[1], Const) else None
    if floors and divisor is not None and divisor > 0 and divisor.bit_count() == 1:
        return a >> divisor.bit_length() - 1 if quotient else a & divisor - 1
    if divisor is None or divisor == -1:
        # The processor traps on MIN / -1, so divide -a by 1 instead.
        negates = b.compare("eq", -1)
        a, b = a.replaced(negates, a.like(0) - a), b.replaced(negates, 1)
    result = a.binary(f"s{kind}", b)
    if not floors:
        return result
    remainder = a.binary("srem", b) if quotient else result
    rounded_up = remainder.compare("ne", 0) & remainder.binary("xor", b).compare("slt", 0)
    return result.replaced(rounded_up, result - 1 if quotient else result + b)


def _compare(op: str, ty: PrimType, a: Value, b: Value) -> Value:
    if a.is_float:
        return a.compare("une" if op == "ne" else f"o{op}", b)
    sign = "" if op in ("eq", "ne") else "s" if ty.kind == "int" else "u"
    return a.compare(sign + op, b)


def _extreme(node: Apply, a: Value, b: Value) -> Value:
    return b.replaced(_compare("lt" if node.op == "min" else "gt", node.ty, a, b), a)


def _shift(node: Apply, a: Value, count: Value) -> Value:
    opcode = "shl" if node.op == "shl" else "ashr" if node.ty.kind == "int" else "lshr"
    return a.binary(opcode, count & node.ty.bits - 1)


def _fits(node: Apply, a: Value, b: Value) -> Value:
    function, sign = a.function, "s" if node.args[0].ty.kind == "int" else "u"
    pair = f"{{ {a.type}, {function.constant('i1', 0, a.lanes).type} }}"
    both = function.call(pair, f"llvm.{sign}{node.op[:3]}.with.overflow.{a.suffix}", a, b)
    return function.let("i1", f"extractvalue {both}, 1", a.lanes).binary("xor", 1)


def _count_bits(node: Apply, a: Value) -> Value:
    if node.op == "popcount":
        count = a.intrinsic("ctpop")
    else:
        count = a.intrinsic("ctlz", a.function.constant("i1", 0))
    return cast(count, node.args[0].ty, node.ty)


_FAMILIES: dict[str, Callable[..., Value]] = {
    "add sub mul": _arithmetic,
    "div mod floordiv floormod": _division,
    "min max": _extreme,
    "and or xor": lambda node, a, b: a.binary(node.op, b),
    "shl shr": _shift,
    "popcount clz": _count_bits,
    "add_fits sub_fits mul_fits": _fits,
    "eq ne lt le": lambda node, a, b: _compare(node.op, node.args[0].ty, a, b),
    "if select": lambda node, test, a, b: b.replaced(test, a),
    "fmuladd": lambda node, a, b, c: a.intrinsic("fmuladd", b, c),
    "not": lambda node, a: a.binary("xor", 1),
    "cast": lambda node, a: cast(a, node.args[0].ty, node.ty, node.exact),
    "bitcast": lambda node, a: a.convert("bitcast", element_of(node.ty)),
}
_RULES = {op: rule for ops, rule in _FAMILIES.items() for op in ops.split()}
