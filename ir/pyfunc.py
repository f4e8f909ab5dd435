"""A member of a module that stays Python."""

from __future__ import annotations

import ast
import importlib
import sys
from collections.abc import Callable
from copy import copy
from typing import Any

from .data import Data
from .display.diagnostics import error
from .display.terminal import escaped
from .module import IRModule
from .node import Node, ignored, node
from .printer import Printer, code, statement


class Live(Data, tag="ir.Live"):
    """Holds a Python callable, which an archive leaves behind and a pickle keeps if it can."""

    __slots__ = ("function",)

    def __init__(self, function: Callable[..., Any] | None = None) -> None:
        self.function = function

    def parts(self) -> tuple[Any, ...]:
        return ()

    def __reduce__(self) -> tuple[Any, ...]:
        function = self.function
        if function is not None and _pickler_copies_functions():
            # Pickled as state, since the function may refer back to the module that holds this.
            return Live, (), (None, {"function": function})
        path = getattr(function, "__module__", None), getattr(function, "__qualname__", "")
        if function is not None and path[0] in sys.modules and _found(*path).function is function:
            return _found, path
        return Live, ()


def _pickler_copies_functions() -> bool:
    """Whether cloudpickle or dill is asking. Plain pickle would raise, and lose the text too."""
    frame: Any = sys._getframe(2)
    while frame.f_globals.get("__name__") == "pickle" and frame.f_back is not None:
        frame = frame.f_back
    return not {"cloudpickle", "dill"}.isdisjoint(frame.f_globals.get("__name__", "").split("."))


def _found(module: Any, qualified_name: str) -> Live:
    """The function of this name, or an empty `Live`. Its class may have become an `IRModule`."""
    try:
        owner: Any = importlib.import_module(module)
    except ImportError:
        return Live()
    for name in qualified_name.split("."):
        owner = owner.get(name) if isinstance(owner, IRModule) else getattr(owner, name, None)
    return owner.live if isinstance(owner, PyFunc) else Live(owner if callable(owner) else None)


@node("ir.PyFunc")
class PyFunc(Node):
    """`source` is the `def`, without its indentation. As in TVM, equality does not read it."""

    name: str = ignored()
    source: str = ignored()
    live: Live = ignored(default=Live())

    @property
    def function(self) -> Callable[..., Any] | None:
        """The callable; None if this came from untrusted text or an archive."""
        return self.live.function

    @property
    def __wrapped__(self) -> Callable[..., Any] | None:
        return self.live.function

    def is_written_like(self, other: PyFunc) -> bool:
        """Whether the two definitions differ at most in comments and layout."""
        mine, theirs = (ast.walk(_definition(member)) for member in (self, other))
        return list(map(_outline, mine)) == list(map(_outline, theirs))

    def compiled(self, namespace: dict[str, Any]) -> Any:
        """Run the `def` in `namespace`, and give the function. The source must be trusted."""
        tree = _definition(self)
        scope = copy(namespace)
        exec(compile(ast.Module([tree], []), f"<{self.name}>", "exec"), scope)
        function = scope.pop(tree.name)  # As in a class, a method's name is not a global.
        scope.update(namespace)
        return function

    def bound(self, owner: object, trusted: bool) -> Any:
        """What to call. A function whose first parameter is `self` gets `owner` for it."""
        function = self.function or (self.compiled({}) if trusted else None)
        if function is None:
            problem = error("not-allowed", f"`{self.name}` is Python kept as text", at=self)
            raise problem.help("pass `trusted=True` if you trust where it came from")
        code = getattr(function, "__code__", None)
        is_method = code is None or code.co_varnames[: code.co_argcount][:1] == ("self",)
        binds = is_method and hasattr(function, "__get__")
        return function.__get__(owner, type(owner)) if binds else function


def _definition(member: PyFunc) -> Any:
    try:
        statements = ast.parse(member.source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        statements = []
    if len(statements) != 1 or not isinstance(
        statements[0], ast.FunctionDef | ast.AsyncFunctionDef
    ):
        raise error("bad-definition", f"the source of `{member.name}` is not one `def`", at=member)
    return statements[0]


def _outline(syntax: ast.AST) -> list[object]:
    """A node of Python's tree with only the classes of its children. `ast.dump` would recurse."""
    fields = [each if isinstance(each, list) else [each] for _, each in ast.iter_fields(syntax)]
    parts = ([type(x) if isinstance(x, ast.AST) else ascii(x) for x in each] for each in fields)
    return [type(syntax), *parts]


def movable_lines(lines: list[str], tree: ast.AST, first: int = 1) -> list[str]:
    """`lines`, numbered from `first`, with each that continues a string joined to the one before.

    So indenting the results changes no string.
    """
    continuing = {
        number
        for part in ast.walk(tree)
        if isinstance(part, ast.Constant | ast.JoinedStr)
        for number in range(part.lineno + 1, (part.end_lineno or 0) + 1)
    }
    groups: list[list[str]] = []
    for number, line in enumerate(lines, first):
        if number in continuing and groups:
            groups[-1].append(line)
        else:
            groups.append([line])
    return ["\n".join(group) for group in groups]


@statement(PyFunc)
def _member(p: Printer, member: PyFunc) -> None:
    p.decorator(code("I.pyfunc"))
    text, tree = member.source, _definition(member)
    # Unparsing writes control characters in strings as escapes.
    if escaped(text, keep="\t\n") != text:
        try:
            text = ast.unparse(tree)
        except (ValueError, RecursionError):
            message = f"`{member.name}` holds a control character that cannot be printed"
            raise error("bad-definition", message, at=member) from None
        tree = ast.parse(text)
    for line in movable_lines(text.split("\n"), tree):
        p.line(line)
