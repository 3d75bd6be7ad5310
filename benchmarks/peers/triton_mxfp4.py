"""Triton's dot_scaled on bf16 activations, which it does not quantise, and MXFP4 weights."""

import functools
from typing import NamedTuple

import torch
import triton
import triton.language as tl

from .timing import Launch, Tensors


class Tiling(NamedTuple):
    block_m: int
    block_n: int
    block_k: int
    swapped: bool  # the weights are the left operand, which wgmma can read from registers
    warps: int = 4
    stages: int = 4


TILINGS = (
    Tiling(16, 16, 512, swapped=False, warps=2, stages=3),
    Tiling(16, 32, 256, swapped=False),
    Tiling(16, 32, 512, swapped=False, stages=3),
    Tiling(32, 32, 256, swapped=False),
    Tiling(32, 64, 256, swapped=False),
    Tiling(64, 64, 128, swapped=False),
    Tiling(128, 64, 128, swapped=False),
    Tiling(16, 32, 512, swapped=True, warps=2, stages=3),
    Tiling(16, 64, 256, swapped=True),
    Tiling(32, 64, 256, swapped=True),
    Tiling(64, 64, 128, swapped=True),
    Tiling(64, 64, 256, swapped=True, stages=3),
    Tiling(64, 128, 128, swapped=True, warps=8),
    Tiling(128, 64, 128, swapped=True),
)


def _gemm(
    a: tl.tensor,
    b: tl.tensor,
    b_scale: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.constexpr,
    block_m: tl.constexpr,
    block_n: tl.constexpr,
    block_k: tl.constexpr,
    swapped: tl.constexpr,
) -> None:
    rows = tl.program_id(1) * block_m + tl.arange(0, block_m)
    columns = tl.program_id(0) * block_n + tl.arange(0, block_n)
    values_at = a + (rows % m)[:, None] * k + tl.arange(0, block_k)[None, :]
    codes_at = b + (columns % n)[:, None] * (k // 2) + tl.arange(0, block_k // 2)[None, :]
    scales_at = b_scale + (columns % n)[:, None] * (k // 32) + tl.arange(0, block_k // 32)[None, :]
    if swapped:
        sums = tl.zeros((block_n, block_m), tl.float32)
    else:
        sums = tl.zeros((block_m, block_n), tl.float32)
    for step in range(k // block_k):
        values = tl.load(values_at + step * block_k)
        codes = tl.load(codes_at + step * (block_k // 2))
        scales = tl.load(scales_at + step * (block_k // 32))
        if swapped:
            sums = tl.dot_scaled(
                codes, scales, "e2m1", tl.trans(values), None, "bf16", sums, fast_math=True
            )
        else:
            sums = tl.dot_scaled(
                values, None, "bf16", tl.trans(codes), scales, "e2m1", sums, fast_math=True
            )
    result = sums.to(tl.bfloat16)
    if swapped:
        result = tl.trans(result)
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(c + rows[:, None] * n + columns[None, :], result, mask=inside)


_kernel = triton.jit(_gemm, do_not_specialize=["m"])


def _launch(tiling: Tiling, inputs: Tensors) -> torch.Tensor:
    (m, k), n = inputs["a"].shape, len(inputs["b"])
    c = inputs["a"].new_empty(m, n)
    tensors = (inputs["a"], inputs["b"], inputs["b_scale"], c)
    grid = (triton.cdiv(n, tiling.block_n), triton.cdiv(m, tiling.block_m))
    _kernel[grid](*tensors, m, n, k, *tiling[:4], num_warps=tiling.warps, num_stages=tiling.stages)
    return c


def candidates(m: int, k: int) -> list[Launch]:
    """Each takes dense a, b and b_scale."""
    return [
        functools.partial(_launch, tiling)
        for tiling in TILINGS
        if k % tiling.block_k == 0 and m <= 8 * tiling.block_m and tiling.block_m <= max(m, 16)
    ]
