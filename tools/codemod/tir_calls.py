"""Rules for calls of the old TIR dialect."""

from __future__ import annotations

import libcst as cst

from ...ir.types import RENAMED_DTYPES
from . import syntax
from .context import Context
from .facts import Kind

_BUFFER_TAIL = ("scope", "align", "offset_factor", "buffer_type", "axis_separators")
# The position from which each function's parameters differ in 0.27, and their old names.
_MOVED_PARAMETERS = {
    "Buffer": (5, _BUFFER_TAIL),
    "buffer": (5, _BUFFER_TAIL),
    "buffer_decl": (5, _BUFFER_TAIL),
    "decl_buffer": (5, _BUFFER_TAIL),
    "alloc_buffer": (8, _BUFFER_TAIL[3:]),
    "match_buffer": (9, _BUFFER_TAIL[3:]),
}


def with_s_tir(context: Context, name: cst.BaseExpression, called: cst.Call) -> cst.Call:
    """A call of `T.prim_func`, written `name`, with the option that keeps its old meaning."""
    if isinstance(name, cst.Name):  # TVM 0.27 fails on a decorator that has no dot.
        called = called.with_changes(func=context.spell("prim_func", name))
    if syntax.argument(called, "s_tir"):
        return called
    return syntax.append_argument(called, syntax.keyword("s_tir", cst.Name("True")))


def method(context: Context, old: cst.Call) -> None:
    """Report on a call of a buffer's method."""
    name = old.func.attr.value if isinstance(old.func, cst.Attribute) else ""
    if name in ("vload", "vstore") and syntax.argument(old, "predicate", 2):
        context.report(old, f"`predicate=` of `{name}` was removed; see `T.masked_{name[1:]}`")


def call(context: Context, name: str, old: cst.Call, new: cst.Call) -> cst.BaseExpression:
    if name == "prim_func":
        return with_s_tir(context, old.func, new)
    if name in _MOVED_PARAMETERS:
        return _buffer(context, name, old, new)
    if name == "let" and (body := syntax.value_of(new, "body", 2)):
        variable, value = syntax.value_of(new, "v", 0), syntax.value_of(new, "value", 1)
        if variable and value:
            where = syntax.keyword("where", cst.Dict([cst.DictElement(variable, value)]))
            return syntax.call(context.spell("Let", old.func), body, where)
    if name == "var" and len(new.args) == 1 and isinstance(old.func, cst.Attribute):
        dtype = syntax.string(new.args[0].value) or ""
        if dtype in _CONSTRUCTORS:
            return cst.Call(context.spell(dtype, old.func))
    if name == "StringImm":
        if isinstance(text := syntax.value_of(new, "value", 0), cst.SimpleString | cst.Name):
            return text
        context.report(old, "`T.StringImm` was removed: pass the string itself")
    if size := syntax.argument(new, "is_size_var"):
        return syntax.drop_argument(new, size)
    if name == "Call" and (result := syntax.argument(new, "dtype", 0)):
        rest = syntax.drop_argument(new, result)
        return syntax.append_argument(rest, syntax.keyword("ret_ty", result.value))
    if name == "Var":
        return syntax.rename_keyword(new, "dtype", "ty")
    if name == "buffer_store" and syntax.argument(old, "predicate", 3):
        context.report(old, "`predicate=` of `T.buffer_store` was removed")
    if name == "call_llvm_pure_intrin":
        context.report(
            old, "if the argument after the id is a count of arguments (before TVM 0.22), delete it"
        )
    return new


# Every dtype can be spelt `T.var(dtype)`, but only some have a function of their own.
_CONSTRUCTORS = frozenset(
    {f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
    | {"float16", "float32", "float64", "bfloat16", "bool"}
    | set(RENAMED_DTYPES.values())
)


def _buffer(context: Context, name: str, old: cst.Call, new: cst.Call) -> cst.Call:
    if any(item.star == "*" for item in old.args):
        context.report(old, f"pass `scope` and later arguments of `T.{name}` by keyword")
        return new
    new = syntax.name_arguments(new, *_MOVED_PARAMETERS[name])
    if syntax.argument(new, "buffer_type"):
        context.report(old, f"`buffer_type=` of `T.{name}` was removed")
    return drop_separators(context, old, new)


def drop_separators(context: Context, old: cst.Call, new: cst.Call) -> cst.Call:
    for name in ("axis_separators", "input_axis_separators"):
        if found := syntax.argument(new, name):
            if syntax.is_empty(found.value):
                new = syntax.drop_argument(new, found)
            else:
                context.report(old, f"`{name}=` was removed, and only an empty one can be dropped")
    return new


def subscript(context: Context, old: cst.Subscript, new: cst.Subscript) -> cst.BaseExpression:
    """`T.Buffer[shape, dtype]`, which is left as it is unless the dtype is plainly one."""
    facts = context.facts
    if facts.member(old.value) != "tir.Buffer" or len(old.slice) > 2:
        return new
    indices = [item.slice for item in old.slice if isinstance(item.slice, cst.Index)]
    if len(indices) != len(old.slice):
        return new
    kinds = [facts.kinds[index.value] for index in indices]
    if len(indices) == 1:
        shape = indices[0].value
        if not isinstance(shape, cst.Tuple) or any(
            facts.kinds[item.value] is not Kind.SCALAR for item in shape.elements
        ):
            return new
    elif kinds[0] is not Kind.SEQUENCE and kinds[1] is not Kind.STRING:
        return new
    arguments = [
        cst.Arg(cst.ensure_type(item.slice, cst.Index).value, comma=item.comma)
        for item in new.slice
    ]
    arguments[-1] = arguments[-1].with_changes(whitespace_after_arg=new.rbracket.whitespace_before)
    return cst.Call(
        new.value,
        arguments,
        new.lpar,
        new.rpar,
        whitespace_before_args=new.lbracket.whitespace_after,
    )
