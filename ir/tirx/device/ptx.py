"""Building the call for a PTX instruction from its modifiers and operands, and printing it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from keyword import iskeyword
from typing import Any, NamedTuple

from ...display.diagnostics import DiagnosticError, error, plural
from ...equality import structural_equal
from ...expr import Call, Expr, IntImm, StringImm, describe
from ...numbers.convert import as_integer, as_prim, const, python_number
from ...printer import Doc, Printer, call, code, operator, unless
from ...printer.shared_rules import explicit
from ...types import BOOL, HANDLE, INT32, VOID, PointerType, PrimType, prim_type
from ..nodes import TensorLoad
from ..ops import REINTERPRET, Intrinsic
from ..print_rules.scalars import raw_call
from . import ptx_forms, ptx_recent
from .calls import TO_SHARED, UINT32, UINT64
from .ptx_counts import COUNTS

ADDRESS = Intrinsic(
    "tirx.ptx.addr", "base offset", lambda args: args[0].ty, "pure", takes_elements=True, written=""
)
_TYPE = re.compile(r"pred|(b|u|s|f|bf)(\d+)(?:x(\d))?")
_OPERAND = re.compile(r"(>?)(~?)([@&#]?)(\w*)\*?(\w*)/?(.*)")
_FAMILY = re.compile(
    r"^((?:shfl|vote|redux|elect)_sync|cvt_pack|st_bulk|(?:st|red)_async"
    r"|multimem_(?:cp|ld_reduce|(?:st|red)(?:_async)?)"
    r"|tensormap_(?:replace|cp_fenceproxy)|m(?:in|ax)|[^_]+)"
)
_DOTTED = re.compile(r"[^.]+(?:\.mbarrier::report::fabric(?:\.counted::bytes)?)?")
"""Matches one modifier. The completion modifiers of `fabric` have dots inside."""
_PARTLY_KNOWN = ("cp", "cvt", "mbarrier", "tcgen05", "lop3")


class Address:
    """A constant number of bytes past an address."""

    __slots__ = ("base", "offset")

    def __init__(self, base: Any, offset: Any) -> None:
        self.base, self.offset = base, offset


class Predicate:
    """An integer that is passed in a predicate register."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Sink:
    """Stands for a result that is not wanted."""

    __slots__ = ()


SINK = Sink()


class Instruction(NamedTuple):
    """An instruction as a script gives it."""

    family: str
    modifiers: tuple[str, ...]
    operands: Sequence[Any]
    pred: Any = None
    preserve_dst: bool = False

    @property
    def text(self) -> str:
        return ".".join((self.family, *self.modifiers))[:120]


class _Operand(NamedTuple):
    written: bool
    may_be_wider: bool
    kind: str
    type: str


class Form(Intrinsic):
    """One row of `ptx_forms`."""

    __slots__ = ("family", "operands", "places")

    def __init__(self, name: str, modifiers: str, operands: str) -> None:
        super().__init__(f"tirx.ptx.{name}", result=VOID, takes_elements=True, written="")
        self.family = _FAMILY.findall(name)[0]
        self.places = [
            {*place.rstrip("?").split("|"), *[""] * (place[-1] in "?-")} - {"-"}
            for place in modifiers.split()
        ]
        self.operands = operands.split()

    def placed(self, modifiers: Sequence[str]) -> list[str] | None:
        """Each modifier in its place, and "" in the others; None if they are not this form's."""
        chosen = [""] * len(self.places)
        for modifier in _DOTTED.findall(".".join(modifiers)) if all(modifiers) else ("",):
            free = (k for k, known in enumerate(self.places) if modifier in known and not chosen[k])
            if not modifier or (place := next(free, None)) is None:
                return None
            chosen[place] = modifier
        return chosen if all(map(set.__contains__, self.places, chosen)) else None

    def expected(self, modifiers: Sequence[str]) -> list[_Operand] | None:
        """The operands, given the modifiers in their order; None if TVM has another form."""
        *_, previous, own = "", "", *filter(_TYPE.fullmatch, modifiers)
        named = {
            "T": own,
            "U": previous,
            "W": own[:1] + str(2 * int(own[1:])) if own[1:].isdigit() else "",
        }
        named["S"] = min(own, previous)
        text = " ".join(filter(None, modifiers))
        if self.family in ("ld", "st", "ldu"):
            size = COUNTS["v"](text) * _dtypes(own)[0].bits
            if size > 256 or (size == 256) != self.name.endswith("256"):
                return None
        space = next((name for name in modifiers if name.startswith("shared")), "")
        found = []
        for word in [*self.operands, "u64/L2::cache_hint"]:
            written, wider, kind, name, count, needs = _OPERAND.findall(word)[0]
            if not needs or needs in modifiers:
                name = name or space if kind == "@" else named.get(name, name)
                found += [_Operand(bool(written), bool(wider), kind, name)] * COUNTS[count](text)
        return found


