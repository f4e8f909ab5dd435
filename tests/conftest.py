"""Fixtures that tests of every area share."""

import os
import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# In a shell's background job it is ignored, and the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def require():
    """`require(found, reason)` returns `found`; if it is false, it skips, or fails in CI."""

    def check(found, reason):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        return found

    return check


@pytest.fixture(scope="session")
def tvm(require):
    """Apache TVM, the oracle for what a program means."""
    try:
        import tvm
    except ImportError:
        tvm = None
    return require(tvm, "apache-tvm is not installed")
