"""The attention ops, beside PyTorch's back ends, a copy and Triton."""

import functools
import math
from collections.abc import Iterable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from ..bench import Bench, Suite
from ..contest import Contest, Entrant
from ..reference import Expected
from ..report import Result
from ..timing import Tensors

SPARSE_HEAD = 256
SPARSE_BLOCKS = 512  # of four tokens, for each query
SPARSE_COLUMNS = 4 * SPARSE_BLOCKS + 3

Attended = tuple[torch.Tensor, torch.Tensor]  # the result, and the same with every term positive


def _attend(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    scale: float,
    hidden: torch.Tensor | None = None,
) -> Attended:
    scores = scale * q.double() @ k.double().mT
    shares = (scores if hidden is None else scores.masked_fill(hidden, -math.inf)).softmax(-1)
    return shares @ v.double(), shares @ v.double().abs()


def _expect(parts: Iterable[Attended], axis: int = 0) -> Expected:
    exact, all_positive = (torch.stack(tensors, axis) for tensors in zip(*parts, strict=True))
    return Expected(exact, all_positive, slack=2.0**-7, norm_limit=6e-3)


def _sdpa(backend: SDPBackend, causal: bool, t: Tensors) -> torch.Tensor:
    with sdpa_kernel(backend):
        heads_first = (t[name].transpose(1, 2) for name in "qkv")
        return scaled_dot_product_attention(*heads_first, is_causal=causal).transpose(1, 2)


def dense(bench: Bench, batch: int, heads: int, length: int, d: int, mask: str) -> Result:
    causal = mask == "causal"
    inputs = {name: bench.normal(batch, length, heads, d) for name in "qkv"}
    q, k, v = inputs.values()
    places = torch.arange(length, device=bench.device)
    hidden = places > places[:, None] if causal else None
    expected = _expect(
        (_attend(q[:, :, h], k[:, :, h], v[:, :, h], d**-0.5, hidden) for h in range(heads)), axis=2
    )

    def peer(backend: SDPBackend) -> Entrant:
        if backend == SDPBackend.CUDNN_ATTENTION:
            bench.require_gpu()
        launch = functools.partial(_sdpa, backend, causal)
        return Entrant([launch], inputs, expected.require_similar)

    problem = f"{batch=} {heads=} {d=} seqlen_q={length} seqlen_k={length} causal={causal:d}"
    flops = 4 * batch * heads * length**2 * d / (1 + causal)
    return Contest(
        bench, bench.package.select("attention", problem), inputs, expected, flops
    ).against(
        {
            "cuDNN": lambda: peer(SDPBackend.CUDNN_ATTENTION),
            "flash": lambda: peer(SDPBackend.FLASH_ATTENTION),
        }
    )


def _pages(bench: Bench, batch: int, length: int, page_size: int) -> tuple[Tensors, str]:
    """Sequences that fill a cache, with their pages shuffled; and the fields that say so."""
    max_pages = length // page_size
    pages = batch * max_pages
    table = torch.randperm(pages, device=bench.device).int().view(batch, max_pages)
    tensors = {"page_table": table, "seq_lens": bench.integers(*[length] * batch)}
    return tensors, f"{batch=} {page_size=} {pages=} {max_pages=}"


def paged(
    bench: Bench, batch: int, heads: int, kv_heads: int, d: int, length: int, cache: str
) -> Result:
    page_size = 16
    inputs, problem = _pages(bench, batch, length, page_size)
    stored = {"bf16": torch.bfloat16, "e4m3fn": torch.float8_e4m3fn}[cache]
    q = inputs["q"] = bench.normal(batch, heads, d)
    decoded = []
    for name in "kv":
        values = bench.normal(batch * length // page_size, page_size, kv_heads, d, dtype=stored)
        inputs[f"{name}_cache"] = values
        if cache != "bf16":
            inputs[f"{name}_scale"] = bench.uniform(1) + 0.5
        decoded.append(values.double() * inputs.get(f"{name}_scale", 1))

    def sequence(query: torch.Tensor, pages: torch.Tensor) -> Attended:
        k, v = (values[pages].flatten(0, 1).transpose(0, 1) for values in decoded)
        return _attend(query.view(kv_heads, -1, d), k, v, d**-0.5)

    expected = _expect(map(sequence, q, inputs["page_table"]))
    problem += f" {heads=} {kv_heads=} {d=} kv_dtype={'same' if cache == 'bf16' else cache}"
    contest = Contest(bench, bench.package.select("paged_attention", problem), inputs, expected)
    return contest.against({"copy": contest.copy})


def latent(bench: Bench, batch: int, heads: int, length: int) -> Result:
    page_size = 64
    inputs, problem = _pages(bench, batch, length, page_size)
    q = inputs["q"] = bench.normal(batch, heads, 576)
    cache = inputs["kv_cache"] = bench.normal(batch * length // page_size, page_size, 576)

    def sequence(query: torch.Tensor, pages: torch.Tensor) -> Attended:
        keys = cache[pages].flatten(0, 1)
        return _attend(query, keys, keys[:, :512], 192**-0.5)

    expected = _expect(map(sequence, q, inputs["page_table"]))
    kernel = bench.package.select("mla_decode", f"{problem} {heads=}")
    contest = Contest(bench, kernel, inputs, expected)
    return contest.against({"copy": contest.copy})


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
    expected = _expect((_attend(q[:, h], k, v, 1 / 16, hidden) for h in range(heads)), axis=1)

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
        "batch, heads, length, d, mask",
        dense,
        [
            (4, 32, 4096, 128, "causal"),
            (4, 32, 4096, 128, "none"),
            (2, 16, 4096, 256, "causal"),
            (4, 32, 4096, 64, "causal"),
        ],
        [(2, 3, 24, 64, "causal"), (1, 2, 24, 64, "none")],
    ),
    "paged_attention": Suite(
        "paged_attention",
        "batch, heads, kv_heads, d, length, cache",
        paged,
        [
            (16, 32, 8, 128, 4096, "bf16"),
            (128, 32, 8, 128, 2048, "bf16"),
            (16, 16, 4, 256, 4096, "bf16"),
            (32, 64, 8, 64, 4096, "bf16"),
            (32, 32, 8, 128, 4096, "e4m3fn"),
        ],
        [(2, 4, 2, 64, 48, "bf16"), (2, 4, 2, 128, 32, "e4m3fn")],
    ),
    "mla_decode": Suite(
        "mla_decode",
        "batch, heads, length",
        latent,
        [(64, 16, 4096), (128, 16, 8192), (8, 16, 32768)],
        [(2, 3, 128)],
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
