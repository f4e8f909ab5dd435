import importlib.util
import itertools
import math
import textwrap
import warnings

import numpy as np
import pytest

import irloom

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
    """Equal only for the same types and the same bits, except that all NaNs are one."""
    if isinstance(value, tuple | list):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, np.ndarray):
        return type(value), value.dtype, value.shape, repr(value.tolist())
    return type(value), repr(value)


def outcome(function, make_arguments):
    args = make_arguments()
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            result = exactly(function(*args))
        except Exception as problem:
            result = "too large" if "passed 64 bits" in str(problem) else type(problem)
    return result, exactly(args)


@pytest.fixture
def agree():
    """Checks a jit function's result, error and arguments against those of the plain one.

    The arguments are copied, unless `make` makes them. Gives False if an int passed 64 bits.
    """

    def agree(function, *args, make=None):
        def copies():
            return [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]

        ours = outcome(function, make or copies)
        if ours[0] == "too large":
            return False
        assert ours == outcome(function.__wrapped__, make or copies), (make or copies)()
        return True

    return agree
