"""Texts of hosts that keep none in a file or in `linecache`."""

from __future__ import annotations

import ast
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from importlib.util import decode_source
from itertools import chain, islice
from types import FrameType

from ...ir.span import Source
from ..text import compile_quietly
from .bytecode import call_facts, call_operands, last_line, read_locals, written_name
from .freshness import from_lines, read_file
from .site import Site, calling_frames
from .texts import UNREADABLE

_EXECUTED = r"<(string|console|input|stdin|timed .*|magic-.*)>"
_PROMPTED = r"<(stdin|console)>"
_STARTS_DEFINITION = r"\s*(@|def\b|async\b|class\b)|.*\blambda\b"
_EDITS = frozenset({"format", "format_map", "replace", "safe_substitute", "sub", "substitute"})
_MAX_ITEMS = 1000  # Looked at in each list, tuple or dict that a caller holds.
_MAX_LENGTH = 10_000_000  # Anything longer that a caller holds is data.
_MAX_ENDS = 50  # Places tried as the end of one entry in the history.


def _sources(site: Site, text: str | bytes) -> Iterator[Source]:
    """The text as it is, and in the forms that callers commonly give it before running it."""
    import textwrap

    name = written_name(site.code.co_name).strip("<>")
    if len(text) > _MAX_LENGTH or (isinstance(text, str) and text.isascii() and name not in text):
        return
    try:
        decoded = text if isinstance(text, str) else decode_source(text)
    except (SyntaxError, ValueError, LookupError):
        return
    source = from_lines(site.code.co_filename, [decoded])
    if not re.search(r"\b(def|class|lambda)\b", source.text):
        return
    text = source.text.partition("\n")[2] if source.text.startswith("%%") else source.text
    dedented = textwrap.dedent(text)
    for variant in dict.fromkeys([text, dedented, dedented.lstrip()]):
        yield Source(source.name, variant)


def command_line(site: Site) -> Iterator[Source]:
    """`python -c`, whose text comes just before the program's own arguments."""
    if site.code.co_filename == "<string>" and site.globals.get("__name__") == "__main__":
        arguments = iter(sys.orig_argv[1:])
        for argument in arguments:
            if option := re.match(r"-[bBdEiIOPqsSuvx]*c(.*)", argument, re.DOTALL):
                yield from _sources(site, option[1] or next(arguments, ""))
                return


def redirected_input(site: Site) -> Iterator[Source]:
    """`python < file`: unlike a pipe, a file can be read again."""
    if site.code.co_filename == "<stdin>" and hasattr(os, "pread"):
        try:
            status = os.fstat(0)
            data = os.pread(0, status.st_size, 0) if stat.S_ISREG(status.st_mode) else b""
        except OSError:
            return
        yield from _sources(site, data)


def passed_strings(site: Site) -> Iterator[Source]:
    """What the `exec` that is running the unit was given."""
    return _among(site, (each for frame in _runners(site, 1) for each in call_operands(frame)))


def runners_strings(site: Site) -> Iterator[Source]:
    """Consoles and cell magics compile a text, and still hold it while it runs."""
    return _among(site, (each for frame in _runners(site, 2) for each in _values(frame)))


def runners_blocks(site: Site) -> Iterator[str]:
    """The strings held by whatever is running more of the site's file, as a gallery does."""
    is_above = False
    for frame in calling_frames():
        if is_above and frame.f_globals is not site.globals:
            for held in chain.from_iterable(map(_with_items, read_locals(frame).values())):
                parts = held[:_MAX_ITEMS] if isinstance(held, tuple) else (held,)
                yield from (part for part in parts if type(part) is str)
        is_above |= frame.f_globals is site.globals and frame.f_code.co_name == "<module>"


def callers_strings(site: Site) -> Iterator[Source]:
    return _among(site, (each for frame in calling_frames() for each in _values(frame)))


