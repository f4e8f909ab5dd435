"""How a Relax operator is declared, once, for the parser, the printer and the runtime.

def _softmax_type(args: Args, attrs: Attrs) -> TensorType:
    return tensor_of(args[0])

SOFTMAX = RelaxOp("nn.softmax", _softmax_type, lambda arrays, attrs, ty: ...)

def softmax(data: Expr, axis: int = -1) -> Call:
    return SOFTMAX.call((data,), {"axis": axis})
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..data import NO_ATTRS, Attrs
from ..display.diagnostics import DiagnosticError, error
from ..expr import Call, Expr, IntImm, NamedInt, Op, StringImm, TupleType, Var, describe, make_tuple
from ..foreign import adopt
from ..listener import listener
from ..numbers.convert import as_prim, cast, const, python_number
from ..site import current
from ..types import FLOAT64, HANDLE, INT64, PrimType, Type, prim_type
from .nodes import Constant
from .sharding import is_sharded_call, sharded_type
from .types import ANY, ShapeExpr, ShapeType, TensorType, type_text

Args = tuple[Any, ...]
TypeRule = Callable[[Args, Attrs], Any]
"""The type of a result, from the operands (expressions) and the attributes."""
Meaning = Callable[[Sequence[Any], Attrs, Any], Any]
"""A result, from the operands' values, the attributes and the result's (maybe symbolic) type.

