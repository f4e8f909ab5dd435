"""Rules for calls of Relax. Nothing marks Relax as old, so new code must come out unchanged."""

from __future__ import annotations

import libcst as cst

from ...script.old_spellings import KEYWORDS
from . import syntax
from .context import Context
from .facts import Facts, Kind
from .tir_calls import drop_separators

# In these, "void" is data, or the dtype is required and cannot be None.
_KEEPS_VOID = ("call_", "invoke_", "emit", "str", "print", "assert_op", "dtype", "Prim", "Extern")
_TIR_VARS_POSITION = {
    "call_tir": 3,
    "dist.call_tir": 3,
    "dist.call_tir_local_view": 3,
    "call_tir_inplace": 4,
    "call_tir_with_grad": 5,
}
# Parameter, position, and the default until TVM 0.20 and after it.
_CHANGED_DEFAULTS = {
    "image.resize2d": ("cubic_alpha", 7, "-0.5", "-0.75"),
    "nn.avg_pool1d": ("count_include_pad", 6, "False", "True"),
    "nn.avg_pool3d": ("count_include_pad", 6, "False", "True"),
}


def is_graph(context: Context, function: cst.FunctionDef) -> bool:
    names = (context.facts.decorator_name(each.decorator) for each in function.decorators)
    return any(context.facts.member(name) in ("relax.function", "relax.macro") for name in names)


def call(context: Context, name: str, old: cst.Call, new: cst.Call) -> cst.Call:
    if name == "nn.pad":
        new = _pad(context, old, new)
    for before, (after, functions) in KEYWORDS.items():
        if name in functions or not functions:
            new = syntax.rename_keyword(new, before, after)
    if not name.startswith(_KEEPS_VOID):
        for item in new.args:
            text = syntax.string(item.value)
            is_dtype = item.keyword and item.keyword.value in ("dtype", "out_dtype")
            if (is_dtype and text in ("void", "")) or (not item.keyword and text == "void"):
                new = syntax.replace_argument(new, item, item.with_changes(value=cst.Name("None")))
    if name == "layout_transform":
        new = syntax.name_arguments(new, 3, ("axis_separators", "input_axis_separators"))
        new = drop_separators(context, old, new)
    _report(context, name, old)
    return new


def _report(context: Context, name: str, node: cst.Call) -> None:
    if name in _TIR_VARS_POSITION and syntax.argument(node, "tir_vars", _TIR_VARS_POSITION[name]):
        context.report(node, f"`tir_vars=` of `R.{name}` was removed")
    if name == "Prim" and syntax.argument(node, "value", 1):
        context.report(node, "`value=` of `R.Prim` was removed")
    dialects = context.facts.dialects
    if name in _CHANGED_DEFAULTS and ("tir" in dialects or "tirx" not in dialects):
        parameter, position, before, after = _CHANGED_DEFAULTS[name]
        if not syntax.argument(node, parameter, position):
            context.report(
                node,
                f"the default `{parameter}` of `R.{name}` was {before} until TVM 0.20 and is now "
                f"{after}: pass the one that you mean",
            )


def _is_constant(facts: Facts, node: cst.BaseExpression) -> bool:
    return isinstance(node, cst.Call) and (
        facts.callee(node) == "relax.const" or facts.path(node.func) == "tvm.relax.const"
    )


def _pad(context: Context, old: cst.Call, new: cst.Call) -> cst.Call:
    facts, given = context.facts, syntax.positional(old)
    if len(given) == 2 and syntax.argument(old, "pad_width"):  # As old printers wrote it.
        new = syntax.name_arguments(new, 1, ["pad_value"])
    elif len(given) > 2 and not syntax.argument(old, "pad_value"):
        third, *rest = (facts.kinds[item.value] for item in given[2:])
        if (
            third is Kind.SCALAR
            or _is_constant(facts, facts.follow(given[2].value))
            or Kind.STRING in rest
            or syntax.argument(old, "pad_mode")
        ):
            new = syntax.name_arguments(new, 2, ("pad_value", "pad_mode"))
        elif third is not Kind.STRING and Kind.SCALAR not in rest:
            context.report(
                old, "pass `pad_value` and `pad_mode` by keyword: their order changed in TVM 0.20"
            )
    value = syntax.argument(new, "pad_value") or syntax.argument(new, "pad_value", 3)
    if value is None:
        return new
    written = old.args[new.args.index(value)].value
    if _is_constant(facts, written):
        if number := syntax.value_of(cst.ensure_type(value.value, cst.Call), "value", 0):
            return syntax.replace_argument(new, value, value.with_changes(value=number))
    elif _is_constant(facts, facts.follow(written)):
        context.report(written, "`pad_value` of `R.nn.pad` is now a number, not an `R.const`")
    return new
