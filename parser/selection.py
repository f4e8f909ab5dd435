"""The part of a whole script that its definitions need, for `definitions_only`."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from ..ir.traversal import reachable
from .free_names import bound_names, free_in
from .walking import walk_syntax

_MAKE_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_GIVE_CONTAINERS = frozenset({"copy", "dict", "list", "set", "sorted", "split"})
_REACH_ANY_NAME = frozenset({"exec", "globals", "locals", "vars"})


def definitions_in(
    tree: ast.Module, is_language: Callable[[str], bool], has_languages: Callable[[str], bool]
) -> ast.Module:
    """The decorated definitions, and each earlier statement that may affect a name they use.

    A kept statement is evaluated like any text, so one that would change a value by running other
    code is refused. The callables say if a name that is given, or a module, leads to a language.
    """
    statements = [part for each in tree.body if not _is_main_block(each) for part in _split(each)]
    languages: dict[str, bool] = {}
    """For each name that the text has bound so far, whether it leads to a language."""

    def leads_to_language(syntax: ast.AST | None) -> bool:
        while isinstance(syntax, ast.Attribute | ast.Call):
            syntax = syntax.func if isinstance(syntax, ast.Call) else syntax.value
        name = getattr(syntax, "id", "")
        return languages[name] if name in languages else is_language(name)

    definitions = []
    for index, statement in enumerate(statements):
        if any(map(leads_to_language, getattr(statement, "decorator_list", ()))):
            definitions.append(index)
        imports = (_module_of(each) for each in ast.walk(statement) if _is_import(each))
        is_ours = not hasattr(statement, "name") and any(map(has_languages, imports))
        is_ours |= isinstance(statement, ast.Assign) and leads_to_language(statement.value)
        languages |= dict.fromkeys(bound_names(statement), is_ours)
    statements = statements[: definitions[-1] + 1] if definitions else []
    affecting = _affecting(statements)
    # A `*` import or an `exec` is passed over only if the text has no name yet for it to rebind.
    first_own = next((k for k, each in enumerate(statements) if _binds_own_name(each)), 0)
    unseen = [index for index in affecting.pop("*", ()) if index > first_own]

    def needs(index: int) -> Iterator[int]:
        for name in _names_used(statements[index]):
            yield from affecting.pop(name, ())

    kept = reachable([*definitions, *unseen], needs)
    return ast.Module([statements[index] for index in sorted(kept)], [])


def _affecting(statements: list[ast.stmt]) -> dict[str, list[int]]:
    """By name, the statements that bind it or may change its value. `*` stands for any name."""
    found: dict[str, list[int]] = defaultdict(list)
    containers: set[str] = set()
    functions: dict[str, ast.stmt] = {}
    for index, statement in enumerate(statements):
        bound = set(bound_names(statement))
        is_plain = hasattr(statement, "name") and not getattr(statement, "decorator_list", ())
        changed = set()
        if hasattr(statement, "name"):
            functions[statement.name] = statement
        if not (is_plain and isinstance(statement, ast.FunctionDef)):  # That runs nothing yet.
            used, rebound = _reached_by(statement, functions)
            changed = used & containers | rebound | set("*" * bool(used & _REACH_ANY_NAME))
            if not hasattr(statement, "name") and (
                changed or any(map(_makes_container, ast.walk(statement)))
            ):
                containers |= bound
        for name in bound | changed:
            found[name].append(index)
    return found


def _reached_by(statement: ast.stmt, functions: dict[str, ast.stmt]) -> tuple[set[str], set[str]]:
    """The outer names that `statement` and its callees use, and the names they rebind or delete."""
    used: set[str] = set()
    rebound: set[str] = set()

    def callees(part: ast.stmt) -> Iterator[ast.stmt]:
        used.update(names := free_in(_without_prints(part)))
        return (functions[name] for name in names & functions.keys())

    for node in walk_syntax(reachable([statement], callees)):
        if isinstance(node, ast.Global):
            rebound.update(node.names)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del):
            rebound.add(node.id)
    return used, rebound


def _without_prints(statement: ast.stmt) -> list[ast.AST]:
    """`print(shape)` changes nothing, so a name that is only printed does not count."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and getattr(call.func, "id", None) == "print":
        return [node for node in ast.walk(call) if isinstance(node, ast.Call) and node is not call]
    return [statement]


def _makes_container(node: ast.AST) -> bool:
    callee = getattr(node, "func", None)
    name = getattr(callee, "attr", getattr(callee, "id", None))
    return isinstance(node, _MAKE_CONTAINERS) or name in _GIVE_CONTAINERS


def _names_used(statement: ast.stmt) -> Iterator[str]:
    """Also those in quotes, which may be annotations or dimensions."""
    yield from free_in([statement])
    for node in ast.walk(statement):
        annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
        for part in ast.walk(annotation) if annotation else ():
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                is_whole = part is annotation
                yield from re.findall(r"\w+" if is_whole else r"\w+(?=[.(\[])", part.value)


def _is_main_block(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If) or statement.orelse:
        return False
    return ast.unparse(statement.test) in ("__name__ == '__main__'", "'__main__' == __name__")


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _binds_own_name(statement: ast.stmt) -> bool:
    return not _is_import(statement) and bool(bound_names(statement))


def _module_of(statement: ast.AST) -> str:
    """What a statement with one name imports, as a dotted path."""
    assert isinstance(statement, ast.Import | ast.ImportFrom)
    module = getattr(statement, "module", None)
    return f"{module}.{statement.names[0].name}" if module else statement.names[0].name


def _split(statement: ast.stmt) -> Iterator[ast.stmt]:
    """An import for each name. `import tvm.testing` is needed only for the `tvm` that it binds."""
    if isinstance(statement, ast.ImportFrom):
        for alias in statement.names:
            alone = ast.ImportFrom(statement.module, [alias], statement.level)
            yield ast.copy_location(alone, statement)
    elif isinstance(statement, ast.Import):
        for alias in statement.names:
            root = ast.copy_location(ast.alias(alias.name.partition(".")[0]), alias)
            is_ours = not alias.asname and root.name in ("irloom", "tvm")
            yield ast.copy_location(ast.Import([root if is_ours else alias]), statement)
    else:
        yield statement
