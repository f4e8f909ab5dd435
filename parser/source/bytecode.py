"""Everything that depends on the version of CPython: instructions, frames and annotations."""

from __future__ import annotations
import __future__

import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from itertools import islice, pairwise
from operator import attrgetter
from types import CodeType, FrameType, FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from .identity import once_per_object

if TYPE_CHECKING:
    from dis import Instruction

OPTIMIZED, _VARARGS, _VARKEYWORDS = 0x1, 0x4, 0x8
POSTPONED_ANNOTATIONS = __future__.annotations.compiler_flag

# marimo keeps `_name` private to a cell by compiling it as `_cell_<id>_name`.
_CELL_PREFIX = re.compile(r"_cell_[^_]+(?=_)")


def written_name(name: str) -> str:
    """A name in running code, as its author wrote it."""
    return _CELL_PREFIX.sub("", name, 1) if name.startswith("_cell_") else name


def family(code: CodeType) -> list[CodeType]:
    """The code and all code nested in it."""
    found = [code]
    for member in found:
        found += [constant for constant in member.co_consts if type(constant) is CodeType]
    return found


def last_line(code: CodeType) -> int:
    lines = (line for member in family(code) for _, _, line in member.co_lines() if line)
    return max(lines, default=code.co_firstlineno)


def has_columns(code: CodeType) -> bool:
    return any(column is not None for _, _, column, _ in code.co_positions())


# Frames and functions


def read_locals(frame: FrameType, names: Collection[str] | None = None) -> dict[str, Any]:
    """A copy of a frame's variables, or of those among `names` that are bound."""
    variables = frame.f_locals
    if names is None:
        values = {name: variables[name] for name in list(variables)}
    else:
        values = {name: variables[name] for name in names if name in variables}
    code = frame.f_code
    # Before 3.13 the frame keeps this snapshot, and with it values that the function goes on to
    # drop. Three references (the frame's, ours, the argument) mean that nobody else is using it.
    if sys.version_info < (3, 13) and code.co_flags & OPTIMIZED and sys.getrefcount(variables) == 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            variables.pop(name, None)
    return values


def annotator(function: FunctionType) -> FunctionType | None:
    """The function that computes lazy annotations, from 3.14 on."""
    annotate = getattr(function, "__annotate__", None)
    is_own = isinstance(annotate, FunctionType) and not has_borrowed_annotations(function)
    return annotate if is_own else None


def has_borrowed_annotations(function: FunctionType) -> bool:
    """`functools.wraps` replaces a function's annotations with those of another."""
    return "__wrapped__" in function.__dict__


def evaluated_annotations(function: FunctionType) -> dict[str, object]:
    """The annotations that Python has evaluated, or can: none if they are postponed."""
    if function.__code__.co_flags & POSTPONED_ANNOTATIONS or has_borrowed_annotations(function):
        return {}
    try:
        return dict(function.__annotations__)
    except Exception:
        return {}  # A lazy one failed. The parser evaluates it again, and says where.


def interactive_lines(code: CodeType) -> list[str]:
    """The entry of the REPL that holds `code`; later releases of 3.13 keep these by code."""
    lookup = getattr(sys.modules.get("linecache"), "_getlines_from_code", None)
    return lookup(code) if lookup else []


# What instructions say about the text that they were compiled from

Position = tuple[int, int, int, int]
"""Line, column, end line and end column, as in `ast`. Unknown columns are -1."""

position_of = attrgetter("lineno", "col_offset", "end_lineno", "end_col_offset")


class Fact(NamedTuple):
    """One thing that code does, in terms that do not depend on the scope it was compiled in.

    The kind "layout" covers what rewriting code is free to change, such as where a jump leads.
    """

    kind: str
    value: object
    position: Position


_VARIABLE = re.compile(r"(LOAD|STORE|DELETE)_(?:FAST|NAME|GLOBAL|DEREF|CLASSDEREF|FROM_DICT_OR)")
_CONSTANTS = ("LOAD_CONST", "RETURN_CONST", "LOAD_SMALL_INT")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR", "LOAD_SUPER_ATTR")
# These depend on what encloses the code, and on what its module imports.
_PLUMBING = (
    *("PUSH_NULL", "PRECALL", "EXTENDED_ARG", "RESUME", "MAKE_CELL", "COPY_FREE_VARS"),
    *("LOAD_CLOSURE", "BUILD_TUPLE", "MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE", "NOT_TAKEN"),
)
_OPERATIONS = (
    *("BINARY_", "UNARY_", "CALL", "IMPORT_", "UNPACK_", "FORMAT_", "CONVERT_", "FOR_ITER"),
    *("IS_OP", "CONTAINS_OP", "STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"),
    *("BUILD_LIST", "BUILD_SET", "BUILD_MAP", "BUILD_SLICE"),
)


def facts(code: CodeType) -> list[Fact]:
    """The facts of the code and of all code nested in it."""
    return [fact for member in family(code) for fact in _own_facts(member)]