FAMILIES: dict[str, list[Form]] = {}
for _row in (*ptx_forms.ROWS, *ptx_recent.ROWS):
    _form = Form(*_row)
    FAMILIES.setdefault(_form.family, []).append(_form)


def _dtypes(name: str) -> list[PrimType]:
    """The dtypes that a register of this PTX type can have. A literal gets the first."""
    kind, size, lanes = _TYPE.findall(name)[0]
    bits = int(size or 32) * int(lanes or 1)
    if kind == "b":
        floats = {16: ["float16", "bfloat16"], 32: ["float32"], 64: ["float64"]}.get(bits, [])
        return [prim_type(dtype) for dtype in (f"uint{bits}", f"int{bits}", *floats)]
    plain = "" if lanes or name == "f16" else kind  # Packed and half floats travel as bits.
    return [prim_type({"s": "int", "f": "float"}.get(plain, "uint") + str(bits))]


def _register(wanted: _Operand, given: object) -> Expr:
    dtypes = _dtypes(wanted.type)
    if wanted.written and not isinstance(given, TensorLoad):
        problem = error("bad-operand", f"an instruction cannot write to {describe(given)}")
        raise problem.about(given).help("pass an element of a buffer, or a `T.local_scalar`")
    if wanted.type == "pred" and not wanted.written:
        return _truth(given)
    if (number := python_number(given)) is not None:
        if isinstance(number, float) and not dtypes[0].is_float:
            problem = error("dtype-mismatch", f"a float literal is not a `.{wanted.type}`")
            raise problem.about(given).help("give it a dtype, as in `T.float32(1.0)`")
        return const(number, dtypes[0])
    value = as_prim(given)
    wide_enough = value.ty.lanes == 1 and value.ty.bits >= dtypes[0].bits and value.ty is not BOOL
    if value.ty not in dtypes and not (wanted.may_be_wider and wide_enough):
        names = " or ".join(map(str, dtypes))
        message = f"a `.{wanted.type}` operand must be {names}, not {value.ty}"
        raise error("dtype-mismatch", message).about(given)
    return value


def _truth(given: object) -> Expr:
    value = given.value if isinstance(given, Predicate) else given
    if isinstance(value, int) and (value is not given or isinstance(value, bool)):
        return const(int(value), UINT32)
    truth = as_prim(value)
    if truth.ty is BOOL or (value is not given and truth.ty in (INT32, UINT32)):
        return truth
    problem = error("dtype-mismatch", f"a `.pred` operand must be bool, not {truth.ty}")
    raise problem.about(given).help("for a 32-bit integer, write `T.ptx.pred(x)`")


def _immediate(given: object, digits: str = "") -> Expr:
    value = as_integer(given, "an immediate operand")
    if digits and not (isinstance(value, IntImm) and str(value.value) in set(digits)):
        raise error("bad-operand", f"expected one of {', '.join(digits)}").about(given)
    return const(value.value, INT32) if isinstance(value, IntImm) else value


def _address(space: str, given: Any) -> Expr:
    if isinstance(given, Address):
        if space in ("map", "tmem"):
            message = "this operand, a tensor map or tensor memory, cannot have an offset"
            raise error("bad-operand", message).about(given)
        return ADDRESS(_address(space, given.base), _immediate(given.offset))
    ty: Any = given.ty if isinstance(given, Expr) else None
    if space == "tmem":
        if ty is not UINT32:
            message = f"an address in tensor memory is a uint32, not {describe(given)}"
            raise error("bad-operand", message).about(given)
        return given  # type: ignore[no-any-return]
    shared = space.startswith("shared")
    if isinstance(ty, PointerType):
        if not shared and ty.storage_scope.startswith("shared"):
            problem = error("bad-operand", "this points to shared memory").about(given)
            raise problem.help("add the modifier `.shared`")
        return TO_SHARED(given) if shared else given
    if ty is not (UINT32 if shared else UINT64):
        message = f"an address here is a pointer or a {UINT32 if shared else UINT64}"
        raise error("bad-operand", f"{message}, not {describe(given)}").about(given)
    return given if shared else REINTERPRET(given, ty=HANDLE)


def _converted(wanted: _Operand, given: object) -> Expr:
    if wanted.kind == "&":
        if isinstance(given, Expr) and isinstance(given.ty, PointerType):
            return given
        raise error("bad-operand", f"expected a pointer, found {describe(given)}").about(given)
    if wanted.kind == "@":
        return _address(wanted.type, given)
    return _immediate(given, wanted.type) if wanted.kind else _register(wanted, given)


