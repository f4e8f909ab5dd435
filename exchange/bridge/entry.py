"""`to_tvm` and `from_tvm`, which import TVM only when they are called."""

from __future__ import annotations

import importlib
from functools import cache
from typing import Any

from ...ir import foreign
from ...ir.data import Data
from ...ir.node import Node

_RELEASE = "0.27"
_INSTALL = (
    "install irloom with its `tvm` extra: `pip install '.[tvm]'` in a checkout, "
    "or `pip install 'irloom[tvm] @ git+URL'` with the repository's URL"
)


def to_tvm(obj: object) -> Any:
    """A module, a function or any part of one as TVM's IR, with its spans.

    What TVM has no form for raises a `DiagnosticError` at its line.
    """
    root = obj if isinstance(obj, Node | Data) else getattr(obj, "ir_module", obj)
    if not isinstance(root, Node | Data | tuple | list):
        raise TypeError(f"`to_tvm` takes irloom's IR, not {_named(obj)}")
    return _rules("to_tvm").Exporter().run(root)


def from_tvm(obj: object) -> Any:
    """TVM's IR as irloom's. A node with no span takes its parent's, or else that of this call."""
    return _rules("from_tvm").Importer().run(obj)


def _session() -> foreign.Exchange:
    _rules("irloom")
    session: foreign.Exchange = importlib.import_module(".session", __package__).Session()
    return session


foreign.register(("tvm", "tvm_ffi"), _session)


def _named(obj: object) -> str:
    return f"{type(obj).__module__}.{type(obj).__qualname__}".removeprefix("builtins.")


def require_tvm(caller: str) -> None:
    """Import TVM, or say how to get the release that is needed."""
    try:
        import tvm
    except ModuleNotFoundError as missing:
        if missing.name != "tvm":
            raise
        raise ModuleNotFoundError(f"`{caller}` needs Apache TVM; {_INSTALL}", name="tvm") from None
    found = str(getattr(tvm, "__version__", "unknown"))
    if found.split(".")[:2] != _RELEASE.split("."):
        raise ImportError(f"`{caller}` needs Apache TVM {_RELEASE}, not {found}; {_INSTALL}")


def _rules(caller: str) -> Any:
    require_tvm(caller)
    return _converters()


@cache
def _converters() -> Any:
    for dialect in ("shared", "tirx", "device", "relax"):
        importlib.import_module(f".{dialect}", __package__)
    return importlib.import_module(".converters", __package__)
