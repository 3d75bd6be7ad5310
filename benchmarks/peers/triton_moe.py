"""moe in Triton, as four kernels: list each expert's slots, project up through the activation,
project down, and add up each token's slots. A token's experts must be distinct."""

import functools
from typing import NamedTuple

import torch
import triton
import triton.language as tl

from .timing import Launch, Tensors


class Tiling(NamedTuple):
    block_m: int
    block_n: int  # going up, half are gate rows
    block_k: int
    warps: int = 4
    stages: int = 4


TILINGS = (
    Tiling(16, 32, 256, warps=2),
    Tiling(16, 32, 512, stages=3),
    Tiling(16, 64, 64),
    Tiling(16, 64, 128),
    Tiling(16, 64, 256, stages=3),
    Tiling(16, 128, 128, stages=3),
    Tiling(32, 64, 128),
    Tiling(32, 128, 64),
    Tiling(64, 128, 64),
    Tiling(64, 256, 64, warps=8),
    Tiling(128, 128, 64, stages=3),
    Tiling(128, 128, 64, warps=8, stages=3),
    Tiling(128, 256, 64, warps=8),
    Tiling(256, 128, 64, warps=8),
)
SCAN = 2048


def _list_slots(
    ids: tl.tensor,
    lists: tl.tensor,
    counts: tl.tensor,
    slots: tl.tensor,
    tokens: tl.tensor,
    scan: tl.constexpr,
) -> None:
    expert = tl.program_id(0)
    count = 0
    for start in range(0, slots, scan):
        slot = start + tl.arange(0, scan)
        is_mine = tl.load(ids + slot, mask=slot < slots, other=-1) == expert
        places = count + tl.cumsum(is_mine.to(tl.int32), 0) - 1
        tl.store(lists + expert * tokens + places, slot, mask=is_mine)
        count += tl.sum(is_mine.to(tl.int32))
    tl.store(counts + expert, count)


def _project(
    x: tl.tensor,
    w: tl.tensor,
    y: tl.tensor,
    shares: tl.tensor,
    lists: tl.tensor,
    counts: tl.tensor,
    tokens: tl.tensor,
    experts: tl.constexpr,
    padded_experts: tl.constexpr,
    topk: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    is_up: tl.constexpr,
    block_m: tl.constexpr,
    block_n: tl.constexpr,
    block_k: tl.constexpr,
) -> None:
    """Each slot's row of y, which is n wide."""
    numbers = tl.arange(0, padded_experts)
    tiles = tl.cdiv(tl.load(counts + numbers, mask=numbers < experts, other=0), block_m)
    is_before = tl.cumsum(tiles, 0) <= tl.program_id(1)
    expert = tl.sum(is_before.to(tl.int32))
    if expert >= experts:
        return
    rows = (tl.program_id(1) - tl.sum(tl.where(is_before, tiles, 0))) * block_m
    rows += tl.arange(0, block_m)
    is_live = rows < tl.load(counts + expert)
    slot = tl.load(lists + expert * tokens + rows, mask=is_live, other=0)
    columns = tl.program_id(0) * block_n + tl.arange(0, block_n)
    depth = tl.arange(0, block_k)
    x_at = x + (slot // topk if is_up else slot)[:, None] * k + depth[None, :]
    w_at = w + expert.to(tl.int64) * ((1 + is_up) * n * k) + columns[None, :] * k + depth[:, None]
    sums = tl.zeros((block_m, block_n), tl.float32)
    ups = tl.zeros((block_m, block_n), tl.float32)
    for start in range(0, k, block_k):
        values = tl.load(x_at + start, mask=is_live[:, None], other=0.0)
        sums = tl.dot(values, tl.load(w_at + start), sums)
        if is_up:
            ups = tl.dot(values, tl.load(w_at + n * k + start), ups)
    if is_up:
        sums *= tl.sigmoid(sums) * ups
    else:
        sums *= tl.load(shares + slot)[:, None]
    y_at = y + slot[:, None] * n + columns[None, :]
    tl.store(y_at, sums.to(y.dtype.element_ty), mask=is_live[:, None])


def _add_slots(
    parts: tl.tensor, y: tl.tensor, topk: tl.constexpr, hidden: tl.constexpr, block: tl.constexpr
) -> None:
    token = tl.program_id(0)
    columns = tl.program_id(1) * block + tl.arange(0, block)
    sums = tl.zeros((block,), tl.float32)
    for slot in tl.static_range(topk):
        sums += tl.load(parts + (token * topk + slot) * hidden + columns).to(tl.float32)
    tl.store(y + token * hidden + columns, sums.to(y.dtype.element_ty))


_list_kernel = triton.jit(_list_slots, do_not_specialize=["slots", "tokens"])
_project_kernel = triton.jit(_project, do_not_specialize=["tokens"])
_add_kernel = triton.jit(_add_slots)


def _launch(tiling: Tiling, t: Tensors) -> torch.Tensor:
    (experts, hidden, inter), (tokens, topk) = t["w2"].shape, t["topk_ids"].shape
    slots = tokens * topk
    lists, counts = t["topk_ids"].new_empty(experts, tokens), t["topk_ids"].new_empty(experts)
    scan = min(SCAN, triton.next_power_of_2(slots))
    _list_kernel[(experts,)](t["topk_ids"], lists, counts, slots, tokens, scan)
    most_tiles = min(slots, slots // tiling.block_m + experts)

    def project(x: torch.Tensor, w: torch.Tensor, n: int, is_up: int) -> torch.Tensor:
        y = x.new_empty(slots, n)
        block_n = tiling.block_n // (1 + is_up)
        _project_kernel[n // block_n, most_tiles](
            *(x, w, y, t["topk_weight"], lists, counts, tokens),
            *(experts, triton.next_power_of_2(experts), topk, n, x.shape[1], is_up),
            *(tiling.block_m, block_n, tiling.block_k),
            num_warps=tiling.warps,
            num_stages=tiling.stages,
        )
        return y

    parts = project(project(t["x"], t["w1"], inter, 1), t["w2"], hidden, 0)
    y = torch.empty_like(t["x"])
    block = min(1024, hidden & -hidden)
    _add_kernel[tokens, hidden // block](parts, y, topk, hidden, block)
    return y


def candidates(slots_an_expert: float, hidden: int, inter: int) -> list[Launch]:
    return [
        functools.partial(_launch, tiling)
        for tiling in TILINGS
        if slots_an_expert / 2 <= tiling.block_m <= max(16, 4 * slots_an_expert)
        and hidden % tiling.block_n == hidden % tiling.block_k == 0
        and 2 * inter % tiling.block_n == inter % tiling.block_k == 0
    ]
