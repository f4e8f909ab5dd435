"""Each PTX form, under random modifiers that TVM accepts, builds the call that TVM builds."""

import random

import pytest

from irloom.ir import assert_structural_equal
from irloom.ir.tirx.device import ptx, ptx_recent
from irloom.runtime import from_tvm, to_tvm
from irloom.script import DiagnosticError, parse

DTYPES = "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "uint128"
HEADER = "@T.prim_func\ndef f(h: T.handle, n: T.int32):\n" + "".join(
    f'    {name} = T.alloc_local((2,), "{name}")\n' for name in (*DTYPES, "float32", "float64")
)
RECENT = {f"tirx.ptx.{row[0]}" for row in ptx_recent.ROWS} | {
    f"tirx.ptx.{name}" for name in ("cp_async_bulk_g2s_cluster", "mma", "mma_f16acc", "mma_int")
}


def written(operand):
    if operand.kind == "#":
        return operand.type[-1:] or "1"
    if operand.kind:
        return "uint32[1]" if operand.type == "tmem" else "h"
    is_condition = operand.type == "pred" and not operand.written
    return "n > 0" if is_condition else f"{ptx._dtypes(operand.type)[0]}[1]"


def instructions(form, entry, table):
    """A few lines. TVM says which modifiers go together, and the shortest lines are kept."""
    chance, found = random.Random(form.name), set()
    for _ in range(1000):
        modifiers = [chance.choice(sorted(place)) for place in form.places]
        if entry.check is None or not entry.check(table.mods(entry, modifiers)):
            name = ".".join([form.family, *filter(None, modifiers)])
            operands = ", ".join(map(written, form.expected(modifiers)))
            found.add(f'    T.ptx["{name}"]({operands})\n')
    short = sorted(line for line in found if line.count(",") < 40)
    return chance.sample(short, min(len(short), 4))


@pytest.mark.parametrize(
    "family", [name for name, forms in ptx.FAMILIES.items() if RECENT & {f.name for f in forms}]
)
def test_recent_instructions_agree_with_tvm(tvm, family):
    from tvm.backend.cuda.ptx import table

    forms = [form for form in ptx.FAMILIES[family] if form.name in RECENT]
    lines = []
    for form in forms:
        entry = table.TABLE[form.name.removeprefix("tirx.ptx.")]
        assert form.places == [{*slot.choices, *[""] * slot.optional} for slot in entry.slots]
        lines += instructions(form, entry, table)
    text = HEADER + "".join(lines)
    ours = parse(text)
    calls = [line.value.op for line in ours.body.seq[HEADER.count("alloc_local") :]]
    assert (len(calls), set(calls)) == (len(lines), set(forms))
    theirs = tvm.script.from_source(ours.script() if family == "fabric" else text)
    tvm.ir.assert_structural_equal(to_tvm(ours), theirs)
    assert_structural_equal(from_tvm(theirs), ours)
    assert_structural_equal(parse(ours.script()), ours)
    if family != "mbarrier":  # TVM prints two of its waits alike.
        assert_structural_equal(parse(theirs.script()), ours)
    tvm.ir.assert_structural_equal(tvm.script.from_source(ours.script()), theirs)


def test_a_form_that_irloom_lacks_is_not_taken_for_another(tvm):
    from tvm.backend.cuda.ptx import table

    known = {form.name for forms in ptx.FAMILIES.values() for form in forms}
    chance = random.Random(0)
    for name, entry in table.TABLE.items():
        for _ in range(0 if f"tirx.ptx.{name}" in known else 30):
            chosen = [chance.choice([*s.choices, *[""] * s.optional]) for s in entry.slots]
            modifiers = table.mods(entry, chosen)
            if entry.check is None or not entry.check(modifiers):
                count = sum(lanes for *_, lanes in table.operand_layout(entry, modifiers))
                given = ptx.Instruction(entry.family, tuple(filter(None, chosen)), [0] * count)
                with pytest.raises(DiagnosticError, match="not-implemented"):
                    ptx.build(given)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('T.ptx["tcgen05.ld.sync.aligned.32x32b.x1.b32"](uint32[0], n)', "bad-operand"),
        ("T.ptx.tensormap_replace.tile.fill_mode.b1024.b32(h, 2)", "bad-operand"),
        (
            "T.ptx.mbarrier.try_wait.parity.phase_type__primary.shared.b64(*[uint32[0]] * 4)",
            "bad-call",
        ),
        (
            'T.ptx["cp.async.bulk.prefetch.tensor.1d.L2.global"](T.ptx.addr(h, 16), n)',
            "bad-operand",
        ),
        ("T.ptx.clmad.hi.u64(uint64[0], 1, 2)", "bad-call"),
    ],
)
def test_a_wrong_operand_is_refused(line, code):
    with pytest.raises(DiagnosticError) as caught:
        parse(f"{HEADER}    {line}\n")
    assert [found.code for found in caught.value.diagnostics] == [code]
