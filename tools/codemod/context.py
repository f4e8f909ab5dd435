"""What every rule is given."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import libcst as cst

from .facts import Facts
from .modules import Surroundings
from .syntax import dotted, split_attributes

Imports = Literal["irloom", "tvm"] | None


@dataclass
class Context:
    """One upgrade of a file or notebook.

    A rule gets a node as it was parsed (`old`), which the facts are about, and the same node with
    its parts already rewritten (`new`).
    """

    facts: Facts
    imports: Imports
    around: Surroundings | None
    # For the script being rewritten, the `T.prim_func` or `T.macro` that makes it one.
    script: cst.BaseExpression | None = None
    reports: dict[cst.CSTNode, list[str]] = field(default_factory=dict)
    converted: set[cst.CSTNode] = field(default_factory=set)  # Calls that became statements.
    rewritten: dict[cst.CSTNode, cst.BaseExpression] = field(default_factory=dict)
    # Imports of single names that need the whole dialect imported beside them, and under what name.
    needs_dialect: set[cst.CSTNode | None] = field(default_factory=set)
    dialect_alias: str | None = None

    @property
    def keeps_names(self) -> bool:
        """Whether other files import from this one, so that what it binds must keep its name."""
        return bool(self.around and self.around.is_imported)

    def report(self, node: cst.CSTNode, message: str) -> None:
        """Tell the user of something that they must convert themselves."""
        self.reports.setdefault(node, []).append(message)

    def spell(self, name: str, like: cst.BaseExpression | None = None) -> cst.Attribute:
        """`T.name`, with `T` written as in `like`, or else as in the script's decorator."""
        like = like or self.script
        assert like is not None
        if isinstance(like, cst.Attribute) and not self.facts.is_export(like):
            module = self.rewritten.get(like.value, like.value)
            start, attributes = split_attributes(module)
            assert isinstance(start, cst.Name)
            return cst.Attribute(dotted(".".join([start.value, *attributes])), cst.Name(name))
        root = self.facts.root(like)
        self.needs_dialect.add(root.origin if root else None)
        self.dialect_alias = self.dialect_alias or self.facts.fresh_name("tirx")
        return cst.Attribute(cst.Name(self.dialect_alias), cst.Name(name))
