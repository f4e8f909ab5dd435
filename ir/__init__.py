"""What parsing produces: spans, nodes, traversal, equality and archives."""

import importlib
from typing import TYPE_CHECKING, Any

from . import conversions as _conversions  # noqa: F401  (lets constructors take Python values)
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
    TupleType,
    Var,
)
from .hashing import structural_hash
from .module import IRModule
from .node import Node, node
from .numbers import arith as _arith  # noqa: F401  (gives numbers their operators)
from .numbers.scalar import (
    EQ,
    GE,
    GT,
    LE,
    LT,
    NE,
    Add,
    And,
    BitwiseAnd,
    BitwiseNot,
    BitwiseOr,
    BitwiseXor,
    Broadcast,
    Cast,
    Div,
    FloorDiv,
    FloorMod,
    Let,
    LShift,
    Max,
    Min,
    Mod,
    Mul,
    Not,
    Or,
    Ramp,
    RShift,
    Select,
    Shuffle,
    Sub,
)
from .printer import shared_rules as _printing  # noqa: F401  (gives the nodes their print rules)
from .span import Span
from .tirx.nodes import (
    AllocBuffer,
    AssertStmt,
    AttrStmt,
    Bind,
    Buffer,
    BufferStore,
    BufferType,
    CommReducer,
    DeclBuffer,
    Evaluate,
    For,
    IfThenElse,
    IndexMap,
    IterVar,
    MatchBufferRegion,
    PrimFunc,
    Return,
    SBlock,
    SBlockRealize,
    SeqStmt,
    Stmt,
    TensorLoad,
    TensorRegion,
    While,
)
from .traversal import rewrite, walk

__all__ = [  # noqa: RUF022
    "ArchiveError", "IRModule", "Node", "Span", "assert_structural_equal", "load", "node",
    "rewrite", "save", "structural_equal", "structural_hash", "walk",
    # Nodes that all dialects share
    "Add", "And", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "Broadcast", "Call",
    "Cast", "Div", "EQ", "Expr", "FloatImm", "FloorDiv", "FloorMod", "GE", "GT", "GlobalVar",
    "IntImm", "LE", "LShift", "LT", "Let", "Max", "Min", "Mod", "Mul", "NE", "Not", "Or", "RShift",
    "Ramp", "Range", "Select", "Shuffle", "StringImm", "Sub", "Tuple", "TupleGetItem", "TupleType",
    "Var",
    # Nodes of tirx
    "AllocBuffer", "AssertStmt", "AttrStmt", "Bind", "Buffer", "BufferStore", "BufferType",
    "CommReducer", "DeclBuffer", "Evaluate", "For", "IfThenElse", "IndexMap", "IterVar",
    "MatchBufferRegion", "PrimFunc", "Return", "SBlock", "SBlockRealize", "SeqStmt", "Stmt",
    "TensorLoad", "TensorRegion", "While",
    "LambdaExpr", "ScopeIdDefStmt", "TilePrimitiveCall",
    # Nodes of Relax
    "BindingBlock", "Constant", "DataflowBlock", "DataflowVar", "ExternFunc", "FuncType",
    "Function", "If", "MatchCast", "PyFunc", "SeqExpr", "ShapeExpr", "ShapeType", "TensorType",
    "VarBinding",
]  # fmt: skip

if TYPE_CHECKING:
    from .archive.saving import ArchiveError, load, save
    from .pyfunc import PyFunc
    from .relax.nodes import (
        BindingBlock,
        Constant,
        DataflowBlock,
        DataflowVar,
        ExternFunc,
        Function,
        If,
        MatchCast,
        SeqExpr,
        VarBinding,
    )
    from .relax.types import FuncType, ShapeExpr, ShapeType, TensorType
    from .tirx.device.nodes import LambdaExpr, ScopeIdDefStmt, TilePrimitiveCall
else:

    def __getattr__(name: str) -> Any:
        """Parsing a kernel should not wait for Relax, or for the archive's `zipfile` and `json`."""
        lazy = ".pyfunc", ".relax.types", ".relax.nodes", ".tirx.device.nodes"
        homes = lazy if name in __all__ else ()
        for home in (".archive.saving",) if name in ("ArchiveError", "load", "save") else homes:
            if value := getattr(importlib.import_module(home, __name__), name, None):
                globals()[name] = value
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
