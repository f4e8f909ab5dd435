"""Bundles the source of the modules that have definitions, and what irloom loads on first use."""

from __future__ import annotations

import ast
import builtins
import os
import sys
from pathlib import Path
from typing import Any

from ...ir.traversal import reachable

_PACKAGE = Path(__file__).parents[2]
_FOLDERS = ("capture", "exchange", "ir", "parser", "runtime", "script")


def hook_folders() -> list[str]:
    """For the entry point."""
    return [os.path.dirname(__file__)]


def hook(api: Any) -> None:
    for folder in _FOLDERS:
        for path in (_PACKAGE / folder).rglob("*"):
            inside = Path("irloom", path.relative_to(_PACKAGE))
            if path.suffix == ".py":
                api.add_imports(".".join(inside.with_suffix("").parts).removesuffix(".__init__"))
            elif path.suffix in (".css", ".js"):
                api.add_datas([(str(path), str(inside.parent))])
    for module in _modules_with_definitions(api.module_graph):
        if type(module).__name__ == "Script":  # It is frozen under its file's own name.
            api.add_datas([(module.filename, ".")])
        else:
            api.set_module_collection_mode(module.identifier, "pyz+py")


def _is_ours(module: Any) -> bool:
    return str(module.identifier).partition(".")[0] == "irloom"


def _modules_with_definitions(graph: Any) -> list[Any]:
    """The modules that import irloom directly, or indirectly and use a decorator.

    The rest of an application's source stays out of the bundle.
    """

    def importers(imported: Any) -> list[Any]:
        found = filter(None, graph.incoming(imported))
        return [module for module in found if not _is_ours(module) and _has_source(module)]

    direct = {each for ours in filter(_is_ours, graph.iter_graph()) for each in importers(ours)}
    indirect = (each for each in reachable(direct, importers) if each not in direct)
    return [*direct, *(each for each in indirect if _has_decorator(each.filename))]


def _has_source(module: Any) -> bool:
    return str(module.filename).endswith((".py", ".pyw")) or type(module).__name__ == "Script"


def _has_decorator(path: str) -> bool:
    """Whether a file uses one that is not Python's own."""
    nodes = list(ast.walk(ast.parse(Path(path).read_bytes())))
    pythons = set(vars(builtins))
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            for alias in node.names:
                top = (getattr(node, "module", None) or alias.name).partition(".")[0]
                if top in sys.stdlib_module_names:
                    pythons.add(alias.asname or alias.name.partition(".")[0])
    decorators = (each for node in nodes for each in getattr(node, "decorator_list", ()))
    roots = (ast.unparse(each).partition("(")[0] for each in decorators)
    plain = (".setter", ".deleter")
    return any(root.partition(".")[0] not in pythons and not root.endswith(plain) for root in roots)
