"""Each script's errors, word for word, are in the `.err` file beside it.

After changing a message, run with `UPDATE_SNAPSHOTS=1` and read the diff.
"""

import os
import sys
from pathlib import Path

import pytest

from irloom.script import DiagnosticError, parse

SCRIPTS = sorted((Path(__file__).parent / "scripts").glob("*.tvmscript"))


def failure(script):
    with pytest.raises(DiagnosticError) as caught:
        parse(script, filename=script.name)
    return caught.value


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_the_wording_is_as_recorded(script):
    text = "".join(f"{diagnostic}\n\n" for diagnostic in failure(script).diagnostics)
    snapshot = script.with_suffix(".err")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(text, encoding="utf-8")
    assert text == snapshot.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("terminal", "no_color", "coloured"), [(True, "", True), (True, "1", False), (False, "", False)]
)
def test_colour_is_for_terminals_and_honours_no_color(monkeypatch, terminal, no_color, coloured):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b[" in str(failure(SCRIPTS[0]))) == coloured


def test_control_characters_in_the_source_never_reach_the_terminal():
    with pytest.raises(DiagnosticError) as caught:
        parse("@T.prim_func\ndef f():\n\tT.cast(1, '\x1b[2J')\n")
    assert "\x1b" not in caught.value.diagnostics[0].render()
