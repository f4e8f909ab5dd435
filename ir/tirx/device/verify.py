"""Checking that the numbers of clusters, blocks, warps and threads of a kernel agree."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from ...algebra.simplify import provably_equal, simplify
from ...display.diagnostics import Diagnostic, DiagnosticError, error
from ...expr import Expr, IntImm
from ...numbers.arith import floordiv, floormod, multiply
from ...site import placed_at
from ...traversal import walk
from ..nodes import AttrStmt
from ..steps import product
from .nodes import SCOPE_IDS, ScopeIdDefStmt

_WARP = 32
_BY_WARP = {pair for pair in SCOPE_IDS if "warp" in pair or pair[1] == "warpgroup"}
Pair = tuple[str, str]


class _Count(NamedTuple):
    value: Expr
    origin: ScopeIdDefStmt


def verify_scopes(entry: AttrStmt, checked: set[int]) -> list[Diagnostic]:
    """The first disagreement under one `T.device_entry()`. Those within it join `checked`."""
    inside = list(walk(entry.body))
    checked.update(id(item) for item in inside if type(item) is AttrStmt)
    try:
        with placed_at(entry):
            _check([item for item in inside if type(item) is ScopeIdDefStmt])
    except DiagnosticError as problem:
        return list(problem.diagnostics)
    return []


def _check(definitions: list[ScopeIdDefStmt]) -> None:
    first = {(item.parent, item.cur): item for item in reversed(definitions)}
    if ("cluster", "cta_pair") in first and ("cluster", "cta") not in first:
        message = "`T.cta_id_in_pair` needs the size of the cluster"
        problem = error("scope-mismatch", message, at=first["cluster", "cta_pair"])
        raise problem.help("also call `T.cta_id_in_cluster([...])`")
    counts: dict[Pair, _Count] = {}
    for item in definitions:
        if item.extents is not None:
            _record(counts, (item.parent, item.cur), _Count(product(item.extents), item))
        known = 0
        while known < len(counts):
            known = len(counts)
            for pair, count in list(_implied(counts)):
                _record(counts, pair, count)
    threads = counts.get(("cta", "thread"))
    warps = next((item for pair, item in first.items() if pair in _BY_WARP), None)
    if warps and threads and isinstance(threads.value, IntImm) and threads.value.value % _WARP:
        message = f"{threads.value.value} threads are not a whole number of warps of {_WARP}"
        raise error("scope-mismatch", message, at=threads.origin).note("warps are used", at=warps)


def _record(counts: dict[Pair, _Count], pair: Pair, count: _Count) -> None:
    known = counts.setdefault(pair, count)
    if not provably_equal(known.value, count.value):
        message = f"the number of {pair[1]}s in a {pair[0]} is both {known.value} and {count.value}"
        problem = error("scope-mismatch", message, at=count.origin)
        if known.origin is not count.origin:
            problem.note(f"{known.value} follows from this", at=known.origin)
        raise problem


def _implied(counts: dict[Pair, _Count]) -> Iterator[tuple[Pair, _Count]]:
    """Any two of the counts between three nested units give the third."""
    latest = next(reversed(counts.values())).origin
    for (one, a), (other, b) in permutations(counts.items(), 2):
        if one[1] == other[0] and (one[0], other[1]) in SCOPE_IDS:
            yield (one[0], other[1]), _Count(simplify(multiply(a.value, b.value)), latest)
        inner = (other[1], one[1]) if one[0] == other[0] else (one[0], other[0])
        if (one[0] == other[0] or one[1] == other[1]) and inner in SCOPE_IDS:
            if provably_equal(b.value, 0):
                continue
            if provably_equal(floormod(a.value, b.value), 0):
                yield inner, _Count(simplify(floordiv(a.value, b.value)), latest)
            elif isinstance(a.value, IntImm) and isinstance(b.value, IntImm):
                message = f"the {a.value} {one[1]}s in a {one[0]} cannot be split by {b.value}"
                problem = error("scope-mismatch", message, at=b.origin)
                raise problem.note(f"{a.value} follows from this", at=a.origin)
