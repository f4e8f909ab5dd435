"""Printing bindings, blocks and functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ...expr import Call, Expr, IntImm, TupleGetItem, TupleType, Var
from ...printer import Printer, call, code, statement
from ...printer.direct import Show, listed
from ...printer.shared_rules import explicit, function_name
from ...traversal import children, walk
from ...types import INT64
from ..calls import stated_type
from ..nodes import (
    BindingBlock,
    DataflowBlock,
    DataflowVar,
    ExternFunc,
    Function,
    If,
    MatchCast,
    SeqExpr,
    VarBinding,
)
from ..op import RelaxOp
from ..relations import same_type, variables_in
from ..types import FuncType, ShapeExpr, TensorType, is_void
from .types import SIGNATURE, can_write, type_doc
from .values import INLINED, computed, operand

_LONGEST_CONDITION = 20


def _states_its_type(value: Any, ty: Any) -> bool:
    stated = type(value) is Call and type(value.op) is not RelaxOp and value.ty_args
    return bool(stated) and same_type(stated_type(value.ty_args), ty)


def _target(p: Printer, variable: Var) -> Var:
    if variable.name:
        p.names.bind(variable, once=True)
    elif not p.is_defined(variable):
        p.define(variable, "lv")
    return variable


def _assignment(p: Printer, parts: tuple[Var, Any, Any], show: Show) -> str:
    variable, ty, written = parts
    if ty is None:
        return f"{show(p, variable)} = {show(p, written)}"
    return f"{show(p, variable)}: {show(p, ty)} = {show(p, written)}"


def _assign(p: Printer, variable: Var, written: object, annotated: bool) -> None:
    ty: Any = variable.ty if annotated else None
    if ty is not None and type(ty) is not TensorType:
        ty = type_doc(ty) if can_write(ty) else None
    p.write(_assignment, (_target(p, variable), ty, written))


def _compound(p: Printer, variable: Var, value: Function | If) -> Iterator[Any]:
    p.note((type(value), id(value)), _target(p, variable))
    yield value


@statement(VarBinding)
def _binding(p: Printer, node: VarBinding) -> Iterator[Any] | None:
    variable = node.var
    value: Any = node.value
    if type(variable.ty) is TensorType and variable.name:  # The usual cases.
        is_operator = type(value) is Call and type(value.op) is RelaxOp
        if is_operator or (type(value) is DataflowVar and INLINED not in p.context):
            p.names.bind(variable, once=True)
            p.write(_assignment, (variable, variable.ty, value))
            return None
    if type(value) is Function or type(value) is If:
        return _compound(p, variable, value)
    stated = _states_its_type(value, variable.ty)
    effect = variable.name == "_" and type(value) is Call and is_void(variable.ty)
    effect = effect and not p.is_defined(variable)
    if effect and (stated or not (value.ty_args or type(value.op) is ExternFunc)):
        p.line("{}", computed(p, value))
    else:
        own = type(value) is not Call and type(variable.ty) is FuncType
        _assign(p, variable, computed(p, value), annotated=not (stated or own))
    return None


@statement(MatchCast)
def _match_cast(p: Printer, node: MatchCast) -> None:
    written = call("R.match_cast", computed(p, node.value), type_doc(node.ty))
    _assign(p, node.var, written, annotated=False)


@statement(BindingBlock)
def _block(p: Printer, node: BindingBlock) -> tuple[Any, ...]:
    return node.bindings


@statement(DataflowBlock)
def _dataflow(p: Printer, node: DataflowBlock) -> Iterator[Any]:
    outputs = [binding.var for binding in node.bindings if type(binding.var) is not DataflowVar]
    for variable in outputs:  # Their names must outlast the block.
        _target(p, variable)
    with p.block("with R.dataflow()"):
        yield from node.bindings
        p.write(lambda p, outputs, show: f"R.output({listed(p, outputs, show)})", outputs)


@statement(SeqExpr)
def _sequence(p: Printer, node: SeqExpr) -> Iterator[Any]:
    yield from node.blocks
    p.line("{}", operand(p, node.body, plain_tuple=True))


def _is_inferred(binding: Any) -> bool:
    value = binding.value
    if type(value) is Call and isinstance(value.op, RelaxOp):
        return same_type(value.op.result_type(value.args, value.attrs, value.ty_args), value.ty)
    return type(value) is TupleGetItem


def _gives(branch: SeqExpr, variable: Var) -> bool:
    return variable is branch.body or (is_void(variable.ty) and is_void(branch.ty))


def _as_elif(
    branch: SeqExpr, root: If, mentions: Counter[int]
) -> tuple[If, dict[int, Expr]] | None:
    """The `If` that is all of `branch`, with the bindings that its condition would make again.

    `mentions` is filled for the whole chain `root` when it is first needed, which is seldom.
    """
    if len(branch.blocks) != 1 or type(branch.blocks[0]) is DataflowBlock:
        return None
    *tests, last = branch.blocks[0].bindings
    if type(last) is not VarBinding or type(last.value) is not If or not _gives(branch, last.var):
        return None
    if len(tests) > _LONGEST_CONDITION:
        return None
    if tests and not mentions:
        mentions.update(id(child) for node in walk(root) for child in children(node))
    inlined = {id(test.var): test.value for test in tests}
    pending: list[Any] = [last.value.cond]
    while pending:  # Operands are bound from left to right, before what uses them.
        item = pending.pop()
        if id(item) in inlined:
            test = tests.pop() if tests else None
            # Two mentions are the variable's definition and this use.
            if type(test) is not VarBinding or test.var is not item or mentions[id(item)] != 2:
                return None
            if not _is_inferred(test):
                return None
            pending += getattr(test.value, "args", None) or [
                getattr(test.value, "tuple_value", None)
            ]
    return None if tests else (last.value, inlined)


@statement(If)
def _if(p: Printer, node: If) -> Iterator[Any]:
    target = p.context[If, id(node)] if (If, id(node)) in p.context else p.fresh("result")
    root = node
    mentions: Counter[int] = Counter()

    def branch(sequence: SeqExpr) -> Iterator[Any]:
        yield from sequence.blocks
        p.line("{} = {}", target, computed(p, sequence.body))

    keyword = "if"
    while True:
        with p.block(f"{keyword} {{}}", computed(p, node.cond)):
            yield from branch(node.true_branch)
        if (following := _as_elif(node.false_branch, root, mentions)) is None:
            break
        keyword, node = "elif", following[0]
        p.note(INLINED, following[1])
    with p.block("else"):
        yield from branch(node.false_branch)


def _extents(ty: Any) -> Sequence[Any]:
    """The extents in a type. A part that is not a tensor of known shape is given whole."""
    if type(ty) is TensorType and type(ty.shape) is ShapeExpr:
        return ty.shape.values
    return [dim for each in ty.fields for dim in _extents(each)] if type(ty) is TupleType else (ty,)


def _new_dims(p: Printer, function: Function) -> dict[int, Var]:
    """The scalar variables that the signature mentions before anything defines them."""
    found: dict[int, Var] = {}
    earlier: set[int] = set()
    for param in (*function.params, None):
        ty = function.ret_ty if param is None else param.ty
        for dim in _extents(ty):
            if type(dim) is not IntImm and id(dim) not in found:
                for part in (dim,) if type(dim) is Var and dim.ty is INT64 else walk(dim):
                    if isinstance(part, Var) and id(part) not in earlier and not p.is_defined(part):
                        found[id(part)] = part
        earlier.add(id(param))
    return found


def _return(p: Printer, value: Expr, show: Show) -> str:
    return f"return {show(p, operand(p, value, plain_tuple=True))}"


@statement(Function)
def _function(p: Printer, node: Function) -> Iterator[Any]:
    variable: Any = p.context.get((Function, id(node)))
    is_local = variable is not None
    name = p.name(variable) if is_local else function_name(p, node)
    attrs = dict(node.attrs)
    if not is_local and attrs.get("global_symbol") == name:
        del attrs["global_symbol"]
    private = not is_local and "global_symbol" not in node.attrs
    options = ["pure=False"] * (not node.is_pure) + ["private=True"] * private
    # A function that calls itself does so with the type that it was declared with.
    returns = variable.ty.ret if is_local and type(variable.ty) is FuncType else node.ret_ty
    with p.scope():
        dims = _new_dims(p, node)
        for dim in dims.values():
            p.dimension(dim, type_var=not is_local)
        params = []
        for param in node.params:
            p.names.bind(param, once=True)
            params.append((param, param.ty if type(param.ty) is TensorType else type_doc(param.ty)))
        if is_local:  # The parser evaluates this signature, and knows the names around it.
            p.note(SIGNATURE, lambda dim: not any(id(v) in dims for v in variables_in(dim)))
        else:  # Python evaluates it, and cannot compute with a `TypeVar`.
            p.note(SIGNATURE, lambda dim: id(dim) in dims)
        with p.function(
            f"R.function({', '.join(options)})" if options else "R.function",
            name,
            params,
            type_doc(returns) if can_write(returns) else None,
        ):
            p.note(SIGNATURE, None)
            p.declarations(lambda dim: code(f"T.{dim.ty}()"))
            if attrs:
                p.line("R.func_attr({})", explicit(attrs))
            yield from node.body.blocks
            p.write(_return, node.body.body)
