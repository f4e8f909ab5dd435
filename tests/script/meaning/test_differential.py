"""A kernel gives what the same text gives as plain Python, or is refused at a place.

`IRLOOM_PROGRAMS=20000 pytest -s tests/script/meaning/test_differential.py` is the long run.
"""

import linecache
import os
import runpy
import warnings
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from irloom.ir import structural_equal
from irloom.runtime import build
from irloom.script import DiagnosticError, parse, tirx

generator = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("generator.py"))))
PROGRAMS = int(os.environ.get("IRLOOM_PROGRAMS", 150))
FIRST_SEED = int(os.environ.get("IRLOOM_SEED", 0))
BACKENDS = ["python", "llvm"] if find_spec("llvmlite") else ["python"]
MOST_REFUSED = 0.35


class World:
    """A kernel's arrays, and a function outside it that has an effect on them."""

    def __init__(self):
        inputs = generator.INPUTS.items()
        self.arrays = [np.array(values, generator.DTYPES[name]) for name, values in inputs]
        self.arrays.append(np.zeros(4))
        self.notes = []

    def note(self, value):
        self.notes.append(int(value))
        self.arrays[0][3] = len(self.notes)
        return np.int32(len(self.notes) % 5)

    def outcome(self):
        return [array.tolist() for array in self.arrays], self.notes


def defined(text, language):
    name = f"<kernel {hash(text)}>"
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    namespace = {"T": language, "__name__": __name__}
    try:
        exec(compile(text, name, "exec"), namespace)
    finally:
        del linecache.cache[name]
    return namespace["main"]


def as_python(text):
    """None if Python itself objects, or if a number outgrows the digits that its type has."""
    world = World()
    plain = SimpleNamespace(
        prim_func=lambda function: function,
        inline=lambda function: function,
        Buffer=lambda shape, dtype: None,
        call_extern=lambda dtype, name, value: world.note(value),
    )
    try:
        with warnings.catch_warnings(action="error"):
            defined(text, plain)(*world.arrays)
    except (ArithmeticError, RuntimeWarning, TypeError, UnboundLocalError):
        return None
    first, second, floats, *_ = world.arrays
    fits = max(abs(first.astype(float)).max(), abs(second.astype(float)).max(), abs(floats).max())
    return world.outcome() if fits < 2**18 else None


def verdict(seed):
    text = generator.Generator(seed).program()
    expected = as_python(text)
    if expected is None:
        return "not Python"
    try:
        kernel = defined(text, tirx)
    except DiagnosticError as refusal:
        found = refusal.diagnostics[0]
        is_sound = found.span.line > 0 and found.code != "python-error"
        return f"refused: {found.code}" if is_sound else f"wrong: {seed} crashes"
    if not structural_equal(parse(kernel.script()), kernel):
        return f"wrong: {seed} prints as another program"
    for backend in BACKENDS:
        world = World()
        build(kernel, backend=backend, externs={"note": world.note})(*world.arrays)
        if world.outcome() != expected:
            return f"wrong: {seed} on {backend}"
    return "same"


def test_a_kernel_computes_what_python_does_or_is_refused():
    counts = Counter(map(verdict, range(FIRST_SEED, FIRST_SEED + PROGRAMS)))
    print(*(f"{count:6} {name}" for name, count in counts.most_common()), sep="\n")
    assert [name for name in counts if name.startswith("wrong")] == []
    refused = sum(count for name, count in counts.items() if name.startswith("refused"))
    assert refused <= MOST_REFUSED * (refused + counts["same"])
    assert counts["same"] >= PROGRAMS // 4
