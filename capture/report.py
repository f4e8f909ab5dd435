"""What a jit function has done, in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..ir.display.diagnostics import Diagnostic, plural
from ..ir.span import Span
from .cache import Cache, Variant
from .float_errors import ERRSTATE
from .guards import MISSING

_LONGEST_QUOTE = 60


class Stats(NamedTuple):
    """`compiles` counts runs of the compiler, `breaks` the lines that could not be captured, and
    `fallbacks` the calls of which nothing ran natively."""

    calls: int
    compiles: int
    breaks: int
    fallbacks: int


def line_of(problem: Diagnostic) -> Span:
    """The place in the jit function itself, if the problem is in one that it calls."""
    return (problem.span, *problem.span.callers)[-1]


def _break(problem: Diagnostic) -> str:
    span = line_of(problem)
    quote = span.source_name.line(span.line).strip()
    quote = quote if len(quote) <= _LONGEST_QUOTE else f"{quote[: _LONGEST_QUOTE - 3]}..."
    inner = problem.span
    within = f" ({inner.source_name.name}, line {inner.line})" if inner is not span else ""
    return f"line {span.line}{f', `{quote}`' if quote else ''}: {problem.message}{within}"


def _variant(variant: Variant) -> Iterator[str]:
    runner = variant.runner
    how = "native" if runner else "in Python"
    yield f"  variant {variant.number}, {how}, {plural(variant.calls, 'call')}"
    yield from (f"    {reason}" for reason in variant.reasons)
    if count := variant.hand_overs.count:
        yield f"    Python has finished {plural(count, 'call')}"
    claims: dict[str, list[str]] = {}
    for guard in variant.guards:
        if guard.source is ERRSTATE:
            claims["np.errstate"] = [f"watching for: {guard.sample or 'nothing'}"]
        elif guard.sample is not MISSING:  # That no global hides a builtin goes without saying.
            claims.setdefault(guard.source.name, []).append(guard.claim)
    yield from (f"    guard: `{name}` is {', '.join(claim)}" for name, claim in claims.items())
    if runner and runner.versions == [True] and runner.code.entry.rivals():
        yield "    guard: no written array overlaps another"
    yield from (f"    inlined: {call}" for call in variant.inlined)


def explain(name: str, stats: Stats, caches: Sequence[Cache], breaks: Sequence[Diagnostic]) -> str:
    counts = map(plural, stats, ("call", "compile", "break", "fallback"))
    lines = [f"{name}: {', '.join(counts)}"]
    lines += [f"break at {_break(problem)}" for problem in breaks]
    for cache in caches:
        if cache.variants:
            evicted = f" ({plural(cache.evicted, 'variant')} evicted)" * bool(cache.evicted)
            lines.append(cache.region.title + evicted)
            lines += [line for variant in cache.variants for line in _variant(variant)]
    return "\n".join(lines)
