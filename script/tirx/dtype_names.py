"""The dtypes as type checkers see them. A test holds this list to the ones that exist.

They are variables and not classes, so that `x: T.float32 = 0.0` constrains nothing.
"""

from typing import Any, Protocol

__all__ = [
    "bfloat16x2",
    "bfloat16x4",
    "bfloat16x8",
    "bfloat16x16",
    "bfloat16x32",
    "bfloat16x64",
    "boolx2",
    "boolx4",
    "boolx8",
    "boolx16",
    "boolx32",
    "boolx64",
    "float4_e2m1fn",
    "float4_e2m1fnx2",
    "float4_e2m1fnx4",
    "float4_e2m1fnx8",
    "float4_e2m1fnx16",
    "float4_e2m1fnx32",
    "float4_e2m1fnx64",
    "float6_e2m3fn",
    "float6_e2m3fnx2",
    "float6_e2m3fnx4",
    "float6_e2m3fnx8",
    "float6_e2m3fnx16",
    "float6_e2m3fnx32",
    "float6_e2m3fnx64",
    "float6_e3m2fn",
    "float6_e3m2fnx2",
    "float6_e3m2fnx4",
    "float6_e3m2fnx8",
    "float6_e3m2fnx16",
    "float6_e3m2fnx32",
    "float6_e3m2fnx64",
    "float8_e3m4",
    "float8_e3m4x2",
    "float8_e3m4x4",
    "float8_e3m4x8",
    "float8_e3m4x16",
    "float8_e3m4x32",
    "float8_e3m4x64",
    "float8_e4m3",
    "float8_e4m3b11fnuz",
    "float8_e4m3b11fnuzx2",
    "float8_e4m3b11fnuzx4",
    "float8_e4m3b11fnuzx8",
    "float8_e4m3b11fnuzx16",
    "float8_e4m3b11fnuzx32",
    "float8_e4m3b11fnuzx64",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e4m3fnuzx2",
    "float8_e4m3fnuzx4",
    "float8_e4m3fnuzx8",
    "float8_e4m3fnuzx16",
    "float8_e4m3fnuzx32",
    "float8_e4m3fnuzx64",
    "float8_e4m3fnx2",
    "float8_e4m3fnx4",
    "float8_e4m3fnx8",
    "float8_e4m3fnx16",
    "float8_e4m3fnx32",
    "float8_e4m3fnx64",
    "float8_e4m3x2",
    "float8_e4m3x4",
    "float8_e4m3x8",
    "float8_e4m3x16",
    "float8_e4m3x32",
    "float8_e4m3x64",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e5m2fnuzx2",
    "float8_e5m2fnuzx4",
    "float8_e5m2fnuzx8",
    "float8_e5m2fnuzx16",
    "float8_e5m2fnuzx32",
    "float8_e5m2fnuzx64",
    "float8_e5m2x2",
    "float8_e5m2x4",
    "float8_e5m2x8",
    "float8_e5m2x16",
    "float8_e5m2x32",
    "float8_e5m2x64",
    "float8_e8m0fnu",
    "float8_e8m0fnux2",
    "float8_e8m0fnux4",
    "float8_e8m0fnux8",
    "float8_e8m0fnux16",
    "float8_e8m0fnux32",
    "float8_e8m0fnux64",
    "float16x2",
    "float16x4",
    "float16x8",
    "float16x16",
    "float16x32",
    "float16x64",
    "float32x2",
    "float32x4",
    "float32x8",
    "float32x16",
    "float32x32",
    "float32x64",
    "float64x2",
    "float64x4",
    "float64x8",
    "float64x16",
    "float64x32",
    "float64x64",
    "int8x2",
    "int8x4",
    "int8x8",
    "int8x16",
    "int8x32",
    "int8x64",
    "int16x2",
    "int16x4",
    "int16x8",
    "int16x16",
    "int16x32",
    "int16x64",
    "int32x2",
    "int32x4",
    "int32x8",
    "int32x16",
    "int32x32",
    "int32x64",
    "int64x2",
    "int64x4",
    "int64x8",
    "int64x16",
    "int64x32",
    "int64x64",
    "uint8x2",
    "uint8x4",
    "uint8x8",
    "uint8x16",
    "uint8x32",
    "uint8x64",
    "uint16x2",
    "uint16x4",
    "uint16x8",
    "uint16x16",
    "uint16x32",
    "uint16x64",
    "uint32x2",
    "uint32x4",
    "uint32x8",
    "uint32x16",
    "uint32x32",
    "uint32x64",
    "uint64x2",
    "uint64x4",
    "uint64x8",
    "uint64x16",
    "uint64x32",
    "uint64x64",
]  # fmt: skip


class _Dtype(Protocol):
    dtype: str

    def __call__(self, expr: Any = None) -> Any:
        """A constant, a cast or, with no argument, a new variable."""

    def __getitem__(self, shape: Any, /) -> Any:
        """The annotation of a local array."""


