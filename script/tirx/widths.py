"""The type of a scalar that no annotation declares. It grows to hold whatever it is given."""

from __future__ import annotations

from functools import partial
from math import inf, prod
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Expr, FloatImm, IntImm, Var
from ...ir.node import Node
from ...ir.numbers.convert import as_prim, cast, const, holds, integer_range, is_exact
from ...ir.numbers.scalar import IF_THEN_ELSE, Add, Cast, Max, Min, Mul, Sub
from ...ir.site import placed_at
from ...ir.tirx.buffers import store
from ...ir.tirx.nodes import Buffer, BufferStore, Stmt, TensorLoad
from ...ir.types import FLOAT32, FLOAT64, INT32, INT64, PrimType
from ...parser import Binding
from .builder import Domains
from .literals import LARGEST_INT32, arithmetic_of, magnitude, typed_operands, with_operands
from .memory import new_scalar, read_scalar
from .retyping import with_wider_scalars
from .timeline import Timeline

UNKNOWN_TURNS = 1 << 16
"""The iterations assumed for a loop of unknown length: so few that plain counters stay int32."""


class Guess:
    """A scalar that took its type from its first value.

    While it `is_literal`, it has held only expressions made of Python's numbers. It is `lossy` if
    32 bits may not have been enough for one of those.
    """

    is_literal = True
    lossy = meets_64_bits = grows = False
    bound: float = 0

    def __init__(self, cell: Buffer, binding: Binding) -> None:
        self.cell = cell
        self.binding = binding
        self.feeds: list[Guess] = []
        """The literal scalars that have been computed from it, which grow with it."""
        self.sources: set[Guess] = set()
        """The scalars from which a loop computes it, directly or not."""
        self.stores: list[tuple[BufferStore, Expr]] = []


class _Facts:
    """Facts that decide an expression's width. `stated` has the types written in the text."""

    __slots__ = ("bound", "converted", "loses_sign", "lossy", "scalars", "stated")

    def __init__(self) -> None:
        self.stated: set[PrimType] = set()
        self.converted: set[PrimType] = set()
        """The types of the integers that it turns into floats."""
        self.scalars: list[Guess] = []
        self.loses_sign = False
        """Whether an element of a signed array is made unsigned."""
        self.lossy = False
        self.bound: float = 0


