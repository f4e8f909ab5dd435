"""The package under test imports TVM, so tests get it from fixtures."""

import importlib

import pytest


@pytest.fixture
def switch(tvm):
    package = importlib.import_module("irloom.script.tvm")
    package.fallbacks(clear=True)
    yield package
    package.uninstall()


@pytest.fixture
def I(switch):  # noqa: E743
    return switch.ir


@pytest.fixture
def T(switch):
    return switch.tirx


@pytest.fixture
def R(switch):
    return switch.relax


@pytest.fixture
def tvm_parses(tvm, monkeypatch):
    """A list that grows by one each time that TVM's own parser runs."""
    parser = importlib.import_module("tvm.script.parser.core.parser").Parser
    runs, parse = [], parser.parse
    monkeypatch.setattr(parser, "parse", lambda *args, **kw: runs.append(1) or parse(*args, **kw))
    return runs
