"""`pytest -p irloom.script.tvm` and `%load_ext irloom.script.tvm`."""

from __future__ import annotations

from typing import Any

from .fallback import fallbacks
from .installing import install, uninstall


def load_ipython_extension(ipython: object) -> None:
    install()


def unload_ipython_extension(ipython: object) -> None:
    uninstall()


def pytest_addoption(parser: Any) -> None:
    words = "fail a definition that irloom would hand to TVM's parser"
    parser.addoption("--irloom-no-fallback", action="store_true", help=words)


def pytest_load_initial_conftests(early_config: Any) -> None:
    """A `conftest.py` may hold definitions, or import a library that does."""
    _install_for(early_config, early_config.known_args_namespace)


def pytest_configure(config: Any) -> None:
    """For a project that names the plugin in its `conftest.py`, and so misses the hook above."""
    _install_for(config, config.option)


def _install_for(config: Any, options: object) -> None:
    strict = getattr(options, "irloom_no_fallback", False)
    config.add_cleanup(install(fallback=False if strict else None).close)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    if handed_over := fallbacks():
        terminalreporter.section(f"irloom handed {len(handed_over)} to TVM's parser")
        for line in dict.fromkeys(map(str, handed_over)):
            terminalreporter.line(line)