A tensor is a NumPy array, a shape or a tuple is a tuple, a scalar is a Python number, a string
is a `str`, and a dtype is a `PrimType`.
"""
Spelling = Callable[[Call], tuple[Sequence[Any], dict[str, Any]]]
"""The positional and keyword arguments that make a call again: expressions or plain data."""

_DEEPEST_TUPLE = 100


class RelaxOp(Op):
    """The operator "relax.<path>", which scripts write as `R.<path>`.

    Attributes are plain data (tuples, not lists) under TVM's names. A call is printed as its
    operands followed by its attributes as keywords; where that is not the function's signature,
    `spell` says what is. `run` is None for operators that the runtime implements itself.
    """

    __slots__ = ("effect", "infer", "run", "spell", "written")

    def __init__(
        self,
        path: str,
        infer: TypeRule,
        run: Meaning | None = None,
        *,
        spell: Spelling | None = None,
        pure: bool = True,
    ) -> None:
        super().__init__(f"relax.{path}")
        self.infer = infer
        self.run = run
        self.spell = spell
        self.written = path
        self.effect = "pure" if pure else "opaque"

    def call(self, args: Args, attrs: dict[str, Any] | None = None) -> Call:
        """Apply the operator. Python values among `args` are converted by `as_expr`."""
        for arg in args:
            if not isinstance(arg, Var):
                args = tuple(map(as_expr, args))
                break
        frozen = Attrs(attrs) if attrs else NO_ATTRS
        try:
            ty = self.infer(args, frozen)
        except DiagnosticError:
            ty = self.result_type(args, frozen, ())  # Distributed operands, or an explained error.
        return self.made(Call.unchecked(self, args, ty, frozen))

    def made(self, call: Call) -> Call:
        """A call with effects is announced, so that it runs even if its result is dropped."""
        if self.effect != "pure":
            listener().on_computed(call)
        return call

    def retype(self, call: Call, args: Args) -> Call:
        """`call` with other operands, at the same place."""
        ty = self.result_type(args, call.attrs, call.ty_args)
        return Call(self, args, ty, call.attrs, call.ty_args, at=call)

    def result_type(self, args: Args, attrs: Attrs, ty_args: Args) -> Any:
        """The type of a call with these parts."""
        try:
            if is_sharded_call(self.written, args):
                return sharded_type(self.written, self.infer, args, attrs)
            return self.infer(args, attrs)
        except DiagnosticError as problem:
            raise self.explain(problem, args) from None

    def arguments(self, call: Call) -> tuple[Sequence[Any], dict[str, Any]]:
        """What to pass to `R.<written>` to get `call`."""
        return (call.args, call.attrs) if self.spell is None else self.spell(call)

    def explain(self, problem: DiagnosticError, args: Args) -> DiagnosticError:
        """Name the operator in a rule's error, and show each operand's type and definition."""
        found = problem.diagnostics[-1]
        found.message = f"`R.{self.written}`: {found.message}"
        return with_operands(problem, args)


def with_operands(problem: DiagnosticError, args: Sequence[Expr]) -> DiagnosticError:
    """Add a note for each tensor or variable among `args`, with its type and its definition."""
    operands = {id(item): item for arg in args for item in getattr(arg, "fields", (arg,))}
    for operand in list(operands.values())[:6]:
        if isinstance(operand, Var):
            problem.note(
                f"{describe(operand)} is {type_text(operand.ty)}, defined here", at=operand
            )
        elif isinstance(operand.ty, TensorType):
            problem.note(f"this operand is {type_text(operand.ty)}", at=operand)
    return problem


def as_expr(value: object, depth: int = 0) -> Expr:
    """`value` as an operand. Numbers become int64 or float64 scalars, and lists become tuples."""
    if isinstance(value, Expr):
        return IntImm(value.value, INT64) if type(value) is NamedInt else value
    if isinstance(value, (tuple, list)):
        if depth > _DEEPEST_TUPLE:
            raise error("too-deep", f"tuples nest at most {_DEEPEST_TUPLE} deep")
        return make_tuple(tuple([as_expr(item, depth + 1) for item in value]))
    if isinstance(value, str):
        return StringImm(value)
    number = python_number(value)
    if number is not None:
        return const(number, FLOAT64 if isinstance(number, float) else INT64)
    if (adopted := adopt(value, fully=True)) is not value:
        return as_expr(adopted, depth)
    problem = error("bad-operand", f"expected a Relax value, found {describe(value)}").about(value)
    raise problem.help("wrap an array in `R.const`" if hasattr(value, "__array__") else None)


def as_dim(value: object) -> Expr:
    """`value` as an int64 extent."""
    if type(value) is int:
        return IntImm(value, INT64) if abs(value) < 1 << 62 else const(value, INT64)
    if type(value) is not NamedInt and isinstance(value, Expr) and value.ty is INT64:
        return value
    if isinstance(value, str):
        problem = error("bad-shape", "a dimension can be a string only in a type").about(value)
        raise problem.help("declare it, as in `n = T.int64()`, and drop the quotes")
    if value is None:
        problem = error("bad-shape", "a dimension cannot be `None`").about(value)
        raise problem.help('name it, as in `("n", 4)`, or give only the rank with `ndim=`')
    if isinstance(value, Expr) and type(value.ty) is TensorType:
        problem = error("bad-shape", f"{describe(value)} is a tensor, not a dimension").about(value)
        raise problem.help("`x = 4` makes a tensor: for a Python number, write `x = I.meta_var(4)`")
    dim = as_prim(value)
    if dim.ty is INT64:
        return dim
    if not dim.ty.is_integer or dim.ty.lanes != 1:
        raise error("not-an-integer", f"a dimension must be an integer, not {dim.ty}").about(value)
    return cast(dim, INT64)


def as_shape(value: object) -> Expr:
    """A tuple or list of extents as a `ShapeExpr`. A value of `ShapeType` stays as it is."""
    if isinstance(value, (tuple, list)):
        return ShapeExpr(tuple(map(as_dim, value)))
    if type(value) is ShapeExpr or (isinstance(value, Expr) and isinstance(value.ty, ShapeType)):
        return value
    problem = error("bad-shape", f"expected a shape, found {describe(value)}").about(value)
    raise problem.help("write the extents as a tuple, such as `(n, 4)` or `(n,)`")


def as_dtype(value: object) -> PrimType | None:
    """The dtype that a string or `R.dtype(...)` names. None stays None."""
    if value is None:
        return None
    if type(value) is Constant and isinstance(value.value, PrimType):
        return value.value
    return prim_type(value)


def as_type(value: Any) -> Any:
    """The type that an annotation such as `R.Tensor(...)`, `R.Any` or `T.int64` stands for."""
    if isinstance(value, Type):
        return value
    if getattr(value, "is_type_constructor", False):
        return as_type(value())
    if hasattr(type(value), "resolve"):  # Python evaluated it outside any function.
        return as_type(value.resolve())
    if value is None:
        return TupleType(())
    if (adopted := adopt(value)) is not value:
        return as_type(adopted)
    if not isinstance(value, Expr) and isinstance(getattr(value, "dtype", None), str | PrimType):
        return HANDLE if value.dtype == "handle" else prim_type(value)
    problem = error("bad-annotation", f"expected a Relax type, found {describe(value)}")
    several = isinstance(value, tuple | list)
    raise problem.about(value).help(
        "write `R.Tuple(a, b)`" if several else "write `R.Tensor(...)`, `R.Shape(...)` or `R.Any`"
    )


def bound_value(operand: Expr) -> Expr:
    """What a variable of the function being parsed was bound to; otherwise `operand` itself."""
    values: dict[int, Expr] = getattr(getattr(current(), "builder", None), "bound_values", {})
    while id(operand) in values:
        operand = values[id(operand)]
    return operand


def dtype_constant(value: object) -> Expr:
    """A dtype as an operand. One that is known only at run time stays as it is."""
    return value if isinstance(value, Expr) else Constant(prim_type(value), ANY)


def tensor_of(operand: Expr) -> TensorType:
    """The type of an operand that must be a tensor."""
    ty = operand.ty
    if type(ty) is TensorType:
        return ty
    problem = error("not-a-tensor", f"expected a tensor, found {type_text(ty)}").about(operand)
    if isinstance(ty, PrimType):
        problem.help("`R.const(value, dtype)` makes a tensor of a number")
    elif ty is ANY:
        problem.help("use `R.match_cast`, or annotate the result of the function that gave it")
    raise problem
