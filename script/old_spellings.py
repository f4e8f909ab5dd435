"""What TVM 0.12-0.23 called things. The parser, `check --fix` and `upgrade` all read this."""

from __future__ import annotations

import re
from collections.abc import Collection

from ..ir.display.spelling import RENAMED_KEYWORDS
from ..ir.types import RENAMED_DTYPES
from ..parser import missing_name

OLD_DIALECT = {
    "tir": "it is now `tirx`, in which some code means something else: run `irloom upgrade`"
}
RENAMED = {
    "T.block": "sblock",
    "T.block_attr": "sblock_attr",
    "T.buffer_decl": "Buffer",
    "T.power": "pow",
    "R.gpu": "cuda",
    "R.emit_with_sinfo": "emit_with_ty",
    "R.func_ret_struct_info": "func_ret_ty",
    # These two still exist, so only `upgrade` asks about them.
    "T.alloc_buffer": "sblock_alloc_buffer",
    "R.Object": "Any",
}
STATEMENTS = {
    "T.allocate": "use `p = T.alloc_buffer(extents, dtype, scope=scope)`, and then `p.data`",
    "T.LetStmt": "write `x: T.let = value`, followed by the body",
    "T.ret": "write `return value`",
}
"""What to write in place of each. `upgrade` rewrites the statement around it."""
REMOVED = {
    r"T\.(allocate_const|realize|[pP]refetch|ProducerLoad|tvm_check_return|preflattened_buffer"
    r"|[lL]oad|[sS]tore|logaddexp)": "it was removed, and nothing replaces it",
    r"T\.SizeVar": "use `T.int32()` or `T.int64()`",
    r"T\.float8(x\d+)?": "name the format, as in `T.float8_e4m3fn`",
    r"T\.(ptx_(?!legacy)\w+|mma_fill|mma_store|create_barriers)": "see `T.ptx` and `T.ptx_legacy`",
    r"T\.(simdgroup_\w+|make_filled_simdgroup_matrix)": "it is now under `T.metal`",
}
"""Advice for the names that match each pattern, which no tool can convert."""
KEYWORDS: dict[str, tuple[str, Collection[str]]] = {
    "out_sinfo": ("out_ty", ()),
    "sinfo_args": ("ty_args", ()),
    "type_args": ("ty_args", ("call_packed",)),
    "struct_info": ("ty", ("match_cast", "emit_match_cast", "ExternFunc")),
    "annotate_struct_info": ("annotate_ty", ("emit",)),
    "ret_sinfo": ("ret_ty", ("func_ret_struct_info",)),
}
"""The new name of each of Relax's keywords, and the functions that had it; none stands for all."""
RENAMED_KEYWORDS.update({old: new for old, (new, _) in KEYWORDS.items()})


def new_dtype(text: str) -> str | None:
    """The name of a dtype, with any lanes, if it has changed."""
    found = re.fullmatch(r"(\w+?)(x\d*)?", text)
    if found is None or found[1] not in RENAMED_DTYPES:
        return None
    return RENAMED_DTYPES[found[1]] + (found[2] or "")


def new_name(written: str) -> str | None:
    """What follows the dot today, for a name such as "T.block" of which only that has changed."""
    return RENAMED.get(written) or (new_dtype(written[2:]) if written[:2] == "T." else None)


def why_removed(written: str) -> str | None:
    return next((advice for old, advice in REMOVED.items() if re.fullmatch(old, written)), None)


def missing(
    language: str, name: str, known: Collection[str], unsupported: Collection[str]
) -> AttributeError:
    """The error for a name that `T` or `R` does not have."""
    written = f"{language}.{name}"
    new, advice = new_name(written), STATEMENTS.get(written) or why_removed(written)
    renamed, removed = {name: new} if new else {}, {name: advice} if advice else {}
    return missing_name(
        language, name, known, renamed=renamed, removed=removed, unsupported=unsupported
    )
