"""Rules for single names: renamed members, renamed variables and what is gone."""

from __future__ import annotations

import libcst as cst

from .context import Context
from .facts import Kind, member_of
from .tables import new_name, why_gone


def renames_module(context: Context) -> bool:
    """Whether a bare `tir` can become `tirx`, which it cannot if the file has that name."""
    if context.keeps_names:
        return False
    return "tirx" not in context.facts.names or context.dialect_alias == "tirx"


def name(context: Context, old: cst.Name, new: cst.Name) -> cst.BaseExpression:
    facts = context.facts
    variable = facts.uses.get(old) or facts.definitions.get(old)
    if variable is None:
        return new
    if variable.new_name:
        new = new.with_changes(value=variable.new_name)
    if old not in facts.uses:
        return new
    if variable.kind is Kind.POINTER:
        return cst.Attribute(new, cst.Name("data"))
    member = member_of(variable.path)
    if variable.origin and not variable.value and (reason := why_gone(member)):
        context.report(old, reason)
    if variable.starred or (variable.unaliased and member == "tir" and renames_module(context)):
        return _renamed(new, member)
    return new


def attribute(context: Context, old: cst.Attribute, new: cst.Attribute) -> cst.BaseExpression:
    path = context.facts.path(old) or ""
    member = member_of(path)
    if reason := why_gone(member):
        context.report(old, reason)
    report_python_api(context, old, path)
    if context.facts.is_export(old):
        return new
    renamed = _renamed(new.attr, member)
    return new if renamed is new.attr else new.with_changes(attr=renamed)


def _renamed(node: cst.Name, member: str) -> cst.Name:
    renamed = new_name(member)
    return node.with_changes(value=renamed) if renamed else node


def report_python_api(context: Context, node: cst.CSTNode, path: str) -> None:
    """Report the parts of TVM's Python API that changed along with the script's names."""
    is_import = isinstance(node, cst.ImportAlias)
    if path == "tvm.tir" or (is_import and path.startswith("tvm.tir.")):
        context.report(node, "`tvm.tir` is not TVMScript: port it to `tvm.tirx` and `tvm.s_tir`")
    elif path.startswith("tvm.relax.") and path.endswith("StructInfo"):
        context.report(node, f"`{path}` is not TVMScript: port it to Relax's types")
