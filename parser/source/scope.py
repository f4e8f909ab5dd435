"""The outer names that a definition can see, by Python's own rules."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Set
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from ..free_names import body_of, bound_names, mangled, parameters_of
from ..walking import FUNCTIONS, SCOPES, first_line, walk_syntax
from .bytecode import OPTIMIZED, annotator, family, read_locals, written_name
from .identity import once_per_object
from .site import Site, unwrap
from .texts import Path, Scope, Text

_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte == 95 else 32 for byte in range(256))
# Only what is surely a comment, and not the tail of a string.
_COMMENT = re.compile(r"#[^\n'\"{]*$", re.MULTILINE)
_OWN_NAME = re.compile(r"(?:def|class)[\s\\]+[^\s\\(\[:]+")


class Visible(NamedTuple):
    names: dict[str, object]
    signature_names: dict[str, object]
    lost: frozenset[str]
    from_globals: Set[str]
    spellings: dict[str, str]  # How the running code spells the names that it spells otherwise.
    private_to: str  # The class by whose name a private attribute is mangled, if one may occur.


def capture(text: Text, path: Path, site: Site, owner: object) -> Visible:
    """Snapshot the outer names that the definition of `owner` mentions.

    `site` is that of `owner`, or of a method if `owner` is a class.
    """
    node = path[-1]
    words = _mentioned(text, node)
    spellings = _spellings(text, words, path, site)
    if spellings:
        words = words - spellings.keys() | set(spellings.values())
    names: dict[str, object] = {}
    lost: set[str] = set()
    function = site.function
    if function is not None:
        _read_closure(function, words, names, lost)
    for parameter in getattr(owner, "__type_params__", ()):
        names[parameter.__name__] = parameter
    annotate = annotator(function) if function is not None and function is owner else None
    lazy: dict[str, Any] = {}
    if annotate is not None and annotate.__closure__:
        _read_closure(annotate, words | {"__classdict__"}, lazy, lost)
    class_level = lazy.pop("__classdict__", None)
    if len(path) > 1:
        names = lazy | names
        _read_enclosing(text, path, site, owner, words - names.keys() - lost, names, lost)
    namespace = site.globals
    from_globals = (words & namespace.keys()) - names.keys() - lost
    for name in from_globals:
        names[name] = namespace[name]
    signature_names = names
    if len(path) > 1 and isinstance(path[-2], ast.ClassDef):
        signature_names = _with_class_level(text, path, site, words, class_level, names, lost)
    elif len(path) == 1 and site.is_loading and site.frames[-1].f_locals is not namespace:
        # `exec` was given locals of its own. The signature runs among them, and the body can
        # hardly mean anything else by a name that is not a global.
        own = read_locals(site.frames[-1], words - _type_parameters(node))
        names, signature_names = own | names, names | own
    for written, running in spellings.items():
        for mapping in (names, signature_names):
            if running in mapping:
                mapping[written] = mapping.pop(running)
        if running in lost:
            lost.add(written)
    private_to = _innermost_class(path) if spellings else ""
    return Visible(names, signature_names, frozenset(lost), from_globals, spellings, private_to)


def _innermost_class(path: Path) -> str:
    classes = [scope.name for scope in path[:-1] if isinstance(scope, ast.ClassDef)]
    return classes[-1].lstrip("_") if classes else ""


def _mentioned(text: Text, node: Scope) -> frozenset[str]:
    """The words of the definition, quoted ones too. Splitting is far quicker than a tree walk."""
    words: frozenset[str] | None = text.memo.get(("words", node))
    if words is None:
        segment = text.segment(node.lineno, node.end_lineno or node.lineno)
        if not isinstance(node, ast.Lambda):
            segment = _OWN_NAME.sub("", segment, count=1)
        words = text.memo["words", node] = _words(segment)
    return words


def _header(text: Text, node: Scope) -> str:
    """The text of a definition up to its body."""
    first = body_of(node)[0]
    before, newline, last = text.segment(node.lineno, first.lineno).rpartition("\n")
    return before + newline + last[: text.source.column(first.lineno, first.col_offset) - 1]


def _words(segment: str) -> frozenset[str]:
    if "#" in segment:
        segment = _COMMENT.sub("", segment)
    if segment.isascii():
        return frozenset(segment.encode().translate(_SEPARATORS).decode().split())
    from unicodedata import normalize

    # Python normalizes identifiers, and allows marks in them that `\w` does not match.
    return frozenset(re.findall(r"(?:\w|[^\0-\x7f])+", normalize("NFKC", segment)))


def _spellings(text: Text, words: Set[str], path: Path, site: Site) -> dict[str, str]:
    """The names that run under another spelling: `__x` in a class, and `_x` in a marimo cell."""
    key = "private", path[-1]
    if key not in text.memo:
        text.memo[key] = re.findall(r" (_\w+)", " " + " ".join(words))
    private: list[str] = text.memo[key]
    if not private:
        return {}
    owner = _innermost_class(path)
    spellings = {word: spelt for word in private if (spelt := mangled(word, owner)) != word}
    if "marimo" in sys.modules:
        for code in family(site.root):
            for name in (*code.co_names, *code.co_freevars, *code.co_varnames):
                if name != written_name(name) in private:
                    spellings[written_name(name)] = name
    return spellings


def _read_closure(
    function: FunctionType, words: Set[str], names: dict[str, object], lost: set[str]
) -> None:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name in words:
            try:
                names[name] = cell.cell_contents
            except ValueError:
                lost.add(name)


def _read_enclosing(
    text: Text,
    path: Path,
    site: Site,
    owner: object,
    pending: Set[str],
    names: dict[str, object],
    lost: set[str],
) -> None:
    """Resolve the names that no closure holds, because only annotations or strings use them."""
    outermost = _outermost_scope(text, path, site.code)
    if not isinstance(path[-1], ast.ClassDef) and "global" in pending:
        pending = pending - _bindings(path[-1]).declared_global
    for depth in range(len(path) - 2, outermost - 1, -1):
        scope = path[depth]
        if not isinstance(scope, ast.ClassDef):
            bindings = _bindings(scope)
            pending = pending - bindings.declared_global
            frame = _frame_of(site, scope, _name(scope))
            wanted = pending & bindings.local
            if frame and frame.f_code.co_freevars:
                wanted |= pending & set(frame.f_code.co_freevars)
            wanted = wanted and _as_variables(text, path[-1], wanted)
            if wanted and frame and _made(frame, path[depth + 1], owner, depth == len(path) - 2):
                names.update(read_locals(frame, wanted))
            lost.update(wanted - names.keys())
            pending = pending - wanted
        if wanted := pending & _type_parameters(scope):
            known = _type_arguments(site, scope)
            names.update((name, known[name]) for name in wanted if name in known)
            lost.update(wanted - names.keys())
            pending = pending - wanted


def _as_variables(text: Text, node: Scope, words: Set[str]) -> Set[str]:
    """Leave out attributes and parameters, so that a caller's array of the same name is let go."""
    whole = text.segment(node.lineno, node.end_lineno or node.lineno)
    if not whole.isascii():
        return words
    header, parameters = "", set[str]()
    if isinstance(node, FUNCTIONS):
        header = _header(text, node)
        parameters = {each.arg for each in node.args.args}

    def uses(word: str, segment: str) -> int:
        return len(re.findall(rf"(?<![.\w]){word}\b", segment)) if word in segment else 1

    return {
        word
        for word in words
        if (uses(word, header) > 1 if word in parameters else uses(word, whole))
    }


