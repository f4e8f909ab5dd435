"""Rules for what every dialect shares: types, variables, arithmetic, calls, targets and modules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tvm
import tvm_ffi
from tvm.ir.prim import expr as prim

from ...ir import expr, types
from ...ir.data import NO_ATTRS, Attrs
from ...ir.display.diagnostics import error
from ...ir.module import IRModule
from ...ir.numbers import scalar
from ...ir.pyfunc import Live, PyFunc
from ...ir.target import Target, make_target
from ...ir.tirx.nodes import Buffer, BufferType, PrimFunc
from .converters import (
    Exporter,
    Fields,
    Importer,
    Steps,
    cannot_export,
    cannot_import,
    exports,
    imports,
    mirror,
)
from .spans import constructor

CALL_RULES: dict[str, Callable[[Exporter, expr.Call], Any]] = {}
"""By the operator's name: exports of calls that TVM does not hold as we do."""
CALL_MENDS: dict[str, Callable[[Any], expr.Call]] = {}
"""By the operator's name: what turns a call as TVM holds it into ours."""
ATTRS_RULES: list[Callable[[expr.Call], Steps | None]] = []
"""Each gives the steps that make a call's attributes in their own TVM class, or None."""
_BOXED = ("pad_value", "scale", "window_size")
OPAQUE_TYPES: dict[str, Any] = {}
"""By name: the TVM class of each `OpaqueType`."""
new_object = constructor("ffi.MakeObjectFromPackedArgs")
_new_integer, _new_call, _update_type = map(
    constructor, ("ir.IntImm", "ir.Call", "relax.UpdateType")
)


@exports(types.PrimType)
def _export_dtype(out: Exporter, ty: types.PrimType) -> Any:
    return tvm.ir.PrimType(ty.dtype)


@imports(tvm.ir.PrimType, tvm_ffi.dtype)
def _import_dtype(into: Importer, ty: Any) -> types.PrimType:
    return types.prim_type(str(ty if isinstance(ty, str) else ty.dtype))


@exports(types.PointerType)
def _export_pointer(out: Exporter, ty: types.PointerType) -> Steps:
    return tvm.ir.PointerType((yield ty.element_type), ty.storage_scope)


@imports(tvm.ir.PointerType)
def _import_pointer(into: Importer, ty: Any) -> Steps:
    return types.PointerType((yield ty.element_type), str(ty.storage_scope) or "global")


exports(types.StringType)(lambda out, ty: tvm.ir.StringType())
imports(tvm.ir.StringType)(lambda into, ty: types.STRING)


@exports(types.OpaqueType)
def _export_opaque(out: Exporter, ty: types.OpaqueType) -> Any:
    if ty.name not in OPAQUE_TYPES:
        raise cannot_export(f"a value of the type `{ty.name}`")
    return OPAQUE_TYPES[ty.name]()


def opaque(ours: types.OpaqueType, theirs: Any) -> None:
    OPAQUE_TYPES[ours.name] = theirs
    imports(theirs)(lambda into, ty: ours)


@imports(tvm.ir.Type)
def _import_other_type(into: Importer, ty: Any) -> Any:
    if type(ty) is not tvm.ir.Type:
        raise cannot_import(f"`{type(ty).__name__}`")
    problem = error("cannot-import", "TVM has not inferred the type of this expression")
    raise problem.help("apply `tvm.relax.transform.Normalize()` to the module first")


