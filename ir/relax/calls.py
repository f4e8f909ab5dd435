"""Calls of functions, kernels, closures and external code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..data import NO_ATTRS, Attrs
from ..display.diagnostics import error, plural
from ..expr import Call, Expr, GlobalVar, StringImm, Tuple, TupleType, describe, make_tuple
from ..numbers.convert import as_prim
from ..site import current
from .nodes import ExternFunc
from .op import Args, RelaxOp, Spelling, as_expr, as_type, with_operands
from .relations import Fit, fit, restrict
from .types import ANY, FROM_TY_ARGS, DTensorType, FuncType, ShapeExpr, TensorType, type_text


class DeclaredOp(RelaxOp):
    """An operator whose result has the types that the call states, in `ty_args`."""

    __slots__ = ()

    def __init__(self, path: str, spell: Spelling, pure: bool = True) -> None:
        super().__init__(path, lambda args, attrs: ANY, spell=spell, pure=pure)

    def result_type(self, args: Args, attrs: Attrs, ty_args: Args) -> Any:
        return stated_type(ty_args)

    def typed(self, args: Args, ty_args: Args, attrs: Attrs = NO_ATTRS) -> Call:
        return self.made(Call(self, args, stated_type(ty_args), attrs, ty_args))


def stated_type(ty_args: Args) -> Any:
    return ty_args[0] if len(ty_args) == 1 else TupleType(ty_args) if ty_args else ANY


RESULT_RULES: dict[str, Callable[[Args, Args], Any]] = {
    FROM_TY_ARGS: lambda args, ty_args: stated_type(ty_args)
}
"""By `derive_func`: the type of a result, from a call's operands and type arguments."""


def callee_name(callee: Expr) -> str:
    name = getattr(callee, "name_hint", None) or getattr(callee, "global_symbol", None)
    return f"`{name}`" if name else describe(callee)


def solve_arguments(callee: Expr, params: Sequence[Any], args: Args) -> dict[int, Expr]:
    """Check `args` against the types of the parameters, and find the dimensions in those."""
    solved: dict[int, Expr] = {}
    for position, (param, arg) in enumerate(zip(params, args, strict=False), 1):
        found = fit(param, arg.ty, solved)
        if found < Fit.UNPROVEN:
            problem = error(
                "type-mismatch",
                f"argument {position} of {callee_name(callee)} must be {type_text(param)}, "
                f"but is {type_text(arg.ty)}",
            ).about(arg)
            if hasattr(param, "span"):
                problem.note("the parameter's type is written here", at=param)
            if found is Fit.VAGUE:
                problem.help("state its type first, with `R.match_cast`")
            raise with_operands(problem, [arg])
    return solved


def apply_function(callee: Expr, ty: Any, args: Args, ty_args: Args = ()) -> Any:
    """The type of the result of calling `callee`, whose type is `ty`."""
    if type(ty) is not FuncType:
        message = f"{describe(callee)} is {type_text(ty)}, which cannot be called"
        advice = "call a closure with `R.invoke_closure`" if ty is ANY else None
        raise error("bad-call", message).about(callee).help(advice)
    if ty.params is None:
        derive = RESULT_RULES.get(ty.derive_func or "")
        return ty.ret if derive is None else derive(args, ty_args)
    if len(args) != len(ty.params):
        takes = plural(len(ty.params), "argument")
        message = f"{callee_name(callee)} takes {takes}, but is given {len(args)}"
        raise error("bad-call", message).note("its signature is here", at=ty)
    return restrict(ty.ret, solve_arguments(callee, ty.params, args))


def narrow_operand(value: object) -> Expr:
    """`value` as an operand where TVM reads Python's numbers as int32, float32 or bool."""
    return as_prim(value) if isinstance(value, int | float) else as_expr(value)


def operand_tuple(args: object) -> Tuple:
    """The operands of a call, which may be given as a tuple, a list or a single value."""
    operands = as_expr(args)
    if type(operands) is Tuple:
        return operands
    return make_tuple(tuple(operands) if type(operands.ty) is TupleType else (operands,))


def as_types(given: object) -> Args:
    if given is None:
        return ()
    return tuple(map(as_type, given)) if isinstance(given, (tuple, list)) else (as_type(given),)


