"""The dtypes as type checkers see them. A test holds this list to the ones that exist.

They are variables and not classes, so that `x: T.float32 = 0.0` constrains nothing.
"""

from typing import Any

__all__ = [
    "bfloat16x2", "bfloat16x4", "bfloat16x8", "bfloat16x16", "bfloat16x32", "bfloat16x64", "boolx2",
    "boolx4", "boolx8", "boolx16", "boolx32", "boolx64", "float4_e2m1fn", "float4_e2m1fnx2",
    "float4_e2m1fnx4", "float4_e2m1fnx8", "float4_e2m1fnx16", "float4_e2m1fnx32",
    "float4_e2m1fnx64", "float6_e2m3fn", "float6_e2m3fnx2", "float6_e2m3fnx4", "float6_e2m3fnx8",
    "float6_e2m3fnx16", "float6_e2m3fnx32", "float6_e2m3fnx64", "float6_e3m2fn", "float6_e3m2fnx2",
    "float6_e3m2fnx4", "float6_e3m2fnx8", "float6_e3m2fnx16", "float6_e3m2fnx32",
    "float6_e3m2fnx64", "float8_e3m4", "float8_e3m4x2", "float8_e3m4x4", "float8_e3m4x8",
    "float8_e3m4x16", "float8_e3m4x32", "float8_e3m4x64", "float8_e4m3", "float8_e4m3b11fnuz",
    "float8_e4m3b11fnuzx2", "float8_e4m3b11fnuzx4", "float8_e4m3b11fnuzx8", "float8_e4m3b11fnuzx16",
    "float8_e4m3b11fnuzx32", "float8_e4m3b11fnuzx64", "float8_e4m3fn", "float8_e4m3fnuz",
    "float8_e4m3fnuzx2", "float8_e4m3fnuzx4", "float8_e4m3fnuzx8", "float8_e4m3fnuzx16",
    "float8_e4m3fnuzx32", "float8_e4m3fnuzx64", "float8_e4m3fnx2", "float8_e4m3fnx4",
    "float8_e4m3fnx8", "float8_e4m3fnx16", "float8_e4m3fnx32", "float8_e4m3fnx64", "float8_e4m3x2",
    "float8_e4m3x4", "float8_e4m3x8", "float8_e4m3x16", "float8_e4m3x32", "float8_e4m3x64",
    "float8_e5m2", "float8_e5m2fnuz", "float8_e5m2fnuzx2", "float8_e5m2fnuzx4", "float8_e5m2fnuzx8",
    "float8_e5m2fnuzx16", "float8_e5m2fnuzx32", "float8_e5m2fnuzx64", "float8_e5m2x2",
    "float8_e5m2x4", "float8_e5m2x8", "float8_e5m2x16", "float8_e5m2x32", "float8_e5m2x64",
    "float8_e8m0fnu", "float8_e8m0fnux2", "float8_e8m0fnux4", "float8_e8m0fnux8",
    "float8_e8m0fnux16", "float8_e8m0fnux32", "float8_e8m0fnux64", "float16x2", "float16x4",
    "float16x8", "float16x16", "float16x32", "float16x64", "float32x2", "float32x4", "float32x8",
    "float32x16", "float32x32", "float32x64", "float64x2", "float64x4", "float64x8", "float64x16",
    "float64x32", "float64x64", "int8x2", "int8x4", "int8x8", "int8x16", "int8x32", "int8x64",
    "int16x2", "int16x4", "int16x8", "int16x16", "int16x32", "int16x64", "int32x2", "int32x4",
    "int32x8", "int32x16", "int32x32", "int32x64", "int64x2", "int64x4", "int64x8", "int64x16",
    "int64x32", "int64x64", "uint8x2", "uint8x4", "uint8x8", "uint8x16", "uint8x32", "uint8x64",
    "uint16x2", "uint16x4", "uint16x8", "uint16x16", "uint16x32", "uint16x64", "uint32x2",
    "uint32x4", "uint32x8", "uint32x16", "uint32x32", "uint32x64", "uint64x2", "uint64x4",
    "uint64x8", "uint64x16", "uint64x32", "uint64x64",
]  # fmt: skip


def _dtype(expr: object = None) -> Any:
    """A constant, a cast or, with no argument, a new variable."""


