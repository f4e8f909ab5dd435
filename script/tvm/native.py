"""TVM's own parser and builder, as they are whether or not `install()` has been called."""

from __future__ import annotations

from typing import Any

from ...exchange.bridge import require_tvm

require_tvm("irloom.script.tvm")

import tvm  # noqa: E402
from tvm.relax.script.parser import entry as relax_entry  # noqa: E402
from tvm.script.ir_builder import IRBuilder  # noqa: E402
from tvm.script.parser.core.entry import parse  # noqa: E402
from tvm.script.parser.core.utils import inspect_function_capture  # noqa: E402
from tvm.tirx.script.parser import entry as tirx_entry  # noqa: E402

__all__ = ["inspect_function_capture", "open_builder", "parse", "relax_entry", "tirx_entry", "tvm"]


def open_builder() -> Any:
    """The innermost `IRBuilder` that is open, or None. TVM's parser opens one too."""
    return IRBuilder.current() if IRBuilder.is_in_scope() else None
