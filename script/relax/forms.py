"""The names that make up a Relax function, as opposed to its operators."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import OPS, Call, Expr, StringImm, Tuple, Var, describe, make_tuple
from ...ir.listener import listener
from ...ir.relax import calls, constants, structural
from ...ir.relax.calls import narrow_operand
from ...ir.relax.nodes import Constant, ExternFunc, typed_extern
from ...ir.relax.op import RelaxOp, as_dtype, as_expr, as_shape, as_type
from ...ir.relax.types import ANY, FuncType, ShapeExpr, type_text
from ...parser import Deferred, Inline, decorate, must_wait, resolved
from ..entry import IMPLIED_DECORATORS, parse
from ..meta import as_attrs
from ..old_spellings import KEYWORDS
from .annotations import dimensions, find_vdevice, is_relax_type
from .dialect import DATAFLOW, RelaxDialect


def function(
    f: object = None, pure: bool = True, private: bool = False, check_well_formed: bool = True
) -> Any:
    """Parse a function as Relax. One that has effects must say `pure=False`."""
    return decorate(
        RelaxDialect, f, pure=pure, private=private, check_well_formed=check_well_formed
    )


def macro(func: object = None, /, *, hygienic: bool = True) -> Any:
    """A function whose body is parsed at each call, and whose `return` gives the call's value.

    Unless it is `hygienic`, its free names are looked up at the call.
    """
    return partial(Inline, hygienic=hygienic) if func is None else Inline(func, hygienic)


def dataflow() -> Any:
    """`with R.dataflow():` holds pure bindings, of which those in `R.output` last beyond it."""
    RelaxDialect.active("`R.dataflow`")
    return DATAFLOW


def output(*vars: object) -> None:
    """End a dataflow block, naming the variables that are used after it."""
    RelaxDialect.active("`R.output`").output(vars)


def func_attr(attrs: Mapping[str, Any]) -> None:
    """Add to the attributes of the function."""
    known, added = RelaxDialect.active("`R.func_attr`").attrs, as_attrs(attrs)
    for key in added.keys() & known.keys():
        raise error("duplicate", f"the function sets {key!r} twice").about(key)
    known.update(added)


def match_cast(value: object, ty: Any) -> Var:
    """Check at run time that `value` has the type `ty`, and define the new dimensions in it."""
    return RelaxDialect.active("`R.match_cast`").match_cast(value, as_type(ty))


def emit(value: object, annotate_ty: object = None) -> Any:
    """Bind `value` to a new variable now, as an assignment does. Python helpers can use it."""
    dialect = RelaxDialect.active("`R.emit`")
    name = "lv" if dialect.blocks.dataflow else "gv"
    if annotate_ty is None:
        return dialect.bind(name, as_expr(value), None)
    return dialect.bind_annotated(name, annotate_ty, as_expr(value))


def emit_match_cast(value: object, ty: Any) -> Var:
    """`R.match_cast`, bound to a new variable now."""
    return emit(match_cast(value, ty))  # type: ignore[no-any-return]


def emit_with_ty(op: str | Call, args: object = (), ty_args: object = None) -> Call:
    """Call an operator that has no attributes by its full name, such as "relax.add".

    A whole call in place of the name and `args` is given the `ty_args`.
    """
    if type(op) is Call and type(args) is tuple and not args:
        return op.replace(ty_args=calls.as_types(ty_args))
    found = OPS.get(op) if isinstance(op, str) else None
    if type(found) is not RelaxOp:
        raise error("bad-argument", "this is not an operator that infers its type").about(op)
    operands = tuple(map(as_expr, args if isinstance(args, tuple | list) else [args]))
    try:
        return found.call(operands).replace(ty_args=calls.as_types(ty_args))
    except (LookupError, AttributeError, ValueError):
        message = f"`{op}` needs other operands, or attributes"
        raise error("bad-call", message).help(f"call `R.{found.written}`") from None


def call_tir_with_grad(
    gvar: Expr,
    args: object,
    out_ty: object,
    te_grad_name: str,
    te_grad_kwargs: Mapping[str, Any] | None = None,
) -> Call:
    """Like `call_tir`, naming the gradient that TVM is to use."""
    attrs = as_attrs({"te_grad_name": te_grad_name, "te_grad_kwargs": te_grad_kwargs or {}})
    return calls.CALL_TIR_WITH_GRAD.typed(
        (calls.as_kernel(gvar), calls.operand_tuple(args)), calls.as_outputs(out_ty), attrs
    )


def call_packed(func: str, *args: object, ty_args: object = None, **kwargs: object) -> Call:
    """Call an external function, which may have effects. Other keywords become attributes."""
    for old in [old for old in KEYWORDS if old in kwargs and KEYWORDS[old][0] == "ty_args"]:
        problem = error("old-spelling", f"`{old}=` is an old spelling").about(kwargs[old])
        raise problem.help("it is now `ty_args=`; `irloom upgrade` converts whole files")
    callee = calls.as_callee(func)
    if type(callee) is not ExternFunc:
        message = f"expected the name of a function, found {describe(func)}"
        raise error("bad-argument", message).about(func)
    kwargs.pop("attrs_type_key", None)
    types = calls.as_types(ty_args)
    operands = tuple(map(as_expr, args))
    call = Call(callee, operands, calls.stated_type(types), as_attrs(kwargs), types)
    listener().on_computed(call)
    return call


def const(
    value: object,
    dtype: object = None,
    *,
    shape: Sequence[int] | None = None,
    vdevice: object = None,
) -> Constant:
    """A tensor constant, from a number, nested lists of numbers or a NumPy array.

    Without a `dtype`, Python's numbers become int32, float32 or bool, and an array keeps its own.
    `shape` arranges the elements anew, which is how to write an empty tensor of a higher rank.
    """
    made = constants.const(value, dtype, shape=shape)
    return made if vdevice is None else constants.constant_of(made.value, find_vdevice(vdevice))


def shape(value: Sequence[Any]) -> Expr:
    """A shape with these extents."""
    return ShapeExpr(dimensions(value)) if isinstance(value, (tuple, list)) else as_shape(value)


def shape_expr(values: Sequence[Any]) -> Expr:
    """A shape with these extents."""
    return shape(values)


def tuple_of(*fields: object) -> Tuple:
    """A tuple of these values."""
    return make_tuple(tuple(map(narrow_operand, fields)))


def string(value: str) -> StringImm:
    """A string, as a run-time value."""
    if not isinstance(value, str):
        raise error("bad-argument", f"expected a string, found {describe(value)}").about(value)
    return StringImm(value)


def dtype(value: object) -> Constant:
    """A dtype, as a run-time value."""
    return Constant(as_dtype("" if value is None else value), ANY)


def _type_anywhere(ty: Any) -> Any:
    """A type needs a function for its dimensions to belong to, and a class's body has none."""
    if type(ty) is not Deferred or not must_wait():
        return as_type(ty)
    holder = parse("@R.function\ndef holder(value: ty):\n    return value", {"ty": ty})
    return resolved(holder.params[0].ty)


def extern_func(global_symbol: str, ty: Any = None) -> Any:
    """A function that is looked up by name when the program runs."""
    stated = None if ty is None else _type_anywhere(ty)
    if stated is not None and type(stated) is not FuncType:
        message = f"the type of a function is an `R.Callable`, not {type_text(stated)}"
        raise error("bad-annotation", message).about(ty)
    return typed_extern(string(global_symbol).value, stated)


def to_vdevice(data: Expr, dst_vdevice: object) -> Call:
    """Copy a tensor to a virtual device of the module, such as "cuda:0"."""
    return structural.to_vdevice(data, find_vdevice(dst_vdevice))


def device_of_kind(kind: str) -> Callable[..., structural.Device]:
    def device(dev_id: int = 0) -> structural.Device:
        return structural.device(kind, dev_id)

    device.__name__ = device.__qualname__ = kind
    device.__doc__ = f"The {kind} device with this index."
    return device


IMPLIED_DECORATORS[function] = is_relax_type
