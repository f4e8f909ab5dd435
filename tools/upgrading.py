"""Planning the upgrade of many files, so that those that share imports change together."""

from __future__ import annotations

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..ir.display.diagnostics import DiagnosticError
from ..ir.display.terminal import escaped
from ..ir.traversal import reachable
from .cells import split_lines
from .codemod import upgrade_cells, upgrade_text
from .codemod.context import Imports
from .codemod.modules import Modules, Surroundings, module_name
from .documents import STANDARD_INPUT, SUFFIXES, Document, files_under, identity
from .processes import each_file


@dataclass
class Plan:
    """A file's new texts, what is left for the user, and the files that give it script names."""

    document: Document
    identity: object
    texts: list[str]
    leftovers: list[str]
    follows: dict[object, str]

    @property
    def changes(self) -> bool:
        return self.texts != self.document.texts

    def diff(self) -> tuple[str, str]:
        """A patch, and the encoding in which it applies."""
        document, lines = self.document, []
        encoding = "utf-8" if document.is_notebook else document.encoding
        mark = "\ufeff" * (encoding == "utf-8-sig")  # It belongs to the file's first line.
        for name, old, new in zip(document.names, document.texts, self.texts, strict=True):
            sides = split_lines(mark + old), split_lines(mark + new)
            for line in difflib.unified_diff(*sides, escaped(name), escaped(name)):
                is_ended = line.endswith(("\n", "\r"))
                lines.append(line if is_ended else f"{line}\n\\ No newline at end of file\n")
        return "".join(lines), encoding.removesuffix("-sig")


def plan_upgrade(
    files: list[str], imports: Imports, jobs: int | None
) -> tuple[list[list[Plan]], list[Exception]]:
    """The plans, in groups that must be written wholly or not at all, and the failures.

    Only its import shows that a script is old, and that import may be in another file.
    """
    work = partial(_plan, Modules(files), imports)
    outcomes = dict(zip(files, each_file(work, files, jobs), strict=True))
    plans = {plan.identity: plan for plan in outcomes.values() if isinstance(plan, Plan)}
    failed = {path: each for path, each in outcomes.items() if isinstance(each, Exception)}
    named = dict(plans)
    exporting = [plan.document.path for plan in plans.values() if plan.changes]
    unread = list(failed)
    others = [
        *_neighbours(exporting),
        *(p for plan in named.values() for p in plan.follows.values()),
    ]
    for path in dict.fromkeys(others):
        if identity(path) not in plans and path not in failed:
            if isinstance(plan := work(path), Plan):
                plans[plan.identity] = plan
            else:
                unread.append(path)
    for key in {key for plan in plans.values() for key in plan.follows} & named.keys():
        if isinstance(again := work(named[key].document.path, is_imported=True), Plan):
            plans[key] = named[key] = again
        else:
            failed[named.pop(key).document.path] = again
    obstacles = {
        key: f"{plan.document.name}, which must be upgraded in the same run"
        for key, plan in plans.items()
        if plan.changes and key not in named
    }
    for path in unread:
        imported = _imported_words(path)
        for key, plan in named.items():
            if plan.changes and module_name(plan.document.path) in imported:
                obstacles[key] = f"{path}, which cannot be read"
    groups = []
    for group in _groups(plans):
        obstacle = next((obstacles[p.identity] for p in group if p.identity in obstacles), None)
        for plan in group if obstacle else ():
            name, plan.texts = plan.document.name, plan.document.texts
            plan.leftovers = [f"{name}: not upgraded, as it shares imports with {obstacle}"]
        groups.append([plan for plan in group if plan.identity in named])
    return groups, list(failed.values())


def _plan(
    modules: Modules, imports: Imports, path: str, is_imported: bool = False
) -> Plan | Exception:
    try:
        document = Document(path)
        around = Surroundings(modules, path, is_imported)
        if document.is_notebook:
            results = upgrade_cells(document.texts, document.name, imports, around)
        else:
            results = [upgrade_text(document.whole, document.name, imports, around)]
        key = path if path == STANDARD_INPUT else identity(path)
        follows = {identity(other): _shown(other) for other in sorted(around.follows)}
    except (OSError, DiagnosticError) as failure:
        return failure
    leftovers = [
        f"{name}:{left.line}:{left.column}: {left.message}"
        for name, result in zip(document.names, results, strict=True)
        for left in result.leftovers
    ]
    texts = [result.text for result in results]
    if texts == document.texts and path != STANDARD_INPUT:  # The plans of a whole tree are held.
        document.release()
        texts = []
    return Plan(document, key, texts, leftovers, follows)


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _neighbours(paths: list[str]) -> Iterator[str]:
    """The files that may import one of `paths`, from the same folder or the same package."""
    wanted: dict[Path, set[str]] = defaultdict(set)
    for path in paths:
        if path.endswith(".py"):
            folder = Path(path).absolute().parent
            wanted[folder].add(module_name(path))
            while (folder / "__init__.py").is_file() and folder != folder.parent:
                folder = folder.parent
                wanted[folder].add(module_name(path))
    for folder, names in wanted.items():
        with suppress(OSError):
            is_package = (folder / "__init__.py").is_file()
            for other in files_under([folder]) if is_package else map(str, folder.iterdir()):
                if other.endswith(SUFFIXES) and not names.isdisjoint(_imported_words(other)):
                    yield _shown(Path(other))


def _imported_words(path: str) -> set[str]:
    """The words on a file's lines that say `import`. The file need not be Python, or even text."""
    try:
        data = Path(path).read_bytes() if os.path.isfile(path) else b""
    except OSError:
        return set()
    lines = (line for line in data.replace(b"\0", b"").splitlines() if b"import" in line)
    return set(re.findall(r"\w+", b" ".join(lines).decode(errors="replace")))


def _groups(plans: dict[object, Plan]) -> Iterator[list[Plan]]:
    """The changing files that imports connect, importers first. Any other file is alone."""
    linked: dict[object, list[object]] = defaultdict(list)
    for key, plan in plans.items():
        for other in plan.follows:
            if plan.changes and other in plans and plans[other].changes:
                linked[key].append(other)
                linked[other].append(key)
    left = dict(plans)
    for first in plans:
        if first in left:
            group = map(left.pop, reachable([first], linked.__getitem__))
            yield sorted(group, key=lambda plan: -len(plan.follows))
