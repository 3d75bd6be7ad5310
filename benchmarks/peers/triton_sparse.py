"""qsa_attention in Triton, for one request with one KV head: a program for each query, whose heads
share the keys that it gathers."""

import functools
from typing import NamedTuple

import torch
import triton
import triton.language as tl

from .timing import Launch, Tensors


class Tiling(NamedTuple):
    block_n: int
    swapped: bool  # the keys are the left operand, which is then tall enough for wgmma
    warps: int
    stages: int  # one of them fetches the indices


TILINGS = (
    Tiling(16, swapped=False, warps=1, stages=3),
    Tiling(16, swapped=False, warps=2, stages=5),
    Tiling(32, swapped=False, warps=2, stages=1),
    Tiling(32, swapped=False, warps=2, stages=3),
    Tiling(32, swapped=False, warps=4, stages=3),
    Tiling(32, swapped=False, warps=4, stages=5),
    Tiling(64, swapped=False, warps=4, stages=1),
    Tiling(64, swapped=False, warps=4, stages=3),
    Tiling(64, swapped=False, warps=8, stages=5),
    Tiling(64, swapped=True, warps=4, stages=1),
    Tiling(64, swapped=True, warps=4, stages=2),
    Tiling(64, swapped=True, warps=4, stages=3),
    Tiling(64, swapped=True, warps=4, stages=5),
    Tiling(128, swapped=True, warps=8, stages=1),
)


def _attend(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    indices: tl.tensor,
    o: tl.tensor,
    heads: tl.tensor,
    earlier_tokens: tl.tensor,
    block_n: tl.constexpr,
    swapped: tl.constexpr,
) -> None:
    query = tl.num_programs(0) - 1 - tl.program_id(0)  # the longest first
    seen = earlier_tokens + query + 1
    count = tl.minimum(seen // 4, 512) * 4 + seen % 4
    channels = tl.arange(0, 256)[None, :]
    head = tl.arange(0, 16)[:, None]
    rows_at = (query * heads + head) * 256 + channels
    queries = tl.load(q + rows_at, mask=head < heads, other=0.0)
    largest = tl.full((16,), -1e30, tl.float32)
    total = tl.zeros((16,), tl.float32)
    sums = tl.zeros((256, 16), tl.float32) if swapped else tl.zeros((16, 256), tl.float32)
    scale: tl.constexpr = 1.4426950408889634 / 16  # for exp2
    for start in range(0, count, block_n):
        columns = start + tl.arange(0, block_n)
        is_key = columns < count
        chosen = tl.load(indices + query * 2051 + columns, mask=is_key, other=0)
        keys = tl.load(k + chosen[:, None] * 256 + channels)
        values = tl.load(v + chosen[:, None] * 256 + channels)
        if swapped:
            scores = tl.where(is_key[:, None], tl.dot(keys, tl.trans(queries)) * scale, -1e30)
            new_largest = tl.maximum(largest, tl.max(scores, 0))
            shares = tl.exp2(scores - new_largest[None, :])
            fade = tl.exp2(largest - new_largest)
            total = total * fade + tl.sum(shares, 0)
            sums = tl.dot(tl.trans(values), shares.to(values.dtype), sums * fade[None, :])
        else:
            scores = tl.where(is_key[None, :], tl.dot(queries, tl.trans(keys)) * scale, -1e30)
            new_largest = tl.maximum(largest, tl.max(scores, 1))
            shares = tl.exp2(scores - new_largest[:, None])
            fade = tl.exp2(largest - new_largest)
            total = total * fade + tl.sum(shares, 1)
            sums = tl.dot(shares.to(values.dtype), values, sums * fade[:, None])
        largest = new_largest
    result = (tl.trans(sums) if swapped else sums) / total[:, None]
    tl.store(o + rows_at, result.to(queries.dtype), mask=head < heads)


_kernel = triton.jit(_attend, do_not_specialize=["heads", "earlier_tokens"])


def _launch(tiling: Tiling, t: Tensors) -> torch.Tensor:
    queries, heads, _ = t["q"].shape
    o = torch.empty_like(t["q"])
    arguments = (t["q"], t["k"], t["v"], t["indices"], o, heads, len(t["k"]) - queries)
    _kernel[(queries,)](*arguments, *tiling[:2], num_warps=tiling.warps, num_stages=tiling.stages)
    return o


def candidates() -> list[Launch]:
    return [functools.partial(_launch, tiling) for tiling in TILINGS]
