"""Following script names through the user's own modules, which are read and never run."""

from __future__ import annotations

import ast
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...ir.display.diagnostics import DiagnosticError
from ...parser.driver import DEFINITIONS, parse_tree, read_source, split_attributes, statements_in
from .facts import MAKES_SCRIPT, member_of
from .tables import comes_with_star

_PACKAGES = ("tvm", "irloom")
_MOST_HOPS = 64


def module_name(path: str) -> str:
    """The last part of the name by which the file is imported."""
    file = Path(path).absolute()
    return file.parent.name if file.stem == "__init__" else file.stem


@dataclass
class _Exports:
    """What a module's top level binds, as dotted paths. A relative one starts with its dots."""

    names: dict[str, str | None] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)

    def read(self, statements: Iterable[ast.stmt]) -> None:
        fallbacks: set[ast.stmt] = set()
        for node in statements_in(statements):
            is_fallback = node in fallbacks
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    self._import(node, alias, is_fallback)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._assign(target, node.value, is_fallback)
            elif isinstance(node, DEFINITIONS):
                self._bind(node.name, None, is_fallback)
            for handler in getattr(node, "handlers", ()):
                fallbacks.update(statements_in(handler.body))

    def _import(
        self, node: ast.Import | ast.ImportFrom, alias: ast.alias, is_fallback: bool
    ) -> None:
        if isinstance(node, ast.Import):
            first = alias.name.partition(".")[0]
            self._bind(alias.asname or first, alias.name if alias.asname else first, is_fallback)
            return
        source = "." * node.level + (f"{node.module}." if node.module else "")
        if alias.name == "*":
            self.stars.append(source)
        else:
            self._bind(alias.asname or alias.name, source + alias.name, is_fallback)

    def _assign(self, target: ast.expr, value: ast.expr, is_fallback: bool) -> None:
        if isinstance(target, ast.Name):
            self._bind(target.id, self.path(value), is_fallback)
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for part, element in zip(target.elts, value.elts, strict=False):
                self._assign(part, element, is_fallback)

    def _bind(self, name: str, path: str | None, is_fallback: bool) -> None:
        # As within one file: `T = None`, or the old import after the new, does not rebind.
        if not (is_fallback and self.names.get(name) and member_of(path) != "tirx"):
            self.names[name] = path

    def path(self, value: ast.expr) -> str | None:
        is_call = isinstance(value, ast.Call)  # It may be a decorator with its arguments.
        root, attributes = split_attributes(value.func if isinstance(value, ast.Call) else value)
        start = self.names.get(root.id) if isinstance(root, ast.Name) else None
        return start and ".".join([start, *attributes]) + "()" * is_call


class Modules:
    """Finds modules above the file that imports them, or else among `files`."""

    def __init__(self, files: Iterable[str]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in files:
            file = Path(os.path.abspath(path))
            if file.suffix == ".py":
                top = file.parent if file.stem == "__init__" else file.with_suffix("")
                self._by_name[top.name].append(top)
        self._exports: dict[Path, _Exports] = {}

    def find(self, name: str, importer: Path) -> Path | None:
        """The module or package `name`, as a path without a suffix."""
        above = [folder / name for folder in importer.parents]
        found = next(filter(_file_of, above), None)
        if found is None and len(self._by_name.get(name, ())) == 1:
            return self._by_name[name][0]
        return found or next(filter(os.path.isdir, above), None)

    def exports(self, file: Path) -> _Exports:
        if file not in self._exports:
            exports = self._exports[file] = _Exports()
            # If it cannot be read, a script that needs one of its names is reported as untraceable.
            with suppress(OSError, DiagnosticError):
                exports.read(parse_tree(read_source(file)).body)
        return self._exports[file]


def _file_of(module: Path) -> Path | None:
    files = module / "__init__.py", module.parent / f"{module.name}.py"
    return next(filter(os.path.isfile, files), None)


class Surroundings:
    """The other modules, as one file sees them."""

    def __init__(self, modules: Modules, path: str, is_imported: bool = False) -> None:
        self._modules = modules
        self._file = Path(os.path.abspath(path))
        self._known: dict[str, str | None] = {}
        self.is_imported = is_imported
        """Whether other files take script names from this one, which must then keep them."""
        self.follows: set[Path] = set()
        """The files through which this one has reached script names."""
        self.starred: set[str] = set()
        """The paths that were reached through another file's `*` import of a language."""

    def follow(self, path: str) -> str | None:
        """The name in TVM or irloom that `common.T` or `.common.T` comes down to, if any."""
        if path.partition(".")[0] in _PACKAGES:
            return None
        if path not in self._known:
            self._known[path] = None
            for found, files, starred in self._search(path, self._file, (), set()):
                if "(" not in found or member_of(found) in MAKES_SCRIPT:
                    self._known[path] = found
                    if found != "tvm" and (member_of(found) or ".script" in found):
                        self.follows.update(files)
                    self.starred.update([path] * starred)
                break
        return self._known[path]

    def may_reach_script(self, text: str) -> bool:
        """Whether the text may get a script name from another file. It spares most files libcst."""
        nodes = list(ast.walk(parse_tree(read_source(text))))
        imports = _Exports()
        imports.read(node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
        paths = {*imports.names.values()}
        paths.update(imports.path(node) for node in nodes if isinstance(node, ast.Attribute))
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        paths.update(star + name for star in imports.stars for name in names)
        return any(self.follow(path) for path in paths if path)

    def _search(
        self, path: str, importer: Path, files: tuple[Path, ...], seen: set[tuple[Path, str]]
    ) -> Iterator[tuple[str, tuple[Path, ...], bool]]:
        """What `path` means in `importer`, the files on the way, and whether a `*` gave it."""
        parts = path.lstrip(".").split(".")
        level = len(path) - len(path.lstrip("."))
        if not level and parts[0] in _PACKAGES:
            yield path, files, False
            return
        if (importer, path) in seen or len(files) > _MOST_HOPS or level > len(importer.parents):
            return
        seen.add((importer, path))
        if level:
            module: Path | None = importer.parents[level - 1]
        elif parts[0] in sys.stdlib_module_names:
            return
        else:
            module = self._modules.find(parts.pop(0), importer)
        while module and parts:
            name = parts.pop(0)
            if file := _file_of(module):
                yield from self._search_in(file, name, parts, (*files, file), seen)
            module = module / name if os.path.isdir(module) else None

    def _search_in(
        self,
        file: Path,
        name: str,
        rest: list[str],
        files: tuple[Path, ...],
        seen: set[tuple[Path, str]],
    ) -> Iterator[tuple[str, tuple[Path, ...], bool]]:
        exports = self._modules.exports(file)
        if name in exports.names:
            if start := exports.names[name]:
                yield from self._search(".".join([start, *rest]), file, files, seen)
            return
        for star in reversed(exports.stars):
            path = ".".join([star + name, *rest])
            if star.partition(".")[0] not in _PACKAGES:
                yield from self._search(path, file, files, seen)
            elif comes_with_star(star.removesuffix("."), name):
                yield path, files, True