mirror(expr.TupleType, tvm.ir.TupleType, "fields")
mirror(expr.Tuple, tvm.ir.Tuple, "fields", "ir.Tuple")
mirror(expr.TupleGetItem, tvm.ir.TupleGetItem, "tuple_value index")
mirror(expr.Range, tvm.ir.Range, "min extent", "ir.Range_from_min_extent")
mirror(expr.StringImm, tvm.ir.StringImm, "value")
mirror(expr.FloatImm, prim.FloatImm, "ty.dtype value", "ir.FloatImm")
mirror(expr.Var, tvm.ir.Var, "name ty", "ir.Var")
mirror(scalar.Not, prim.Not, "a")
mirror(scalar.BitwiseNot, prim.BitwiseNot, "a")
mirror(scalar.Cast, prim.Cast, "ty value")
mirror(scalar.Select, prim.Select, "condition true_value false_value")
mirror(scalar.Let, prim.Let, "var value body")
mirror(scalar.Ramp, prim.Ramp, "base stride lanes")
mirror(scalar.Broadcast, prim.Broadcast, "value lanes")
mirror(scalar.Shuffle, prim.Shuffle, "vectors indices")
for _cls in vars(scalar).values():
    if isinstance(_cls, type) and issubclass(_cls, scalar.Binary) and _cls.__name__ in vars(prim):
        mirror(_cls, getattr(prim, _cls.__name__), "a b", f"prim.{_cls.__name__}")
exports(Buffer)(Exporter.rules[expr.Var])
exports(expr.IntImm, expr.NamedInt)(
    Fields(None, lambda constant, span: _new_integer(constant.ty.dtype, constant.value, span))
)


@imports(prim.IntImm)
def _import_integer(into: Importer, constant: Any) -> expr.IntImm:
    return expr.IntImm.unchecked(int(constant.value), _import_dtype(into, constant.ty))


@imports(tvm.ir.Var)
def _import_variable(into: Importer, var: Any) -> Steps:
    ty = yield var.ty
    return (Buffer if type(ty) is BufferType else expr.Var)(str(var.name), ty)


@exports(expr.Op)
def _export_operator(out: Exporter, op: expr.Op) -> Any:
    try:
        return tvm.ir.Op.get(op.name)
    except (AttributeError, RuntimeError):
        raise cannot_export(f"the operator `{op.name}`") from None


@imports(tvm.ir.Op)
def _import_operator(into: Importer, op: Any) -> expr.Op:
    if op.name not in expr.OPS:
        raise cannot_import(f"operator `{op.name}`")
    return expr.OPS[op.name]


@exports(expr.Call)
def _export_call(out: Exporter, call: expr.Call) -> Any:
    name = call.op.name if isinstance(call.op, expr.Op) else ""
    return CALL_RULES.get(name, _export_plain_call)(out, call)


def _export_plain_call(out: Exporter, call: expr.Call) -> Steps:
    op, args, ty, ty_args = yield call.op, call.args, call.ty, call.ty_args
    if call.ty is types.VOID and type(call.op) is expr.GlobalVar:
        ty = tvm.ir.TupleType([])
    attrs = None
    if call.attrs:
        steps = next(filter(None, (rule(call) for rule in ATTRS_RULES)), None)
        attrs = dict_attrs((yield call.attrs)) if steps is None else (yield from steps)
    if isinstance(ty, tvm.ir.Type):
        return _new_call(ty, op, args, attrs, ty_args, out.span(call))
    return tvm.ir.Call(op, args, attrs, ty_args, out.span(call), ty)


def dict_attrs(attrs: object) -> Any:
    return new_object("ir.DictAttrs", "__dict__", attrs)


@imports(tvm.ir.Call)
def _import_call(into: Importer, call: Any) -> Steps:
    op, args, ty, ty_args, attrs = yield call.op, call.args, call.ty, call.ty_args, call.attrs
    if into.in_kernel and type(ty) is expr.TupleType and not ty.fields:
        ty = types.VOID
    return mended(expr.Call(op, args, ty, attrs or NO_ATTRS, ty_args))


def mended(call: expr.Call) -> expr.Call:
    mend = CALL_MENDS.get(call.op.name) if isinstance(call.op, expr.Op) else None
    return call if mend is None else mend(call)


@imports(tvm.ir.Attrs)
def _import_attrs(into: Importer, attrs: Any) -> Steps:
    """Some of TVM's classes box their numbers. Few of those are expressions to us."""
    info = type(attrs).__tvm_ffi_type_info__
    held = yield {str(field.name): field.getter(attrs) for field in info.fields}
    return Attrs({name: item if name in _BOXED else _unboxed(item) for name, item in held.items()})


