"""Following imports to the languages. Other modules are read, and never imported."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Collection
from functools import lru_cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from ...ir.display.diagnostics import DiagnosticError
from ...ir.site import TextOrigin, is_own_module
from ...parser import Namespace, Template, decorate
from ...parser.driver import (
    DEFINITIONS,
    bound_names,
    languages_in,
    parse_tree,
    public_member,
    read_source,
)
from ...script.environment import PACKAGES, Package
from .names import File, StaticScope
from .opaque import OPAQUE

_BEING_READ: set[tuple[str, str]] = set()
"""Each module and name that is being followed, since imports may go round in a circle."""


class NotInstalled(Namespace):
    """A language that the checked code registers itself. Only running that code would make it."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return OPAQUE


class Module(Namespace):
    """Any other module. Of its names only languages, and modules that may hold some, are known."""

    def __init__(self, name: str, roots: tuple[str, ...]) -> None:
        self._name = name
        self._roots = roots

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or (self._name, name) in _BEING_READ:
            return self._submodule(name)
        _BEING_READ.add((self._name, name))
        try:
            return self._member(name)
        finally:
            _BEING_READ.remove((self._name, name))

    def _member(self, name: str) -> Any:
        if languages := languages_in(self._name):  # Its entry point has imported it.
            found = vars(sys.modules.get(self._name, languages)).get(name)
            if _is_of_a_language(found):
                return found
        scope = _scope_of(self._name, self._roots)
        if scope is None or name not in scope.binders:
            return self._submodule(name)
        statements = [binder.statement for binder in scope.binders[name]]
        if any(map(_registers_language, statements)):
            return NotInstalled()
        if any(isinstance(statement, DEFINITIONS) for statement in statements):
            return OPAQUE
        found = scope.look_up(name, len(scope.statements), OPAQUE)
        return found if _is_of_a_language(found) else OPAQUE

    def _submodule(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        dotted = f"{self._name}.{name}"
        is_there = dotted in PACKAGES or _find(dotted, self._roots)
        return _module(dotted, self._roots) if is_there else OPAQUE


def _is_of_a_language(value: object) -> bool:
    if isinstance(value, type) and issubclass(value, Template):
        return True
    if type(value) is partial:
        return value.func is decorate or _is_of_a_language(value.func)
    if isinstance(value, ModuleType):
        return is_own_module(value.__name__)
    is_function = hasattr(value, "__name__") and is_own_module(getattr(value, "__module__", None))
    return is_function or isinstance(value, Namespace)


def _registers_language(statement: ast.stmt) -> bool:
    callee = getattr(getattr(statement, "value", None), "func", None)
    return getattr(callee, "attr", getattr(callee, "id", None)) == "register_language"


@lru_cache(maxsize=1024)
def _module(name: str, roots: tuple[str, ...]) -> Any:
    return PACKAGES[name] if name in PACKAGES else Module(name, roots)


def _find(name: str, roots: tuple[str, ...]) -> ModuleSpec | None:
    top, *rest = name.split(".")
    if top in sys.stdlib_module_names or top == "irloom":
        return None
    try:
        spec = PathFinder.find_spec(top, [*roots, *sys.path]) or find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in rest:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    return spec


def _scope_of(name: str, roots: tuple[str, ...]) -> StaticScope | None:
    spec = _find(name, roots)
    if spec is None or not (spec.origin or "").endswith(".py") or (name, "") in _BEING_READ:
        return None
    _BEING_READ.add((name, ""))
    try:
        status = os.stat(str(spec.origin))
        package = name if spec.submodule_search_locations else name.rpartition(".")[0]
        return _read(spec.origin, (status.st_mtime_ns, status.st_size), package, roots)
    except (OSError, DiagnosticError):
        return None
    finally:
        _BEING_READ.remove((name, ""))


@lru_cache(maxsize=128)
def _read(path: str, version: object, package: str, roots: tuple[str, ...]) -> StaticScope:
    origin = TextOrigin(read_source(Path(path)))
    block = [(statement, origin) for statement in parse_tree(origin.source).body]
    return StaticScope(block, {}, File(block, Imports(package, roots)))


class Imports:
    """The imports of one file. `roots` are searched before `sys.path`."""

    def __init__(self, package: str, roots: tuple[str, ...]) -> None:
        self._package = package
        self._roots = roots

    @classmethod
    def of(cls, path: str) -> Imports:
        """As for a script in its folder, and for a module of the package that it lies in."""
        folder = root = Path(os.path.abspath(path)).parent
        while os.path.isfile(root / "__init__.py") and root.parent != root:
            root = root.parent
        # A folder without `__init__.py` can be a package too, for its relative imports.
        parts = folder.relative_to(root).parts or (folder.name,)
        roots = (root,) if root != folder else (folder, folder.parent)
        return cls(".".join(parts), (*map(str, roots), str(folder), os.getcwd()))

    def _source_of(self, statement: ast.ImportFrom) -> str:
        try:
            return resolve_name("." * statement.level + (statement.module or ""), self._package)
        except ImportError:
            return ""

    def value(self, statement: ast.Import | ast.ImportFrom, name: str) -> Any:
        aliases = (each for each in statement.names[::-1] if bound_names(each) == [name])
        alias = next(aliases, ast.alias(name))
        if isinstance(statement, ast.Import):  # `import tvm.testing` binds `tvm`.
            return _module(alias.name if alias.asname else name, self._roots)
        if not (source := self._source_of(statement)):
            return OPAQUE
        module = _module(source, self._roots)
        try:
            if isinstance(module, ModuleType):
                return public_member(module, alias.name)
            return getattr(module, alias.name)
        except AttributeError:
            dotted = f"{source}.{alias.name}"
            return _module(dotted, self._roots) if dotted in PACKAGES else OPAQUE

    def star_names(self, statement: ast.ImportFrom) -> Collection[str]:
        source = self._source_of(statement)
        module = _module(source, self._roots)
        if isinstance(module, ModuleType):
            return list(module.__all__)
        if isinstance(module, Package):
            return [*module._members, "*"]
        scope = _scope_of(source, self._roots) if source else None
        if scope is None:
            return ["*"]
        if "__all__" not in scope.binders:
            return [*(name for name in scope.binders if name[0] != "_"), *"*" * scope.is_open]
        return _listed_names(scope) or [*scope.binders, "*"]


def _listed_names(scope: StaticScope) -> list[str]:
    """`__all__`, if it is written out once and never changed."""
    binder = scope.binders["__all__"][0]
    members = getattr(getattr(binder.statement, "value", None), "elts", ())
    names = [getattr(member, "value", None) for member in members]
    is_plain = binder.origin.source.text.count("__all__") == 1
    return names if is_plain and all(type(name) is str for name in names) else []  # type: ignore[return-value]
