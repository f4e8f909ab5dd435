"""NumPy's dtype for each of the IR's. NumPy is imported on first use."""

from __future__ import annotations

from functools import cache
from typing import Any

from ..types import PrimType


@cache
def numpy_dtype(ty: PrimType | str) -> Any:
    import numpy

    if str(ty).startswith(("bfloat", "float8", "float6_", "float4")):
        import ml_dtypes  # noqa: F401  (teaches NumPy these names)
    return numpy.dtype(str(ty))
