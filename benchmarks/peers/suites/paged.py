"""Attention over a paged cache, beside a copy of the cache, FlashAttention-3 and itself."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import torch

from ..bench import Bench, Suite
from ..contest import Contest, Entrant
from ..package import Kernel
from ..reference import Expected
from ..report import Result
from ..timing import Tensors
from .attention import DTYPES, attend, flash_attention_3


class Sequence(NamedTuple):
    queries: int
    keys: int


def _sequences(mix: str) -> list[Sequence]:
    """`60x1/300 2x1000/1000` is 60 with a query and 300 keys, then two with 1,000 of each."""
    sequences = []
    for group in mix.split():
        count, queries, keys = map(int, group.replace("x", "/").split("/"))
        sequences += [Sequence(queries, keys)] * count
    return sequences


class Batch:
    """Sequences whose shuffled pages fill a cache. The table has room for `room` keys, or if that
    is 0 for the longest sequence."""

    def __init__(self, bench: Bench, mix: str, page_size: int, room: int = 0) -> None:
        self.sequences = _sequences(mix)
        self.starts = [0, *itertools.accumulate(s.queries for s in self.sequences)]
        self._bench, self._page_size, self._room = bench, page_size, room
        counts = [math.ceil(s.keys / page_size) for s in self.sequences]
        self.pages = sum(counts)
        self._owned = torch.randperm(self.pages, device=bench.device).int().split(counts)

    def rows_of(self, cache: torch.Tensor, b: int) -> torch.Tensor:
        return cache[self._owned[b]].flatten(0, 1)[: self.sequences[b].keys]

    def call(self, first: int = 0, end: int | None = None) -> tuple[Tensors, str]:
        """The lists and the fields of a call on some of the sequences."""
        sequences, owned = self.sequences[first:end], self._owned[first:end]
        max_pages = max(self._room // self._page_size, *map(len, owned))
        table = torch.nn.utils.rnn.pad_sequence(list(owned), batch_first=True)
        tensors = {"page_table": torch.nn.functional.pad(table, (0, max_pages - table.shape[1]))}
        tensors["seq_lens"] = self._bench.integers(*(s.keys for s in sequences))
        queries = [s.queries for s in sequences]
        fields = f"batch={len(queries)} q_len={max(queries)} {max_pages=}"
        if len(set(queries)) > 1:
            tensors["cu_seqlens_q"] = self._bench.integers(0, *itertools.accumulate(queries))
            fields += f" varlen=1 total_q={sum(queries)}"
        return tensors, f"{fields} page_size={self._page_size} pages={self.pages}"

    def expect(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, scale: float) -> Expected:
        """The caches are [page, slot, head, channel]."""
        results = []
        for b, (queries, keys) in enumerate(self.sequences):
            places = torch.arange(keys, device=q.device)
            hidden = places > places[keys - queries :, None]
            own = q[self.starts[b] : self.starts[b + 1]].unflatten(1, (k.shape[2], -1))
            rows = [self.rows_of(cache, b) for cache in (k, v)]
            heads = [
                torch.stack(attend(own[:, h], rows[0][:, h], rows[1][:, h], scale, hidden[:, None]))
                for h in range(k.shape[2])
            ]
            results.append(torch.cat(heads, dim=2))
        exact, all_positive = torch.cat(results, dim=1)
        return Expected(exact, all_positive, slack=2.0**-7, norm_limit=6e-3)

    def pairs(self) -> float:
        """Of a query and a key that it sees."""
        return sum(s.queries * (s.keys - (s.queries - 1) / 2) for s in self.sequences)


def _apart(
    batch: Batch, select: Callable[[str], Kernel], inputs: Tensors, expected: Expected
) -> Entrant:
    """The decodes, which come first, and the prompts as two calls."""
    decodes = sum(s.queries == 1 for s in batch.sequences)
    rows = (slice(decodes), slice(decodes, None))
    calls = [batch.call(0, decodes), batch.call(decodes)]
    kernels = [select(fields) for _, fields in calls]

    def launch(t: Tensors) -> torch.Tensor:
        o = torch.empty_like(t["q"])
        for kernel, (lists, _), own in zip(kernels, calls, rows, strict=True):
            kernel.launch(t | lists | {"q": t["q"][own], "o": o[own]})
        return o

    return Entrant([launch], inputs, expected.require_close)


def paged(
    bench: Bench, mix: str, heads: int, kv_heads: int, d: int, cache: str, page_size: int, room: int
) -> Result:
    batch, is_fp8 = Batch(bench, mix, page_size, room), cache == "e4m3fn"
    inputs, fields = batch.call()
    dtype = "bf16" if is_fp8 else cache
    q = inputs["q"] = bench.normal(batch.starts[-1], heads, d, dtype=DTYPES[dtype])
    decoded = []
    for name in "kv":
        values = bench.normal(batch.pages, page_size, kv_heads, d, dtype=DTYPES[cache])
        inputs[f"{name}_cache"] = values
        if is_fp8:
            inputs[f"{name}_scale"] = bench.uniform(1) + 0.5
        decoded.append(values.double() * inputs.get(f"{name}_scale", 1))
    expected = batch.expect(q, decoded[0], decoded[1], d**-0.5)

    def select(own: str) -> Kernel:
        types = f"dtype={dtype} kv_dtype={cache if is_fp8 else 'same'}"
        return bench.package.select("paged_attention", f"{own} {heads=} {kv_heads=} {d=} {types}")

    def unpaged() -> Entrant:
        function = flash_attention_3(bench, dtype)
        count = len(batch.sequences)
        tensors = {"q": q.unflatten(0, (count, -1))}
        for name, values in zip("kv", decoded, strict=True):
            tensors[name] = torch.stack([batch.rows_of(values, b) for b in range(count)]).to(
                q.dtype
            )
        launches = [
            lambda t, splits=splits: function(
                t["q"], t["k"], t["v"], causal=True, num_splits=splits
            )
            for splits in (1, 0)
        ]
        return Entrant(launches, tensors, expected.require_similar)

    contest = Contest(bench, select(fields), inputs, expected, 4 * heads * d * batch.pairs())
    if "cu_seqlens_q" in inputs:
        return contest.against({"ours, apart": lambda: _apart(batch, select, inputs, expected)})
    if batch.sequences[0].queries > 1:
        return contest.against({"FA3, unpaged": unpaged})
    return contest.against({"copy": contest.copy})


def latent(bench: Bench, mix: str, heads: int, cache: str) -> Result:
    page_size = 64
    batch = Batch(bench, mix, page_size)
    inputs, fields = batch.call()
    q = inputs["q"] = bench.normal(batch.starts[-1], heads, 576)
    inputs["kv_cache"] = bench.normal(batch.pages, page_size, 576, dtype=DTYPES[cache])
    if cache != "bf16":
        inputs["kv_scale"] = bench.uniform(1) + 0.5
        fields += f" kv_dtype={cache}"
    keys = inputs["kv_cache"][:, :, None].double() * inputs.get("kv_scale", 1)
    expected = batch.expect(q, keys, keys[..., :512], 192**-0.5)
    kernel = bench.package.select("mla_decode", f"{fields} {heads=}")
    contest = Contest(bench, kernel, inputs, expected, 2 * heads * (576 + 512) * batch.pairs())
    return contest.against({"copy": contest.copy})


PAGED_AXES = "sequences x queries/keys, heads, kv_heads, d, cache, page_size, room"

SUITES = {
    "paged_attention": Suite(
        "paged_attention",
        PAGED_AXES,
        paged,
        [
            ("16x1/4096", 32, 8, 128, "bf16", 16, 0),
            ("128x1/2048", 32, 8, 128, "bf16", 16, 0),
            ("16x1/4096", 16, 4, 256, "bf16", 16, 0),
            ("32x1/4096", 64, 8, 64, "bf16", 16, 0),
            ("32x1/4096", 32, 8, 128, "e4m3fn", 16, 0),
            ("63x1/300 1x1/32768", 32, 8, 128, "bf16", 16, 0),
            ("40x1/3000", 28, 4, 64, "fp16", 32, 0),
            ("24x1/3000", 16, 8, 256, "fp16", 32, 0),
            ("24x1/3000", 32, 8, 128, "bf16", 1, 0),
            ("12x1/2500", 32, 32, 96, "bf16", 544, 0),
            ("1x1/1024", 32, 8, 128, "bf16", 16, 131072),
        ],
        [("2x1/48", 4, 2, 64, "bf16", 16, 0), ("2x1/32 1x1/5", 4, 2, 128, "e4m3fn", 16, 64)],
    ),
    "paged_prompts": Suite(
        "paged_attention",
        PAGED_AXES,
        paged,
        [
            ("1x2048/8192", 32, 8, 128, "bf16", 16, 0),
            ("1x2048/8192", 32, 8, 128, "e4m3fn", 16, 0),
            ("1x2048/8192", 32, 8, 128, "bf16", 1, 0),
            ("3x700/5000", 28, 4, 128, "bf16", 16, 0),
            ("1x96/40000", 32, 8, 128, "bf16", 16, 0),
            ("2x1500/4000", 64, 8, 64, "bf16", 16, 0),
            ("2x1500/4000", 16, 8, 256, "bf16", 16, 0),
            ("60x1/2000 2x1000/3000", 32, 8, 128, "bf16", 16, 0),
            ("200x1/500 1x300/300 1x900/9000", 40, 10, 128, "fp16", 16, 0),
        ],
        [("2x1/48 1x40/45", 4, 2, 64, "bf16", 16, 0)],
    ),
    "mla_decode": Suite(
        "mla_decode",
        "sequences x queries/keys, heads, cache",
        latent,
        [
            ("64x1/4096", 16, "bf16"),
            ("8x1/32768", 16, "bf16"),
            ("64x1/4096", 64, "bf16"),
            ("64x1/4096", 128, "bf16"),
            ("30x1/1000 10x1/20000", 128, "bf16"),
            ("64x1/4096", 16, "e4m3fn"),
            ("64x1/4096", 128, "e4m3fn"),
        ],
        [("2x1/128", 3, "bf16")],
    ),
}
