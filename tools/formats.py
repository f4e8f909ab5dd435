"""A check's report, for people, for programs and for GitHub Actions."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from ..ir.display.diagnostics import Diagnostic, plural
from ..ir.display.terminal import escaped
from ..ir.span import Span
from .checking import Report


def summary(report: Report, files: int, fixed: int) -> str:
    severities = [diagnostic.severity for diagnostic in report.diagnostics]
    parts = [plural(severities.count(kind), kind) for kind in ("error", "warning")]
    parts += [f"{len(report.skipped)} skipped"] + [f"{fixed} fixed"] * bool(fixed)
    return f"{plural(report.checked, 'definition')} in {plural(files, 'file')}: {', '.join(parts)}"


def _as_text(report: Report, colour: bool) -> str:
    return "".join(f"{diagnostic.render(colour)}\n\n" for diagnostic in report.diagnostics)


def _place(span: Span) -> dict[str, Any]:
    name = span.source_name.name
    cell = re.fullmatch(r"(.*):cell (\d+)", name, re.DOTALL)
    return {
        "file": cell[1] if cell else name,
        "cell": int(cell[2]) if cell else None,
        "line": span.line,
        "column": span.column,
        "end_line": span.end_line,
        "end_column": span.end_column,
    }


def _record(diagnostic: Diagnostic) -> dict[str, Any]:
    fix = diagnostic.fix
    notes = [*diagnostic.notes, *(("expanded from here", at) for at in diagnostic.span.callers)]
    return {
        **_place(diagnostic.span),
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        "message": diagnostic.message,
        "notes": [{"message": text, **(_place(span) if span else {})} for text, span in notes],
        "help": diagnostic.help,
        "fix": fix and {**_place(fix.span), "text": fix.text},
    }


def _as_json(report: Report, colour: bool) -> str:
    document = {
        "diagnostics": [_record(diagnostic) for diagnostic in report.diagnostics],
        "checked": report.checked,
        "skipped": [_place(span) for span in report.skipped],
    }
    return json.dumps(document, indent=2) + "\n"


def _escaped(value: object, special: str) -> str:
    text = escaped(str(value), keep="\n")
    return re.sub(f"[{special}]", lambda match: f"%{ord(match[0]):02X}", text)


def _annotation(diagnostic: Diagnostic) -> str:
    place = _place(diagnostic.span)
    message = diagnostic.message + (f"\n{diagnostic.help}" if diagnostic.help else "")
    properties = {"file": place["file"], "title": diagnostic.code}
    if place["cell"] is None:
        properties |= {"line": place["line"], "endLine": place["end_line"]}
        if place["line"] == place["end_line"]:  # GitHub takes columns only then.
            properties |= {"col": place["column"], "endColumn": place["end_column"]}
    else:
        message = f"cell {place['cell']}, line {place['line']}: {message}"
    special = "%\n"
    listed = ",".join(f"{key}={_escaped(v, special + ':,')}" for key, v in properties.items())
    return f"::{diagnostic.severity} {listed}::{_escaped(message, special)}\n"


def _as_github(report: Report, colour: bool) -> str:
    return "".join(map(_annotation, report.diagnostics))


FORMATS: dict[str, Callable[[Report, bool], str]] = {
    "text": _as_text,
    "json": _as_json,
    "github": _as_github,
}
