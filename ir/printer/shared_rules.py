"""Print rules for variables, calls and modules. A dialect says how scalars are spelled."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..expr import Call, Expr, GlobalVar, IntImm, Op, Range, StringImm, Tuple, TupleGetItem, Var
from ..module import IRModule
from ..target import DummyGlobalInfo, VDevice
from ..types import INT32, PrimType, StringType
from . import Doc, Printer, call, expression, namespace, statement, subscript
from .direct import Show, Text, by_name, direct, writer_of
from .doc import ATOM, UNARY
from .names import identifier
from .rules import CALL_WRITERS, IMPORTS, OPERATORS, inherited

namespace("I", "from irloom.script import ir as I")
namespace("BasePyModule", "from irloom.script import BasePyModule")

_PLAIN = frozenset({bool, int, str})


class Annotation:
    """A dtype after a colon. Elsewhere one is printed as a string."""

    def __init__(self, ty: PrimType) -> None:
        self.ty = ty


class Typed:
    """An int32 constant where a Python number would stay one."""

    def __init__(self, constant: IntImm) -> None:
        self.constant = constant


def annotation(ty: Any) -> Any:
    """A type as it is written after a colon."""
    return Annotation(ty) if isinstance(ty, PrimType) else ty


def explicit(value: object) -> Any:
    """`value` for a place, such as an attribute, where a Python number would stay one."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, dict):
        return {
            key: item if type(item) in _PLAIN else explicit(item) for key, item in value.items()
        }
    if isinstance(value, IntImm) and value.ty is INT32:
        return Typed(value)
    if isinstance(value, StringImm):
        return call("I.StringImm", value.value).standing_for(value)
    return [explicit(item) for item in value] if isinstance(value, (tuple, list)) else value


def bare(value: object) -> Any:
    """An integer constant as a Python number, for a place that implies its type."""
    if not isinstance(value, IntImm):
        return value
    return Doc([str(value.value)], UNARY if value.value < 0 else ATOM, value)


@expression(PrimType)
@direct
def _dtype(p: Printer, ty: PrimType, show: Show) -> str:
    return f'"{ty.dtype}"'


@expression(StringType)
def _string_type(p: Printer, ty: StringType) -> Doc:
    return call("I.StringType")


@expression(VDevice)
def _device(p: Printer, device: VDevice) -> Doc:
    target = device.target and device.target.spelling()
    return call("I.vdevice", target, device.vdevice_id, device.memory_scope)


@expression(DummyGlobalInfo)
def _dummy(p: Printer, info: DummyGlobalInfo) -> Doc:
    return call("I.dummy_global_info")


@expression(Op)
def _op(p: Printer, op: Op) -> str:
    return op.name


expression(Var)(direct(by_name))


@expression(GlobalVar)
@direct
def _global(p: Printer, node: GlobalVar, show: Show) -> str:
    return f"{p.context.get(IRModule, 'Module')}.{identifier(node.name_hint)}"


@expression(StringImm)
def _string(p: Printer, node: StringImm) -> str:
    return node.value


@expression(Tuple)
def _tuple(p: Printer, node: Tuple) -> tuple[Expr, ...]:
    return node.fields


@expression(TupleGetItem)
def _member(p: Printer, node: TupleGetItem) -> Doc:
    return subscript(node.tuple_value, [node.index])


@expression(Range)
def _range(p: Printer, node: Range) -> Doc:
    return call("I.Range.from_min_extent", node.min, node.extent)


def _plain_call(p: Printer, node: Call) -> Doc:
    return call(node.op.name if isinstance(node.op, Op) else node.op, *node.args, **node.attrs)


@expression(Call)
@direct
def _call(p: Printer, node: Call, show: Show) -> Text:
    op = node.op
    key = type(op), op.name if isinstance(op, Op) else None  # An operator is slow to hash.
    if key not in CALL_WRITERS:
        rule = (OPERATORS.get(op) if isinstance(op, Op) else None) or inherited(OPERATORS, type(op))
        CALL_WRITERS[key] = writer_of(rule or _plain_call)
    return CALL_WRITERS[key](p, node, show)


def function_name(p: Printer, function: Any) -> str:
    """The name after `def`: the function's key in the module being printed, or else its own."""
    name: str = p.context.get((IRModule, id(function)), function.name)
    return identifier(name)


@statement(IRModule)
def _module(p: Printer, module: IRModule) -> Iterator[Any]:
    name = p.names.scoped(module.name)
    p.note(IRModule, name)
    p.hide_from_dimensions(map(identifier, module.functions))
    p.decorator("I.ir_module")
    attrs = dict(module.attrs)
    if attrs.get("base_py_module") is True:
        del attrs["base_py_module"]
        name += "(BasePyModule)"
    with p.block(f"class {name}"):
        if attrs:
            p.line("I.module_attrs({})", explicit(attrs))
        if module.global_infos:
            p.line("I.module_global_infos({})", explicit(module.global_infos))
        # A function called `T` would hide the namespace from those below it.
        for index, key in enumerate(sorted(module.functions, key=IMPORTS.__contains__)):
            if index or attrs or module.global_infos:
                p.line()
            function = module.functions[key]
            p.context[IRModule, id(function)] = key
            with p.scope():
                yield function
