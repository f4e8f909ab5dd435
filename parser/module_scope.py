"""The module being parsed, as its functions see it."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from ..ir.expr import GlobalVar
from ..ir.node import Node
from ..ir.site import Mark
from .base import Parser
from .namespace import Namespace, missing_name
from .scope import Binding, Poisoned

VERIFYING: ContextVar[bool] = ContextVar("irloom_verifying", default=True)
"""False while `parse(..., check_well_formed=False)` runs."""


class Unfinished:
    """A member that is parsed along with its module."""

    evaluator: Parser
    dialect: Any
    signature: Any = None
    broken_signature = False
    result: Any = None

    def define(self) -> None:
        """Parse the body, unless that has begun already."""
        raise NotImplementedError


class ModuleReference(Namespace):
    """What the class's name means in its functions."""

    __slots__ = ("_module",)

    def __init__(self, module: ModuleScope) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        module = self._module
        if name in module.functions:
            reference = GlobalVar(name, module.type_of(name))
            module.references.append(reference)
            return reference
        if name not in module.constants:
            raise missing_name(module.name, name, module.functions)
        value = module.constants[name]
        return value.read() if type(value) is Binding else value


class ModuleScope:
    """The module being parsed, as the dialects of its functions see it."""

    def __init__(self, name: str, is_verified: bool = True) -> None:
        self.name = name
        self.is_verified = is_verified
        self.functions: dict[str, Unfinished | Node] = {}
        self.constants: dict[str, Any] = {}
        self.attrs: dict[str, Any] = {}
        self.global_infos: dict[str, Any] = {}
        self.reference = ModuleReference(self)
        self.references: list[GlobalVar] = []
        self.borrowed: list[tuple[Node, Mark]] = []
        """Finished functions that the module takes in, each with the place where it does."""

    def type_of(self, name: str) -> Any:
        """The type that the function was declared with."""
        member = self.functions[name]
        return member.signature if isinstance(member, Unfinished) else getattr(member, "ty", None)

    def declaration(self, name: str) -> Any:
        """The function's dialect, which has its signature, or its node if it came ready-made."""
        member = self.functions[name]
        if not isinstance(member, Unfinished):
            return member
        if member.broken_signature:
            raise Poisoned
        return member.dialect

    def definition(self, name: str) -> Any:
        """The function's node, parsed now if need be; None while its own body is being parsed."""
        member = self.functions[name]
        if not isinstance(member, Unfinished):
            return member
        member.define()
        if member.evaluator.failures:
            raise Poisoned
        return member.result