class Widths(Timeline):
    def start(self) -> None:
        super().start()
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

    # The hooks of `Listener`

    def on_literal(self, constant: Node, exact: float) -> None:
        self._literals[id(constant)] = constant, exact

    def exact_value(self, constant: object) -> float | None:
        known = self._literals.get(id(constant))
        return known and known[1]

    def may_be_negative(self, variable: object) -> bool:
        if (domain := self.loop_domains.get(id(variable))) is not None:
            return not (type(domain[0]) is IntImm and domain[0].value >= 0)
        return id(variable) in self.let_values or any(variable is each for each in self.params)

    def on_promoted(self, conversion: Any) -> Any:
        self._implied[id(conversion)] = conversion
        value, ty = conversion.value, conversion.ty
        is_wider = ty.bits == 64 or (ty.is_float and value.ty.kind == "uint")
        if value.ty.bits == 32 and is_wider and ty.lanes == 1 and type(value) is not Var:
            facts = self._facts(value)
            if facts.loses_sign and isinstance(value, Add | Sub | Mul):
                return cast(self._in_64_bits(value, facts), ty)
            if not facts.stated and ty.bits == 64:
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

    def new_guess(self, name: str, value: object) -> Binding:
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

    def is_python_number(self, value: object) -> bool:
        """Whether `value` reads a scalar that, in Python, would hold a plain number."""
        guess = self._guesses.get(id(getattr(value, "source", None)))
        return guess is not None and (guess.is_literal or guess.cell.ty.dtype.kind == "bool")

    def update(self, cell: Buffer, value: object) -> None:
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

    def _store(self, guess: Guess, value: object, facts: _Facts) -> None:
        if facts.stated:
            guess.is_literal = False
        if guess.is_literal and guess.cell.ty.dtype.bits == 32:
            given = as_prim(value)
            for each in facts.scalars:
                each.feeds.append(guess)
            if self.open_loops:
                guess.sources.update(*({each, *each.sources} for each in facts.scalars))
            if given.ty.is_float:
                is_inexact = guess in guess.sources and not _is_counting(given)
                guess.lossy |= facts.lossy
            else:
                is_inexact = self._outgrows_int32(guess, given, facts)
            if is_inexact or (guess.lossy and guess.meets_64_bits):
                guess.lossy = True
                self._widen(guess, _in_64_bits(guess.cell.ty.dtype))
                value = self._in_64_bits(given, facts) if given.ty.bits == 32 else value
        elif guess.is_literal and facts.lossy and as_prim(value).ty.bits == 32:
            value = self._in_64_bits(as_prim(value), facts)
        statement = store(guess.cell, 0, value)
        if guess.is_literal:
            guess.stores.append((statement, as_prim(value)))
        self.emit(statement)

    def _outgrows_int32(self, guess: Guess, value: Expr, facts: _Facts) -> bool:
        """Update the scalar's bound, and say whether loops of known lengths can overflow it."""
        counts = [*map(_turns, self.open_loops)]
        turns = prod(counts)
        first, lossy = facts.bound, facts.lossy
        if self.open_loops:
            is_sum = first > max((each.bound for each in facts.scalars), default=first)
            guess.grows |= is_sum or any(each.grows for each in facts.scalars)
        guess.bound = max(guess.bound, first)
        if guess in guess.sources:
            again = self._facts(value)
            lossy |= again.lossy
            if any(each is not guess and guess in each.sources for each in facts.scalars):
                # As in `a, b = b, a + b`.
                guess.bound *= 2.0 ** min(turns, 99) if guess.grows else 1
            elif getattr(value, "symbol", "") in ("+", "-") and len(facts.scalars) == 1:
                guess.bound += (again.bound - first) * (turns - 1)
            elif again.bound > first:
                guess.bound = first * (again.bound / max(first, 1)) ** min(turns - 1, 31)
        guess.lossy |= lossy or guess.bound > LARGEST_INT32
        return guess.lossy and UNKNOWN_TURNS not in counts and type(value) is not IntImm

    def _guess_read_by(self, value: object) -> Guess | None:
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
        narrow = guess.cell.ty.dtype
        growing = [guess] if ty is not narrow else []
        for each in growing:
            if each.cell.ty.dtype is narrow and (each is guess or each.is_literal):
                self._replace_cell(each, ty)
                growing += each.feeds if guess.is_literal and ty is _in_64_bits(narrow) else ()
                each.feeds = []

    def _replace_cell(self, guess: Guess, ty: PrimType) -> None:
        old = guess.cell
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

    def _facts(self, value: Expr, written: object = None) -> _Facts:
        """`written` is the value before it became a node, if that is known."""
        facts = _Facts()
        if type(value) is IntImm and written is value:  # Such as `T.int32(0)`.
            facts.stated.add(value.ty)
            return facts
        bounds: dict[int, float] = {}
        for part in arithmetic_of(value):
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
            source = leaf.value
            is_element = type(source) is TensorLoad and id(source.source) not in self._guesses
            facts.loses_sign |= is_element and (source.ty.kind, leaf.ty.kind) == ("int", "uint")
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
        """`body`, in Python's order, and with each scalar in its final type throughout."""
        if not self._outgrown:
            return self.in_order(body, {})
        cells = {key: guess.cell for key, guess in self._outgrown.items()}
        body = self.in_order(body, cells)
        return with_wider_scalars(body, cells, self._guesses, self._implied, self._wider_values)


def _turns(domains: Domains | None) -> float:
    if domains is None:
        return UNKNOWN_TURNS
    return prod(abs(n.value) if type(n) is IntImm else UNKNOWN_TURNS for _, n in domains)


def _in_64_bits(ty: PrimType) -> PrimType:
    return FLOAT64 if ty.is_float else INT64


def _is_counting(value: Expr) -> bool:
    """Whether it adds or subtracts a whole number, which a float does exactly."""
    steps = [each for each in typed_operands(value) if type(each) is FloatImm]
    return isinstance(value, Add | Sub) and any(step.value.is_integer() for step in steps)


def _is_natural(value: Expr) -> bool:
    return type(value) is IntImm and value.value >= 0
