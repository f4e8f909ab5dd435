"""Fixtures that tests of every area share."""

import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
