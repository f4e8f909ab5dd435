"""What parsing produces: spans, nodes, traversal and equality."""

import importlib
from typing import TYPE_CHECKING, Any

from . import arith as _arith  # noqa: F401  (gives numbers their operators)
from . import printing as _printing  # noqa: F401  (gives the nodes their print rules)
from .equality import assert_structural_equal, structural_equal
from .expr import (
    Call,
    Expr,
    FloatImm,
    GlobalVar,
    IntImm,
    Range,
    StringImm,
    Tuple,
    TupleGetItem,
    Var,
)
from .hashing import structural_hash
from .module import IRModule
from .node import Node, node
from .span import Span
from .traversal import rewrite, walk

__all__ = [
    "ArchiveError",
    "Call",
    "Expr",
    "FloatImm",
    "GlobalVar",
    "IRModule",
    "IntImm",
    "Node",
    "Range",
    "Span",
    "StringImm",
    "Tuple",
    "TupleGetItem",
    "Var",
    "assert_structural_equal",
    "load",
    "node",
    "rewrite",
    "save",
    "structural_equal",
    "structural_hash",
    "walk",
]

if TYPE_CHECKING:
    from .archive import ArchiveError, load, save
else:

    def __getattr__(name: str) -> Any:
        """The archive needs `zipfile` and `json`, which parsing should not wait for."""
        if name not in ("ArchiveError", "load", "save"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(".archive", __name__), name)
        return value
