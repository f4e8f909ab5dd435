"""What each subcommand of `irloom` does. Each gives its exit status."""

from __future__ import annotations

import io
import sys
from argparse import Namespace
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

from ..ir.archive.saving import is_archive, load
from ..ir.display.diagnostics import DiagnosticError, plural
from ..ir.display.terminal import escaped, use_colour
from ..ir.equality import Difference, first_difference
from ..ir.module import IRModule
from ..ir.node import Node
from ..ir.pyfunc import PyFunc
from ..parser.driver import load_installed
from .checking import Reading, Report, check_file, merged
from .documents import STANDARD_INPUT, Document, files_under, write_output
from .fixing import fixed_texts
from .formats import FORMATS, gap_line, summary
from .processes import each_file, uninterrupted

CLEAN, FINDINGS, TROUBLE = 0, 1, 2
_Change = tuple[Document, list[str]]
"""A file, and its new texts."""


class Trouble(Exception):
    """The command cannot do what was asked."""


def _colour() -> bool:
    return sys.stdout.isatty() and use_colour(terminal=True)


def tell(line: str) -> None:
    """Write one line to standard error. It may hold a file's name, or some of its text."""
    print(escaped(line), file=sys.stderr, flush=True)


def complain(failure: Exception) -> None:
    if isinstance(failure, DiagnosticError):
        print(failure, file=sys.stderr)
    elif isinstance(failure, OSError) and failure.filename:
        tell(f"irloom: {failure.filename}: {failure.strerror}")
    else:
        tell(f"irloom: {failure}")


def _write(changes: list[_Change], verb: str) -> bool:
    """Write all of these files or none, and say which. Nothing interrupts it."""
    written: list[_Change] = []
    with uninterrupted():
        try:
            for document, texts in changes:
                document.write(texts)
                written += [(document, texts)] * (texts != document.texts)
        except BrokenPipeError:
            raise
        except OSError as failure:
            complain(failure)
            while written:
                document, texts = written[-1]
                document.restore(texts)
                tell(f"{document.name}: not {verb}, as it shares imports with that file")
                written.pop()
            return False
        finally:
            for document, _ in written:
                tell(f"{verb} {document.name}")
    return True


class _Checked(NamedTuple):
    report: Report
    fixes: int = 0
    change: _Change | None = None


def _check_one(fix: bool, path: str) -> _Checked | OSError:
    try:
        if not fix:
            return _Checked(check_file(path))
        document = Document(path)
        texts, report, count = fixed_texts(document)
        is_written = count or path == STANDARD_INPUT
        return _Checked(report, count, (document, texts) if is_written else None)
    except DiagnosticError as problem:
        return _Checked(Report(problem.diagnostics))
    except OSError as failure:
        return failure


def check(options: Namespace) -> int:
    files = files_under(options.paths)
    results = []
    for outcome in each_file(partial(_check_one, options.fix), files, options.jobs):
        if isinstance(outcome, OSError):
            complain(outcome)
        elif outcome.change is None or _write([outcome.change], "fixed"):
            results.append(outcome)
    report = merged(result.report for result in results)
    # With `--fix -`, standard output is the fixed text.
    stream = sys.stderr if options.fix and STANDARD_INPUT in files else sys.stdout
    stream.write(FORMATS[options.format](report, _colour()))
    for gap in report.gaps if options.verbose else ():
        tell(gap_line(gap))
    line = summary(report, len(results), sum(result.fixes for result in results))
    print(line, file=stream if options.format == "text" else sys.stderr)
    return TROUBLE if len(results) < len(files) else CLEAN if report.ok else FINDINGS


def lsp(options: Namespace) -> int:
    if find_spec("pygls") is None:
        raise Trouble("the language server needs pygls: install irloom with its extra `lsp`")
    from .lsp.server import serve

    serve()
    return CLEAN


def upgrade(options: Namespace) -> int:
    from .upgrading import plan_upgrade  # libcst is slow to import.

    files = files_under(options.paths)
    groups, failures = plan_upgrade(files, options.imports, options.jobs)
    for failure in failures:
        complain(failure)
    status = TROUBLE if failures else CLEAN
    dry = options.diff or options.check
    changed = 0
    for group in groups:
        if not (dry or _write([(plan.document, plan.texts) for plan in group], "upgraded")):
            status = TROUBLE
            continue
        for plan in group:
            if options.diff:  # A pipe may end at a terminal, but a saved patch must apply.
                write_output(*plan.diff(), exact=sys.stdout.seekable() and not sys.stdout.isatty())
            if dry and plan.changes:
                tell(f"would upgrade {plan.document.name}")
            for line in plan.leftovers:
                tell(line)
            if plan.leftovers or (plan.changes and options.check):
                status = max(status, FINDINGS)
            changed += plan.changes
    tell(f"{changed} of {plural(len(files), 'file')} {'would change' if dry else 'changed'}")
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
    for gap in report.gaps:
        tell(f"{gap.definition}: skipped, as it needs values from running the file")
    if not reading.programs:
        raise Trouble(f"{document.name} has no definition that can be read without running it")
    return reading.programs, len(report.gaps)


def print_(options: Namespace) -> int:
    try:
        programs, _ = _programs(options.path)
    except DiagnosticError as problem:
        complain(problem)
        return FINDINGS
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="strict")  # With escapes for letters it is another program.
    try:
        for index, program in enumerate(programs):
            print(end="\n\n" if index else "")
            program.show()
    except UnicodeEncodeError as failure:
        letter, encoding = ascii(failure.object[failure.start]), sys.stdout.encoding
        raise Trouble(f"this terminal's {encoding} lacks {letter}: print to a file") from None
    return CLEAN


def _python_difference(left: object, right: object) -> Difference | None:
    """Where the Python members of two equal programs differ. Equality does not read them."""
    pairs = [(left, right)]
    if isinstance(left, IRModule) and isinstance(right, IRModule):
        pairs = [(member, right[name]) for name, member in left.items()]
    for a, b in pairs:
        if isinstance(a, PyFunc) and isinstance(b, PyFunc) and not a.is_written_like(b):
            return Difference(f"functions[{a.name!r}]", "the Python code differs", a, b)
    return None


def diff(options: Namespace) -> int:
    (left, skipped_left), (right, skipped_right) = _programs(options.a), _programs(options.b)
    for a, b in zip(left, right, strict=False):
        if (difference := first_difference(a, b) or _python_difference(a, b)) is not None:
            print(difference.diagnostic().render(_colour()))
            return FINDINGS
    if skipped_left or skipped_right:
        raise Trouble("no difference was found, but the skipped definitions were not compared")
    if len(left) != len(right):
        counts = f"{options.a} has {plural(len(left), 'definition')}, and {options.b} {len(right)}"
        print(escaped(counts))
        return FINDINGS
    return CLEAN
