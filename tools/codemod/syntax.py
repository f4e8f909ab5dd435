"""Small readers and builders of libcst nodes."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence

import libcst as cst

_EMPTY = cst.Module([])
_SPACE = cst.SimpleWhitespace("")
_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.Integer, cst.Float)


def code(node: cst.CSTNode) -> str:
    return _EMPTY.code_for_node(node)


def dotted(name: str) -> cst.Name | cst.Attribute:
    first, *rest = name.split(".")
    result: cst.Name | cst.Attribute = cst.Name(first)
    for part in rest:
        result = cst.Attribute(result, cst.Name(part))
    return result


def split_attributes(node: cst.BaseExpression) -> tuple[cst.BaseExpression, list[str]]:
    """`a.b.c` as the node `a` and the names `b` and `c`."""
    names = []
    while isinstance(node, cst.Attribute):
        names.append(node.attr.value)
        node = node.value
    return node, names[::-1]


def string(node: cst.CSTNode | None) -> str | None:
    """The value of a plain string literal without escapes."""
    if isinstance(node, cst.SimpleString) and "b" not in node.prefix:
        return node.raw_value
    return None


def is_none(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Name) and node.value == "None"


def is_empty(node: cst.CSTNode) -> bool:
    return is_none(node) or (isinstance(node, cst.List | cst.Tuple) and not node.elements)


def parenthesized(node: cst.BaseExpression) -> cst.BaseExpression:
    if node.lpar:
        return node
    return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def operand(node: cst.BaseExpression) -> cst.BaseExpression:
    """`node`, in parentheses if an operator beside it could bind more tightly."""
    return node if isinstance(node, _ATOMS) else parenthesized(node)


def unbracketed(node: cst.BaseExpression) -> cst.BaseExpression:
    """`node` made valid outside the brackets that allowed it to span several lines."""
    text = code(node)
    if "\n" in text or "\r" in text:
        try:
            ast.parse(text, mode="eval")
        except SyntaxError:
            return parenthesized(node)
    return node


def call(function: cst.BaseExpression, *values: cst.BaseExpression | cst.Arg) -> cst.Call:
    return cst.Call(function, [v if isinstance(v, cst.Arg) else cst.Arg(v) for v in values])


def keyword(name: str, value: cst.BaseExpression) -> cst.Arg:
    return named(cst.Arg(value), name)


def named(argument: cst.Arg, name: str) -> cst.Arg:
    equal = argument.equal if argument.keyword else cst.AssignEqual(_SPACE, _SPACE)
    return argument.with_changes(keyword=cst.Name(name), equal=equal)


def positional(node: cst.Call) -> list[cst.Arg]:
    """The arguments whose position is known: those before any keyword or `*`."""
    known = []
    for item in node.args:
        if item.keyword or item.star:
            break
        known.append(item)
    return known


def argument(node: cst.Call, name: str, position: int | None = None) -> cst.Arg | None:
    """The argument passed as `name=` or at `position`."""
    by_position = positional(node)
    if position is not None and position < len(by_position):
        return by_position[position]
    return next((a for a in node.args if a.keyword and a.keyword.value == name), None)


def value_of(node: cst.Call, name: str, position: int | None = None) -> cst.BaseExpression | None:
    """The value of an argument, unless it is absent or `None`."""
    found = argument(node, name, position)
    return None if found is None or is_none(found.value) else found.value


def replace_argument(node: cst.Call, old: cst.Arg, new: cst.Arg) -> cst.Call:
    return node.with_changes(args=[new if item is old else item for item in node.args])


def rename_keyword(node: cst.Call, old: str, new: str) -> cst.Call:
    found = argument(node, old)
    return replace_argument(node, found, named(found, new)) if found else node


def drop_argument(node: cst.Call, dropped: cst.Arg) -> cst.Call:
    kept = [item for item in node.args if item is not dropped]
    if not kept:
        return node.with_changes(args=[], whitespace_before_args=_SPACE)
    if dropped is node.args[-1]:  # It holds the layout of the closing parenthesis.
        kept[-1] = kept[-1].with_changes(
            comma=dropped.comma, whitespace_after_arg=dropped.whitespace_after_arg
        )
    return node.with_changes(args=kept)


def append_argument(node: cst.Call, added: cst.Arg) -> cst.Call:
    if not node.args:
        return node.with_changes(args=[added])
    *others, last = node.args
    added = added.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
    last = last.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=_SPACE)
    return node.with_changes(args=[*others, last, added])


def name_arguments(node: cst.Call, start: int, names: Sequence[str]) -> cst.Call:
    """Pass the positional arguments from `start` on by the keywords in `names`."""
    moved = positional(node)[start:]
    if not moved or len(moved) > len(names):
        return node
    renamed = [named(item, name) for item, name in zip(moved, names, strict=False)]
    return node.with_changes(args=[*node.args[:start], *renamed, *node.args[start + len(moved) :]])


class _Comments(cst.CSTVisitor):
    def __init__(self) -> None:
        self.found: Counter[str] = Counter()

    def visit_Comment(self, node: cst.Comment) -> None:
        self.found[node.value] += 1


def lost_comments(before: cst.CSTNode, after: Sequence[cst.CSTNode]) -> list[str]:
    """The comments in `before` that are in none of `after`."""
    old, new = _Comments(), _Comments()
    before.visit(old)
    if old.found:
        for node in after:
            node.visit(new)
    return list((old.found - new.found).elements())
