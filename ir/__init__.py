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
from .site import placed_at
from .span import Span
from .traversal import rewrite, walk

__all__ = [  # noqa: RUF022
    "ArchiveError", "IRModule", "Node", "Span", "assert_structural_equal", "load", "node",
    "rewrite", "save", "structural_equal", "structural_hash", "walk",
    # Tools for passes
    "SSALowering",
    "GraphBuilder", "KernelBuilder", "Visitor", "normalize", "placed_at", "simplify", "substitute",
    "verify",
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

# These names are imported on first use, to keep `import irloom.ir` quick.
_HOMES = {
    ".archive.saving": "ArchiveError load save",
    ".passes": "normalize substitute verify",
    ".simplifying": "simplify",
    ".visitor": "Visitor",
    ".relax.builder": "GraphBuilder",
    ".tirx.builder": "KernelBuilder",
    ".tirx.from_ssa": "SSALowering",
    ".pyfunc": "PyFunc",
    ".relax.nodes": "BindingBlock Constant DataflowBlock DataflowVar ExternFunc Function If "
    "MatchCast SeqExpr VarBinding",
    ".relax.types": "FuncType ShapeExpr ShapeType TensorType",
    ".tirx.device.nodes": "LambdaExpr ScopeIdDefStmt TilePrimitiveCall",
    ".tirx.nodes": "AllocBuffer AssertStmt AttrStmt Bind Buffer BufferStore BufferType CommReducer "
    "DeclBuffer Evaluate For IfThenElse IndexMap IterVar MatchBufferRegion PrimFunc Return SBlock "
    "SBlockRealize SeqStmt Stmt TensorLoad TensorRegion While",
}

if TYPE_CHECKING:
    from .archive.saving import ArchiveError, load, save
    from .passes import normalize, substitute, verify
    from .pyfunc import PyFunc
    from .relax.builder import GraphBuilder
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
    from .simplifying import simplify
    from .tirx.builder import KernelBuilder
    from .tirx.device.nodes import LambdaExpr, ScopeIdDefStmt, TilePrimitiveCall
    from .tirx.from_ssa import SSALowering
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
    from .visitor import Visitor
else:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(home, __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
