"""What is known about the names of a file: where each comes from and what it holds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

import libcst as cst

from .syntax import split_attributes

_MEMBER = re.compile(
    r"(?:(?:tvm|irloom)\.script(?:\.parser|\.ir_builder|\.tvm)?\.(tirx?|relax)"
    r"|tvm\.(tirx|relax)\.script)"
    r"(\..*)?"
)
MAKES_SCRIPT = ("tir.prim_func", "tir.macro", "tir.prim_func()", "tir.macro()")
"""One with `()` was given its arguments in another file."""


def member_of(path: str | None) -> str:
    """A name within a dialect, however it was reached: `tir.block`, `relax.nn.pad` or ``.

    `tir` is the old dialect and `tirx` the new one.
    """
    match = _MEMBER.fullmatch(path) if path else None
    return (match[1] or match[2]) + (match[3] or "") if match else ""


class Kind(Enum):
    """What an expression evaluates to, as far as an assignment cares."""

    SCALAR = auto()
    STRING = auto()
    BUFFER = auto()
    POINTER = auto()  # The result of `T.allocate`.
    SEQUENCE = auto()
    DEFINITION = auto()  # A new variable, which is a scalar wherever its name is used.
    META = auto()  # A `T.meta_var`, which may hold anything.
    OTHER = auto()
    UNKNOWN = auto()


@dataclass(eq=False)
class Variable:
    """One binding of a name."""

    name: str
    kind: Kind = Kind.UNKNOWN
    path: str | None = None  # The dotted name of the imported object that it holds.
    origin: cst.CSTNode | None = None  # The import statement that `path` comes from.
    value: cst.BaseExpression | None = None
    function: cst.FunctionDef | None = None
    results: list[cst.BaseExpression] = field(default_factory=list)  # What `function` returns.
    unaliased: bool = False  # Imported under its own name.
    starred: bool = False  # Imported by `*`.
    is_indirect: bool = False  # Imported through another of the user's files.
    used_as_buffer: bool = False  # Or as a shape: in any case, not as a scalar.
    new_name: str | None = None


@dataclass
class Facts:
    """The result of resolving a file. Nodes are keys by identity."""

    # What a name in another of the user's files comes down to, such as `common.T`.
    elsewhere: Callable[[str], str | None]
    uses: dict[cst.CSTNode, Variable] = field(default_factory=dict)
    definitions: dict[cst.CSTNode, Variable] = field(default_factory=dict)
    kinds: dict[cst.CSTNode, Kind] = field(default_factory=dict)
    # The `prim_func`s and macros of the old dialect, with the name that makes them so.
    scripts: dict[cst.FunctionDef, cst.BaseExpression] = field(default_factory=dict)
    untraced: list[cst.CSTNode] = field(default_factory=list)  # `@T.prim_func`s of unknown `T`.
    unseen: list[cst.Call] = field(default_factory=list)  # `T.prim_func(f)` of unknown `f`.
    calls: list[cst.Call] = field(default_factory=list)
    vector_loads: set[cst.CSTNode] = field(default_factory=set)  # Slices used as values.
    names: set[str] = field(default_factory=set)
    suffixes: Counter[str] = field(default_factory=Counter)
    dialects: set[str] = field(default_factory=set)

    def root(self, node: cst.BaseExpression) -> Variable | None:
        """The variable that a dotted name starts with."""
        return self.uses.get(split_attributes(node)[0])

    def path(self, node: cst.BaseExpression) -> str | None:
        start, attributes = split_attributes(node)
        variable = self.uses.get(start)
        if not (variable and variable.path):
            return None
        path = ".".join([variable.path, *attributes])
        return (self.elsewhere(path) if attributes else None) or path

    def is_export(self, node: cst.Attribute) -> bool:
        """Whether this is another file's own name for something of a script, as `common.T` is."""
        outer = self.path(node.value) or ""
        return self.path(node) != f"{outer}.{node.attr.value}" and bool(outer)

    def member(self, node: cst.BaseExpression) -> str:
        return member_of(self.path(node))

    def callee(self, node: cst.BaseExpression | None) -> str:
        """The member that `node` calls, if it is such a call."""
        return self.member(node.func) if isinstance(node, cst.Call) else ""

    def decorator_name(self, decorator: cst.BaseExpression) -> cst.BaseExpression:
        """What a decorator comes down to, without its aliases and its arguments."""
        decorator = self.follow(decorator)
        return self.follow(decorator.func) if isinstance(decorator, cst.Call) else decorator

    def follow(self, node: cst.BaseExpression) -> cst.BaseExpression:
        """The expression that a name was assigned, through any number of names."""
        while (variable := self.uses.get(node)) and variable.value:
            node = variable.value
        return node

    def fresh_name(self, stem: str) -> str:
        """A name that nothing in the file has."""
        name = stem
        while name in self.names:
            self.suffixes[stem] += 1
            name = f"{stem}_{self.suffixes[stem]}"
        self.names.add(name)
        return name