def _own_facts(code: CodeType) -> Iterator[Fact]:
    import dis

    first = code.co_firstlineno
    if code.co_flags & OPTIMIZED and (code.co_name == "<lambda>" or code.co_name[0] != "<"):
        yield Fact("parameters", _parameters(code), (first, -1, first, -1))
    instructions = list(dis.get_instructions(code))
    lines = {each.offset: each.positions and each.positions.lineno for each in instructions}
    jumps = frozenset(dis.hasjrel)
    keywords = ()
    for instruction, following in pairwise([*instructions, instructions[-1]]):
        name, position = instruction.opname, _position(instruction)
        if name == "KW_NAMES" or (name == "LOAD_CONST" and following.opname == "CALL_KW"):
            # The names of a call's keywords, whose position is not always that of the call.
            keywords = code.co_consts[instruction.arg or 0]
        elif position is None or name in _PLUMBING:
            continue
        elif _VARIABLE.match(name):
            yield from _variable_facts(code, instruction, position)
        elif name in ("CALL", "CALL_KW"):
            yield Fact("call", (instruction.arg, keywords), position)
            keywords = ()
        else:
            yield Fact(*_meaning(code, instruction), position)
            if instruction.opcode in jumps:
                yield Fact("layout", lines.get(instruction.argval), position)


@once_per_object
def facts_by_line(code: CodeType) -> dict[int, list[Fact]]:
    """The result of `facts` by line, for code that is asked about again and again."""
    by_line: dict[int, list[Fact]] = {}
    for fact in facts(code):
        by_line.setdefault(fact.position[0], []).append(fact)
    return by_line


def _parameters(code: CodeType) -> tuple[object, ...]:
    stars = code.co_flags & (_VARARGS | _VARKEYWORDS)
    count = code.co_argcount + code.co_kwonlyargcount + stars.bit_count()
    names = map(written_name, code.co_varnames[:count])
    return code.co_posonlyargcount, code.co_argcount, stars, *names


def _position(instruction: Instruction) -> Position | None:
    if instruction.positions is None or not instruction.positions.lineno:
        return None
    line, end_line, column, end_column = instruction.positions
    assert line is not None
    if column is None or end_column is None:
        return line, -1, line, -1
    return line, column, end_line or line, end_column


def _variables(instruction: Instruction) -> list[tuple[str, str]]:
    """Action and name of each variable access. From 3.13 one instruction can make two."""
    names = instruction.argval
    actions = _VARIABLE.findall(instruction.opname)
    return list(zip(actions, names if isinstance(names, tuple) else (names,), strict=False))


def _variable_facts(code: CodeType, instruction: Instruction, position: Position) -> Iterator[Fact]:
    for action, name in _variables(instruction):
        # A cell is loaded as a plain local only to build a closure.
        if "FAST" not in instruction.opname or name not in code.co_cellvars + code.co_freevars:
            yield Fact(action.lower(), written_name(name), position)
        position = position[0], -1, position[0], -1  # Of a second access only the line is kept.


def _meaning(code: CodeType, instruction: Instruction) -> tuple[str, object]:
    name, value = instruction.opname, instruction.argval
    if name in _CONSTANTS:
        implied = value is None or type(value) is CodeType
        if implied or (type(value) is str and value == code.co_qualname):
            return "layout", name
        return "constant", _constant_key(value)
    if name == "LOAD_COMMON_CONSTANT" and instruction.argrepr != "None":
        return "constant", instruction.argrepr
    if name in _ATTRIBUTES:
        return "attribute", written_name(value)
    if name == "COMPARE_OP":
        return "operator", value
    if name == "BINARY_OP":
        return "operator", instruction.argrepr
    if name == "CALL_FUNCTION_EX":
        return "call", instruction.arg
    if name.startswith(_OPERATIONS):
        return "operation", (name, value if name.startswith("IMPORT") else _count(instruction))
    if "JUMP" in name and "_IF_" in name:
        return "operation", name.partition("_IF_")[2]
    return "layout", name


def _count(instruction: Instruction) -> int | None:
    return None if instruction.opname == "FOR_ITER" else instruction.arg


def _constant_key(value: object) -> object:
    """Equal for the same constant only: 1, 1.0 and True differ, and so do 0.0 and -0.0."""
    if isinstance(value, tuple | frozenset):
        return type(value)(map(_constant_key, value))
    if isinstance(value, str):
        return str, written_name(value)
    return type(value), value if isinstance(value, int | bytes) else repr(value)


# What a caller does with the result of the call that it is making

Targets = str | None | list[str | None]
"""A name, a target without one, or the targets of an unpacking."""

STARRED = "*"
"""Among the targets of an unpacking, the one that takes the rest."""

Step = tuple[str, Any]
"""An operation, with its argument where that matters and else its effect on the stack."""

_END: Step = "END", 0


