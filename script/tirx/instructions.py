"""`T.ptx`: instructions, as `T.ptx.ld.global_.f32(...)` or `T.ptx["ld.global.f32"](...)`."""

from __future__ import annotations

from typing import Any

from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.expr import Expr
from ...ir.tirx.device import ptx as forms
from ...ir.tirx.device.ptx import FAMILIES, Address, Instruction, Predicate
from ...parser import MissingName, Namespace, missing_name
from ..meta import as_text

_MOST_MODIFIERS = 24


def _ptx_name(name: str) -> str:
    return name.removesuffix("_").replace("__", "::")


class Mnemonic(Namespace):
    """An instruction's name so far. Each attribute adds a modifier."""

    __slots__ = ("_family", "_modifiers")

    def __init__(self, family: str, modifiers: tuple[str, ...] = ()) -> None:
        if family not in FAMILIES:
            raise missing_name("T.ptx", family[:80], FAMILIES)
        if len(modifiers) > _MOST_MODIFIERS:
            raise error("bad-argument", "no instruction has so many modifiers")
        self._family, self._modifiers = family, modifiers

    def __getattr__(self, name: str) -> Mnemonic:
        if name.startswith("_"):
            raise AttributeError(name)
        return Mnemonic(self._family, (*self._modifiers, _ptx_name(name)))

    def __call__(self, *operands: object, pred: object = None, preserve_dst: bool = False) -> Expr:
        """With `pred`, it runs only where that holds; `preserve_dst` keeps results elsewhere."""
        if not self._modifiers and operands and isinstance(operands[-1], str) and pred is None:
            return forms.build(self._as_tvm_prints(operands))
        given = Instruction(self._family, self._modifiers, operands, pred, bool(preserve_dst))
        return forms.build(given)

    def _as_tvm_prints(self, args: tuple[Any, ...]) -> Instruction:
        """TVM's printer writes the modifiers as strings after the operands."""
        strings = sum(isinstance(arg, str) for arg in args)
        for form in FAMILIES[self._family]:
            if strings == len(form.places) + 1 and (given := forms.decode(form, args)):
                return given
        raise error("not-implemented", f"irloom has no form of `{self._family}` like this one")


class Ptx(Namespace):
    """The instructions. In a name, `__` stands for `::`, and a keyword of Python ends in `_`."""

    __slots__ = ()
    SINK = forms.SINK

    def addr(self, base: object, byte_offset: object) -> Address:
        """An address with a constant offset, for an instruction to take."""
        if isinstance(base, Address):
            raise error("bad-operand", "this address already has an offset").about(base)
        return Address(base, byte_offset)

    def pred(self, value: object) -> Predicate:
        """An integer as a predicate, which holds unless it is zero."""
        return Predicate(value)

    def __dir__(self) -> list[str]:
        return ["SINK", "addr", "pred", *map(forms.python_name, FAMILIES)]

    def __getattr__(self, name: str) -> Mnemonic:
        if name.startswith("_"):
            raise AttributeError(name)
        return Mnemonic(_ptx_name(name))

    def __getitem__(self, text: str) -> Mnemonic:
        family, *modifiers = as_text(text, "an instruction").split(".")
        try:
            return Mnemonic(family, tuple(modifiers))
        except MissingName as missing:
            problem: DiagnosticError = missing.problem()
            problem.replacement = None
            raise problem.about(text) from None


ptx = Ptx()