void = bool = int8 = int16 = int32 = int64 = uint8 = uint16 = uint32 = uint64 = bfloat16 = _dtype
float16 = float32 = float64 = float8_e3m4 = float8_e4m3 = float8_e4m3b11fnuz = _dtype
float8_e4m3fn = float8_e4m3fnuz = float8_e5m2 = float8_e5m2fnuz = float8_e8m0fnu = _dtype
float6_e2m3fn = float6_e3m2fn = float4_e2m1fn = boolx2 = boolx4 = boolx8 = boolx16 = _dtype
boolx32 = boolx64 = int8x2 = int8x4 = int8x8 = int8x16 = int8x32 = int8x64 = int16x2 = _dtype
int16x4 = int16x8 = int16x16 = int16x32 = int16x64 = int32x2 = int32x4 = int32x8 = int32x16 = _dtype
int32x32 = int32x64 = int64x2 = int64x4 = int64x8 = int64x16 = int64x32 = int64x64 = _dtype
uint8x2 = uint8x4 = uint8x8 = uint8x16 = uint8x32 = uint8x64 = uint16x2 = uint16x4 = _dtype
uint16x8 = uint16x16 = uint16x32 = uint16x64 = uint32x2 = uint32x4 = uint32x8 = uint32x16 = _dtype
uint32x32 = uint32x64 = uint64x2 = uint64x4 = uint64x8 = uint64x16 = uint64x32 = uint64x64 = _dtype
bfloat16x2 = bfloat16x4 = bfloat16x8 = bfloat16x16 = bfloat16x32 = bfloat16x64 = float16x2 = _dtype
float16x4 = float16x8 = float16x16 = float16x32 = float16x64 = float32x2 = float32x4 = _dtype
float32x8 = float32x16 = float32x32 = float32x64 = float64x2 = float64x4 = float64x8 = _dtype
float64x16 = float64x32 = float64x64 = float8_e3m4x2 = float8_e3m4x4 = float8_e3m4x8 = _dtype
float8_e3m4x16 = float8_e3m4x32 = float8_e3m4x64 = float8_e4m3x2 = float8_e4m3x4 = _dtype
float8_e4m3x8 = float8_e4m3x16 = float8_e4m3x32 = float8_e4m3x64 = float8_e4m3b11fnuzx2 = _dtype
float8_e4m3b11fnuzx4 = float8_e4m3b11fnuzx8 = float8_e4m3b11fnuzx16 = float8_e4m3b11fnuzx32 = _dtype
float8_e4m3b11fnuzx64 = float8_e4m3fnx2 = float8_e4m3fnx4 = float8_e4m3fnx8 = _dtype
float8_e4m3fnx16 = float8_e4m3fnx32 = float8_e4m3fnx64 = float8_e4m3fnuzx2 = _dtype
float8_e4m3fnuzx4 = float8_e4m3fnuzx8 = float8_e4m3fnuzx16 = float8_e4m3fnuzx32 = _dtype
float8_e4m3fnuzx64 = float8_e5m2x2 = float8_e5m2x4 = float8_e5m2x8 = float8_e5m2x16 = _dtype
float8_e5m2x32 = float8_e5m2x64 = float8_e5m2fnuzx2 = float8_e5m2fnuzx4 = float8_e5m2fnuzx8 = _dtype
float8_e5m2fnuzx16 = float8_e5m2fnuzx32 = float8_e5m2fnuzx64 = float8_e8m0fnux2 = _dtype
float8_e8m0fnux4 = float8_e8m0fnux8 = float8_e8m0fnux16 = float8_e8m0fnux32 = _dtype
float8_e8m0fnux64 = float6_e2m3fnx2 = float6_e2m3fnx4 = float6_e2m3fnx8 = float6_e2m3fnx16 = _dtype
float6_e2m3fnx32 = float6_e2m3fnx64 = float6_e3m2fnx2 = float6_e3m2fnx4 = float6_e3m2fnx8 = _dtype
float6_e3m2fnx16 = float6_e3m2fnx32 = float6_e3m2fnx64 = float4_e2m1fnx2 = float4_e2m1fnx4 = _dtype
float4_e2m1fnx8 = float4_e2m1fnx16 = float4_e2m1fnx32 = float4_e2m1fnx64 = _dtype