def _type_arguments(site: Site, scope: Scope) -> dict[str, object]:
    """The values of an enclosing definition's type parameters, if they can still be had."""
    if frame := _frame_of(site, scope, f"<generic parameters of {_name(scope)}>"):
        return read_locals(frame)
    frame = _frame_of(site, scope, _name(scope))
    function = unwrap(site.globals.get(_name(scope)))
    if frame and isinstance(function, FunctionType) and function.__code__ is frame.f_code:
        return {each.__name__: each for each in getattr(function, "__type_params__", ())}
    return {}


def _outermost_scope(text: Text, path: Path, code: CodeType) -> int:
    """Where the real scopes start: marimo runs the body of a cell's function as a module."""
    functions = [at for at, scope in enumerate(path[:-1]) if not isinstance(scope, ast.ClassDef)]
    running = code.co_qualname.count("<locals>")
    if running >= len(functions):
        return 0
    # `global` shortens a qualified name as well, but then the text's own is just as short.
    written = text.counterparts(code)[0].co_qualname.count("<locals>")
    return functions[written - running - 1] + 1 if written > running else 0


def _name(scope: Scope) -> str:
    return getattr(scope, "name", "<lambda>")


def _type_parameters(scope: Scope) -> Set[str]:
    return {parameter.name for parameter in getattr(scope, "type_params", ())}


