"""Guessing which name was meant, at a cost that no text can raise."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

_LEAST_LIKENESS = 0.66
_LONGEST_WORD = 80
_MOST_NAMES = 5000
_MOST_CHARACTERS = 20_000
"""The total length of the names whose letters are counted, which takes linear time."""
_MOST_COMPARED = 8
"""Names that are compared in full, which takes at least quadratic time."""

RENAMED_KEYWORDS: dict[str, str] = {}
"""The new name of each parameter that a dialect has renamed."""


def closest(word: str, known: Iterable[str]) -> str | None:
    """The name most like `word`, if one is close. Of very many, the first are searched."""
    from difflib import SequenceMatcher

    matcher = SequenceMatcher(b=word[:_LONGEST_WORD])
    ceilings: dict[str, float] = {}
    characters = 0
    for name in islice(known, _MOST_NAMES):
        matcher.set_seq1(name)
        if matcher.real_quick_ratio() >= _LEAST_LIKENESS:
            ceilings[name] = matcher.quick_ratio()
            characters += len(name)
            if characters > _MOST_CHARACTERS:
                break
    best = _LEAST_LIKENESS, ""
    for name in sorted(ceilings, key=lambda name: (-ceilings[name], name))[:_MOST_COMPARED]:
        if ceilings[name] >= best[0]:
            matcher.set_seq1(name)
            best = max(best, (matcher.ratio(), name))
    return best[1] or None