def may_be_a_template(site: Site, text: str) -> bool:
    """Whether `exec` may have run an edited copy of `text`, as from `text.replace(...)`."""
    for frame in _runners(site, 1) if site.code.co_filename == "<string>" else ():
        if not _EDITS.isdisjoint(frame.f_code.co_names):
            is_edited = any(
                fact.value in _EDITS for fact in call_facts(frame) if fact.kind == "attribute"
            )
            return is_edited or not any(
                type(each) is str and each.strip() == text.strip() for each in call_operands(frame)
            )
    return False


def _runners(site: Site, count: int) -> Iterator[FrameType]:
    frame = site.frames[-1].f_back if site.is_loading else None
    for _ in range(count):
        if frame is not None:
            yield frame
            frame = frame.f_back


def _among(site: Site, values: Iterable[object]) -> Iterator[Source]:
    name = site.code.co_filename
    # IPython registers its cells, but splits their lines at form feeds too.
    registered = name in getattr(sys.modules.get("linecache"), "cache", ())
    # A file's name may be on code that an editor has compiled from its own buffer.
    is_plausible = site.is_loading if os.path.exists(name) else registered
    if not is_plausible and not re.fullmatch(_EXECUTED, name):
        return
    seen: set[str | bytes] = set()
    for value in chain.from_iterable(map(_with_items, values)):
        if type(value).__module__.startswith("pathlib"):
            value = str(value)
        if (type(value) is str or type(value) is bytes) and value not in seen:
            seen.add(value)
            yield from _sources(site, value)
            if name == "<string>":
                yield from _named_script(site, value)


def _values(frame: FrameType) -> list[object]:
    variables = read_locals(frame)
    owner = variables.get("self")
    attributes = object.__getattribute__(owner, "__dict__") if _has_dict(owner) else {}
    used = [frame.f_globals.get(name) for name in frame.f_code.co_names]
    return [*variables.values(), *frame.f_code.co_consts, *used, *attributes.values()]


def _with_items(value: object) -> Iterable[object]:
    if type(value) is dict and "__builtins__" not in value:  # A namespace is not a list of texts.
        return list(islice(value.values(), _MAX_ITEMS))
    return value[-_MAX_ITEMS:] if type(value) is list or type(value) is tuple else (value,)


def _has_dict(owner: object) -> bool:
    return type(owner).__dictoffset__ != 0 and not issubclass(type(owner), type)


def _named_script(site: Site, path: str | bytes) -> Iterator[Source]:
    """`exec(open(path).read())` holds the path and not the text."""
    is_script = isinstance(path, str) and path.endswith(".py") and os.path.isfile(path)
    if is_script and (script := read_file(str(path))):
        for source in islice(_sources(site, script.text), 1):
            yield Source(script.name, source.text)


def latest_entry(site: Site) -> Iterator[Source]:
    """The entry that the line-based REPL is running now."""
    if site.is_loading:
        yield from islice(history(site), 1)


def history(site: Site) -> Iterator[Source]:
    """Entries typed at a prompt, latest first. readline keeps lines, not where entries start."""
    readline = sys.modules.get("readline")
    name = site.code.co_filename
    if readline is None or not re.fullmatch(_PROMPTED, name):
        return
    numbers = range(1, readline.get_current_history_length() + 1)
    lines = [readline.get_history_item(number) or "" for number in numbers]
    offset, length = site.code.co_firstlineno - 1, last_line(site.code)
    wanted = written_name(site.code.co_name).strip("<>")
    for start in reversed(range(len(lines) - length + 1)):
        if lines[start][:1].isspace() or not re.match(_STARTS_DEFINITION, lines[start + offset]):
            continue
        if any(wanted in line for line in lines[start + offset : start + length]):
            yield from (Source(name, entry) for entry in _entry(lines, start, length))


def _entry(lines: list[str], start: int, length: int) -> Iterator[str]:
    """The shortest whole statement from `start` that has at least `length` lines, if any."""
    ends = range(start + length, len(lines) + 1)
    margins = (end for end in ends if end == len(lines) or lines[end][:1] not in (" ", "\t", "#"))
    for end in islice(margins, _MAX_ENDS):
        text = "\n".join(lines[start:end]) + "\n"
        try:
            compile_quietly(text, ast.PyCF_ONLY_AST)
        except UNREADABLE:
            continue
        yield text
        return
