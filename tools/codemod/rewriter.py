"""Applies the rules to syntax trees, and sees that no comment is lost on the way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import libcst as cst

from . import names, relax_calls, slices, statements, syntax, tir_calls
from .context import Context, Imports
from .imports import ImportRules
from .modules import Surroundings
from .scopes import resolve
from .strings import Strings
from .tables import STATEMENT_ONLY

_STATEMENT_RULES: dict[type[cst.CSTNode], Any] = {
    cst.Assign: statements.assign,
    cst.AnnAssign: statements.annotated,
    cst.AugAssign: statements.augmented,
    cst.Expr: statements.expression,
}
_PASS_OPTION = "pass `T.prim_func(s_tir=True)` to keep the old meaning"
_NOT_CONVERTED = "were not converted: in them, write `x = value` as `x: T.let = value`"
_LAYOUT = (cst.BaseParenthesizableWhitespace, cst.EmptyLine, cst.Comma, cst.TrailingWhitespace)


def rewrite(
    modules: Sequence[cst.Module], imports: Imports, around: Surroundings | None
) -> tuple[list[cst.Module], dict[cst.CSTNode, list[str]]]:
    """Upgrade modules that share a namespace. Also gives what is left to do, by original node."""
    context = Context(resolve(modules, around), imports, around)
    rewriter = _Rewriter(context)
    noted = {node: list(messages) for node, messages in context.reports.items()}
    upgraded = [module.visit(rewriter) for module in modules]
    if rewriter.imports.choose_script():
        context.reports = {node: list(messages) for node, messages in noted.items()}
        upgraded = [module.visit(rewriter) for module in modules]
    if context.needs_dialect or rewriter.imports.switched:
        # An import depends on what was rewritten below it.
        context.reports = noted
        upgraded = [module.visit(rewriter) for module in modules]
    _report_leftovers(context)
    return upgraded, context.reports


def _report_leftovers(context: Context) -> None:
    facts = context.facts
    unimported = []
    for node in facts.calls:
        member, path = facts.callee(node), facts.path(node.func) or ""
        if member == "tir.allocate" and syntax.value_of(node, "condition", 3):
            context.report(node, "`condition=` of `T.allocate` was removed")
        elif member in STATEMENT_ONLY and node not in context.converted:
            context.report(
                node, f"`T.{member[4:]}` is gone; only a statement of a script can be converted"
            )
        elif not member and path.startswith("tvm.relax."):
            if syntax.argument(node, "out_sinfo") or syntax.argument(node, "sinfo_args"):
                context.report(node, f"`{path}` is not TVMScript: use `out_ty=` or `ty_args=`")
        elif isinstance(node.func, cst.Attribute) and node.func.attr.value == "block":
            start = node.func.value
            if isinstance(start, cst.Name) and start.value == "T" and start not in facts.uses:
                unimported.append(node)
        for item in node.args:
            if facts.member(item.value) == "tir.prim_func":
                context.report(item, f"{_PASS_OPTION}; the functions it gets {_NOT_CONVERTED}")
    for call in facts.unseen:
        context.report(call, f"the functions that reach this call {_NOT_CONVERTED}")
    for decorator in facts.untraced:
        message = "this decorator cannot be traced to its import, so the function was not upgraded"
        context.report(decorator, f"{message}: import its language in this file and retry")
    if unimported:
        context.report(
            unimported[0], "`T` is not imported: add `from tvm.script import tir as T` and retry"
        )


class _Rewriter(cst.CSTTransformer):
    def __init__(self, context: Context) -> None:
        self.context = context
        self.strings = Strings(context)
        self.imports = ImportRules(context)
        self.outer_scripts: list[cst.BaseExpression | None] = []
        self.open_graphs: list[cst.FunctionDef] = []
        # For each open statement, the comments that were in syntax that a rule dropped.
        self.orphans: list[list[str]] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.BaseStatement):
            self.orphans.append([])
        if isinstance(node, cst.FunctionDef):
            self.outer_scripts.append(self.context.script)
            self.context.script = self.context.facts.scripts.get(node)
            if relax_calls.is_graph(self.context, node):
                self.open_graphs.append(node)
        return not isinstance(node, (*_LAYOUT, cst.Import, cst.ImportFrom))

    def on_visit_attribute(self, node: cst.CSTNode, attribute: str) -> None:
        """Skips libcst's search for per-attribute hooks."""

    def on_leave_attribute(self, original_node: cst.CSTNode, attribute: str) -> None:
        """Skips libcst's search for per-attribute hooks."""

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        old, new = original_node, updated_node
        result = self._apply(old, new)
        nodes = list(result) if isinstance(result, Sequence) else [result]
        if nodes[0] is not new or len(nodes) > 1:
            self.orphans[-1] += syntax.lost_comments(new, nodes)
            if isinstance(old, cst.Name | cst.Attribute):
                self.context.rewritten[old] = nodes[0]
        if isinstance(old, cst.FunctionDef):
            self.context.script = self.outer_scripts.pop()
            if self.open_graphs and self.open_graphs[-1] is old:
                self.open_graphs.pop()
        if isinstance(old, cst.BaseStatement) and (comments := self.orphans.pop()):
            lines = [cst.EmptyLine(comment=cst.Comment(comment)) for comment in comments]
            nodes[0] = nodes[0].with_changes(leading_lines=[*nodes[0].leading_lines, *lines])
        return nodes[0] if len(nodes) == 1 else cst.FlattenSentinel(nodes)

    def _apply(self, old: cst.CSTNode, new: Any) -> Any:
        context = self.context
        match old:
            case cst.Name():
                return names.name(context, old, new)
            case cst.Attribute(attr=cst.Name("struct_info")) if self.open_graphs:
                return new.with_changes(attr=cst.Name("ty"))
            case cst.Attribute():
                return self.imports.attribute(old, names.attribute(context, old, new))
            case cst.Call():
                return self._call(old, new)
            case cst.Subscript() if context.script and old in context.facts.vector_loads:
                return slices.as_load(context, old, new)
            case cst.Subscript():
                return tir_calls.subscript(context, old, new)
            case cst.SimpleString():
                return self.strings.literal(old, new)
            case cst.FormattedStringText():
                return self.strings.fragment(old, new)
            case cst.Decorator() if context.facts.member(old.decorator) == "tir.prim_func":
                called = tir_calls.with_s_tir(context, old.decorator, cst.Call(new.decorator))
                return new.with_changes(decorator=called)
            case cst.Import() | cst.ImportFrom():
                return self.imports.statement(old, new)
            case cst.SimpleStatementLine() if len(old.body) == 1 < len(new.body):
                # An import that was split gets a line for each part.
                others = [cst.SimpleStatementLine([small]) for small in new.body[1:]]
                return [new.with_changes(body=new.body[:1]), *others]
            case cst.With() if context.script:
                return statements.with_(context, old, new)
        if context.script and (rule := _STATEMENT_RULES.get(type(old))):
            return rule(context, old, new)
        return new

    def _call(self, old: cst.Call, new: cst.Call) -> cst.BaseExpression:
        dialect, _, name = self.context.facts.callee(old).partition(".")
        if dialect == "tir":
            result = tir_calls.call(self.context, name, old, new)
            return result if result is new else result.with_changes(lpar=new.lpar, rpar=new.rpar)
        if self.context.script:
            tir_calls.method(self.context, old)
        return relax_calls.call(self.context, name, old, new) if dialect == "relax" else new
