"""Writes LLVM IR as text, which is many times quicker than building `llvmlite.ir` objects.

Every name in the text is made here. Nothing that a user wrote appears in it.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...ir.numbers.ieee import to_float32

_FLOAT_SUFFIXES = {"half": "f16", "float": "f32", "double": "f64"}
_LONGEST_BLOCK = 200
"""Instruction selection takes more than linear time in the length of a block."""


class Module:
    """Functions, the declarations that they need, and metadata."""

    def __init__(self) -> None:
        self._functions: list[Function] = []
        self._defined: set[str] = set()
        self._globals: dict[str, str] = {}
        self._metadata: dict[str, str] = {}

    def function(self, name: str, result: str, *params: str, exported: bool = False) -> Function:
        """Start a function. A parameter is a type, perhaps followed by attributes."""
        function = Function(self, name, result, params, exported)
        self._functions.append(function)
        self._defined.add(name)
        return function

    def declare(self, name: str, line: str) -> None:
        """Add the top-level `line`, unless `name` has one or is a function of this module."""
        self._globals.setdefault(name, line)

    def metadata(self, *items: str) -> str:
        return self._metadata.setdefault(", ".join(items), f"!{len(self._metadata)}")

    def loop_id(self, hint: str, *values: str) -> str:
        """A node that lists itself first, as LLVM wants for each loop."""
        item = self.metadata(f'!"llvm.loop.{hint}"', *values)
        return self.metadata(f"!{len(self._metadata)}", item)

    def __str__(self) -> str:
        lines = [line for name, line in self._globals.items() if name not in self._defined]
        lines += map(str, self._functions)
        lines += (f"{name} = !{{{items}}}" for items, name in self._metadata.items())
        return "\n".join(lines)


class Function:
    """Instructions are appended to the open block, whose label is `block`."""

    def __init__(
        self, module: Module, name: str, result: str, params: Sequence[str], exported: bool
    ) -> None:
        self.module = module
        self.params = [Value(self, p.split()[0], f"%p{i}") for i, p in enumerate(params)]
        self.block = "entry"
        self.prologue: list[str] = []
        """Instructions that run before all others."""
        listed = ", ".join(f"{param} %p{i}" for i, param in enumerate(params))
        linkage = "" if exported else "internal "
        self._head = f"define {linkage}{result} @{name}({listed}) nounwind {{\nentry:"
        self._lines: list[str] = []
        self._block_start = self._serial = 0

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, element: str, instruction: str, lanes: int = 1) -> Value:
        self._serial += 1
        name = f"%v{self._serial}"
        self._lines.append(f"{name} = {instruction}")
        return Value(self, element, name, lanes)

    def constant(self, element: str, number: float, lanes: int = 1) -> Value:
        if element == "ptr":
            text = f"inttoptr (i64 {number} to ptr)" if number else "null"
        elif element in _FLOAT_SUFFIXES:
            number = to_float32(number) if element == "float" else number
            text = f"0x{struct.pack('>d', number).hex()}"
        else:
            text = str(int(number))
        return Value(self, element, text if lanes == 1 else f"splat ({element} {text})", lanes)

    def stack(self, ty: str, align: int = 8) -> Value:
        """Room for one `ty` in the function's frame."""
        name = f"%{self.label()}"
        self.prologue.append(f"{name} = alloca {ty}, align {align}")
        return Value(self, "ptr", name)

    def variable(self, element: str) -> Variable:
        """A mutable scalar that starts as zero."""
        pointer = self.stack(element)
        self.prologue.append(f"store {element} zeroinitializer, {pointer}")
        return Variable(pointer, element)

    def call(
        self, result: str, target: str | Value, *args: Value, lanes: int = 1, traits: str = ""
    ) -> Value:
        """Call a pointer, or a function by name, which is declared if need be."""
        ty = type_name(result, lanes)
        if isinstance(target, str):
            types = ", ".join(arg.type for arg in args)
            self.module.declare(target, f"declare {ty} @{target}({types}) nounwind {traits}")
        callee = f"@{target}" if isinstance(target, str) else target.name
        instruction = f"call {ty} {callee}({', '.join(map(str, args))})"
        if result != "void":
            return self.let(result, instruction, lanes)
        self.do(instruction)
        return Value(self, "void", "")

    def label(self) -> str:
        self._serial += 1
        return f"b{self._serial}"

    def start(self, label: str) -> None:
        """Open a block. The one before must have ended."""
        self._lines.append(f"{label}:")
        self.block, self._block_start = label, len(self._lines)

    def jump(self, label: str, then_start: str | None = None) -> None:
        """End the block with a jump, and open `then_start`, or else an unreachable block."""
        self.do(f"br label %{label}")
        self.start(then_start or self.label())

    def enter(self, label: str) -> None:
        """Run on into the block `label`."""
        self.jump(label, label)

    def split_if_long(self) -> None:
        if len(self._lines) - self._block_start > _LONGEST_BLOCK:
            self.enter(self.label())

    def require(self, condition: Value, otherwise: str, likely: bool = False) -> None:
        """Go on if `condition` holds, and jump to `otherwise` if not."""
        onward, weights = self.label(), ""
        if likely:
            weights = ", !prof " + self.module.metadata('!"branch_weights"', "i32 2000", "i32 1")
        self.do(f"br {condition}, label %{onward}, label %{otherwise}{weights}")
        self.start(onward)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        after = self.label()
        self.require(condition, after)
        yield
        self.enter(after)

    def open_loop(self, start: Value, stop: Value) -> CountedLoop:
        return CountedLoop(self, start, stop)

    def __str__(self) -> str:
        return "\n".join([self._head, *self.prologue, *self._lines, "}"])


