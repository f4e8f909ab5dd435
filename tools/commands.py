"""What each subcommand of `irloom` does. Each gives its exit status."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from ..ir.archive.saving import is_archive, load
from ..ir.display.diagnostics import DiagnosticError, plural
from ..ir.display.terminal import use_colour
from ..ir.equality import first_difference
from ..ir.node import Node
from ..parser.languages import load_installed
from .cells import split_lines
from .checking import Reading, Report, check_file, merged
from .documents import STANDARD_INPUT, Document, files_under
from .formats import FORMATS, summary

CLEAN, FINDINGS, TROUBLE = 0, 1, 2
_FILES_PER_PROCESS = 200
"""Starting a worker costs about as much as checking this many ordinary Python files."""
_Result = TypeVar("_Result")


class Trouble(Exception):
    """The command cannot do what was asked."""


def _colour() -> bool:
    return sys.stdout.isatty() and use_colour(terminal=True)


def _each(work: Callable[[str], _Result], files: list[str], jobs: int | None) -> list[_Result]:
    """`work` for each file, in order; in several processes if there are many."""
    jobs = jobs or min(os.cpu_count() or 1, len(files) // _FILES_PER_PROCESS)
    if jobs < 2 or STANDARD_INPUT in files:
        return list(_with_progress(map(work, files), len(files)))
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(jobs) as pool:
        return list(_with_progress(pool.map(work, files, chunksize=8), len(files)))


def _with_progress(results: Iterable[_Result], total: int) -> Iterable[_Result]:
    if total < 2 or not sys.stderr.isatty():
        return results
    from rich.console import Console
    from rich.progress import track

    return track(results, "Reading", total, console=Console(stderr=True), transient=True)


def _check_one(fix: bool, path: str) -> tuple[Report, int] | OSError:
    try:
        if not fix:
            return check_file(path), 0
        from .fixing import fix_file

        return fix_file(Document(path))
    except DiagnosticError as problem:
        return Report(problem.diagnostics), 0
    except OSError as failure:
        return failure


def complain(failure: Exception) -> None:
    named = isinstance(failure, OSError) and failure.filename
    text = f"{failure.filename}: {failure.strerror}" if named else failure  # type: ignore[attr-defined]
    print(failure if isinstance(failure, DiagnosticError) else f"irloom: {text}", file=sys.stderr)


def check(options: Namespace) -> int:
    files = files_under(options.paths)
    outcomes = _each(partial(_check_one, options.fix), files, options.jobs)
    results = [outcome for outcome in outcomes if not isinstance(outcome, OSError)]
    report = merged(report for report, _ in results)
    # With `--fix -`, standard output is the fixed text.
    stream = sys.stderr if options.fix and STANDARD_INPUT in files else sys.stdout
    stream.write(FORMATS[options.format](report, _colour()))
    for span in report.skipped if options.verbose else ():
        print(f"{span}: skipped", file=sys.stderr)
    line = summary(report, len(results), sum(count for _, count in results))
    print(line, file=stream if options.format == "text" else sys.stderr)
    for outcome in outcomes:
        if isinstance(outcome, OSError):
            complain(outcome)
    return TROUBLE if len(results) < len(files) else CLEAN if report.ok else FINDINGS


def _upgrade_one(options: Namespace, path: str) -> tuple[bool, str, list[str]] | Exception:
    """Whether the file changes, its diff, and what is left for the user."""
    from .codemod import upgrade_cells, upgrade_text

    try:
        document = Document(path)
        if document.is_notebook:
            results = upgrade_cells(document.texts, document.name, options.imports)
        else:
            results = [upgrade_text(document.whole, document.name, options.imports)]
        texts = [result.text for result in results]
        if not (options.diff or options.check):
            document.write(texts)
    except (OSError, DiagnosticError) as failure:
        return failure
    leftovers = [
        f"{name}:{left.line}:{left.column}: {left.message}"
        for name, result in zip(document.names, results, strict=True)
        for left in result.leftovers
    ]
    diff = "".join(_diff(document, texts)) if options.diff else ""
    return texts != document.texts, diff, leftovers


def _diff(document: Document, texts: list[str]) -> Iterator[str]:
    import difflib

    for name, old, new in zip(document.names, document.texts, texts, strict=True):
        for line in difflib.unified_diff(split_lines(old), split_lines(new), name, name):
            yield line if line.endswith(("\n", "\r")) else f"{line}\n\\ No newline at end of file\n"


def upgrade(options: Namespace) -> int:
    files = files_under(options.paths)
    outcomes = _each(partial(_upgrade_one, options), files, options.jobs)
    dry = options.diff or options.check
    status, changed = CLEAN, 0
    for path, outcome in zip(files, outcomes, strict=True):
        if isinstance(outcome, Exception):
            complain(outcome)
            status = TROUBLE
            continue
        changes, diff, leftovers = outcome
        sys.stdout.write(diff)
        changed += changes
        for line in [f"{'would upgrade' if dry else 'upgraded'} {path}"] * changes + leftovers:
            print(line, file=sys.stderr)
        if leftovers or (changes and options.check):
            status = max(status, FINDINGS)
    verb = "would change" if dry else "changed"
    print(f"{changed} of {plural(len(files), 'file')} {verb}", file=sys.stderr)
    return status


def _programs(path: str) -> tuple[list[Any], int]:
    """The definitions in a file or an archive, and how many were skipped, as stderr says."""
    if path != STANDARD_INPUT and is_archive(path):
        load_installed()
        stored = load(path)
        members = stored.values() if isinstance(stored, dict) else stored
        return [stored] if isinstance(stored, Node) else list(members), 0
    document = Document(path)
    reading = Reading(document)
    report = reading.report
    if not report.ok:
        raise DiagnosticError(report.diagnostics)
    for span in report.skipped:
        print(f"{span}: skipped, as it needs values from running the file", file=sys.stderr)
    if not reading.programs:
        raise Trouble(f"{document.name} has no definition that can be read without running it")
    return reading.programs, len(report.skipped)


def print_(options: Namespace) -> int:
    try:
        programs, _ = _programs(options.path)
    except DiagnosticError as problem:
        complain(problem)
        return FINDINGS
    for index, program in enumerate(programs):
        print(end="\n\n" if index else "")
        program.show()
    return CLEAN


def diff(options: Namespace) -> int:
    (left, skipped_left), (right, skipped_right) = _programs(options.a), _programs(options.b)
    for a, b in zip(left, right, strict=False):
        if (difference := first_difference(a, b)) is not None:
            print(difference.diagnostic().render(_colour()))
            return FINDINGS
    if skipped_left or skipped_right:
        raise Trouble("no difference was found, but the skipped definitions were not compared")
    if len(left) != len(right):
        print(f"{options.a} has {plural(len(left), 'definition')}, and {options.b} {len(right)}")
        return FINDINGS
    return CLEAN