def as_outputs(out_ty: object) -> Args:
    """The one type argument of a call whose outputs are allocated for it."""
    types = as_types(out_ty)
    if len(types) == 1 and type(types[0]) is TupleType:
        types = types[0].fields
    for ty in types:
        tensor = ty.tensor_ty if type(ty) is DTensorType else ty
        if type(tensor) is not TensorType or type(tensor.shape) is not ShapeExpr:
            message = f"an output must be a tensor with all its extents, not {type_text(ty)}"
            raise error("bad-output", message).about(out_ty)
    return types if len(types) == 1 else (TupleType(types),)


def as_callee(func: object) -> Expr:
    if isinstance(func, str | StringImm):
        return ExternFunc(func if isinstance(func, str) else func.value)
    if not isinstance(func, Expr):
        message = f"expected the name of a function, found {describe(func)}"
        raise error("bad-argument", message).about(func)
    return func


def as_kernel(gvar: object) -> Expr:
    if not isinstance(gvar, GlobalVar):
        message = f"expected a kernel of this module, such as `cls.add`, found {describe(gvar)}"
        advice = "`R.call_dps_packed` calls a function by its name"
        problem = error("bad-argument", message).about(gvar)
        raise problem.help(advice if isinstance(gvar, str) else None)
    return gvar


def _inplace(indices: object, operands: Args, outputs: Args) -> Attrs:
    chosen = tuple(indices) if isinstance(indices, tuple | list) else (indices,)
    reused = [index for index in chosen if type(index) is int and 0 <= index < len(operands)]
    if not reused or len(set(reused)) + chosen.count(-1) != len(chosen):
        message = "`inplace_indices` must name at least one argument, and none twice"
        raise error("bad-argument", message).about(indices).help("-1 stands for a new output")
    if len(chosen) != len(outputs):
        message = f"{plural(len(outputs), 'output')} cannot have {len(chosen)} `inplace_indices`"
        raise error("bad-argument", message).about(indices)
    if not getattr(getattr(current(), "builder", None), "is_verified", True):
        return Attrs(inplace_indices=chosen)  # As in TVM, this is a part of being well formed.
    for index, ty in zip(chosen, outputs, strict=True):
        if index >= 0 and fit(ty, operands[index].ty) is Fit.NEVER:
            message = f"an output of {type_text(ty)} cannot reuse argument {index + 1}"
            raise with_operands(error("bad-output", message), [operands[index]])
    return Attrs(inplace_indices=chosen)


def output_types(call: Call) -> Args:
    """The type of each tensor that `call_tir` or one of its relatives allocates or reuses."""
    stated = call.ty_args[0]
    return stated.fields if type(stated) is TupleType else (stated,)


def _name_or_value(func: Expr) -> Any:
    return func.global_symbol if type(func) is ExternFunc and func.is_plain else func


def _out_ty(call: Call) -> Any:
    stated = call.ty_args[0]
    return list(stated.fields) if type(stated) is TupleType else stated


def _spell_with_outputs(call: Call) -> tuple[Sequence[Any], dict[str, Any]]:
    return (_name_or_value(call.args[0]), call.args[1]), {"out_ty": _out_ty(call), **call.attrs}


def _spell_with_types(call: Call) -> tuple[Sequence[Any], dict[str, Any]]:
    types = call.ty_args[0] if len(call.ty_args) == 1 else list(call.ty_args)
    return (_name_or_value(call.args[0]), *call.args[1:]), {**call.attrs, "ty_args": types}


def _spell_python(call: Any) -> tuple[Sequence[Any], dict[str, Any]]:
    return (call.args[0].value, *call.args[1].fields), {"out_ty": _out_ty(call)}


CALL_TIR = DeclaredOp("call_tir", _spell_with_outputs)
CALL_TIR_INPLACE = DeclaredOp("call_tir_inplace", _spell_with_outputs)
CALL_TIR_WITH_GRAD = DeclaredOp("call_tir_with_grad", _spell_with_outputs)
CALL_TIR_LOCAL_VIEW = DeclaredOp("dist.call_tir_local_view", _spell_with_outputs)
CALL_DPS_PACKED = DeclaredOp("call_dps_packed", _spell_with_outputs)
CALL_PY_FUNC = DeclaredOp("call_py_func", _spell_python)
CALL_PURE_PACKED = DeclaredOp("call_pure_packed", _spell_with_types)
CALL_INPLACE_PACKED = DeclaredOp("call_inplace_packed", _spell_with_types)
CALL_BUILTIN_WITH_CTX = DeclaredOp("call_builtin_with_ctx", _spell_with_types, pure=False)
INVOKE_CLOSURE = DeclaredOp("invoke_closure", _spell_with_types, pure=False)
INVOKE_PURE_CLOSURE = DeclaredOp("invoke_pure_closure", _spell_with_types)
MAKE_CLOSURE = RelaxOp("make_closure", lambda args, attrs: ANY)