void: _Dtype
bool: _Dtype
int8: _Dtype
int16: _Dtype
int32: _Dtype
int64: _Dtype
uint8: _Dtype
uint16: _Dtype
uint32: _Dtype
uint64: _Dtype
bfloat16: _Dtype
float16: _Dtype
float32: _Dtype
float64: _Dtype
float8_e3m4: _Dtype
float8_e4m3: _Dtype
float8_e4m3b11fnuz: _Dtype
float8_e4m3fn: _Dtype
float8_e4m3fnuz: _Dtype
float8_e5m2: _Dtype
float8_e5m2fnuz: _Dtype
float8_e8m0fnu: _Dtype
float6_e2m3fn: _Dtype
float6_e3m2fn: _Dtype
float4_e2m1fn: _Dtype
boolx2: _Dtype
boolx4: _Dtype
boolx8: _Dtype
boolx16: _Dtype
boolx32: _Dtype
boolx64: _Dtype
int8x2: _Dtype
int8x4: _Dtype
int8x8: _Dtype
int8x16: _Dtype
int8x32: _Dtype
int8x64: _Dtype
int16x2: _Dtype
int16x4: _Dtype
int16x8: _Dtype
int16x16: _Dtype
int16x32: _Dtype
int16x64: _Dtype
int32x2: _Dtype
int32x4: _Dtype
int32x8: _Dtype
int32x16: _Dtype
int32x32: _Dtype
int32x64: _Dtype
int64x2: _Dtype
int64x4: _Dtype
int64x8: _Dtype
int64x16: _Dtype
int64x32: _Dtype
int64x64: _Dtype
uint8x2: _Dtype
uint8x4: _Dtype
uint8x8: _Dtype
uint8x16: _Dtype
uint8x32: _Dtype
uint8x64: _Dtype
uint16x2: _Dtype
uint16x4: _Dtype
uint16x8: _Dtype
uint16x16: _Dtype
uint16x32: _Dtype
uint16x64: _Dtype
uint32x2: _Dtype
uint32x4: _Dtype
uint32x8: _Dtype
uint32x16: _Dtype
uint32x32: _Dtype
uint32x64: _Dtype
uint64x2: _Dtype
uint64x4: _Dtype
uint64x8: _Dtype
uint64x16: _Dtype
uint64x32: _Dtype
uint64x64: _Dtype
bfloat16x2: _Dtype
bfloat16x4: _Dtype
bfloat16x8: _Dtype
bfloat16x16: _Dtype
bfloat16x32: _Dtype
bfloat16x64: _Dtype
float16x2: _Dtype
float16x4: _Dtype
float16x8: _Dtype
float16x16: _Dtype
float16x32: _Dtype
float16x64: _Dtype
float32x2: _Dtype
float32x4: _Dtype
float32x8: _Dtype
float32x16: _Dtype
float32x32: _Dtype
float32x64: _Dtype
float64x2: _Dtype
float64x4: _Dtype
float64x8: _Dtype
float64x16: _Dtype
float64x32: _Dtype
float64x64: _Dtype
float8_e3m4x2: _Dtype
float8_e3m4x4: _Dtype
float8_e3m4x8: _Dtype
float8_e3m4x16: _Dtype
float8_e3m4x32: _Dtype
float8_e3m4x64: _Dtype
float8_e4m3x2: _Dtype
float8_e4m3x4: _Dtype
float8_e4m3x8: _Dtype
float8_e4m3x16: _Dtype
float8_e4m3x32: _Dtype
float8_e4m3x64: _Dtype
float8_e4m3b11fnuzx2: _Dtype
float8_e4m3b11fnuzx4: _Dtype
float8_e4m3b11fnuzx8: _Dtype
float8_e4m3b11fnuzx16: _Dtype
float8_e4m3b11fnuzx32: _Dtype
float8_e4m3b11fnuzx64: _Dtype
float8_e4m3fnx2: _Dtype
float8_e4m3fnx4: _Dtype
float8_e4m3fnx8: _Dtype
float8_e4m3fnx16: _Dtype
float8_e4m3fnx32: _Dtype
float8_e4m3fnx64: _Dtype
float8_e4m3fnuzx2: _Dtype
float8_e4m3fnuzx4: _Dtype
float8_e4m3fnuzx8: _Dtype
float8_e4m3fnuzx16: _Dtype
float8_e4m3fnuzx32: _Dtype
float8_e4m3fnuzx64: _Dtype
float8_e5m2x2: _Dtype
float8_e5m2x4: _Dtype
float8_e5m2x8: _Dtype
float8_e5m2x16: _Dtype
float8_e5m2x32: _Dtype
float8_e5m2x64: _Dtype
float8_e5m2fnuzx2: _Dtype
float8_e5m2fnuzx4: _Dtype
float8_e5m2fnuzx8: _Dtype
float8_e5m2fnuzx16: _Dtype
float8_e5m2fnuzx32: _Dtype
float8_e5m2fnuzx64: _Dtype
float8_e8m0fnux2: _Dtype
float8_e8m0fnux4: _Dtype
float8_e8m0fnux8: _Dtype
float8_e8m0fnux16: _Dtype
float8_e8m0fnux32: _Dtype
float8_e8m0fnux64: _Dtype
float6_e2m3fnx2: _Dtype
float6_e2m3fnx4: _Dtype
float6_e2m3fnx8: _Dtype
float6_e2m3fnx16: _Dtype
float6_e2m3fnx32: _Dtype
float6_e2m3fnx64: _Dtype
float6_e3m2fnx2: _Dtype
float6_e3m2fnx4: _Dtype
float6_e3m2fnx8: _Dtype
float6_e3m2fnx16: _Dtype
float6_e3m2fnx32: _Dtype
float6_e3m2fnx64: _Dtype
float4_e2m1fnx2: _Dtype
float4_e2m1fnx4: _Dtype
float4_e2m1fnx8: _Dtype
float4_e2m1fnx16: _Dtype
float4_e2m1fnx32: _Dtype
float4_e2m1fnx64: _Dtype
