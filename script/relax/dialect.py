"""What Python's statements mean in a Relax function."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...ir.data import Attrs
from ...ir.display.diagnostics import Diagnostic
from ...ir.expr import Call, Expr, GlobalVar, Tuple, Var, christen, describe
from ...ir.numbers.arith import if_then_else, to_type, truth
from ...ir.numbers.convert import as_prim
from ...ir.numbers.scalar import And, Or
from ...ir.relax.calls import apply_function, narrow_operand
from ...ir.relax.constants import const
from ...ir.relax.kernels import kernel_type
from ...ir.relax.nodes import DataflowVar, ExternFunc, Function, MatchCast, SeqExpr, VarBinding
from ...ir.relax.op import as_expr, as_type, with_operands
from ...ir.relax.relations import Fit, defined_dims, fit, is_overlooked, restrict, same_type
from ...ir.relax.types import ANY, FuncType, TensorType, is_void, type_text
from ...ir.relax.verify import escaped, is_computed, verify
from ...ir.site import current, here
from ...ir.tirx.nodes import PrimFunc
from ...ir.traversal import walk
from ...ir.types import PrimType
from ...parser import NOTHING, Binding, Body, Dialect, ModuleScope, Syntax, error, warning
from ..meta import MetaVar
from .blocks import Blocks
from .branches import Branches

DATAFLOW = object()
"""What `R.dataflow()` gives."""
_TYPE_ATTRIBUTES = {"shape": "ty.shape", "ndim": "ty.ndim", "struct_info": "ty"}


class RelaxDialect(Dialect):
    language = "a Relax function"
    chooses_without_statements = True
    hooks_language_calls = False
    intercepts = (ast.AugAssign,)

    def start(self) -> None:
        outer = self.enclosing
        self.outer = outer if self.is_nested and isinstance(outer, RelaxDialect) else None
        self.enclosing_module: ModuleScope | None = (
            self.outer.enclosing_module if self.outer else self.module
        )
        if self.outer:
            self.symbols.update(self.outer.symbols)
        self.blocks: Blocks = Blocks(self.outer.blocks if self.outer else None)
        self.bound_values = self.blocks.values
        self.dims: dict[int, Expr] = {}
        """The dimensions that the parameters and the `match_cast`s so far have defined."""
        self.attrs: dict[str, Any] = {}
        self.own_variable: Var | None = None
        self.own_variables: dict[int, Var] = {}
        """For each local function that calls itself, the variable through which it does."""
        self.function_type: FuncType | None = None
        self._member_types: dict[str, Any] = {}
        self._aliased: set[int] = set()
        """The tensors that have two names."""
        self._unnamed_casts: set[Var] = set()
        self._returns: Any = NOTHING
        self._last_bound: tuple[Any, Any] = None, None
        self._declared: list[str] = []
        self._parameters_left = len(self.parameter_names) if self.outer else 0

    # The function

    def dimension(self, value: Any) -> Any:
        """As in TVM, a quoted name among a local function's parameters is its own dimension."""
        outer = self.outer
        quoted = self._parameters_left > 0 and isinstance(value, str)
        if outer and quoted and self.symbols.get(value, NOTHING) is outer.symbols.get(value):
            self.symbols[value] = Var(value, self.quoted_dtype)
            self.set_name(value, self.symbols[value])
        return super().dimension(value)

    def parameter(self, name: str, annotation: object) -> Var:
        self._parameters_left -= 1
        if annotation is NOTHING:
            raise error("missing-annotation", f"`{name}` needs a type").help(
                f'write `{name}: R.Tensor((2, 3), "float32")`, or `{name}: R.Any`'
            )
        ty = as_type(annotation)
        if type(ty) is not PrimType:
            return Var.unchecked(name, ty)
        known = self.symbols.get(name)
        if known is None or (self.outer and known is self.outer.symbols.get(name)):
            known = self.symbols[name] = Var(name, ty)
        return self._same_symbol(known, ty)

    def _same_symbol(self, known: Var, ty: PrimType) -> Var:
        if known.ty is not ty:
            problem = error("dtype-mismatch", f"`{known.name}` is {known.ty}, not {ty}")
            raise problem.note("it is first used here", at=known)
        return known

    def declare(self, parameters: Sequence[Any], returns: Any) -> FuncType:
        self.params = tuple(parameters)
        types = tuple([param.ty for param in parameters])
        self.dims = defined_dims(*types)
        for dim in self.dims.values():
            self.symbols.setdefault(dim.name, dim)  # type: ignore[attr-defined, arg-type]
        self._returns = returns if returns is NOTHING else as_type(returns)
        result = ANY if returns is NOTHING else self._returns
        self.function_type = FuncType.unchecked(types, result, bool(self.options.get("pure", True)))
        if self.outer and all(param.name != self.name for param in parameters):
            self.set_name(self.name, Binding(self._itself))
        return self.function_type

    def _itself(self) -> Var:
        if self.own_variable is None:
            self.own_variable = Var(self.name, self.function_type, at=self.function_type)
        return self.own_variable

    def define(self, body: Body) -> Function:
        known = dict(self.dims)
        body()
        result = self.blocks.result
        if result is None:
            raise error("missing-return", f"`{self.name}` must end with `return`")
        ty = restrict(result.ty, known)
        sequence = SeqExpr.unchecked(self.blocks.finish(), result, ty)
        if self._returns is not NOTHING and fit(self._returns, ty) is not Fit.ALWAYS:
            ty = self._returns
        if self.options.get("private") and "global_symbol" in self.attrs:
            raise error("bad-attribute", 'a private function cannot have a "global_symbol"')
        if not self.outer and not self.options.get("private"):
            self.attrs.setdefault("global_symbol", self.name)
        pure = bool(self.options.get("pure", True))
        function = Function.unchecked(self.params, sequence, ty, pure, Attrs(self.attrs), self.name)
        self.function_type = function.ty
        if self.outer and self.own_variable is not None:
            self.outer.own_variables[id(function)] = self.own_variable
        return function

    def verify(self, function: Function) -> Iterable[Diagnostic]:
        if self.outer:
            return ()  # The outermost function is checked as a whole.
        module = self.module
        found = verify(
            function,
            lambda name: module.definition(name) if module and name in module.functions else None,
        )
        symbol = function.attrs.get("global_symbol", self.name)
        if module and symbol != self.name:
            message = f'in a module, the "global_symbol" of `{self.name}` must be its name'
            found += error("bad-attribute", message, at=function).diagnostics
        return found

    def return_(self, value: object) -> None:
        blocks = self.blocks
        if blocks.result is not None:
            blocks.check_open()
        result = as_expr(() if value is None else value)
        blocks.closed = None
        if blocks.dataflow:  # The result's variables leave the block, as if by `R.output`.
            _make_outputs(part for part in walk(result) if type(part) is DataflowVar)
            blocks.switch(None)
        blocks.result = result = blocks.operand(result)
        blocks.closed = "`return`"
        self.blocks.measured(result.ty)
        if self._returns is not NOTHING and fit(self._returns, result.ty) is Fit.NEVER:
            declared, given = type_text(self._returns), type_text(result.ty)
            warning(
                "type-mismatch", f"`{self.name}` is declared to give {declared}, not {given}"
            ).issue()

    # Bindings

    def bind(self, name: str, value: Any, previous: object) -> Any:
        if not isinstance(value, Expr):
            if isinstance(value, (int, float)):
                value = const(value)
            elif type(value) is tuple and all(map(_is_member, value)):
                value = as_expr(value)
            elif type(value) is PrimFunc:
                problem = error("misplaced", "a kernel cannot be defined in a Relax function")
                raise problem.help("make it a member of the module, and use `R.call_tir`")
            else:
                return value.value if type(value) is MetaVar else value
        elif isinstance(value, Var):
            if self._is_fresh_cast(value):
                christen(value, name)
                return value
            declares = value.name in ("", name) and id(value) not in self.bound_values
            if declares and type(value.ty) is PrimType:
                christen(value, name)
                if name not in self.symbols:
                    self.symbols[name] = value
                    self._declared.append(name)
                return self._same_symbol(self.symbols[name], value.ty)
        elif type(value) is Function and id(value) in self.own_variables:
            own = self.own_variables.pop(id(value))
            self.blocks.add(VarBinding(own, value), self.blocks.dataflow)
            return own
        elif type(value) is Function:
            self._take_in(value)
        blocks = self.blocks
        last, variable = self._last_bound
        # `a = b = f(x)` calls `f` once.
        again = value is last and variable._syntax is here()._syntax and is_computed(value)
        flat = blocks.flat(variable if again else value)
        variable = blocks.emit(name, flat, blocks.measured(flat.ty))
        self._last_bound = value, variable
        if isinstance(flat, Var) and type(flat.ty) is TensorType:
            self._aliased.update((id(flat), id(variable)))
        return variable

    def syntax(self, written: Syntax) -> Any:
        """In NumPy, `x += y` changes the array under all its names. Here it makes a new one."""
        target = written.tree.target
        if isinstance(target, ast.Name) and id(self.value_of(target.id)) in self._aliased:
            message = f"`{target.id}` has another name, which NumPy would update too"
            raise error("ambiguous-assignment", message).help(
                f"write `{target.id} = {target.id} + ...`"
            )
        return written.default()

    def _is_fresh_cast(self, value: object) -> bool:
        """Whether `value` is what `R.match_cast` has just defined, and is yet to be named."""
        return isinstance(value, Var) and not value.name and value in self._unnamed_casts

    def bind_annotated(self, name: str, annotation: object, value: object) -> Any:
        stated = annotation if type(annotation) is TensorType else as_type(annotation)
        if value is NOTHING:
            raise self.unsupported("a declaration without a value")
        if type(value) is Call and (flat := self.blocks.flat(value)) is value:
            # As in TVM, the annotation becomes the type of a call whose operands are names.
            if not same_type(stated, value.ty):
                self._check_annotation(name, stated, value)
                value = Call(value.op, value.args, stated, value.attrs, value.ty_args, at=value)
            return self.blocks.emit(name, value, value.ty)
        if type(value) is Call:
            value = flat
        elif isinstance(value, (int, float)) and type(stated) is PrimType:
            value = to_type(as_prim(value) if type(value) is bool else value, stated)
        bound = self.bind(name, value, None)
        if isinstance(bound, Var):
            self._check_annotation(name, stated, self.bound_values.get(id(bound), bound))
        elif _is_member(bound):
            self._check_annotation(name, stated, as_expr(bound))
        return bound

    def _check_annotation(self, name: str, stated: object, value: Expr) -> None:
        if fit(stated, value.ty) is Fit.NEVER:
            message = f"`{name}` is annotated as {type_text(stated)}, but is {type_text(value.ty)}"
            operands = getattr(value, "args", ())
            if self.is_verified and not is_overlooked(stated, value.ty):
                raise with_operands(error("type-mismatch", message), operands)
            warning("type-mismatch", message).issue()

    def match_cast(self, value: object, ty: Any) -> Var:
        blocks = self.blocks
        operand = blocks.flat(as_expr(value))
        if fit(ty, operand.ty) is Fit.NEVER and fit(operand.ty, ty) is Fit.NEVER:
            message = f"a value of {type_text(operand.ty)} can never be {type_text(ty)}"
            if not is_overlooked(operand.ty, ty):
                raise with_operands(error("type-mismatch", message), [operand])
            warning("type-mismatch", message).issue()
        variable = (DataflowVar if blocks.dataflow else Var)("", ty)
        blocks.add(MatchCast(variable, operand, ty), blocks.dataflow)
        self.dims.update(defined_dims(ty))
        self._unnamed_casts.add(variable)
        return variable

    def discard(self, value: Any) -> None:
        if self._is_fresh_cast(value):
            christen(value, "_")
        elif not isinstance(value, Expr):
            super().discard(value)
        elif not is_void(value.ty):
            message = f"this gives {type_text(value.ty)}, which is not used"
            raise error("unused-value", message).help("assign it to a name, even if that is `_`")
        else:
            self.bind("_", value, None)

    # Blocks

    def _block(self, body: Body) -> Mapping[str, Any]:
        """Parse a block. After it, `n = T.int64()` does not mean an `n` that it declared."""
        outer, self._declared = self._declared, []
        try:
            return body()
        finally:
            for name in self._declared:
                del self.symbols[name]
            self._declared = outer

    def with_(self, context: object, body: Body) -> Mapping[str, Any] | None:
        if context is not DATAFLOW:
            message = f"`with` takes `R.dataflow()` here, not {describe(context)}"
            raise error("unsupported", message).about(context)
        blocks, body.runs_once = self.blocks, True
        blocks.check_open()
        if blocks.dataflow:  # A block inside another is part of it.
            return body()
        blocks.switch(here())
        try:
            bound = self._block(body)
        finally:
            blocks.switch(None)
            if blocks.result is None:
                blocks.closed = None

        def read_local() -> Any:
            cursor: Any = current()
            raise escaped(bound[cursor.syntax.id])

        local = Binding(read_local)
        return {name: local if type(item) is DataflowVar else item for name, item in bound.items()}

    def output(self, variables: Sequence[Any]) -> None:
        blocks = self.blocks
        if not blocks.dataflow:
            raise error("misplaced", "`R.output` belongs at the end of `with R.dataflow():`")
        blocks.check_open()
        for variable in variables:
            if type(variable) is not DataflowVar and not any(
                binding.var is variable for binding in blocks.current()
            ):
                message = f"`R.output` takes this block's variables, not {describe(variable)}"
                raise error("bad-output", message).about(variable)
        _make_outputs(variables)
        blocks.closed = "`R.output`"

    def if_(self, branches: Iterable[tuple[Any, Body]]) -> Mapping[str, Any] | None:
        outer = self.blocks
        if outer.dataflow:
            raise error("misplaced", "a dataflow block cannot hold an `if`").help(
                "end the block before it, or choose elements with `R.where`"
            )
        chain = Branches(outer, self.dims)
        try:
            for condition, body in branches:
                if condition is not None:
                    self.blocks = chain.open(condition)
                self._block(body)
                self.blocks = chain.close(last=condition is None)
        finally:
            self.blocks = outer
        name, value = chain.finish()
        if name is None:
            self.return_(value)
            return None
        return {name: outer.emit(name, value, value.ty)}

    def expand(self, name: str, body: Callable[[], Any], alone: bool) -> Any:
        outer = self.blocks
        inner = self.blocks = Blocks(outer, outer.dataflow)
        try:
            value = body()
            if isinstance(value, Expr) or (type(value) is tuple and all(map(_is_member, value))):
                result = inner.operand(as_expr(value))
                sequence = SeqExpr(inner.finish(), result, result.ty)
                outer.effects += [sequence] if inner.has_effects else []
                return sequence
        finally:
            self.blocks = outer
        outer.splice(inner.finish())
        outer.has_effects |= inner.has_effects
        return value

    # Expressions

    def attribute(self, owner: object, name: str) -> Any:
        if name in _TYPE_ATTRIBUTES and isinstance(owner, Var) and type(owner.ty) is TensorType:
            problem = error("unknown-attribute", f"a tensor has no attribute `{name}`")
            raise problem.help(f"write `{owner.name}.{_TYPE_ATTRIBUTES[name]}`")
        value = super().attribute(owner, name)
        module = self.enclosing_module
        if type(value) is GlobalVar and module and owner is module.reference:
            return GlobalVar(name, self._member_type(module, name))
        return value

    def _member_type(self, module: ModuleScope, name: str) -> Any:
        """As in TVM, a Relax function's inferred result is known only to those that follow it."""
        if name not in self._member_types:
            member = module.declaration(name)
            if isinstance(member, RelaxDialect):
                return member.function_type
            member = module.definition(name)
            if type(member) is PrimFunc:
                self._member_types[name] = kernel_type(member)
            else:
                self._member_types[name] = getattr(member, "ty", None) or ExternFunc(name).ty
        return self._member_types[name]

    def operator(self, symbol: str, left: object, right: object = NOTHING) -> Any:
        result = super().operator(symbol, left, right)
        return left.fields[result.index] if symbol == "[]" and type(left) is Tuple else result

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not isinstance(callee, Expr):
            return super().call(callee, args, kwargs)
        if kwargs:
            raise error("bad-call", "a Relax function takes its arguments by position")
        operands = tuple(map(narrow_operand, args))
        self._take_in(callee, *operands)
        call = Call(callee, operands, apply_function(callee, callee.ty, operands))
        if not getattr(callee.ty, "purity", True):
            self.on_computed(call)
        return call

    def on_computed(self, value: Any) -> None:
        if is_computed(value):
            self.blocks.effects.append(value)

    def _without_effects(self, evaluate: Callable[[], Any]) -> Any:
        count = len(self.blocks.effects)
        value = evaluate()
        for call in self.blocks.effects[count:]:
            del self.blocks.effects[count:]
            problem = error("unsupported", "this would run whatever the condition is", at=call)
            raise problem.help("use an `if` statement")
        return value

    def _take_in(self, *values: Expr) -> None:
        """The module checks that a function from elsewhere still calls what it called there."""
        if module := self.enclosing_module:
            module.borrowed += [(each, here()) for each in values if type(each) is Function]

    def logical(self, keyword: str, left: object, right: Callable[[], Any]) -> Any:
        a, b = truth(left), truth(self._without_effects(right))
        return (And if keyword == "and" else Or)(a, b, a.ty)

    def choose(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if type(condition.ty) is not PrimType:
            raise self.unsupported("a conditional expression on a tensor").help(
                "use an `if` statement, or `R.where`"
            )
        return if_then_else(condition, *map(self._without_effects, (then, otherwise)))


def _is_member(value: object) -> bool:
    if isinstance(value, (tuple, list)):
        return all(map(_is_member, value))
    return isinstance(value, (Expr, int, float, str))


def _make_outputs(variables: Iterable[Any]) -> None:
    """Turn `DataflowVar`s into `Var`s in place: outputs are known only after they are used."""
    for variable in variables:
        object.__setattr__(variable, "__class__", Var)