def _unboxed(value: object) -> Any:
    if type(value) is tuple:
        return tuple(map(_unboxed, value))
    return value.value if isinstance(value, expr.IntImm | expr.FloatImm) else value


@exports(Target)
def _export_target(out: Exporter, target: Target) -> Steps:
    return tvm.target.Target(Target(target.config).spelling(), (yield target.host))


@imports(tvm.target.Target)
def _import_target(into: Importer, target: Any) -> Steps:
    """TVM has already expanded a tag, and filled in what it detected on its machine."""
    config = target.export().items()
    given = {key: item for key, item in config if key != "host" and not key.startswith("feature.")}
    return make_target(*(yield given, target.host))


@exports(expr.GlobalVar)
def _export_global(out: Exporter, var: expr.GlobalVar) -> Steps:
    known = var.name_hint in out.global_vars
    theirs = _global_var(out, var.name_hint)
    if not known and not isinstance(var.ty, types.OpaqueType | None):
        set_type(theirs, (yield var.ty))
    return theirs


def _global_var(out: Exporter, name: str) -> Any:
    if name not in out.global_vars:
        out.global_vars[name] = tvm.ir.GlobalVar(name)
    return out.global_vars[name]


def set_type(theirs: object, ty: Any) -> Any:
    """Give a type to an expression whose constructor takes none."""
    _update_type(theirs, ty)
    return theirs


@imports(tvm.ir.GlobalVar)
def _import_global(into: Importer, var: Any) -> Steps:
    is_typed = not into.in_kernel and type(var.ty) not in (tvm.ir.Type, tvm.ir.FuncType)
    ty = (yield var.ty) if is_typed else types.OpaqueType("PrimFunc")
    return expr.GlobalVar(str(var.name_hint), ty)


@exports(IRModule)
def _export_module(out: Exporter, module: IRModule) -> Steps:
    """Each function gets variables of its own, which TVM's checks insist on."""
    attrs, infos = yield module.attrs, module.global_infos
    done = {name: dict(out.done) for name in module}
    variables = {name: _global_var(out, name) for name in module}
    for name, member in module.items():
        if isinstance(member, expr.Expr):  # Its callers need its type before it is complete.
            out.done = done[name]
            set_type(variables[name], (yield member.ty))
    functions = {}
    for name, member in sorted(module.items(), key=lambda item: isinstance(item[1], expr.Expr)):
        out.done = done[name]
        functions[variables[name]] = function = yield member
        if not isinstance(member, expr.Expr):
            set_type(variables[name], function.ty)
    out.global_vars = {}
    theirs = tvm.ir.IRModule({var: functions[var] for var in variables.values()}, attrs, infos)
    theirs.__name__ = module.name
    python = {name: member for name, member in module.items() if isinstance(member, PyFunc)}
    theirs.pyfuncs = {name: member.function for name, member in python.items() if member.function}
    theirs.irloom_pyfuncs = python  # TVM's nodes do not keep a member that is only text.
    return theirs


@imports(tvm.ir.IRModule)
def _import_module(into: Importer, module: Any) -> Steps:
    attrs, infos = yield module.attrs, module.global_infos
    functions = {}
    for var, theirs in module.functions.items():
        into.done = {}
        name, function = str(var.name_hint), (yield theirs)
        if isinstance(function, PrimFunc | expr.Expr) and hasattr(function, "name"):
            function = function.replace(name=name)
        if isinstance(function, PyFunc):
            function = _with_python(function, name, module)
        functions[name] = function
    return IRModule(
        Attrs(functions), attrs or NO_ATTRS, infos, getattr(module, "__name__", "Module")
    )


def _with_python(member: PyFunc, name: str, module: object) -> Any:
    """Add what TVM keeps beside a module's nodes. Its passes make modules without that."""
    function = getattr(module, "pyfuncs", {}).get(name)
    return getattr(module, "irloom_pyfuncs", {}).get(name) or member.replace(live=Live(function))