def _frame_of(site: Site, scope: Scope, code_name: str) -> FrameType | None:
    line = first_line(scope)
    for frame in site.frames:
        if frame.f_code.co_firstlineno == line and written_name(frame.f_code.co_name) == code_name:
            return frame
    return None


def _made(frame: FrameType, inner: Scope, owner: object, is_owner: bool) -> bool:
    """Whether this call of a function made `inner`, as opposed to another call of it."""
    line = first_line(inner)
    if line <= frame.f_lineno <= (inner.end_lineno or line):
        return True
    held = {id(item): item for item in _held(frame)}.values()
    made_here = [item for item in held if _is_made_by(item, inner, line, frame)]
    if is_owner or isinstance(inner, ast.ClassDef):
        return len(made_here) == 1 and (made_here[0] is owner or not is_owner)
    return len(made_here) <= 1


def _held(frame: FrameType) -> Iterable[object]:
    return map(unwrap, read_locals(frame).values())


def _is_made_by(item: object, inner: Scope, line: int, frame: FrameType) -> bool:
    if type(item) is FunctionType:
        code = item.__code__
        return code.co_firstlineno == line and code.co_filename == frame.f_code.co_filename
    qualified = f"{frame.f_code.co_qualname}.<locals>.{_name(inner)}"
    return issubclass(type(item), type) and getattr(item, "__qualname__", None) == qualified


def _with_class_level(
    text: Text,
    path: Path,
    site: Site,
    words: Set[str],
    class_level: dict[str, object] | None,
    names: dict[str, object],
    lost: set[str],
) -> dict[str, object]:
    """The names as a signature in a class body sees them."""
    scope, node = path[-2], path[-1]
    frame = _frame_of(site, scope, _name(scope))
    if class_level is not None:
        found = {name: class_level[name] for name in words if name in class_level}
    elif frame is not None and not frame.f_code.co_flags & OPTIMIZED:
        found = read_locals(frame, words)
    else:
        gone = _words(_header(text, node)) & words & _bindings(scope).local
        lost.update(gone)
        return {name: value for name, value in names.items() if name not in gone}
    for name in _type_parameters(node):
        found.pop(name, None)
    return names | found if found else names


class _Bindings(NamedTuple):
    local: frozenset[str]
    declared_global: frozenset[str]


@once_per_object
def _bindings(scope: Scope) -> _Bindings:
    """The names that a scope binds. Code objects also list comprehensions' variables, from 3.12."""
    local = set(bound_names(*body_of(scope)))
    if not isinstance(scope, ast.ClassDef):
        local.update(each.arg for each in parameters_of(scope))
    declared: dict[type, set[str]] = {ast.Global: set(), ast.Nonlocal: set()}
    for node in walk_syntax(body_of(scope), without=(ast.expr,), closed=SCOPES):
        if isinstance(node, ast.Global | ast.Nonlocal):
            declared[type(node)].update(node.names)
        elif isinstance(node, ast.Delete):  # That too makes a name local.
            local.update(each.id for each in node.targets if isinstance(each, ast.Name))
    local -= declared[ast.Global] | declared[ast.Nonlocal]
    return _Bindings(frozenset(local), frozenset(declared[ast.Global]))
