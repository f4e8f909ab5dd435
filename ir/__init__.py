"""What parsing produces: spans, nodes, traversal and equality."""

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
    "node",
    "rewrite",
    "structural_equal",
    "structural_hash",
    "walk",
]
