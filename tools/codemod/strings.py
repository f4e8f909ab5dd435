"""Rules for string literals: attribute keys, operator names, dtypes and targets."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from ...ir.traversal import reachable
from ...script.old_spellings import new_dtype
from . import targets
from .context import Context
from .facts import Facts
from .syntax import argument, string

_ATTRIBUTES = ("tir.func_attr", "tir.block_attr")
_OPERATOR_ARGUMENT = {"tir.call_intrin": "func_name", "tir.Call": "op"}
_PROSE = ("tir.block", "relax.str", "relax.print")


class Strings:
    """Decides about each literal by where its value ends up, which may be far from it."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.prefixed: set[cst.CSTNode] = set()  # Where `tir.` names something of TVM's.
        self.prose: set[cst.CSTNode] = set()  # Where a dtype's name is only a word.
        self.targets: set[cst.CSTNode] = set()
        self.has_dtypes = not context.facts.dialects.isdisjoint({"tir", "relax"})
        for node in context.facts.calls:
            self._note(node)

    def _note(self, node: cst.Call) -> None:
        facts = self.context.facts
        member = facts.member(node.func)
        method = node.func.attr.value if isinstance(node.func, cst.Attribute) else None
        if member in _PROSE or (isinstance(node.func, cst.Name) and node.func.value == "print"):
            self.prose.update(item.value for item in node.args)
        elif node.args and (
            member in _ATTRIBUTES
            or (method in ("with_attr", "with_attrs") and "tir" in facts.dialects)
        ):
            self.prefixed.update(map(_first_text, _keys(facts, node.args[0].value)))
        elif targets.takes_targets(facts, node):
            self.targets.update(item.value for item in node.args)
        elif member in _OPERATOR_ARGUMENT and (
            operator := argument(node, _OPERATOR_ARGUMENT[member], 1)
        ):
            self._note_operator(operator.value)

    def _note_operator(self, node: cst.BaseExpression) -> None:
        facts = self.context.facts
        value = facts.follow(node)
        if isinstance(value, cst.Call) and value.args:  # `Op.get("tir.exp")`
            value = facts.follow(value.args[0].value)
        text = _first_text(value)
        self.prefixed.add(text)
        if string(text) == "tir.ret":
            self.context.report(node, "the operator `tir.ret` is gone: write `return`")
        elif not isinstance(text, cst.SimpleString | cst.FormattedStringText):
            self.context.report(node, "if this operator's name starts with `tir.`, make it `tirx.`")

    def _new_text(self, node: cst.CSTNode, text: str) -> str:
        if node in self.prefixed and text.startswith("tir."):
            return "tirx" + text[3:]
        return (self.has_dtypes and node not in self.prose and new_dtype(text)) or text

    def literal(self, old: cst.SimpleString, new: cst.SimpleString) -> cst.BaseExpression:
        if old in self.targets and (options := targets.as_dict(old)):
            return options
        text = string(old)
        if not text or (changed := self._new_text(old, text)) == text:
            return new
        return new.with_changes(value=new.value.replace(text, changed, 1))

    def fragment(
        self, old: cst.FormattedStringText, new: cst.FormattedStringText
    ) -> cst.FormattedStringText:
        changed = self._new_text(old, old.value)
        return new if changed == old.value else new.with_changes(value=changed)


def _keys(facts: Facts, attributes: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    """An expression that builds a dictionary or is one key, and those that give it its keys."""
    found = reachable([attributes], lambda node: _merged_from(facts, facts.follow(node)))
    return map(facts.follow, found)


def _merged_from(facts: Facts, node: cst.BaseExpression) -> list[cst.BaseExpression]:
    match node:
        case cst.Dict():
            return [x.key if isinstance(x, cst.DictElement) else x.value for x in node.elements]
        case cst.BinaryOperation(operator=cst.BitOr()):
            return [node.left, node.right]
        case cst.IfExp():
            return [node.body, node.orelse]
        case cst.Call():
            results = helper.results if (helper := facts.uses.get(node.func)) else []
            return [*results, *(item.value for item in node.args if not item.keyword)]
    return []


def _first_text(node: cst.BaseExpression) -> cst.CSTNode:
    """The literal that a string starts with."""
    while isinstance(node, cst.BinaryOperation | cst.ConcatenatedString):
        node = node.left
    if isinstance(node, cst.FormattedString) and node.parts:
        return node.parts[0]
    return node
