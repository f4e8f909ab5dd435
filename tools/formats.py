"""A check's report, for people, for programs and for GitHub Actions."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from ..ir.display.diagnostics import Diagnostic, place_of, plural
from ..ir.display.terminal import escaped
from .checking import Gap, Report


def summary(report: Report, files: int, fixed: int) -> str:
    severities = [diagnostic.severity for diagnostic in report.diagnostics]
    parts = [plural(severities.count(kind), kind) for kind in ("error", "warning")]
    parts += [f"{len(report.partly_checked)} partly checked"] * bool(report.partly_checked)
    parts += [f"{len(report.skipped)} skipped"] + [f"{fixed} fixed"] * bool(fixed)
    return f"{plural(report.checked, 'definition')} in {plural(files, 'file')}: {', '.join(parts)}"


def gap_line(gap: Gap) -> str:
    extent = "skipped" if gap.is_skipped else "partly checked"
    return f"{gap.definition}: {extent}: {gap.reason.message} ({gap.reason.span})"


def _as_text(report: Report, colour: bool) -> str:
    return "".join(f"{diagnostic.render(colour)}\n\n" for diagnostic in report.diagnostics)


def _gap(gap: Gap) -> dict[str, Any]:
    message, at = gap.reason
    return {
        **place_of(gap.definition),
        "reason": {"message": message, **(place_of(at) if at else {})},
    }


def _as_json(report: Report, colour: bool) -> str:
    document = {
        "diagnostics": [diagnostic.to_dict() for diagnostic in report.diagnostics],
        "checked": report.checked,
        "partly_checked": [_gap(gap) for gap in report.gaps if not gap.is_skipped],
        "skipped": [_gap(gap) for gap in report.gaps if gap.is_skipped],
    }
    return json.dumps(document, indent=2) + "\n"


def _escaped(value: object, special: str) -> str:
    text = escaped(str(value), keep="\n")
    return re.sub(f"[{special}]", lambda match: f"%{ord(match[0]):02X}", text)


def _annotation(diagnostic: Diagnostic) -> str:
    place = place_of(diagnostic.span)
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
