"""The shapes, as (m, n, k)."""

from typing import NamedTuple

import torch

Shape = tuple[int, int, int]


class Suite(NamedTuple):
    op: str
    dtype: torch.dtype
    shapes: tuple[Shape, ...]


_MXFP4 = (
    (4, 2880, 512),
    (16, 2112, 7168),
    (32, 4096, 512),
    (32, 2880, 512),
    (64, 7168, 2048),
    (256, 3072, 1536),
)
_SMALL = (
    *_MXFP4,
    (1, 4096, 4096),
    (16, 4096, 4096),
    (16, 28672, 4096),
    (64, 4096, 14336),
    (256, 6144, 4096),
)
_LARGE = (
    (1024, 1024, 1024),
    (2048, 4096, 14336),
    (4096, 4096, 4096),
    (4096, 7168, 2048),
    (8192, 8192, 8192),
)
_ODD = ((1023, 1025, 1027), (17, 4099, 4097), (4095, 4097, 4093))
_UNTUNED = (
    (8, 5120, 5120),
    (48, 8192, 3072),
    (128, 5120, 3072),
    (512, 5120, 2880),
    (3000, 5000, 2000),
)

SUITES = {
    "small": Suite("gemm", torch.bfloat16, _SMALL),
    "large": Suite("gemm", torch.bfloat16, _LARGE),
    "fp16": Suite("gemm", torch.float16, ((16, 4096, 4096), (256, 6144, 4096), (4096, 4096, 4096))),
    "odd": Suite("gemm", torch.bfloat16, _ODD),
    "untuned": Suite("gemm", torch.bfloat16, _UNTUNED),
    "mxfp4": Suite("gemm_mxfp4", torch.bfloat16, _MXFP4),
}
