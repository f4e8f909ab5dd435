import importlib.util
import itertools
import math
import re
import textwrap
import warnings

import numpy as np
import pytest

import irloom
from irloom.script import DiagnosticError, DiagnosticWarning

_serial = itertools.count()


@pytest.fixture
def native():
    """Skips a test of what only machine code can show."""
    pytest.importorskip("llvmlite")


@pytest.fixture
def load(tmp_path):
    """Imports a text as a module that has `np`, `math` and `jit`."""

    def load(text):
        path = tmp_path / f"jitted_{next(_serial)}.py"
        path.write_text(textwrap.dedent(text))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        vars(module).update(np=np, math=math, jit=irloom.jit)
        spec.loader.exec_module(module)
        return module

    return load


def exactly(value):
    """Equal only for the same types, layouts and bits, except that all NaNs are one."""
    if isinstance(value, tuple | list):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, np.ndarray):
        steps = [step for step, n in zip(value.strides, value.shape, strict=True) if n > 1]
        return type(value), value.dtype, value.shape, value.size and steps, repr(value.tolist())
    return type(value), repr(value)


def outcome(function, make_arguments, errstate):
    args = make_arguments()
    with warnings.catch_warnings(record=True) as caught, np.errstate(**errstate):
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", DiagnosticWarning)
        try:
            result = exactly(function(*args))
        except DiagnosticError:
            raise
        except Exception as problem:
            # pytest adds lines to the message of an `assert` that it has rewritten.
            result = type(problem), "" if type(problem) is AssertionError else str(problem)
    issued = [(warning.category, str(warning.message), warning.lineno) for warning in caught]
    return result, exactly(args), issued


@pytest.fixture
def agree():
    """Checks a jit function's result, error, warnings and arguments against the plain one's.

    The arguments are copied, unless `make` makes them. Other keywords are for `np.errstate`.
    """

    def agree(function, *args, make=None, **errstate):
        def copies():
            return [arg.copy("K") if isinstance(arg, np.ndarray) else arg for arg in args]

        make = make or copies
        ours = outcome(function, make, errstate)
        assert ours == outcome(function.__wrapped__, make, errstate), make()

    return agree


@pytest.fixture
def hand_overs():
    """How many calls of a jit function Python has had to finish."""
    return lambda f: sum(map(int, re.findall(r"Python has finished (\d+)", f.explain())))
