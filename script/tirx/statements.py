"""Statements that are written as calls: attributes, threads, bindings and assertions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from ...ir.data import Attrs
from ...ir.display.diagnostics import error
from ...ir.equality import structural_equal
from ...ir.expr import Expr, IntImm, Range, StringImm, Var, describe, make_tuple
from ...ir.numbers.arith import to_type, truth
from ...ir.numbers.convert import as_integer, as_prim
from ...ir.tirx import nodes, ops
from ...ir.tirx.conversions import does_nothing
from ...ir.tirx.nodes import AssertStmt, AttrStmt, Evaluate, IterVar, Stmt
from ...ir.tirx.ops import as_operand
from ...ir.types import HANDLE, INT32, PointerType, PrimType, prim_type
from ..meta import as_attribute, as_attrs, as_text
from .builder import Builder, Frame, active
from .dtypes import as_type

__all__ = [
    "Assert", "Bind", "Break", "Continue", "Return", "attr", "bind", "env_thread", "evaluate",
    "func_attr", "hint", "launch_thread", "let", "meta_class", "static_assert",
]  # fmt: skip

_Class = TypeVar("_Class")


def func_attr(attrs: dict[str, Any]) -> None:
    """Add attributes to the function."""
    builder = active("`T.func_attr`")
    for key, value in as_attrs(attrs).items():
        if key in builder.attrs:
            raise error("duplicate", f"the function already has the attribute {key!r}").about(key)
        if key == "global_symbol" and builder.options.get("private"):
            message = "a private function cannot have a `global_symbol`"
            raise error("bad-argument", message).about(key)
        builder.attrs[key] = value


def evaluate(value: object) -> None:
    """Evaluate `value` for its effect. `T.evaluate(0)` does nothing."""
    builder = active("`T.evaluate`")
    operand = as_operand(value)
    if isinstance(operand, nodes.Buffer):
        problem = error("bad-operand", f"{describe(operand)} is a buffer, which is not a value")
        raise problem.about(value).help(f"its pointer is `{operand.name}.data`")
    if not (isinstance(operand, IntImm) and operand.value == 0):
        builder.emit(Evaluate(operand))


class _Attributes(Frame):
    """`AttrStmt`s around a body, outermost first."""

    __slots__ = ("entries", "values")
    open_ended = True
    spelling = "`T.attr`"

    def __init__(self, entries: list[tuple[Any, str, Expr]], values: tuple[Any, ...] = ()) -> None:
        self.entries = entries
        self.values = values

    def enter(self, builder: Builder) -> tuple[Any, ...]:
        return self.values

    def wrap(self, builder: Builder, body: Stmt) -> Stmt:
        for subject, key, value in reversed(self.entries):
            body = AttrStmt(subject, key, value, body)
        return body


def attr(node_or_dict: object, attr_key: str | None = None, value: object = None) -> Frame:
    """Say something about a node, for a `with` body or for the rest of the block."""
    if isinstance(node_or_dict, dict) and attr_key is None:
        return _Attributes([(0, k, as_operand(v)) for k, v in as_attrs(node_or_dict).items()])
    key = as_text(attr_key, "the attribute's key")
    return _Attributes([(as_attribute(node_or_dict), key, as_operand(value))])


def hint(message: str = "", **attrs: object) -> Frame:
    """A remark for tools, on a `with` body or on the rest of the block."""
    entries = {"message": message} if as_text(message, "a hint") else {}
    return _Attributes([(Attrs(entries | as_attrs(attrs)), "tirx_hint", IntImm(1, INT32))])


def env_thread(thread_tag: str, dtype: object = "int32") -> Var:
    """The index of a GPU thread, which `launch_thread` then gives an extent."""
    builder = active("`T.env_thread`")
    variable = Var("", prim_type(dtype))
    builder.thread_tags[id(variable)] = variable, as_text(thread_tag, "a thread's tag")
    return variable


def launch_thread(thread: object, extent: object) -> Any:
    """Run a `with` body, or the rest of the block, on `extent` threads, and give the index."""
    builder = active("`T.launch_thread`")
    count = as_integer(extent, "a number of threads")
    if isinstance(thread, str):
        variable, tag = Var("", count.ty), thread
    elif id(thread) in builder.thread_tags:
        variable, tag = builder.thread_tags[id(thread)]
    else:
        problem = error("bad-argument", f"{describe(thread)} is not a thread").about(thread)
        raise problem.help('pass a tag such as "threadIdx.x", or the result of `T.env_thread`')
    subject = IterVar(Range(IntImm(0, count.ty), count), variable, "thread", tag)
    key = "virtual_thread" if tag == "vthread" else "thread_extent"
    return _Attributes([(subject, key, count)], (variable,))


def as_value(value: object) -> Expr:
    """Anything that an immutable variable can hold."""
    if isinstance(value, tuple | list):
        return make_tuple(tuple(map(as_value, value)))
    return as_operand(value)


def bind_value(builder: Builder, value: object, ty: Any, name: str = "") -> Var:
    operand = _of_type(value, ty)
    variable = Var(name, operand.ty)
    builder.emit(nodes.Bind(operand, variable))
    builder.let_values[id(variable)] = operand
    return variable


def _of_type(value: object, ty: Any) -> Expr:
    if type(ty) is PrimType and isinstance(value, (int, float) if ty.is_float else int):
        return to_type(value, ty)
    operand = as_value(value)
    if ty is None or operand.ty is ty or structural_equal(operand.ty, ty):
        return operand
    if ty == HANDLE and isinstance(operand.ty, PointerType):
        return ops.REINTERPRET(operand, ty=ty)
    problem = error("dtype-mismatch", f"the value is {operand.ty}, but the variable is {ty}")
    raise problem.about(value).help("convert it with `T.cast`, or leave the type out")


def bind(value: object, type_annotation: object = None, *, var: Var | None = None) -> Var:
    """Give a value to an immutable variable: a new one, or the declared `var`."""
    builder = active("`T.bind`")
    if var is None:
        ty = None if type_annotation is None else as_type(type_annotation)
        return bind_value(builder, value, ty)
    if type(var) is not Var:
        raise error("bad-argument", f"`var` must be a variable, not {describe(var)}").about(var)
    builder.emit(nodes.Bind(_of_type(value, var.ty), var))
    return var


Bind = bind


if TYPE_CHECKING:  # As a class, it would constrain what it annotates.
    let: Any
    """`x: T.let = value` binds an immutable variable."""
else:

    class let:
        """`x: T.let = value` binds an immutable variable. `T.let[T.int32]` states its type."""

        __slots__ = ("annotation",)

        def __init__(self, annotation: Any = None, *old_arguments: object) -> None:
            if old_arguments:
                problem = error("old-spelling", "`T.let(...)` is an old spelling")
                raise problem.help("write `x: T.let = value`, or `T.Let(body, where={x: value})`")
            self.annotation = annotation

        def __class_getitem__(cls, annotation: object) -> Any:
            return cls(annotation)


class _Nothing(Frame):
    """`with T.Assert(...):` adds nothing to its body."""

    __slots__ = ()
    open_ended = True

    def wrap(self, builder: Builder, body: Stmt) -> Stmt | None:
        return None if does_nothing(body) else body


def Assert(condition: object, message: object, error_kind: str = "RuntimeError") -> Frame:
    """What `assert condition, (error_kind, [message])` builds."""
    parts = message if isinstance(message, tuple | list) else [message]
    texts = tuple(StringImm(_message_part(part)) for part in parts)
    kind = StringImm(_message_part(error_kind))
    active("`T.Assert`").emit(AssertStmt(as_condition(truth(condition)), kind, texts))
    return _Nothing()


def _message_part(part: object) -> str:
    if isinstance(part, StringImm | IntImm | int | float):
        return str(getattr(part, "value", part))
    return as_text(part, "an assertion's message")


def as_condition(value: object) -> Expr:
    condition = as_prim(value)
    if condition.ty.lanes != 1 or condition.ty.kind == "void":
        problem = error("bad-operand", f"a condition must be a scalar, not {condition.ty}")
        raise problem.about(value)
    return condition


def Return(value: object) -> None:
    """`return value`, also from inside an inline function."""
    active("`T.Return`").emit(nodes.Return(as_operand(value)))


def Break() -> None:
    """`break`, for plain Python helpers."""
    active("`T.Break`").jump("break")


def Continue() -> None:
    """`continue`, for plain Python helpers."""
    active("`T.Continue`").jump("continue")


def static_assert(x: object, message: str = "") -> None:
    """Fail while parsing unless `x` is true."""
    if not x:
        reason = f": {as_text(message, 'the message')}" if message else ""
        raise error("assertion-failed", f"this assertion failed{reason}").about(x)


def meta_class(cls: _Class) -> _Class:
    """Mark a Python class whose instances are bookkeeping for the parse, such as an allocator.

    They may change under a run-time branch, and an attribute that is given a scalar stands for it.
    """
    if not isinstance(cls, type):
        raise error("bad-argument", "`T.meta_class` takes a class").about(cls)
    cls.is_parse_time_state = True  # type: ignore[attr-defined]
    return cls
