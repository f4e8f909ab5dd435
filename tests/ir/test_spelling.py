"""Suggestions do a bounded amount of work."""

import difflib
import itertools

from irloom.ir.display.spelling import closest


def test_endless_similar_names_are_searched_only_so_far(monkeypatch):
    compared, ratio = [], difflib.SequenceMatcher.ratio
    monkeypatch.setattr(difflib.SequenceMatcher, "ratio", lambda m: compared.append(1) or ratio(m))
    names = map("".join, itertools.product("ab", repeat=80))
    assert closest("a" * 79 + "c", names).count("a") >= 79
    assert len(compared) <= 8
    assert closest("word", itertools.repeat("x")) is None