def call_tir(gvar: Expr, args: object, out_ty: object) -> Call:
    """Allocate the outputs, and call a kernel with `args` followed by them."""
    return CALL_TIR.typed((as_kernel(gvar), operand_tuple(args)), as_outputs(out_ty))


def call_tir_local_view(gvar: Expr, args: object, out_ty: object) -> Call:
    """Like `call_tir`, for a kernel that sees only one worker's part of each tensor."""
    return CALL_TIR_LOCAL_VIEW.typed((as_kernel(gvar), operand_tuple(args)), as_outputs(out_ty))


def call_tir_inplace(
    gvar: Expr, args: object, inplace_indices: int | Sequence[int], out_ty: object
) -> Call:
    """Like `call_tir`, but output `i` is the argument `inplace_indices[i]`, unless that is -1."""
    operands, (stated,) = operand_tuple(args), as_outputs(out_ty)
    attrs = _inplace(inplace_indices, operands.fields, getattr(stated, "fields", (stated,)))
    return CALL_TIR_INPLACE.typed((as_kernel(gvar), operands), (stated,), attrs)


def call_dps_packed(func: str | Expr, args: object, out_ty: object) -> Call:
    """Allocate the outputs, and call an external function with `args` followed by them."""
    return CALL_DPS_PACKED.typed((as_callee(func), operand_tuple(args)), as_outputs(out_ty))


def call_py_func(py_func_name: str | Expr, *args: object, out_ty: object) -> Call:
    """Call a Python member of the module."""
    name = as_expr(py_func_name)
    if type(name) is not StringImm:
        raise error("bad-argument", "expected the name of a Python function").about(py_func_name)
    return CALL_PY_FUNC.typed((name, as_expr(args)), as_outputs(out_ty))


def call_pure_packed(func: str | Expr, *args: object, ty_args: object) -> Call:
    """Call an external function, promising that it has no effects."""
    return CALL_PURE_PACKED.typed((as_callee(func), *map(as_expr, args)), as_types(ty_args))


def call_inplace_packed(
    func: str | Expr, *args: object, inplace_indices: int | Sequence[int], ty_args: object
) -> Call:
    """Call an external function whose only effect is to overwrite the arguments that it returns."""
    operands, types = tuple(map(as_expr, args)), as_types(ty_args)
    stated = stated_type(types)
    several = isinstance(inplace_indices, tuple | list) and len(inplace_indices) > 1
    outputs = getattr(stated, "fields", (stated,)) if several else (stated,)
    attrs = _inplace(inplace_indices, operands, outputs)
    return CALL_INPLACE_PACKED.typed((as_callee(func), *operands), types, attrs)


def call_builtin_with_ctx(func: str | Expr, args: object, *, ty_args: object = None) -> Call:
    """Call an external function that takes the virtual machine as its first argument."""
    types = as_types(ty_args) or (TupleType(()),)
    return CALL_BUILTIN_WITH_CTX.typed((as_callee(func), operand_tuple(args)), types)


def make_closure(func: Expr, args: object) -> Call:
    """Fix the last arguments of a function."""
    return MAKE_CLOSURE.call((func, operand_tuple(args)))


def invoke_closure(closure: Expr, args: object, ty_args: object) -> Call:
    """Call a closure, which may have effects."""
    return INVOKE_CLOSURE.typed((as_expr(closure), operand_tuple(args)), as_types(ty_args))


def invoke_pure_closure(closure: Expr, args: object, ty_args: object) -> Call:
    """Call a closure, promising that it has no effects."""
    return INVOKE_PURE_CLOSURE.typed((as_expr(closure), operand_tuple(args)), as_types(ty_args))
