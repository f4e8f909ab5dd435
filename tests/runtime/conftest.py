"""Fixtures for running kernels and graphs."""

import importlib.util
import textwrap

import pytest

from irloom.runtime import build
from irloom.script import parse


@pytest.fixture(params=["python", "llvm"])
def backend(request, require):
    if request.param == "llvm":
        require(importlib.util.find_spec("llvmlite"), "llvmlite is not installed")
    return request.param


@pytest.fixture
def make(backend):
    """Builds text with each back end. A text that starts with `def` is one kernel."""

    def from_text(text, **options):
        text = textwrap.dedent(text).strip()
        source = f"@T.prim_func(s_tir={'sblock' in text})\n{text}" if text[:3] == "def" else text
        return build(parse(source), backend, **options)

    return from_text
