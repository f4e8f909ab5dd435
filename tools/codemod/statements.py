"""Rules for the statements of old `prim_func`s and macros."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import libcst as cst

from . import syntax
from .context import Context
from .facts import Kind
from .kinds import LETS, opens_no_scope, pairs

Small = cst.BaseSmallStatement
_POINTER_TYPES = ("tir.handle", "tir.Ptr")


def _is_let(context: Context, target: cst.BaseExpression, value: cst.BaseExpression) -> bool:
    if not isinstance(target, cst.Name):
        return False
    kind = context.facts.kinds[value]
    if kind is Kind.UNKNOWN:  # A parameter of a macro, say: only its uses tell.
        source = context.facts.uses.get(value)
        return not (
            context.facts.definitions[target].used_as_buffer or (source and source.used_as_buffer)
        )
    return kind in (Kind.SCALAR, Kind.STRING)


def _let(
    context: Context,
    target: cst.BaseExpression,
    value: cst.BaseExpression,
    declared: cst.BaseExpression | None = None,
) -> cst.AnnAssign:
    annotation: cst.BaseExpression = context.spell("let")
    if declared:
        annotation = cst.Subscript(annotation, [cst.SubscriptElement(cst.Index(declared))])
    return cst.AnnAssign(cst.ensure_type(target, cst.Name), cst.Annotation(annotation), value)


def _binding(
    context: Context, target: cst.BaseExpression | None, old: cst.Call, new: cst.Call
) -> Small | None:
    """The statement for a call that binds `target` in another way in 0.27, if this is one."""
    member = context.facts.callee(old)
    if context.facts.kinds[old] is Kind.POINTER:
        new = syntax.name_arguments(new, 2, ("scope", "condition", "annotations"))
        if condition := syntax.argument(new, "condition"):
            new = syntax.drop_argument(new, condition)
        new = syntax.rename_keyword(new, "extents", "shape")
        new = new.with_changes(func=context.spell("alloc_buffer", old.func))
    elif member in ("tir.Buffer", "tir.buffer_decl") and syntax.value_of(old, "data", 2):
        new = new.with_changes(func=context.spell("decl_buffer", old.func))
    elif member in LETS and not syntax.value_of(old, "body", 2):
        return _let_statement(context, target, old, new)
    elif member != "tir.decl_buffer":
        return None
    context.converted.add(old)
    if target is None:
        return cst.Expr(new)
    return cst.Assign([cst.AssignTarget(cst.ensure_type(target, cst.Name))], new)


def _let_statement(
    context: Context, target: cst.BaseExpression | None, old: cst.Call, new: cst.Call
) -> Small | None:
    if context.facts.callee(old) == "tir.let":
        variable, declared = syntax.value_of(new, "v", 0), None
        value = syntax.value_of(new, "value", 1)
    else:
        variable = syntax.value_of(new, "var")
        declared = syntax.value_of(new, "type_annotation", 1)
        value = syntax.value_of(new, "value", 0)
    if value is None:
        return None
    context.converted.add(old)
    if variable or target is None:
        keywords = [syntax.keyword("var", variable)] if variable else []
        value = syntax.call(context.spell("bind", old.func), value, *keywords)
    if target is None:
        return cst.Expr(value)
    return _let(context, target, syntax.unbracketed(value), declared)


def assign(context: Context, old: cst.Assign, new: cst.Assign) -> Small:
    targets = [item.target for item in old.targets]
    if len(targets) > 1:
        if any(_is_let(context, target, old.value) for target in targets):
            context.report(old, "write each name of a chained assignment as `name: T.let = value`")
        return new
    target, new_target = targets[0], new.targets[0].target
    if isinstance(target, cst.Tuple | cst.List):
        value = _unpacked(context, target, old.value, new.value)
        return new if value is new.value else new.with_changes(value=value)
    if isinstance(target, cst.Name) and isinstance(old.value, cst.Call):
        called = cst.ensure_type(new.value, cst.Call)
        if statement := _binding(context, new_target, old.value, called):
            return statement
    return _let(context, new_target, new.value) if _is_let(context, target, old.value) else new


def _unpacked(
    context: Context, target: cst.BaseExpression, old: cst.BaseExpression, new: cst.BaseExpression
) -> cst.BaseExpression:
    """The value of an unpacking assignment, with each let in it bound."""
    facts = context.facts
    if not isinstance(target, cst.Tuple | cst.List):
        return syntax.call(context.spell("bind"), new) if _is_let(context, target, old) else new
    if (matched := pairs(target, old)) and isinstance(new, cst.Tuple | cst.List):
        elements = [
            item.with_changes(value=_unpacked(context, part, value, item.value))
            for (part, value), item in zip(matched, new.elements, strict=True)
        ]
        return new.with_changes(elements=elements)
    if facts.kinds[old] not in (Kind.SEQUENCE, Kind.UNKNOWN):
        return new
    variables = [facts.definitions.get(item.value) for item in target.elements]
    as_buffer = {variable.used_as_buffer if variable else None for variable in variables}
    if as_buffer == {True}:
        return new
    if as_buffer != {False} or any(isinstance(i, cst.StarredElement) for i in target.elements):
        context.report(old, "wrap each scalar that this unpacks in `T.bind`, to keep it immutable")
        return new
    bind = context.spell("bind")
    if isinstance(syntax.split_attributes(old)[0], cst.Name):
        indices = [cst.Index(cst.Integer(str(i))) for i in range(len(variables))]
        loads = [cst.Subscript(new, [cst.SubscriptElement(index)]) for index in indices]
        bound = [cst.Element(syntax.call(bind, load)) for load in loads]
        return cst.Tuple(bound, lpar=[], rpar=[])
    each = cst.Name("value")
    return cst.ListComp(syntax.call(bind, each), cst.CompFor(each, syntax.operand(new)))


def annotated(context: Context, old: cst.AnnAssign, new: cst.AnnAssign) -> Small:
    facts, declared = context.facts, old.annotation.annotation
    if not (isinstance(old.target, cst.Name) and old.value and new.value):
        return new
    generic = facts.member(declared.value) if isinstance(declared, cst.Subscript) else ""
    if "tir.let" in (generic, facts.member(declared)):
        return new
    if facts.kinds[old.value] not in (Kind.SCALAR, Kind.STRING, Kind.UNKNOWN):
        # 0.27 reads any annotation as a cell, which a buffer or an axis is not.
        plain = cst.Assign([cst.AssignTarget(new.target)], new.value)
        if isinstance(old.value, cst.Call) and isinstance(new.value, cst.Call):
            return _binding(context, new.target, old.value, new.value) or plain
        return plain
    value = new.value
    kept: cst.BaseExpression | None = new.annotation.annotation
    is_pointer = (generic or facts.callee(declared)) in _POINTER_TYPES
    # Pointers of different types used to mix freely; a let now needs the very same type.
    if facts.member(declared) == "tir.handle" and not _gives_handle(value):
        kept = None
    elif is_pointer and not _may_be_typed(context, old.value):
        pointer = cst.Attribute(new.annotation.annotation, cst.Name("ty"))
        value = syntax.call(context.spell("reinterpret"), pointer, value)
    return _let(context, new.target, value, kept)


def _gives_handle(value: cst.BaseExpression) -> bool:
    return isinstance(value, cst.Call) and any(
        syntax.string(item.value) == "handle" for item in value.args
    )


def _may_be_typed(context: Context, pointer: cst.BaseExpression) -> bool:
    """Whether it points into a buffer, whose type it then has."""
    return isinstance(pointer, cst.Attribute) or context.facts.callee(pointer) == "tir.address_of"


def augmented(context: Context, old: cst.AugAssign, new: cst.AugAssign) -> Small:
    if not isinstance(old.target, cst.Name):
        return new
    variable = context.facts.definitions[old.target]
    operator = getattr(cst, type(old.operator).__name__.removesuffix("Assign"))()
    value = cst.BinaryOperation(new.target, operator, syntax.operand(new.value))
    return _let(context, cst.Name(variable.new_name or variable.name), value)


def expression(context: Context, old: cst.Expr, new: cst.Expr) -> Small:
    before, after = old.value, new.value
    if not (isinstance(before, cst.Call) and isinstance(after, cst.Call)):
        return new
    if context.facts.callee(before) in LETS:
        return _binding(context, None, before, after) or new
    if context.facts.callee(before) == "tir.evaluate" and len(before.args) == 1:
        before, after = before.args[0].value, after.args[0].value
    if context.facts.callee(before) == "tir.ret" and (
        value := syntax.value_of(cst.ensure_type(after, cst.Call), "val", 0)
    ):
        context.converted.add(before)
        return cst.Return(syntax.unbracketed(value))
    return new


def with_(context: Context, old: cst.With, new: cst.With) -> Sequence[cst.BaseStatement]:
    """Turn the items that no longer open a scope into statements, followed by the body."""
    bindings = [
        _binding(
            context,
            after.asname.name if after.asname else None,
            cst.ensure_type(before.item, cst.Call),
            cst.ensure_type(after.item, cst.Call),
        )
        if opens_no_scope(context.facts, before)
        else None
        for before, after in zip(old.items, new.items, strict=True)
    ]
    if not any(bindings):
        return [new]
    body: list[cst.BaseStatement]
    if isinstance(new.body, cst.IndentedBlock):
        # libcst prints a comment line wherever it prints a statement.
        body = [*new.body.body, *cast("Sequence[cst.BaseStatement]", new.body.footer)]
        header = new.body.header
    else:
        suite = cst.ensure_type(new.body, cst.SimpleStatementSuite)
        body = [cst.SimpleStatementLine(suite.body, trailing_whitespace=suite.trailing_whitespace)]
        header = cst.TrailingWhitespace()
    for item, binding in reversed(list(zip(new.items, bindings, strict=True))):
        if binding:
            body.insert(0, cst.SimpleStatementLine([binding], trailing_whitespace=header))
        else:
            alone = item.with_changes(comma=cst.MaybeSentinel.DEFAULT)
            body = [cst.With([alone], cst.IndentedBlock(body, header))]
        header = cst.TrailingWhitespace()
    return [body[0].with_changes(leading_lines=new.leading_lines), *body[1:]]
