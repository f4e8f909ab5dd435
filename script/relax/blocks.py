"""Collecting bindings into blocks, and flattening nested expressions into bindings."""

from __future__ import annotations

from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Call, Expr, GlobalVar, Tuple, TupleGetItem, TupleType, Var, make_tuple
from ...ir.relax.calls import apply_function
from ...ir.relax.nodes import BindingBlock, DataflowBlock, DataflowVar, SeqExpr, VarBinding
from ...ir.relax.op import RelaxOp
from ...ir.relax.types import FuncType, TensorType, is_void
from ...ir.relax.verify import is_computed
from ...ir.site import Mark, placed_at
from ...ir.traversal import post_order

_DEEPEST_TYPE, _LARGEST_TYPE = 64, 100_000


class Blocks:
    """The bindings of a function's body, a branch or a macro, as they are made.

    `dataflow` is the place of the open dataflow block, if there is one. `closed` says why no more
    bindings may follow.
    """

    __slots__ = (
        "_flattened", "_outcomes", "_runs", "_sizes", "_unbound_effect", "closed", "dataflow",
        "effects", "has_effects", "result", "values",
    )  # fmt: skip

    def __init__(self, outer: Blocks | None = None, dataflow: Mark | None = None) -> None:
        self.values: dict[int, Expr] = outer.values if outer else {}
        """What each variable of the function was bound to, by its `id`."""
        self._sizes: dict[int, tuple[int, int, Any]] = outer._sizes if outer else {}
        self.dataflow = dataflow
        self.closed: str | None = None
        self.result: Expr | None = None
        self._runs: list[tuple[Mark | None, list[Any]]] = []
        self._flattened: dict[int, tuple[Expr, Expr]] = {}
        self.effects: list[Expr] = []
        """The calls with effects that have been made, in order, and are yet to be bound."""
        self.has_effects = False
        self._outcomes: dict[int, tuple[Expr, Expr]] = outer._outcomes if outer else {}
        """The result of each call that has run, so that a second use does not run it again."""
        self._unbound_effect: Expr | None = None
        if outer:
            outer.run_effects()

    def run_effects(self) -> None:
        """Bind the calls that Python has made, whatever has become of their results."""
        effects, self.effects = self.effects, []
        for call in effects:
            self.has_effects = True
            self._outcomes[id(call)] = call, self._flatten(call, True)

    def _ordered(self, root: Expr, bind_root: bool) -> Expr:
        """Flattening runs each effect in `root` once. Any other, or another order, comes first."""
        waiting = {id(call) for call in self.effects}
        found = [id(item) for item in post_order(root, _operands) if id(item) in waiting]
        if found != [id(call) for call in self.effects]:
            self.run_effects()
        effects, self.effects = self.effects, []
        self.has_effects |= bool(effects)
        result = self._flatten(root, bind_root)
        for call in effects:
            if call is root and not bind_root:
                self._unbound_effect = call
            else:
                self._outcomes[id(call)] = self._flattened[id(call)]
        return result

    def switch(self, dataflow: Mark | None) -> None:
        """Open or close a dataflow block."""
        self.run_effects()
        self.dataflow = dataflow
        self._flattened = {}

    def check_open(self) -> None:
        if self.closed:
            raise error("misplaced", f"nothing can be computed after {self.closed}")

    def add(self, binding: Any, dataflow: Mark | None) -> None:
        """As in TVM, neighbouring blocks of one kind are joined."""
        if self.closed:
            self.check_open()
        if (call := self._unbound_effect) is not None:
            self._outcomes[id(call)], self._unbound_effect = (call, binding.var), None
        runs = self._runs
        if runs and (runs[-1][0] is None) == (dataflow is None):
            runs[-1][1].append(binding)
        else:
            runs.append((dataflow, [binding]))

    def emit(self, name: str, value: Expr, ty: Any, at: Any = None) -> Var:
        """Bind a flat `value` to a new variable."""
        dataflow = self.dataflow
        variable = (Var if dataflow is None else DataflowVar).unchecked(name, ty, at=at)
        self.add(VarBinding.unchecked(variable, value, at=at), dataflow)
        self.values[id(variable)] = value
        return variable

    def current(self) -> list[Any]:
        """The bindings of the last block."""
        return self._runs[-1][1] if self._runs else []

    def finish(self) -> tuple[BindingBlock, ...]:
        self.run_effects()
        blocks = []
        for place, bindings in self._runs:
            if bindings:
                kind = BindingBlock if place is None else DataflowBlock
                blocks.append(kind.unchecked(tuple(bindings), at=place or bindings[0]))
        return tuple(blocks)

    def splice(self, blocks: tuple[BindingBlock, ...]) -> None:
        for block in blocks:
            place = Mark(block._syntax, block._origin) if type(block) is DataflowBlock else None
            for binding in block.bindings:
                self.add(binding, place)

    def measured(self, ty: Any) -> Any:
        """`ty`, unless it is so deep or so large that comparing it would never end."""
        kind = type(ty)
        if (kind is TupleType or kind is FuncType) and id(ty) not in self._sizes:
            parts = ty.fields if kind is TupleType else (*(ty.params or ()), ty.ret)
            sizes = [self._sizes.get(id(self.measured(part)), (0, 1)) for part in parts]
            depth = 1 + max([size[0] for size in sizes], default=0)
            count = 1 + sum([size[1] for size in sizes])
            if depth > _DEEPEST_TYPE or count > _LARGEST_TYPE:
                limits = f"{_DEEPEST_TYPE} levels and {_LARGEST_TYPE:,} members"
                raise error("limit-exceeded", f"a type may have at most {limits}")
            self._sizes[id(ty)] = depth, count, ty
        return ty

    def operand(self, value: Expr) -> Expr:
        """`value` as an operand, after binding each computation in it."""
        if self.effects:
            return self._ordered(value, True)
        return value if _is_settled(value) else self._flatten(value, True)

    def flat(self, value: Expr) -> Expr:
        """`value` with operands that are names, constants, shapes, scalars or tuples of those."""
        if self.effects or id(value) in self._outcomes:
            return self._ordered(value, False)
        if type(value) is Call and (type(value.op) is GlobalVar or not isinstance(value.op, Expr)):
            for arg in value.args:
                if not (isinstance(arg, Var) and type(arg.ty) is TensorType) and not _is_plain(arg):
                    break
            else:
                return value
        elif _is_plain(value.tuple_value if type(value) is TupleGetItem else value):
            return value
        return self._flatten(value, False)

    def _flatten(self, root: Expr, bind_root: bool) -> Expr:
        done = self._flattened  # Keeps each expression alive, as ids are reused.
        stack: list[tuple[Any, tuple[Any, ...] | None]] = [(root, None)]
        while stack:
            item, parts = stack.pop()
            if parts is None:
                if id(item) in self._outcomes:
                    done[id(item)] = self._outcomes[id(item)]
                if id(item) in done:
                    continue
                if type(item) is Tuple:
                    self.measured(item.ty)
                parts = _operands(item)
                stack.append((item, parts))
                stack += [(part, None) for part in parts[::-1] if not _is_settled(part)]
                continue
            new = tuple([done[id(part)][1] if id(part) in done else part for part in parts])
            result = self._rebuilt(item, parts, new)
            if item is root and not bind_root:
                return result
            if is_computed(item):
                result = self.emit("lv" if self.dataflow else "gv", result, result.ty, at=item)
                if is_void(result.ty):
                    result = Tuple((), result.ty, at=item)
            if result is not item:
                done[id(item)] = item, result
        return done[id(root)][1] if id(root) in done else root

    def _rebuilt(self, item: Any, old: tuple[Any, ...], new: tuple[Any, ...]) -> Expr:
        if type(item) is SeqExpr:
            self.splice(item.blocks)
            return item.body
        if isinstance(item, Var):  # As in TVM, a value of no use is not kept alive.
            return Tuple((), TupleType(())) if is_void(item.ty) else item
        changed = [(a, b) for a, b in zip(old, new, strict=True) if a is not b]
        if not changed:
            return item  # type: ignore[no-any-return]
        with placed_at(item):
            if type(item) is Tuple:
                return make_tuple(new)
            if type(item) is TupleGetItem:
                return TupleGetItem(new[0], item.index, new[0].ty.fields[item.index])
            if not isinstance(item.op, RelaxOp):
                ty = apply_function(new[0], new[0].ty, new[1:], item.ty_args)
                return Call(new[0], new[1:], ty, item.attrs, item.ty_args)
            if all(a.ty is b.ty and type(a.ty) is TensorType for a, b in changed):
                return Call(item.op, new, item.ty, item.attrs, item.ty_args)
            return item.op.retype(item, new)  # The type may mention an operand, such as a shape.


def _operands(item: Any) -> tuple[Any, ...]:
    kind = type(item)
    if kind is Call and is_computed(item):
        return (item.op, *item.args) if isinstance(item.op, Expr) else tuple(item.args)
    return (
        tuple(item.fields) if kind is Tuple else (item.tuple_value,) if kind is TupleGetItem else ()
    )


def _is_plain(item: object) -> bool:
    """A quick test for the commonest operands that need no flattening."""
    return all(map(_is_settled, item.fields)) if type(item) is Tuple else _is_settled(item)


def _is_settled(item: Any) -> bool:
    if isinstance(item, Var):
        return not is_void(item.ty)
    return type(item) is not Tuple and not is_computed(item)
