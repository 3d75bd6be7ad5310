"""Attention over plain tensors, beside PyTorch's back ends, FlashAttention-3 and Triton."""

import functools
import importlib
import math
from collections.abc import Iterable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from ..bench import Bench, Suite, Unavailable
from ..contest import Contest, Entrant
from ..reference import Expected
from ..report import Result
from ..timing import Tensors

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "e4m3fn": torch.float8_e4m3fn}
SPARSE_HEAD = 256
SPARSE_BLOCKS = 512  # of four tokens, for each query
SPARSE_COLUMNS = 4 * SPARSE_BLOCKS + 3

Attended = tuple[torch.Tensor, torch.Tensor]  # the result, and the same with every term positive


def attend(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    scale: float,
    hidden: torch.Tensor | None = None,
) -> Attended:
    scores = scale * q.double() @ k.double().mT
    shares = (scores if hidden is None else scores.masked_fill(hidden, -math.inf)).softmax(-1)
    return shares @ v.double(), shares @ v.double().abs()


def expect(parts: Iterable[Attended], axis: int = 0, has_fp8_weights: bool = False) -> Expected:
    exact, all_positive = (torch.stack(tensors, axis) for tensors in zip(*parts, strict=True))
    slack, limit = (2.0**-3, 4e-2) if has_fp8_weights else (2.0**-7, 6e-3)
    return Expected(exact, all_positive, slack, limit)


def _sdpa(backend: SDPBackend, causal: bool, t: Tensors) -> torch.Tensor:
    with sdpa_kernel(backend):
        q, k, v = (t[name].transpose(1, 2) for name in "qkv")
        o = scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape != k.shape)
        return o.transpose(1, 2)


def flash_attention_3(bench: Bench, dtype: str) -> Any:
    """Its forward pass as the wheel fa3-fwd has it: no fp16, and no pages."""
    bench.require_gpu()
    if dtype == "fp16":
        raise Unavailable("its wheel has no fp16")
    try:
        return importlib.import_module("fa3_fwd_interface").flash_attn_func
    except ImportError as error:
        raise Unavailable("it needs `pip install fa3-fwd`") from error


