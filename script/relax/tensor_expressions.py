"""`R.emit_te`: a kernel that TVM's tensor expressions make while a module is parsed."""

from __future__ import annotations

import importlib
import itertools
import sys
from collections.abc import Callable
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Call, GlobalVar
from ...ir.relax.calls import call_tir
from ...ir.relax.kernels import kernel_type
from ...parser import call_foreign
from .dialect import RelaxDialect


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

    compute = importlib.import_module("tvm.relax.utils").gen_call_tir_inputs
    kernel, operands, outputs = call_foreign(compute, func, *args, **kwargs)
    module.functions[name] = kernel.replace(name=name)
    return call_tir(GlobalVar(name, kernel_type(kernel)), operands, outputs)
