"""NumPy's dtype for each of the IR's. NumPy is imported on first use."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from ..types import PrimType

if TYPE_CHECKING:
    import numpy


@cache
def numpy_dtype(ty: PrimType | str) -> numpy.dtype[Any]:
    import numpy

    if str(ty).startswith(("bfloat", "float8", "float6_", "float4")):
        import ml_dtypes  # noqa: F401  (teaches NumPy these names)
    return numpy.dtype(str(ty))