def dense(
    bench: Bench, batch: int, heads: int, kv_heads: int, length: int, d: int, dtype: str, mask: str
) -> Result:
    causal, is_fp8 = mask == "causal", dtype == "e4m3fn"
    q, k, v = (
        bench.normal(batch, length, count, d, dtype=DTYPES[dtype])
        for count in (heads, kv_heads, kv_heads)
    )
    inputs = {"q": q, "k": k, "v": v}
    places = torch.arange(length, device=bench.device)
    hidden = places > places[:, None] if causal else None
    owners = [h * kv_heads // heads for h in range(heads)]
    expected = expect(
        (attend(q[:, :, h], k[:, :, g], v[:, :, g], d**-0.5, hidden) for h, g in enumerate(owners)),
        axis=2,
        has_fp8_weights=is_fp8,
    )

    def sdpa(backend: SDPBackend) -> Entrant:
        if backend == SDPBackend.CUDNN_ATTENTION:
            bench.require_gpu()
        wide = {name: t.bfloat16() for name, t in inputs.items()} if is_fp8 else inputs
        return Entrant([functools.partial(_sdpa, backend, causal)], wide, expected.require_similar)

    def third() -> Entrant:
        function = flash_attention_3(bench, dtype)
        # With FP8 it rounds the weights to FP8, as fp8_products=1 lets us.
        check = functools.partial(expected.require_similar, limit=6e-2 if is_fp8 else 2e-2)
        return Entrant([lambda t: function(t["q"], t["k"], t["v"], causal=causal)], inputs, check)

    problem = f"{batch=} {heads=} {kv_heads=} {d=} seqlen_q={length} seqlen_k={length}"
    options = f"dtype={dtype} causal={causal:d} fp8_products={is_fp8:d}"
    kernel = bench.package.select("attention", f"{problem} {options}")
    scales = {f"{name}_scale": bench.uniform(1) * 0 + 1 for name in "qkv" if is_fp8}
    flops = 4 * batch * heads * length**2 * d / (1 + causal) / (1 + is_fp8)
    return Contest(bench, kernel, inputs | scales, expected, flops).against(
        {
            "cuDNN": lambda: sdpa(SDPBackend.CUDNN_ATTENTION),
            "flash": lambda: sdpa(SDPBackend.FLASH_ATTENTION),
            "FA3": third,
        }
    )


def _sparse_indices(bench: Bench, queries: int, keys: int) -> torch.Tensor:
    """For a request's last tokens: random blocks in ascending order, the unfinished block, -1."""
    seen = torch.arange(keys - queries, keys, device=bench.device)[:, None] + 1
    blocks = torch.arange(max(keys // 4, SPARSE_BLOCKS), device=bench.device)
    scores = torch.where(blocks < seen // 4, bench.uniform(queries, len(blocks)), -1 - blocks)
    chosen = scores.topk(SPARSE_BLOCKS).indices.sort().values
    columns = torch.arange(SPARSE_COLUMNS, device=bench.device)
    in_blocks = 4 * chosen[:, (columns // 4).clamp(max=SPARSE_BLOCKS - 1)] + columns % 4
    past_blocks = columns - 4 * (seen // 4).clamp(max=SPARSE_BLOCKS)
    in_tail = torch.where(past_blocks < seen % 4, seen // 4 * 4 + past_blocks, -1)
    return torch.where(past_blocks < 0, in_blocks, in_tail).int()


def sparse(bench: Bench, queries: int, keys: int, heads: int) -> Result:
    q = bench.normal(queries, heads, SPARSE_HEAD)
    k, v = (bench.normal(keys, SPARSE_HEAD) for _ in range(2))
    indices = _sparse_indices(bench, queries, keys)
    inputs = {"q": q, "k": k, "v": v, "indices": indices}
    inputs |= {"cu_seqlens_q": bench.integers(0, queries), "cu_seqlens_k": bench.integers(0, keys)}
    hidden = torch.ones(queries, 1 + keys, dtype=torch.bool, device=bench.device)
    hidden = hidden.scatter(1, 1 + indices.long(), False)[:, 1:]
    expected = expect((attend(q[:, h], k, v, 1 / 16, hidden) for h in range(heads)), axis=1)

    def triton() -> Entrant:
        tensors = bench.for_triton(inputs)
        from ..triton_sparse import candidates

        return Entrant(candidates(), tensors, expected.require_similar, is_triton=True)

    kernel = bench.package.select("qsa_attention", f"total_q={queries} total_k={keys} {heads=}")
    flops = 4 * heads * SPARSE_HEAD * int((indices >= 0).sum())
    return Contest(bench, kernel, inputs, expected, flops).against({"Triton": triton})


SUITES = {
    "attention": Suite(
        "attention",
        "batch, heads, kv_heads, length, d, dtype, mask",
        dense,
        [
            (4, 32, 32, 4096, 128, "bf16", "causal"),
            (4, 32, 32, 4096, 128, "bf16", "none"),
            (1, 32, 8, 16384, 128, "bf16", "causal"),
            (2, 16, 16, 4096, 256, "bf16", "causal"),
            (4, 32, 32, 4096, 64, "bf16", "causal"),
            (32, 16, 16, 577, 64, "fp16", "none"),
            (2, 16, 8, 3000, 256, "fp16", "causal"),
            (16, 40, 10, 512, 128, "bf16", "causal"),
            (16, 16, 16, 729, 72, "bf16", "none"),
            (4, 32, 32, 2048, 80, "fp16", "causal"),
            (4, 32, 32, 3000, 96, "bf16", "causal"),
            (4, 32, 32, 4096, 128, "e4m3fn", "none"),
            (1, 32, 8, 16384, 128, "e4m3fn", "causal"),
            (2, 16, 16, 8192, 256, "e4m3fn", "none"),
        ],
        [(2, 3, 3, 24, 64, "bf16", "causal"), (1, 2, 1, 24, 72, "fp16", "none")],
    ),
    "qsa_attention": Suite(
        "qsa_attention",
        "queries, keys, heads",
        sparse,
        [(12000, 12000, heads) for heads in (12, 6, 3)],
        [(6, 6, 3), (1, 2103, 3)],
        seconds=120,
    ),
}
