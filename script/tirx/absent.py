"""Names that `T.` does not have, and what to tell someone who uses one."""

from __future__ import annotations

RENAMED = {
    "block": "sblock",
    "block_attr": "sblock_attr",
    "buffer_decl": "Buffer",
    "e4m3_float8": "float8_e4m3fn",
    "e5m2_float8": "float8_e5m2",
}
_GONE = "it was removed, and nothing replaces it"
REMOVED = {
    "allocate": "use `p = T.alloc_buffer(extents, dtype, scope=scope)`, and then `p.data`",
    "LetStmt": "write `x: T.let = value`, followed by the body",
    "ret": "write `return value`",
    "SizeVar": "use `T.int32()` or `T.int64()`",
    "float8": "name the format, as in `T.float8_e4m3fn`",
    **dict.fromkeys(("allocate_const", "realize", "prefetch", "ProducerLoad"), _GONE),
    "tvm_check_return": _GONE,
    **dict.fromkeys(
        ("mma_fill", "mma_store", "create_barriers", "ptx_mma", "ptx_ldmatrix", "ptx_cp_async"),
        "see `T.ptx` and `T.ptx_legacy`",
    ),
    **dict.fromkeys(
        (
            *("make_filled_simdgroup_matrix", "simdgroup_load", "simdgroup_store"),
            "simdgroup_multiply_accumulate",
        ),
        "it is now under `T.metal`",
    ),
}
UNSUPPORTED = (
    *("ExecScope", "ScopeIdDef"),
    *("add_to_parent", "arg", "func_name", "func_ret"),
    *("CommReducer", "IterVar", "Reduce", "CallEffectKind", "call_kernel"),
    *("block_name_suffix_context", "register_script_namespace", "scalar_wrapper"),
    *("DtypeConstructor", "LetAnnotation", "LocalVectorAnnotation", "builder", "parser"),
)
