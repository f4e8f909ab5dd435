"""Graph breaks: a Python copy of a function, in which each loop first tries to run natively.

So does each simple statement that calls a function with a loop.
"""

from __future__ import annotations
import __future__

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from itertools import pairwise
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..parser import SourceUnavailableError
from ..parser.evaluator import bound_names
from ..parser.source.bytecode import family
from .cache import IN_PYTHON
from .guards import plain_attribute
from .region import Region
from .source import Written, exposed, is_library, local_names, mentioned, parameters, written
from .values import Unset

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_SEES_THE_FRAME = {
    "locals",
    "vars",
    "dir",
    "eval",
    "exec",
    "breakpoint",
    "_getframe",
    "currentframe",
}
_TRIED = (ast.For, ast.While, ast.Assign, ast.AugAssign, ast.Expr, ast.Return)
_PREFIX = "_irloom_"


class _Splitter:
    def __init__(
        self,
        function: FunctionType,
        text: Written,
        args: Sequence[Any],
        enter: Callable[[Region], Any],
    ) -> None:
        self._function, self._text, self._enter = function, text, enter
        self._given = dict(zip(parameters(function.__code__), args, strict=True))
        self._quoted = _quoted(text.body)
        self._locals = local_names(function.__code__, text.body)
        inner = [node for part in text.body for node in ast.walk(part) if isinstance(node, _SCOPES)]
        self._shared = mentioned(inner) & set(function.__code__.co_cellvars)
        self.helpers: dict[str, Any] = {}

    def block(
        self, block: Sequence[ast.stmt], later: set[str], watched: set[str]
    ) -> list[ast.stmt]:
        """`later` may be read after the block, and `watched` even if it raises."""
        result: list[ast.stmt] = []
        for position, statement in enumerate(block):
            if isinstance(statement, _SCOPES) or not any(map(self._loops, ast.walk(statement))):
                result.append(statement)
                continue
            after = later | exposed(block[position + 1 :])
            python = self._within(statement, after, watched)
            is_loop = isinstance(statement, _TRIED)
            result += self._attempt(statement, python, after, watched) if is_loop else [python]
        return result

    def _loops(self, node: ast.AST) -> bool:
        """Whether this is a loop, or seems to call a function that has one."""
        if isinstance(node, ast.Call):
            return _has_loop(_named(self._function, node.func, self._given), set())
        return isinstance(node, ast.For | ast.While)

    def _within(self, statement: Any, later: set[str], watched: set[str]) -> Any:
        if isinstance(statement, ast.For | ast.While):
            later = later | exposed([statement])
        elif not isinstance(statement, ast.If | ast.Match):
            handlers = [*getattr(statement, "handlers", ()), *getattr(statement, "finalbody", ())]
            watched = watched | later | mentioned(handlers)
            later = watched | mentioned(getattr(statement, "orelse", ()))
        python = copy(statement)
        for name in ("body", "orelse", "finalbody"):
            if hasattr(statement, name):
                setattr(python, name, self.block(getattr(statement, name), later, watched))
        for name in ("handlers", "cases"):
            if hasattr(statement, name):
                clauses = [
                    self._within(clause, later, watched) for clause in getattr(statement, name)
                ]
                setattr(python, name, clauses)
        return python

    def _attempt(
        self, loop: Any, python: Any, later: set[str], watched: set[str]
    ) -> list[ast.stmt]:
        assigned = set(bound_names(loop))
        if assigned & (watched | self._shared):  # Their values could be seen in mid-loop.
            return [python]
        if any(map(_jumps, getattr(loop, "orelse", ()))):  # It may be for a loop around this one.
            return [python]
        read, cells = exposed([loop]), self._function.__code__.co_cellvars
        names = [name for name in self._locals if name in read]
        outputs = [n for n in self._locals if n in assigned and (n in later or n in cells)]
        # A callee may look a name up in this frame, as numexpr and pandas's `query` do.
        spare = [n for n in self._locals if n in assigned & self._quoted and n not in outputs]
        outputs += spare
        entry, result = f"{_PREFIX}loop{len(self.helpers)}", f"{_PREFIX}result"
        self.helpers[entry] = self._enter(
            Region(self._function, self._text, [loop], names, outputs, spare)
        )
        given = [f"{_PREFIX}{position}" for position in range(len(names))]
        lines = [
            f"try: {held} = {name}\nexcept {_PREFIX}unbound: {held} = {_PREFIX}unset"
            for held, name in zip(given, names, strict=True)
        ]
        lines += [
            f"{result} = {entry}({', '.join(given)})",
            *[f"del {', '.join(given)}"] * bool(given),
            f"if {result} is {_PREFIX}python: pass",
            f"elif {result}.__class__ is {_PREFIX}list: return {result}[0]",
            "else:",
            *(
                f"    if {result}[{k}] is not {_PREFIX}unset: {name} = {result}[{k}]"
                for k, name in enumerate(outputs)
            ),
            f"    del {result}",
        ]
        statements: list[Any] = _placed("\n".join(lines), loop)
        statements[-1].body = [python]
        return statements


