"""A mypy plugin, so that correct scripts pass: `plugins = ["irloom.tools.mypy"]`.

mypy refuses calls in annotations and ignores what a class's decorator returns.
"""

from __future__ import annotations

from collections.abc import Callable

from mypy import errorcodes, nodes, types
from mypy.options import Options
from mypy.plugin import (
    AnalyzeTypeContext,
    AttributeContext,
    ClassDefContext,
    FunctionContext,
    Plugin,
)

_LANGUAGES = (
    "irloom.script.tirx.",
    "irloom.script.relax.",
    "irloom.ir.relax.",
    "irloom.ir.tirx.math.",
)
_MODULE = "irloom.script.ir._Module"
_ANY = types.AnyType(types.TypeOfAny.special_form)


class _Scripts(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        options.disable_error_code.append(errorcodes.VALID_TYPE.code)
        options.disabled_error_codes.add(errorcodes.VALID_TYPE)
        options.build_per_module_cache()

    def _node(self, fullname: str) -> nodes.SymbolNode | None:
        symbol = self.lookup_fully_qualified(fullname) if "." in fullname else None
        return symbol.node if symbol else None

    def get_type_analyze_hook(
        self, fullname: str
    ) -> Callable[[AnalyzeTypeContext], types.Type] | None:
        values = nodes.Var, nodes.FuncDef, nodes.Decorator
        is_ours = fullname.startswith(_LANGUAGES) and isinstance(self._node(fullname), values)
        return _annotation if is_ours else None

    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], types.Type] | None:
        return _value if fullname.startswith(_LANGUAGES) else None

    def get_customize_class_mro_hook(self, fullname: str) -> Callable[[ClassDefContext], None]:
        return _drop_self  # The hook for decorators comes after the methods have been read.

    def get_class_decorator_hook(self, fullname: str) -> Callable[[ClassDefContext], None] | None:
        return _make_module if fullname == "irloom.script.ir.ir_module" else None

    def get_class_attribute_hook(
        self, fullname: str
    ) -> Callable[[AttributeContext], types.Type] | None:
        owner = self._node(fullname.rpartition(".")[0])
        metaclass = owner.metaclass_type if isinstance(owner, nodes.TypeInfo) else None
        return (lambda _: _ANY) if metaclass and metaclass.type.fullname == _MODULE else None


def _annotation(context: AnalyzeTypeContext) -> types.Type:
    """`T.let[T.int32]` constrains nothing, but the names in it must exist."""
    language = context.type.name.rpartition(".")[0]
    for argument in context.type.args:
        if isinstance(argument, types.UnboundType) and argument.name.startswith(f"{language}."):
            context.api.analyze_type(argument)
    return _ANY


def _value(context: FunctionContext) -> types.Type:
    """A variable that began as a number, or as one kind of node, can take any expression."""
    result = types.get_proper_type(context.default_return_type)
    is_expression = isinstance(result, types.Instance) and (
        result.type.has_base("irloom.ir.expr.Expr")
        and not result.type.has_base("irloom.ir.tirx.nodes.Buffer")
    )
    return _ANY if is_expression else result


def _meaning(context: ClassDefContext, decorator: nodes.Expression) -> str:
    """The full name of a decorator that mypy has not looked up yet."""
    named = decorator.callee if isinstance(decorator, nodes.CallExpr) else decorator
    if isinstance(named, nodes.MemberExpr):
        name = nodes.get_member_expr_fullname(named)
    else:
        name = getattr(named, "name", None)
    symbol = name and context.api.lookup_qualified(name, named, suppress_errors=True)
    return (symbol.fullname or "") if symbol else ""


def _drop_self(context: ClassDefContext) -> None:
    """A function of tirx or Relax takes no `self`, in whatever class it stands."""
    for member in context.cls.defs.body:
        if isinstance(member, nodes.Decorator) and member.func.arg_names[:1] != ["self"]:
            meanings = (_meaning(context, each) for each in member.original_decorators)
            if any(meaning.startswith(_LANGUAGES) for meaning in meanings):
                member.func.is_static = member.var.is_staticmethod = True


def _make_module(context: ClassDefContext) -> None:
    """A class is an instance of its metaclass, so this makes it a module."""
    info = context.cls.info
    if not info.has_base("irloom.script.pymodule.BasePyModule"):
        info.metaclass_type = context.api.named_type_or_none(_MODULE)


def plugin(version: str) -> type[Plugin]:
    return _Scripts
