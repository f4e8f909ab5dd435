"""The type of a scalar that no annotation declares. It grows to hold whatever it is given."""

from __future__ import annotations

from functools import partial
from math import inf, prod
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Expr, IntImm, Var
from ...ir.node import Node
from ...ir.numbers.convert import as_prim, cast, const, holds, integer_range, is_exact
from ...ir.numbers.scalar import IF_THEN_ELSE, Cast, Max, Min
from ...ir.site import placed_at
from ...ir.tirx.buffers import store
from ...ir.tirx.nodes import Buffer, BufferStore, Stmt, TensorLoad
from ...ir.types import FLOAT32, FLOAT64, INT32, INT64, PrimType
from ...parser import Binding
from .literals import LARGEST_INT32, arithmetic_of, magnitude, typed_operands, with_operands
from .memory import new_scalar, read_scalar
from .retyping import with_wider_scalars
from .timeline import Timeline

UNKNOWN_TURNS = 1 << 16
"""What a loop with no constant extent is taken to run for, so that plain counters stay int32."""


class Guess:
    """A scalar that took its type from its first value.

    While it `is_literal`, it has held only expressions made of Python's numbers. It is `lossy` if
    32 bits may not have been enough for one of those.
    """

    __slots__ = ("binding", "bound", "cell", "is_literal", "lossy", "meets_64_bits", "stores")

    def __init__(self, cell: Buffer, binding: Binding) -> None:
        self.cell = cell
        self.binding = binding
        self.is_literal = True
        self.lossy = self.meets_64_bits = False
        self.bound: float = 0
        self.stores: list[tuple[BufferStore, Expr]] = []


class _Facts:
    """What an expression is made of. `stated` has the types that it takes from the text."""

    __slots__ = ("bound", "converted", "lossy", "parts", "scalars", "stated")

    def __init__(self) -> None:
        self.stated: set[PrimType] = set()
        self.converted: set[PrimType] = set()
        """The types of the integers that it turns into floats."""
        self.scalars: list[Guess] = []
        self.parts: set[int] = set()
        self.lossy = False
        self.bound: float = 0