class CountedLoop:
    """`for index in range(start, stop)`. Write the body, then `close` it."""

    def __init__(self, function: Function, start: Value, stop: Value) -> None:
        self._function, self._stop = function, stop
        self._body, self.next, self.after = function.label(), function.label(), function.label()
        function.require(start.compare("slt", stop), self.after)
        before = function.block
        function.enter(self._body)
        self._stepped = Value(function, "i64", f"%{function.label()}")
        sources = f"[{start.name}, %{before}], [{self._stepped.name}, %{self.next}]"
        self.index = function.let("i64", f"phi i64 {sources}")

    def close(self, copies: int | None = None) -> None:
        """`copies` says how far to unroll it. By default LLVM decides."""
        function, hints = self._function, ""
        if copies is not None:
            hint = ("unroll.disable",) if copies == 1 else ("unroll.count", f"i32 {copies}")
            hints = f", !llvm.loop {function.module.loop_id(*hint)}"
        function.enter(self.next)
        function.do(f"{self._stepped.name} = add nsw {self.index}, 1")
        more = self._stepped.compare("slt", self._stop)
        function.do(f"br {more}, label %{self._body}, label %{self.after}{hints}")
        function.start(self.after)


def type_name(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


class Value:
    """A scalar, or `lanes` of them. Its methods append instructions, and also take numbers."""

    __slots__ = ("element", "function", "lanes", "name", "type")

    def __init__(self, function: Function, element: str, name: str, lanes: int = 1) -> None:
        self.function, self.element, self.name, self.lanes = function, element, name, lanes
        self.type = type_name(element, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def is_float(self) -> bool:
        return self.element in _FLOAT_SUFFIXES

    @property
    def suffix(self) -> str:
        """How the names of intrinsics spell the type."""
        element = _FLOAT_SUFFIXES.get(self.element, self.element)
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def like(self, other: Value | float) -> Value:
        if isinstance(other, Value):
            return other
        return self.function.constant(self.element, other, self.lanes)

    def binary(self, opcode: str, other: Value | float) -> Value:
        instruction = f"{opcode} {self}, {self.like(other).name}"
        return self.function.let(self.element, instruction, self.lanes)

    def __add__(self, other: Value | float) -> Value:
        return self.binary("fadd" if self.is_float else "add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self.binary("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self.binary("fmul" if self.is_float else "mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.binary("fdiv", other)

    def __and__(self, other: Value | int) -> Value:
        return self.binary("and", other)

    def __or__(self, other: Value | int) -> Value:
        return self.binary("or", other)

    def __lshift__(self, other: Value | int) -> Value:
        return self.binary("shl", other)

    def __rshift__(self, other: Value | int) -> Value:
        """Keeps the sign."""
        return self.binary("ashr", other)

    def compare(self, predicate: str, other: Value | float) -> Value:
        opcode = "fcmp" if self.is_float else "icmp"
        instruction = f"{opcode} {predicate} {self}, {self.like(other).name}"
        return self.function.let("i1", instruction, self.lanes)

    def replaced(self, condition: Value, other: Value | float) -> Value:
        """`other` where `condition` holds, and this elsewhere."""
        instruction = f"select {condition}, {self.like(other)}, {self}"
        return self.function.let(self.element, instruction, self.lanes)

    def convert(self, opcode: str, element: str) -> Value:
        if element == self.element:
            return self
        instruction = f"{opcode} {self} to {type_name(element, self.lanes)}"
        return self.function.let(element, instruction, self.lanes)

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        operands = map(self.like, others)
        name = f"llvm.{name}.{self.suffix}"
        return self.function.call(self.element, name, self, *operands, lanes=self.lanes)

    def broadcast(self, lanes: int) -> Value:
        ty, let = type_name(self.element, lanes), self.function.let
        first = let(self.element, f"insertelement {ty} poison, {self}, i64 0", lanes)
        mask = f"<{lanes} x i32> zeroinitializer"
        return let(self.element, f"shufflevector {first}, {ty} poison, {mask}", lanes)

    def at(self, index: Value | int, element: str = "i64", flags: str = "") -> Value:
        """This pointer moved on by `index` elements, which are 64-bit words unless said."""
        offset = index if isinstance(index, Value) else self.function.constant("i64", index)
        instruction = f"getelementptr {flags}{element}, {self}, {offset}"
        return self.function.let("ptr", instruction, offset.lanes)

    def load(self, element: str = "i64", lanes: int = 1, suffix: str = "") -> Value:
        instruction = f"load {type_name(element, lanes)}, {self}{suffix}"
        return self.function.let(element, instruction, lanes)

    def store(self, value: Value, suffix: str = "") -> None:
        self.function.do(f"store {value}, {self}{suffix}")


class Variable:
    """A scalar on the stack, which the optimiser moves to a register."""

    __slots__ = ("element", "pointer")

    def __init__(self, pointer: Value, element: str) -> None:
        self.pointer, self.element = pointer, element

    def get(self) -> Value:
        return self.pointer.load(self.element)

    def set(self, value: Value | int) -> None:
        if not isinstance(value, Value):
            value = self.pointer.function.constant(self.element, value)
        self.pointer.store(value)
