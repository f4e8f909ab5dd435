"""TVM's own parser and builder, as they are whether or not `install()` has been called."""

# ruff: noqa: E402

from __future__ import annotations

from typing import Any

from ...exchange.bridge import require_tvm

require_tvm("irloom.script.tvm")

import tvm
from tvm.relax.script.parser import dist
from tvm.relax.script.parser import entry as relax_entry
from tvm.script.ir_builder import IRBuilder
from tvm.script.ir_builder.ir import meta_var
from tvm.script.parser.core.entry import parse
from tvm.script.parser.core.parser import ScriptMacro
from tvm.script.parser.core.utils import inspect_function_capture
from tvm.tirx.script.builder.ir import DtypeConstructor
from tvm.tirx.script.parser import entry as tirx_entry
from tvm_ffi import structural_equal, structural_hash

__all__ = [
    "DtypeConstructor", "ScriptMacro", "dist", "inspect_function_capture", "is_dtype",
    "meta_var",
    "open_builder", "parse", "relax_entry", "structural_equal", "structural_hash",
    "tirx_entry", "tvm",
]  # fmt: skip


def open_builder() -> Any:
    """The innermost `IRBuilder` that is open, or None. TVM's parser opens one too."""
    return IRBuilder.current() if IRBuilder.is_in_scope() else None


def is_dtype(name: str) -> bool:
    try:
        return str(tvm.ir.PrimType(name).dtype) == name
    except (ValueError, RuntimeError):
        return False