class Widths(Timeline):
    def start(self) -> None:
        super().start()
        self.turns: list[float] = []
        """How often each open loop runs."""
        self._literals: dict[int, tuple[Node, float]] = {}
        self._implied: dict[int, Cast] = {}
        self._guesses: dict[int, Guess] = {}
        self._outgrown: dict[int, Guess] = {}
        """By the `id` of a buffer that a wider one has replaced."""
        self._kept_alive: list[Buffer] = []
        self._wider_values: dict[int, Expr] = {}
        """By the `id` of an earlier store to a scalar that has grown, its value in 64 bits."""
        self._to_widen: list[tuple[BufferStore, Expr]] = []
        self._is_widening = False

    # What the makers of expressions report

    def on_literal(self, constant: Node, exact: float) -> None:
        self._literals[id(constant)] = constant, exact

    def exact_value(self, constant: Any) -> float | None:
        known = self._literals.get(id(constant))
        return known and known[1]

    def may_be_negative(self, variable: Any) -> bool:
        if (domain := self.loop_domains.get(id(variable))) is not None:
            return not (type(domain[0]) is IntImm and domain[0].value >= 0)
        return id(variable) in self.let_values or any(variable is each for each in self.params)

    def on_promoted(self, conversion: Any) -> Any:
        self._implied[id(conversion)] = conversion
        value, ty = conversion.value, conversion.ty
        if value.ty.bits == 32 and ty.bits == 64 and ty.lanes == 1 and type(value) is not Var:
            facts = self._facts(value)
            if not facts.stated:
                for guess in facts.scalars:
                    guess.meets_64_bits = True
                if facts.lossy:
                    return cast(self._in_64_bits(value, facts), ty)
        return conversion

    # Scalars

    def scalar_binding(self, cell: Buffer) -> Binding:
        return Binding(partial(self._read, cell), cell)

    def _read(self, cell: Buffer) -> TensorLoad:
        load = read_scalar(cell)
        self.on_computed(load)
        return load

    def new_guess(self, name: str, value: Any) -> Binding:
        initial = as_prim(value)
        if initial.ty.kind == "void":
            raise error("bad-operand", "this call returns nothing to assign").about(value)
        cell = new_scalar(self, initial.ty, name=name)
        guess = self._guesses[id(cell)] = Guess(cell, self.scalar_binding(cell))
        if initial.ty is INT32 or initial.ty is FLOAT32:
            self._store(guess, value, self._facts(initial, value))
        else:
            guess.is_literal = False
            self.emit(store(cell, 0, initial))
        return guess.binding

    def is_literal_scalar(self, value: Any) -> bool:
        """Whether `value` reads a scalar that, in Python, would hold a plain number."""
        guess = self._guesses.get(id(getattr(value, "source", None)))
        return guess is not None and (guess.is_literal or guess.cell.ty.dtype.kind == "bool")

    def update(self, cell: Buffer, value: Any) -> None:
        guess = self._guesses.get(id(cell))
        given = as_prim(value)
        if guess is None or given.ty.lanes != 1 or cell.ty.dtype.lanes != 1:
            self.emit(store(cell, 0, value))
        elif given.ty is guess.cell.ty.dtype and not guess.is_literal:
            self.emit(store(guess.cell, 0, value))
        else:
            facts = self._facts(given, value)
            self._widen(guess, self._needed(guess, given, facts))
            self._store(guess, value, facts)

    def _store(self, guess: Guess, value: Any, facts: _Facts) -> None:
        if facts.stated:
            guess.is_literal = False
        if guess.is_literal:
            guess.lossy |= facts.lossy
            if not as_prim(value).ty.is_float:
                guess.bound = max(guess.bound, self._bound_over_all_turns(guess, value, facts))
                guess.lossy |= guess.bound > LARGEST_INT32
            if guess.lossy and guess.meets_64_bits:
                self._widen(guess, _in_64_bits(guess.cell.ty.dtype))
        statement = store(guess.cell, 0, value)
        if guess.is_literal:
            guess.stores.append((statement, as_prim(value)))
        self.emit(statement)

    def _bound_over_all_turns(self, guess: Guess, value: Any, facts: _Facts) -> float:
        """A scalar that a loop only adds to grows by steps. Any other feedback has no bound."""
        if not self.turns or guess not in facts.scalars:
            return facts.bound
        operands = typed_operands(value)
        steps = [each for each in operands if self._guess_read_by(each) is not guess]
        if len(steps) != 1 or guess in self._facts(steps[0]).scalars:
            return inf if facts.bound > guess.bound else facts.bound
        if getattr(value, "symbol", "") in ("+", "-"):
            return guess.bound + self._facts(steps[0]).bound * prod(self.turns)
        return inf if getattr(value, "symbol", "") in ("*", "<<") else facts.bound

    def _guess_read_by(self, value: Any) -> Guess | None:
        return self._guesses.get(id(value.source)) if type(value) is TensorLoad else None

    def _needed(self, guess: Guess, given: Expr, facts: _Facts) -> PrimType:
        """The type that holds both what the scalar may have, and `given`."""
        kept: PrimType = guess.cell.ty.dtype
        wanted: PrimType = given.ty
        if wanted.is_float and guess.is_literal and not facts.stated:
            has_many_digits = any(ty.bits >= 32 for ty in facts.converted)
            wanted = FLOAT64 if has_many_digits else wanted
        elif wanted.is_float and kept.is_float:
            if all(holds(kept, ty) for ty in facts.stated):
                return kept
        elif not wanted.is_float and kept.kind != "bool":
            # As in NumPy, Python's numbers take the type of what they are combined with.
            if facts.stated:
                fits = all(holds(kept, ty) for ty in facts.stated)
            elif type(given) is IntImm and not kept.is_float:
                fits = integer_range(kept)[0] <= given.value <= integer_range(kept)[1]
            else:
                fits = kept.is_float or kept.bits >= 32 or facts.bound <= integer_range(kept)[1]
            if fits:
                return kept
        if holds(kept, wanted):
            return kept
        fits_anywhere = guess.is_literal and not kept.is_float and facts.stated
        if holds(wanted, kept) or (guess.is_literal and wanted.is_float):
            return wanted if wanted.bits >= kept.bits else FLOAT32
        if fits_anywhere and all(_is_natural(statement.value) for statement, _ in guess.stores):
            return wanted
        for ty in (FLOAT32, FLOAT64) if kept.is_float or wanted.is_float else (INT32, INT64):
            if (holds(ty, kept) and holds(ty, wanted)) or ty is FLOAT64:
                return ty
        problem = error("lossy-update", f"`{guess.cell.name}` is {kept}, and cannot hold {wanted}")
        problem.note("it took its type here", at=guess.cell)
        raise problem.help(f"declare it: `{guess.cell.name}: T.{wanted} = ...`")

    def _widen(self, guess: Guess, ty: PrimType) -> None:
        """Later uses get the new type now. `settled` gives it to the earlier ones."""
        old = guess.cell
        if ty is old.ty.dtype:
            return
        cell = guess.cell = old.replace(ty=old.ty.replace(dtype=ty))
        self._guesses[id(cell)] = self._outgrown[id(old)] = guess
        self._kept_alive.append(old)
        guess.binding.read, guess.binding.target = partial(self._read, cell), cell
        stores, guess.stores = guess.stores, []
        self._to_widen += stores if ty.bits == 64 else ()
        if not self._is_widening:  # One scalar can widen the next, in a chain of any length.
            self._is_widening = True
            try:
                while self._to_widen:
                    statement, value = self._to_widen.pop()
                    if value.ty.bits == 32 and (facts := self._facts(value)).lossy:
                        self._wider_values[id(statement)] = self._in_64_bits(value, facts)
            finally:
                self._is_widening = False

    # Expressions

    def _facts(self, value: Expr, written: Any = None) -> _Facts:
        """`written` is the value before it became a node, if that is known."""
        facts = _Facts()
        if type(value) is IntImm and written is value:  # Such as `T.int32(0)`.
            facts.stated.add(value.ty)
            return facts
        bounds: dict[int, float] = {}
        for part in arithmetic_of(value):
            facts.parts.add(id(part))
            if operands := typed_operands(part):
                bound = magnitude(part, [bounds[id(each)] for each in operands])
                selects = type(part) in (Min, Max) or getattr(part, "op", None) is IF_THEN_ELSE
                facts.lossy |= not selects if part.ty.is_float else bound > LARGEST_INT32
            else:
                bound = self._add_leaf(facts, part)
            facts.bound = bounds[id(part)] = bound
        return facts

    def _add_leaf(self, facts: _Facts, leaf: Any) -> float:
        """Record what `leaf` says of the type, and give a bound on its size."""
        if type(leaf) is IntImm:
            facts.stated.update([] if leaf.ty is INT32 else [leaf.ty])
            return abs(leaf.value)
        if (exact := self.exact_value(leaf)) is not None:
            facts.lossy |= not is_exact(exact, FLOAT32)
            return abs(exact)
        if (guess := self._guess_read_by(leaf)) is not None and guess.is_literal:
            facts.scalars.append(guess)
            facts.lossy |= guess.lossy
            return guess.bound
        domain = self.loop_domains.get(id(leaf), (None,))
        if leaf.ty is INT32 and all(type(each) is IntImm for each in domain):
            return sum(abs(each.value) for each in domain)  # type: ignore[union-attr]
        if id(leaf) not in self._implied:
            facts.stated.add(leaf.ty)
            return inf
        inner = self._facts(leaf.value)
        facts.scalars += inner.scalars
        if leaf.ty.is_float and not leaf.value.ty.is_float:
            facts.converted |= inner.stated if type(leaf.value) is not Var else set()
            facts.lossy |= inner.bound > 1 << 24
        else:
            facts.stated |= inner.stated
        return inner.bound

    def _in_64_bits(self, value: Expr, facts: _Facts) -> Expr:
        ty = _in_64_bits(value.ty)
        for guess in facts.scalars:
            guess.meets_64_bits = True
            if guess.lossy:
                self._widen(guess, _in_64_bits(guess.cell.ty.dtype))

        done: dict[int, Expr] = {}
        for part in arithmetic_of(value):
            if operands := typed_operands(part):
                with placed_at(part):
                    wider = [
                        done[id(x)] if id(x) in done else self._leaf_as(x, ty) for x in operands
                    ]
                done[id(part)] = rebuilt = with_operands(part, wider, ty)
                if getattr(rebuilt, "op", None) is IF_THEN_ELSE:
                    self.on_computed(rebuilt)
        return done[id(value)] if id(value) in done else self._leaf_as(value, ty)

    def _leaf_as(self, leaf: Any, ty: PrimType) -> Expr:
        if (exact := self.exact_value(leaf)) is not None:
            return const(exact, ty)
        converted = cast(leaf.value if id(leaf) in self._implied else leaf, ty)
        if type(converted) is Cast:
            self._implied[id(converted)] = converted
        return converted

    def settled(self, body: Stmt) -> Stmt:
        """`body`, with each scalar in its final type throughout."""
        if not self._outgrown:
            return body
        cells = {key: guess.cell for key, guess in self._outgrown.items()}
        return with_wider_scalars(body, cells, self._guesses, self._implied, self._wider_values)


def _in_64_bits(ty: PrimType) -> PrimType:
    return FLOAT64 if ty.is_float else INT64


def _is_natural(value: Expr) -> bool:
    return type(value) is IntImm and value.value >= 0
