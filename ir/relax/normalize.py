"""Bringing a rewritten Relax function back to normal form, with its types inferred again."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..display.diagnostics import Diagnostic, DiagnosticError, error
from ..expr import Call, Expr, GlobalVar, Tuple, TupleGetItem, Var, describe
from ..listener import Listener
from ..module import IRModule
from ..node import Node
from ..pass_rules import Lookup, indexes, normalizes, retypes, verifies
from ..retyping import retyped
from ..site import placed_at
from ..tasks import Task, run
from ..tirx.nodes import PrimFunc
from ..traversal import children, walk
from .calls import apply_function
from .kernels import kernel_type
from .nodes import (
    BindingBlock,
    DataflowBlock,
    DataflowVar,
    Function,
    If,
    MatchCast,
    SeqExpr,
    VarBinding,
)
from .op import RelaxOp
from .relations import Fit, defined_dims, fit, is_overlooked, join, restrict, same_type
from .types import ShapeExpr, ShapeType, type_text
from .verify import is_computed, verify


@normalizes(Function)
def normalize(function: Function, lookup: Lookup) -> Any:
    with placed_at(function) as cursor:
        cursor.builder = normalizer = _Normalizer(lookup, cursor)
        return run(normalizer.function(function))


def has_nested_calls(root: Node) -> bool:
    """Whether a computation stands where normal form has a name, as it may after a rewrite."""
    functions = root.values() if isinstance(root, IRModule) else (root,)
    for part in walk([each for each in functions if type(each) is Function]):
        if type(part) is VarBinding and type(part.value) is SeqExpr:
            return True
        operands: Any = children(part) if type(part) in (Call, Tuple, TupleGetItem, SeqExpr) else ()
        if any(map(is_computed, (part.cond,) if type(part) is If else operands)):
            return True
    return False


class _Normalizer(Listener):
    def __init__(self, lookup: Lookup, cursor: placed_at) -> None:
        self.lookup = lookup
        self.cursor = cursor
        self.bound_values: dict[int, Expr] = {}
        """What each variable is bound to, which some type rules look at."""
        self.done: dict[int, Any] = {}
        """By `id`: the new form of each variable, type and scalar."""
        self.dims: dict[int, Expr] = {}
        self.bindings: list[tuple[Any, Any]] = []
        """The bindings of the open sequence, each with the block that it came from."""
        self.block: Any = None
        self.named: dict[int, Expr] = {}
        """The operands of the current binding, so that a shared one is computed once."""

    def leaf(self, value: object) -> Any:
        if type(value) is GlobalVar and (callee := self.lookup(value.name_hint)) is not None:
            ty = kernel_type(callee) if type(callee) is PrimFunc else getattr(callee, "ty", None)
            return value if ty is None or same_type(ty, value.ty) else value.replace(ty=ty)
        return retyped(value, self.done) if isinstance(value, Node) else value

    def function(self, function: Function) -> Task[Any]:
        outer = self.dims
        params = tuple(map(self.leaf, function.params))
        self.dims = outer | defined_dims(*[param.ty for param in params])
        body = yield self.sequence(function.body)
        self.dims = outer
        stated = self.leaf(function.ret_ty)
        # A result's type that the body did not imply was declared, and stays while it can be true.
        was_declared = not same_type(function.ret_ty, function.body.ty)
        keeps = was_declared and Fit.NEVER < fit(stated, body.ty) < Fit.ALWAYS
        ty = stated if keeps or same_type(stated, body.ty) else body.ty
        return _changed(function, params=params, body=body, ret_ty=ty)

    def sequence(self, sequence: SeqExpr) -> Task[Any]:
        outer = self.dims, self.bindings, self.block, self.named
        self.dims, self.bindings, self.block, self.named = dict(self.dims), [], None, {}
        body = yield self.operand((yield self.spliced(sequence)))
        self.cursor.move(sequence)
        blocks = tuple(_blocks(self.bindings))
        self.dims, self.bindings, self.block, self.named = outer
        ty = restrict(body.ty, self.dims)
        ty = sequence.ty if same_type(ty, sequence.ty) else ty
        return _changed(sequence, blocks=blocks, body=body, ty=ty)

    def spliced(self, sequence: SeqExpr) -> Task[Any]:
        """Add the bindings to the open sequence, and give the result, which is yet to be done."""
        outer = self.block, self.named
        for block in sequence.blocks:
            self.block = outer[0] if type(outer[0]) is DataflowBlock else block
            for binding in block.bindings:
                self.named = {}
                self.bind(binding, (yield self.flat(binding.value)))
        self.block, self.named = outer
        return sequence.body

    def bind(self, binding: Any, value: Expr) -> None:
        old = binding.var
        if type(binding) is MatchCast:
            ty = self.leaf(binding.ty)
            self.dims.update(defined_dims(ty))
            binding = _changed(binding, ty=ty)
        else:
            ty = value.ty
        if id(old) not in self.done:  # Otherwise it is a local function that calls itself.
            self.done[id(old)] = old if same_type(old.ty, ty) else old.replace(ty=ty)
        self.add(_changed(binding, var=self.done[id(old)], value=value))

    def add(self, binding: Any) -> None:
        self.bindings.append((binding, self.block))
        if type(binding) is VarBinding:
            self.bound_values[id(binding.var)] = binding.value

    def operand(self, value: Expr) -> Task[Any]:
        if id(value) not in self.named:
            result = yield self.flat(value)
            if is_computed(result):
                is_local = type(self.block) is DataflowBlock
                cls, name = (DataflowVar, "lv") if is_local else (Var, "gv")
                variable = cls(name, result.ty, at=value)
                self.add(VarBinding(variable, result, at=value))
                result = variable
            self.named[id(value)] = result
        return self.named[id(value)]

    def operands(self, values: tuple[Expr, ...]) -> Task[Any]:
        results = []
        for value in values:
            results.append((yield self.operand(value)))
        return tuple(results)

    def flat(self, value: Any) -> Task[Any]:
        """`value`, with names in place of the computations among its operands."""
        kind = type(value)
        if kind is Function:
            return (yield self.function(value))
        if kind is SeqExpr:
            return (yield self.flat((yield self.spliced(value))))
        if kind is If:
            cond = yield self.operand(value.cond)
            then = yield self.sequence(value.true_branch)
            otherwise = yield self.sequence(value.false_branch)
            self.cursor.move(value)
            new = _changed(value, cond=cond, true_branch=then, false_branch=otherwise)
            return _typed(new, join(then.ty, otherwise.ty))
        if kind is Tuple:
            new = _changed(value, fields=(yield self.operands(value.fields)))
        elif kind is TupleGetItem:
            new = _changed(value, tuple_value=(yield self.operand(value.tuple_value)))
        elif is_computed(value):
            op = (yield self.operand(value.op)) if isinstance(value.op, Expr) else value.op
            args = yield self.operands(value.args)
            new = _changed(value, op=op, args=args, ty_args=tuple(map(self.leaf, value.ty_args)))
            self.cursor.move(value)
            return _typed(new, _result_type(new))
        else:
            return self.leaf(value)
        self.cursor.move(value)
        rule: Any = retypes.of(new)
        return new if (typed := rule(new)) is None else typed


def _result_type(call: Call) -> Any:
    if isinstance(call.op, RelaxOp):
        return call.op.result_type(call.args, call.attrs, call.ty_args)
    callee: Any = call.op
    return apply_function(callee, callee.ty, call.args, call.ty_args)


def _typed(value: Any, ty: Any) -> Any:
    return value if same_type(value.ty, ty) else value.replace(ty=ty)


def _changed(node: Any, **fields: Any) -> Any:
    """`node.replace(...)`, or the node itself if it already holds these very values."""
    for name, new in fields.items():
        old = getattr(node, name)
        if list(map(id, old)) != list(map(id, new)) if type(new) is tuple else old is not new:
            return node.replace(**fields)
    return node


def _blocks(bindings: list[tuple[Any, Any]]) -> Iterator[BindingBlock]:
    """As in the parser, neighbouring blocks of one kind are joined."""
    for _, group in groupby(bindings, lambda pair: type(pair[1]) is DataflowBlock):
        members, origins = zip(*group, strict=True)
        if origins[0] is None:
            yield BindingBlock(members, at=members[0])
        else:
            yield _changed(origins[0], bindings=members)


@verifies(Function)
def _verify(function: Function, lookup: Lookup) -> Iterator[Diagnostic]:
    """The parser's checks, and those of the types, which a parse gets right by construction."""
    found = verify(function, lookup)
    yield from found
    for binding in () if found else walk(function):
        if type(binding) is VarBinding:
            try:
                with placed_at(binding):
                    _check_type(binding.var, binding.value)
            except DiagnosticError as problem:
                yield from problem.diagnostics


def _check_type(variable: Var, value: Expr) -> None:
    ty = _result_type(value) if type(value) is Call and is_computed(value) else value.ty
    if fit(variable.ty, ty) is Fit.NEVER and not is_overlooked(variable.ty, ty):
        message = f"{describe(variable)} is {type_text(variable.ty)}, but is given {type_text(ty)}"
        raise error("type-mismatch", message).help("`normalize` infers the types again")


@indexes(ShapeExpr, ShapeType)
def _extents(node: Node) -> tuple[str, ...]:
    return ("values",)