def _jumps(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Break | ast.Continue) for node in ast.walk(statement))


def _quoted(body: Sequence[ast.stmt]) -> set[str]:
    """The words in the strings of `body`, other than a docstring."""
    start = isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant)
    nodes = (node for part in body[start:] for node in ast.walk(part))
    texts = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {word for text in texts if type(text) is str for word in re.findall(r"\w+", text)}


def _named(function: FunctionType, syntax: ast.expr, given: Mapping[str, Any]) -> Any:
    """What a name or an attribute means now, as a guess that runs no code of the user's."""
    if isinstance(syntax, ast.Attribute):
        owner = _named(function, syntax.value, given)
        if type(owner) is ModuleType:
            return vars(owner).get(syntax.attr)
        return plain_attribute(owner, syntax.attr)
    name, free = getattr(syntax, "id", ""), function.__code__.co_freevars
    if name in given:
        return given[name]
    with suppress(ValueError):  # The name is not free, or its cell is empty.
        return dict(enumerate(function.__closure__ or ()))[free.index(name)].cell_contents
    return function.__globals__.get(name)


def _has_loop(function: Any, seen: set[FunctionType]) -> bool:
    given: dict[str, Any] = {}
    if type(function) is MethodType and type(function.__func__) is FunctionType:
        given = dict.fromkeys(parameters(function.__func__.__code__)[:1], function.__self__)
        function = function.__func__
    if type(function) is not FunctionType or function in seen or is_library(function):
        return False
    seen.add(function)
    try:
        nodes = list(ast.walk(written(function).tree))
    except SourceUnavailableError:
        return False
    callees = (_named(function, node.func, given) for node in nodes if isinstance(node, ast.Call))
    return any(isinstance(node, ast.For | ast.While) for node in nodes) or any(
        _has_loop(callee, seen) for callee in callees
    )


def _placed(text: str, at: Any) -> list[Any]:
    statements = ast.parse(text).body
    for node in (node for statement in statements for node in ast.walk(statement)):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=at.lineno, end_lineno=at.lineno)
            vars(node).update(col_offset=at.col_offset, end_col_offset=at.col_offset)
    return statements


def _enclosing_class(code: CodeType) -> str | None:
    """The innermost class around the function, whose name Python puts in private names."""
    parts = code.co_qualname.split(".")
    pairs = list(pairwise(parts))[::-1]
    return next((name for name, inner in pairs if "<locals>" not in (name, inner)), None)


def split(
    function: FunctionType, text: Written, args: Sequence[Any], enter: Callable[[Region], Any]
) -> FunctionType | None:
    """The copy, which takes a value for each parameter, or None if no loop could gain from one.

    `enter(region)` gives the callable that runs a loop, or gives `IN_PYTHON`. `args` are those of
    one call, from which to guess what methods it calls.
    """
    code = function.__code__
    if _SEES_THE_FRAME & set(code.co_names):
        return None
    splitter = _Splitter(function, text, args, enter)
    try:
        body = splitter.block(text.body, set(), set())
        twin = _compiled(function, text, body, splitter.helpers) if splitter.helpers else None
    except (RecursionError, SyntaxError):  # The copy nests a little deeper than the original.
        return None
    # A host may have renamed things on the way from the text to the code, as marimo does.
    return twin if twin and _names(twin.__code__) <= {"__class__", *_names(code)} else None


def _names(code: CodeType) -> set[str]:
    return {name for inner in family(code) for name in inner.co_names}


def _compiled(
    function: FunctionType, text: Written, body: list[ast.stmt], helpers: dict[str, Any]
) -> FunctionType:
    code = function.__code__
    fixed = {"python": IN_PYTHON, "unset": Unset, "unbound": NameError, "list": list}
    values = helpers | {_PREFIX + name: value for name, value in fixed.items()}
    cells = {name: CellType(value) for name, value in values.items()}
    cells.update(zip(code.co_freevars, function.__closure__ or (), strict=True))
    name, owner = getattr(text.tree, "name", "_lambda"), _enclosing_class(code)
    (definition,) = _placed(f"def {name}({', '.join(parameters(code))}): pass", text.tree)
    definition.body = body
    lines = [f"def outer({', '.join(cells)}):"]
    lines += [f" global {owner or name}"] * ((owner or name) not in cells)
    (outer,) = _placed(
        "\n".join([*lines, f" class {owner}: pass" if owner else " pass"]), text.tree
    )
    (outer.body[-1].body if owner else outer.body)[-1] = definition
    flags = code.co_flags & __future__.annotations.compiler_flag
    inner = compile(ast.Module([outer], []), code.co_filename, "exec", flags, dont_inherit=True)
    for _ in range(3 if owner else 2):
        inner = next(part for part in inner.co_consts if isinstance(part, CodeType))
    closure = tuple(cells[name] for name in inner.co_freevars)
    return FunctionType(inner, function.__globals__, name, None, closure)