def call_facts(frame: FrameType) -> list[Fact]:
    """What the frame's current call mentions."""
    code = frame.f_code
    line, end_line, column, end_column = next(islice(code.co_positions(), frame.f_lasti // 2, None))
    if line is None or end_line is None:
        return []
    start, end = (line, column or 0), (end_line, end_column or 0)
    by_line = facts_by_line(code)
    return [
        fact
        for number in range(line, end_line + 1)
        for fact in by_line.get(number, ())
        if fact.position[1] < 0 or start <= fact.position[:2] < end
    ]


def call_operands(frame: FrameType) -> list[object]:
    """The constants, and the variables' present values, that the frame's current call mentions."""
    code, used = frame.f_code, call_facts(frame)
    names = {str(fact.value) for fact in used if fact.kind == "load"}
    variables = {name: frame.f_globals.get(name) for name in names} | read_locals(frame, names)
    constants = [each for each in code.co_consts if type(each) is str]
    keys = {fact.value for fact in used if fact.kind == "constant"}
    return [*variables.values(), *(each for each in constants if _constant_key(each) in keys)]


def assignment_targets(frame: FrameType) -> Targets:
    """Where the result of the frame's current call goes. LookupError if that is not evident."""
    offsets, steps = _listing(frame.f_code)
    # `f_lasti` may point into the call's inline cache, or at a specialised PRECALL (3.11).
    index = bisect_right(offsets, frame.f_lasti) - 1
    index += steps[index][0] == "PRECALL"
    if not steps[index][0].startswith("CALL"):
        raise LookupError("the caller is not making a call")
    following = _straight_line(offsets, steps, index + 1)
    found: list[Targets] = []
    is_last = False
    while not is_last:  # `a = b = f()` and `(a := f())` copy the value for all but the last.
        step = next(following, _END)
        is_last = step != ("COPY", 1)
        name, argument = step = step if is_last else next(following, _END)
        if name.startswith("UNPACK"):
            return _unpacked(step, following)
        if name != "STORE" and not _stores_unnamed(step, following):
            break
        found.append(argument if name == "STORE" else None)
    if not found:
        raise LookupError("the result is not assigned")
    return found[0]


@once_per_object
def _listing(code: CodeType) -> tuple[list[int], list[Step]]:
    """Offsets and steps. Fused instructions are split, and all stores to names are "STORE"."""
    import dis

    offsets: list[int] = []
    steps: list[Step] = []
    for each in dis.get_instructions(code):
        if each.opname in ("EXTENDED_ARG", "NOP"):
            continue
        if each.opname in ("JUMP_FORWARD", "UNPACK_SEQUENCE", "UNPACK_EX", "COPY", "SWAP"):
            parts = [(each.opname, each.argval)]
        elif _VARIABLE.match(each.opname) and ("FAST" in each.opname or "STORE" in each.opname):
            parts = [
                ("STORE", _unmangled(name, code)) if action == "STORE" else (action, 1)
                for action, name in _variables(each)
            ]
        else:
            parts = [(each.opname, dis.stack_effect(each.opcode, each.arg, jump=False))]
        offsets += [each.offset] * len(parts)
        steps += parts
    return offsets, steps


def _unmangled(name: str, code: CodeType) -> str:
    for scope in code.co_qualname.split("."):
        if name.startswith(prefix := f"_{scope.lstrip('_')}__") and not name.endswith("__"):
            return name[len(prefix) - 2 :]
    return written_name(name)


def _straight_line(offsets: list[int], steps: list[Step], index: int) -> Iterator[Step]:
    while index < len(steps):
        name, argument = steps[index]
        if name == "JUMP_FORWARD":
            index = bisect_left(offsets, argument)
        else:
            yield name, argument
            index += 1


def _unpacked(unpacking: Step, following: Iterator[Step]) -> list[str | None]:
    count, star = unpacking[1], -1
    if unpacking[0] == "UNPACK_EX":
        after, star = divmod(count, 256)
        count = star + 1 + after
    names: list[str | None] = [None] * count
    for index in range(count):
        name, argument = step = next(following, _END)
        if name.startswith("UNPACK"):
            raise LookupError("a target is itself an unpacking")
        if name == "STORE":
            names[index] = argument
        # The optimizer drops the first of two stores to one local, as in `_, _ = f()`.
        elif name != "POP_TOP" and not _stores_unnamed(step, following):
            break
    if star >= 0:
        names[star] = STARRED
    return names


_UNNAMED_STORES = {"STORE_ATTR": 1, "STORE_SUBSCR": 2, "STORE_SLICE": 3}


def _stores_unnamed(step: Step, following: Iterator[Step]) -> bool:
    """Consume the steps of a target such as `a.x` or `b[i + 1]`, if that is what comes next."""
    depth = 0  # Of the stack above the value.
    while step[0] not in _UNNAMED_STORES:
        name, argument = step
        if name.startswith(("END", "UNPACK", "SWAP", "RETURN", "JUMP_BACK", "FOR_ITER")):
            return False
        depth += -1 if name == "STORE" else 1 if name == "COPY" else argument
        if depth <= 0:
            return False
        step = next(following, _END)
    return depth == _UNNAMED_STORES[step[0]]