def _arguments(modifiers: list[str], wanted: list[_Operand], given: Instruction) -> list[Any]:
    """The last string lists what is special about the operands."""
    args, predicates = [], []
    sinks: list[str] = []
    results = sum(operand.written for operand in wanted)
    for position, (operand, value) in enumerate(zip(wanted, given.operands, strict=True)):
        if value is SINK and operand.written and len(sinks) + 1 < results:
            sinks.append(f"s{position}")
            continue
        args.append(_converted(operand, value))
        if operand.type == "pred" and not operand.written:
            predicates.append(f"p{position}")
    if given.preserve_dst and (given.pred is None or not results):
        raise error("bad-argument", "`preserve_dst` needs `pred`, and a result to preserve")
    marks = []
    if given.pred is not None:
        args.append(guard := as_prim(given.pred))
        if guard.ty not in (BOOL, INT32, UINT32):
            message = f"`pred` must be bool or a 32-bit integer, not {guard.ty}"
            raise error("dtype-mismatch", message).about(given.pred)
        marks = ["pred", "keep"] if given.preserve_dst else ["pred"]
    return [*args, *modifiers, ",".join(marks + predicates + sinks)]


def build(given: Instruction) -> Call:
    """The call of the form that takes these modifiers and operands."""
    counts, refusals = set(), []
    by_results: dict[int, tuple[Form, list[Any]]] = {}
    for form in FAMILIES[given.family]:
        modifiers = form.placed(given.modifiers)
        if modifiers is None or (wanted := form.expected(modifiers)) is None:
            continue
        counts.add(len(wanted))
        if len(wanted) == len(given.operands):
            try:
                fit = form, _arguments(modifiers, wanted, given)
                by_results.setdefault(sum(operand.written for operand in wanted), fit)
            except DiagnosticError as problem:
                refusals.append(problem)
    if len(by_results) > 1:
        unclear = error("bad-call", f"two forms of `{given.text}` take these operands")
        raise unclear.help("they write to different ones: pass the address as a pointer")
    for form, args in by_results.values():  # Only one call may be made, since each one is run.
        return form(*args)
    if refusals:
        raise refusals[0]
    if counts and given.family not in _PARTLY_KNOWN:
        *fewer, most = sorted(counts)
        takes = " or ".join([*map(str, fewer), plural(most, "operand")])
        raise error("bad-call", f"`{given.text}` takes {takes}, not {len(given.operands)}")
    operands = plural(len(given.operands), "operand")
    missing = error("not-implemented", f"irloom has no form of `{given.text}` with {operands}")
    known = {name for form in FAMILIES[given.family] for place in form.places for name in place}
    unknown = [modifier for modifier in given.modifiers if modifier not in known]
    if unknown:
        raise missing.help(f"it knows no modifier `.{unknown[0][:40]}` of `{given.family}`")
    raise missing


def decode(form: Form, args: Sequence[Any]) -> Instruction | None:
    """The instruction for arguments that are laid out as in a call of `form`."""
    start = len(args) - len(form.places) - 1
    texts = [arg.value if isinstance(arg, StringImm) else arg for arg in args[max(start, 0) :]]
    if start < 0 or not all(isinstance(text, str) for text in texts):
        return None
    *modifiers, marks = texts
    if not all(map(set.__contains__, form.places, modifiers)):
        return None
    operands = [
        Address(*arg.args) if isinstance(arg, Call) and arg.op is ADDRESS else arg
        for arg in args[:start]
    ]
    marks = marks.split(",")
    pred = operands.pop() if "pred" in marks and operands else None
    for position in range(len(operands) + len(marks)):
        if f"s{position}" in marks:
            operands.insert(position, SINK)
        elif f"p{position}" in marks and position < len(operands):
            operands[position] = Predicate(operands[position])
    return Instruction(form.family, tuple(filter(None, modifiers)), operands, pred, "keep" in marks)


def python_name(name: str) -> str:
    return name.replace("::", "__") + "_" * iskeyword(name)


def _shown(operand: Any) -> Any:
    if isinstance(operand, Address):
        return call("T.ptx.addr", operand.base, operand.offset)
    if isinstance(operand, Predicate):
        value = operand.value
        return value if value.ty is BOOL else call("T.ptx.pred", explicit(value))
    return code("T.ptx.SINK") if operand is SINK else explicit(operand)


@operator(Form)
def _instruction(p: Printer, node: Any) -> Doc:
    given = decode(node.op, node.args)
    try:
        if given is None or not structural_equal(build(given), node):
            return raw_call(node)
    except DiagnosticError:
        return raw_call(node)
    words = given.family, *given.modifiers
    if any("." in word for word in words):  # TVM's parser has no spelling for such a modifier.
        return raw_call(node)
    names = list(map(python_name, words))
    is_dotted = all(map(str.isidentifier, names))
    name = code(f"T.ptx.{'.'.join(names)}") if is_dotted else code("T.ptx[{}]", ".".join(words))
    guard = {"pred": unless(explicit(given.pred), None)}
    guard["preserve_dst"] = unless(given.preserve_dst, False)
    return call(name, *map(_shown, given.operands), **guard)
