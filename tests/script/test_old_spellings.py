"""The parser, `check --fix` and `upgrade` agree about each old name."""

import pytest

from irloom.script import DiagnosticError, old_spellings, parse, relax, tirx
from irloom.tools.codemod import upgrade_text

IMPORTS = "from tvm.script import relax as R, tir as T\n"
GONE = [
    written
    for written in [*old_spellings.RENAMED, "T.e4m3_float8", "T.e5m2_float8x4"]
    if not hasattr(tirx if written[0] == "T" else relax, written[2:])
]


def refusal(written):
    with pytest.raises(DiagnosticError) as caught:
        parse(f"@T.prim_func\ndef f():\n    T.evaluate({written})\n")
    (found,) = caught.value.diagnostics
    assert found.code == "old-spelling"
    return found


@pytest.mark.parametrize("written", GONE)
def test_the_fix_for_a_renamed_name_is_what_upgrade_writes(written):
    upgraded = upgrade_text(f"{IMPORTS}x = {written}\n", "old.py").text
    assert upgraded.endswith(f"x = {written[:2]}{refusal(written).fix.text}\n")


@pytest.mark.parametrize(
    "written", ["T.logaddexp", "T.Load", "T.SizeVar", "T.float8x4", "T.ptx_wait_group"]
)
def test_a_removed_name_gets_the_same_advice_from_both(written):
    advice = old_spellings.why_removed(written)
    (leftover,) = upgrade_text(f"{IMPORTS}x = {written}\n", "old.py").leftovers
    assert advice in leftover.message
    assert advice in str(refusal(written))
