"""NumPy's dtype for each of the IR's. NumPy is imported on first use."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from ..display.diagnostics import error
from ..types import PrimType
from .ieee import FORMATS

if TYPE_CHECKING:
    import numpy


@cache
def numpy_dtype(ty: PrimType | str) -> numpy.dtype[Any]:
    """It comes from ml_dtypes where NumPy has none."""
    import numpy

    if str(ty) in FORMATS or str(ty).startswith("complex"):
        return numpy.dtype(str(ty))
    import ml_dtypes

    scalar: type[numpy.generic] | None = getattr(ml_dtypes, str(ty), None)
    if scalar is None:
        raise error("unknown-dtype", f"NumPy has no arrays of {ty}").about(ty)
    return numpy.dtype(scalar)
