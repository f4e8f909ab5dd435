"""Compiles other statements as if they were the body of a function of the user's."""

from __future__ import annotations
import __future__

import ast
from collections.abc import Callable, Mapping
from itertools import pairwise
from types import CellType, CodeType, FunctionType
from typing import Any

from ..parser.capturing import Written
from .source import placed


class Twin:
    """Code with the names, the lines and the class of `code`, which may also read `helpers`."""

    def __init__(
        self,
        code: CodeType,
        text: Written,
        signature: str,
        body: list[ast.stmt],
        helpers: Mapping[str, Any],
    ) -> None:
        self._free = code.co_freevars
        self._cells = {name: CellType(value) for name, value in helpers.items()}
        cells = [*self._cells, *self._free]
        name, owner = getattr(text.tree, "name", "_lambda"), _enclosing_class(code)
        (definition,) = placed(f"def {name}({signature}): pass", text.tree)
        definition.body = body
        lines = [f"def outer({', '.join(cells)}):"]
        lines += [f" global {owner or name}"] * ((owner or name) not in cells)
        lines.append(f" class {owner}: pass" if owner else " pass")
        (outer,) = placed("\n".join(lines), text.tree)
        (outer.body[-1].body if owner else outer.body)[-1] = definition
        flags = code.co_flags & __future__.annotations.compiler_flag
        inner = compile(ast.Module([outer], []), code.co_filename, "exec", flags, dont_inherit=True)
        for _ in range(3 if owner else 2):
            inner = next(part for part in inner.co_consts if isinstance(part, CodeType))
        self.code = inner.replace(co_name=code.co_name, co_qualname=code.co_qualname)

    def of(self, function: FunctionType) -> FunctionType:
        """The twin as a function, with the globals and the closure of `function`."""
        cells = self._cells | dict(zip(self._free, function.__closure__ or (), strict=True))
        closure = tuple(cells[name] for name in self.code.co_freevars)
        return FunctionType(self.code, function.__globals__, None, None, closure)

    def provide(self, name: str, value: object) -> None:
        """Change one of the helpers."""
        self._cells[name].cell_contents = value


def _enclosing_class(code: CodeType) -> str | None:
    """The innermost class around the function, whose name Python puts in private names."""
    pairs = list(pairwise(code.co_qualname.split(".")))[::-1]
    return next((name for name, inner in pairs if "<locals>" not in (name, inner)), None)


def rewritten(root: Any, replace: Callable[[ast.AST, Any], ast.AST]) -> Any:
    """A copy of the syntax `root`. `replace(node, its copy)` gives what stands for each node."""
    copies: dict[int, Any] = {}
    for node in reversed([*ast.walk(root)]):
        fresh = type(node).__new__(type(node))
        for name, field in vars(node).items():
            if isinstance(field, list):
                field = [copies.get(id(item), item) for item in field]
            setattr(fresh, name, copies.get(id(field), field))
        copies[id(node)] = replace(node, fresh)
    return copies[id(root)]
