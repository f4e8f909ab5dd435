"""What the bytecode of a plain Python helper says about how it treats its values."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .source.bytecode import family

_ADDING = frozenset({"add", "append", "extend", "insert", "update"})
_STORING_A_KEY = ("BUILD_MAP", "MAP_ADD", "STORE_SUBSCR")
_NUMBER_CLASSES = frozenset({"bool", "float", "int"})


def _instructions(code: CodeType) -> list[Any]:
    import dis

    ignored = ("EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL")
    return [each for each in dis.get_instructions(code) if each.opname not in ignored]


@lru_cache(maxsize=1024)
def outer_names(code: CodeType) -> Mapping[str, tuple[bool, bool]]:
    """For each global and free name: whether the code reads it, and whether it assigns it.

    A call such as `name.append(x)` does not count as a read.
    """
    found: dict[str, tuple[bool, bool]] = {}
    for inner in family(code):
        listed = _instructions(inner)
        for this, following in zip(listed, listed[1:], strict=False):  # noqa: RUF007
            action, _, scope = this.opname.partition("_")
            if scope == "GLOBAL" or (scope == "DEREF" and this.argval in code.co_freevars):
                is_read, is_assigned = found.get(this.argval, (False, False))
                adds = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
                is_read |= action == "LOAD" and not (adds and following.argval in _ADDING)
                found[this.argval] = is_read, is_assigned or action != "LOAD"
    return found


@lru_cache(maxsize=1024)
def tested_parameters(code: CodeType) -> Mapping[str, str]:
    """The parameters under a test that a node cannot overload, such as `is True`, with the test."""
    found = {}
    listed = _instructions(code)
    for position, this in enumerate(listed[1:-2], 1):
        if not (this.opname.startswith("LOAD_FAST") and isinstance(this.argval, str)):
            continue
        before, after = listed[position - 1], listed[position + 1]
        if type(after.argval) is bool and listed[position + 2].opname == "IS_OP":
            found[this.argval] = f"is {after.argval}"
        elif before.argval == "isinstance" and after.argval in _NUMBER_CLASSES:
            found[this.argval] = f"isinstance(..., {after.argval})"
    return found


class Inspections(NamedTuple):
    names: frozenset[str]
    """The global names and the attributes that the code mentions."""
    imports: tuple[str, ...]
    tests_classes: bool
    """Also true if it reads `.ty.dtype`, since TVM's functions test the class of a dtype."""
    compares: bool


@lru_cache(maxsize=1024)
def inspections(code: CodeType) -> Inspections:
    listed = [each for inner in family(code) for each in _instructions(inner)]
    names = frozenset(name for inner in family(code) for name in inner.co_names)
    return Inspections(
        names,
        tuple(each.argval for each in listed if each.opname == "IMPORT_NAME"),
        not names.isdisjoint(("isinstance", "issubclass", "type"))
        or names >= {"ty", "dtype"}
        or any(each.opname == "MATCH_CLASS" for each in listed),
        "same_as" in names
        or any(each.opname == "COMPARE_OP" and each.argval in ("==", "!=") for each in listed),
    )


def is_storing_a_key(frame: FrameType) -> bool:
    import dis

    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in _STORING_A_KEY
