"""How many planted mistakes `irloom check` finds in the definitions of TVM's own package.

    python benchmarks/mistakes.py [--seed N] [--verbose]

Each definition gets, one at a time, a mistake of each kind that it has a place for. The places are
drawn at random. What is a required argument is taken from TVM's signatures, and not from irloom's.
A mistake counts as found if there is an error on its line; in a call, on one of the call's lines.
"""

from __future__ import annotations

import argparse
import ast
import functools
import inspect
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import tvm
import tvm.script

from irloom.ir.span import Source
from irloom.tools import check
from irloom.tools.static.outline import Outline

LANGUAGES = {"T": tvm.script.tirx, "Tx": tvm.script.tirx, "R": tvm.script.relax}
BUFFER_MAKERS = ("Buffer", "match_buffer", "decl_buffer", "alloc_")
FROM_OUTSIDE = "index too many, on an outer value"
"""The definition does not say that it is a buffer, or of what rank. It is not in the total."""


class Edit(NamedTuple):
    """Replaces the bytes from `start` to `end`, each a line and an offset. `node` is to blame."""

    kind: str
    node: Any
    start: tuple[int, int]
    end: tuple[int, int]
    text: str


def start_of(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_of(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


def in_language(node: ast.AST) -> Any:
    """TVM's object for an expression such as `T.axis.remap`, or None."""
    root, *names = ast.unparse(node).split(".")
    try:
        return functools.reduce(getattr, names, LANGUAGES[root]) if names else None
    except (AttributeError, KeyError):
        return None


def needs_last_argument(call: ast.Call) -> bool:
    if any(isinstance(each, ast.Starred) for each in call.args) or not call.args:
        return False
    try:
        signature = inspect.signature(in_language(call.func))
        keywords = dict.fromkeys(str(each.arg) for each in call.keywords)
        signature.bind(*call.args, **keywords)
    except (TypeError, ValueError):
        return False
    try:
        signature.bind(*call.args[:-1], **keywords)
    except TypeError:
        return True
    return False


def declared_buffers(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        made = getattr(node, "annotation" if isinstance(node, ast.arg) else "value", None)
        is_made = isinstance(made, ast.Call) and in_language(made.func) is not None
        if is_made and any(maker in ast.unparse(made.func) for maker in BUFFER_MAKERS):
            yield from [node.arg] if isinstance(node, ast.arg) else []
            yield from map(ast.unparse, getattr(node, "targets", ()))


def edits_of(definition: Any) -> Iterator[Edit]:
    parts = [*definition.body, *([definition.args] if hasattr(definition, "args") else [])]
    nodes = [node for part in parts for node in ast.walk(part)]
    buffers = set(declared_buffers(nodes))
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            if node.id not in LANGUAGES:
                yield Edit("misspelt name", node, end_of(node), end_of(node), "zq")
        elif isinstance(node, ast.Attribute) and in_language(node) is not None:
            yield Edit("misspelt operator", node, end_of(node), end_of(node), "zq")
        elif isinstance(node, ast.Call) and needs_last_argument(node):
            kept = ast.Call(node.func, node.args[:-1], node.keywords)
            lines = "\n" * (end_of(node)[0] - node.lineno)
            text = f"{ast.unparse(kept)[:-1]}{lines})"
            yield Edit("missing argument", node, start_of(node), end_of(node), text)
        elif isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
            indices = getattr(node.slice, "elts", [node.slice])
            kind = "index too many" if node.value.id in buffers else FROM_OUTSIDE
            written = map(ast.unparse, indices)
            text = f"{node.value.id}[{', '.join([*written, '0'])},"
            lines = "\n" * (end_of(node)[0] - node.lineno)
            yield Edit(kind, node, start_of(node), end_of(node), f"{text}{lines}]")


def edited(text: str, edit: Edit) -> str:
    lines = [line.encode() for line in text.split("\n")]
    (first, start), (last, end) = edit.start, edit.end
    lines[first - 1 : last] = [
        lines[first - 1][:start] + edit.text.encode() + lines[last - 1][end:]
    ]
    return b"\n".join(lines).decode()


def is_found(path: str, text: str, line: int, edit: Edit) -> bool:
    definitions = Outline(path, [Source(path, edited(text, edit))]).definitions
    outcome = next(each for each in definitions if each.span.line == line).check()
    errors = [each for each in outcome.diagnostics if each.severity == "error"] if outcome else []
    return any(edit.node.lineno <= each.span.line <= edit.node.end_lineno for each in errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list the mistakes that are missed")
    options = parser.parse_args()
    generator = random.Random(options.seed)
    report = check(Path(tvm.__file__).parent)
    print(
        f"as it is: {report.checked} checked ({len(report.partly_checked)} partly), "
        f"{len(report.skipped)} skipped, {len(report.diagnostics)} diagnostics"
    )
    planted, found = Counter[str](), Counter[str]()
    for file in sorted(Path(tvm.__file__).parent.rglob("*.py")):
        path, text = str(file), file.read_text(encoding="utf-8")
        for definition in Outline(path, [Source(path, text)]).definitions:
            if definition.is_inline:
                continue
            edits = list(edits_of(definition.placed.statement))
            for kind in dict.fromkeys(edit.kind for edit in edits):
                edit = generator.choice([each for each in edits if each.kind == kind])
                planted[kind] += 1
                if is_found(path, text, definition.span.line, edit):
                    found[kind] += 1
                elif options.verbose and kind != FROM_OUTSIDE:
                    print(
                        f"missed {kind}: {path}:{edit.node.lineno}: {ast.unparse(edit.node)[:80]}"
                    )
    kinds = sorted(planted.keys() - {FROM_OUTSIDE})
    planted["all"], found["all"] = (sum(map(each.__getitem__, kinds)) for each in (planted, found))
    for kind in [*kinds, "all", FROM_OUTSIDE]:
        print(f"{kind:36}{found[kind]:4} of {planted[kind]:4}  {found[kind] / planted[kind]:6.1%}")


if __name__ == "__main__":
    main()
