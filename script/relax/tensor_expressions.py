"""`R.emit_te`: a kernel that TVM's tensor expressions make while a module is parsed."""

from __future__ import annotations

import importlib
import itertools
import sys
from collections.abc import Callable
from typing import Any

from ...ir import foreign
from ...ir.display.diagnostics import error
from ...ir.expr import Call, GlobalVar
from ...ir.relax.calls import call_tir
from ...ir.relax.kernels import kernel_type
from ...ir.site import is_own_module
from ...parser.driver import CROSSING, Crossing, home_of, lent
from .dialect import RelaxDialect


class _AmongTensors(Crossing):
    """An element of a `te` tensor has no form in irloom, so a parsed lambda keeps TVM's values."""

    def __init__(self, exchange: foreign.Exchange) -> None:
        self.exchange = exchange

    def must_see(self, args: Any, kwargs: Any) -> bool:
        return True

    def attribute(self, dialect: Any, owner: Any, name: str) -> Any:
        return dialect.attribute(owner, name)

    def operator(self, dialect: Any, policy: Any, symbol: str, left: Any, right: Any) -> Any:
        return policy.operator(symbol, *lent((left, right), self.exchange))

    def call(self, dialect: Any, callee: Any, args: Any, kwargs: Any) -> Any:
        if not is_own_module(home_of(callee)):
            return dialect.call(callee, *lent((args, kwargs), self.exchange))
        if getattr(callee, "is_interpreted", False):
            return dialect.call(callee, args, kwargs)
        return lent(super().call(dialect, callee, args, kwargs), self.exchange)


def emit_te(func: Callable[..., Any], *args: object, **kwargs: object) -> Call:
    """Add the kernel that `func` computes from `te` tensors to the module, and call it.

    `primfunc_name_hint=` names the kernel, and `primfunc_attrs=` gives it attributes. A name that
    the module already has gets a number.
    """
    module = RelaxDialect.active("`R.emit_te`").enclosing_module
    if module is None:
        problem = error("misplaced", "`R.emit_te` needs a module to add its kernel to")
        raise problem.help("put this function in a class with `@I.ir_module`")
    if "tvm" not in sys.modules or not callable(func):
        problem = error("bad-argument", "expected a function of TVM's `te` tensors").about(func)
        raise problem.help("import TVM, and pass one such as `topi.add`")
    hint = kwargs.pop("primfunc_name_hint", None) or getattr(func, "__name__", "")
    stem = hint if isinstance(hint, str) and hint.isidentifier() else "compute"
    names = (f"{stem}{number or ''}" for number in itertools.count())
    name = next(n for n in names if n not in module.functions and n not in module.constants)

    exchange = foreign.exchange(foreign.SYSTEMS["tvm"])
    compute = importlib.import_module("tvm.relax.utils").gen_call_tir_inputs
    outer = CROSSING.set(_AmongTensors(exchange))
    try:
        made = compute(func, *lent(args, exchange), **lent(kwargs, exchange))
    finally:
        CROSSING.reset(outer)
    kernel, operands, outputs = foreign.adopt(tuple(made), fully=True)
    module.functions[name] = kernel.replace(name=name)
    return call_tir(GlobalVar(name, kernel_type(kernel)), operands, outputs)
