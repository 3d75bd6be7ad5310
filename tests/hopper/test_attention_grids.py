"""The sizes and options that FlashAttention's and vLLM's own tests use, against plain PyTorch."""

import functools
import itertools
import random

import pytest
import torch
from conftest import BUILD

from benchmarks.peers.package import Package
from benchmarks.peers.reference import Expected

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
FLASH_LENGTHS = [
    *[(1, 128), (1, 339), (3, 1024), (64, 800), (64, 256), (3, 799), (64, 2048), (16, 20000)],
    *[(1, 131072), (16, 131072), (128, 128), (256, 512), (2048, 3577)],
]
FLASH_HEAD_SIZES = [32, 40, 64, 80, 96, 128, 160, 192, 224, 256]
VLLM_BATCHES = [[(1, 1328), (5, 18), (129, 463)], [(1, 523), (1, 37), (1, 2011)]]


@functools.cache
def package():
    return Package(BUILD / "kernels.pkg")


def integers(values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def attend(q, k, v, causal=1, window_left=-1, softcap=0, chunk=0, slopes=None, key_start=0):
    """One sequence in float64: o, and o with every term positive."""
    k, v = (x.double().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = torch.einsum("ihc,jhc->hij", q.double(), k) * q.shape[2] ** -0.5
    j = torch.arange(len(k), device="cuda")
    p = torch.arange(len(q), device="cuda")[:, None] + len(k) - len(q)
    if softcap:
        scores = softcap * (scores / softcap).tanh()
    if slopes is not None:
        scores -= slopes[:, None, None] * (p - j).abs()
    seen = (
        (j >= key_start) & ((j <= p) | (not causal)) & ((j >= p - window_left) | (window_left < 0))
    )
    if chunk:
        seen &= j // chunk == p // chunk
    weights = scores.masked_fill(~seen, -torch.inf).softmax(-1).nan_to_num()
    return torch.stack([torch.einsum("hij,jhc->ihc", weights, x) for x in (v, v.abs())])


def check(op, fields, tensors, results):
    o = package().select(op, " ".join(f"{k}={v}" for k, v in fields.items())).result_of(tensors)
    exact, all_positive = torch.cat(results, dim=1)
    if not exact.any():
        assert not o.any(), fields
        return
    slack, limit = (2.0**-7, 6e-3) if o.dtype == torch.bfloat16 else (2.0**-10, 1e-3)
    try:
        Expected(exact, all_positive, slack, limit).require_close(o)
    except ArithmeticError as error:
        pytest.fail(f"{fields}: {error}")


def check_paged(lengths, heads, kv_heads, d, dtype, page_size, pages, extras=None, **rules):
    def normal(*shape):
        return torch.randn(shape, device="cuda", dtype=DTYPES[dtype])

    starts = [0, *itertools.accumulate(queries for queries, _ in lengths)]
    max_pages = max(-(-keys // page_size) for _, keys in lengths)
    table = torch.randint(pages, (len(lengths), max_pages), dtype=torch.int32, device="cuda")
    q, k, v = normal(starts[-1], heads, d), *normal(2, pages, page_size, kv_heads, d)
    tensors = {"q": q, "k_cache": k, "v_cache": v, "page_table": table, **(extras or {})}
    tensors |= {
        "seq_lens": integers([keys for _, keys in lengths]),
        "cu_seqlens_q": integers(starts),
    }
    results = [
        attend(
            q[starts[b] : starts[b + 1]],
            *(cache[table[b]].flatten(0, 1)[:keys] for cache in (k, v)),
            slopes=tensors.get("alibi_slopes"),
            key_start=tensors["key_starts"][b] if "key_starts" in tensors else 0,
            **rules,
        )
        for b, (_, keys) in enumerate(lengths)
    ]
    fields = {"varlen": 1, "batch": len(lengths), "q_len": max(lengths)[0], "total_q": starts[-1]}
    fields |= {"heads": heads, "kv_heads": kv_heads, "d": d, "dtype": dtype, **rules}
    fields |= {"page_size": page_size, "pages": pages, "max_pages": max_pages}
    check("paged_attention", fields, tensors, results)


def drawn_options(draw, batch, heads, keys):
    """One setting of each option that FlashAttention's tests cross."""
    rules = {"window_left": draw.choice([-1, draw.randrange(keys)])}
    rules |= {
        "softcap": draw.choice([0, 0, 50]),
        "chunk": draw.choice([0, 0, draw.randrange(1, keys)]),
    }
    extras = {}
    if draw.random() < 0.3:
        extras["alibi_slopes"] = 0.3 * torch.rand(heads, device="cuda")
    if draw.random() < 0.3:
        extras["key_starts"] = integers([draw.randrange(keys) for _ in range(batch)])
    return rules, extras


@pytest.mark.parametrize("d", [40, 72, 80, 128, 256])
@pytest.mark.parametrize("lengths", VLLM_BATCHES, ids=["mixed", "decodes"])
def test_vllms_ragged_batches(lengths, d):
    for heads, pages, softcap, window in itertools.product(
        [(4, 4), (8, 2)], [32768, 2048], [0, 50], [-1, 255]
    ):
        check_paged(lengths, *heads, d, "bf16", 16, pages, softcap=softcap, window_left=window)


@pytest.mark.parametrize("d", FLASH_HEAD_SIZES)
def test_flash_attentions_caches(d):
    draw = random.Random(d)
    for (queries, keys), kv_heads in itertools.product(FLASH_LENGTHS, [6, 1, 3]):
        lengths = [(queries, keys), (draw.randint(0, queries), draw.randint(1, keys))]
        rules, extras = drawn_options(draw, 2, 6, keys)
        page_size = draw.choice([1, 4, 128, 256])
        dtype = draw.choice(list(DTYPES))
        check_paged(lengths, 6, kv_heads, d, dtype, page_size, 4096 // page_size, extras, **rules)


@pytest.mark.parametrize("d", [*FLASH_HEAD_SIZES, 16, 72, 512])
def test_flash_attentions_plain_tensors(d):
    draw = random.Random(d)
    for lengths, kv_heads in itertools.product(FLASH_LENGTHS[:8] + FLASH_LENGTHS[10:], [6, 1, 3]):
        queries, keys = reversed(lengths) if lengths[0] > 60 and kv_heads == 3 else lengths
        dtype = draw.choice(list(DTYPES))
        q, k, v = (
            torch.randn(2, rows, heads, d, device="cuda", dtype=DTYPES[dtype])
            for rows, heads in [(queries, 6), (keys, kv_heads), (keys, kv_heads)]
        )
        rules, extras = drawn_options(draw, 2, 6, keys)
        rules["causal"] = draw.randrange(2)
        starts = extras.get("key_starts", [0, 0])
        results = [
            attend(
                q[b], k[b], v[b], slopes=extras.get("alibi_slopes"), key_start=starts[b], **rules
            )
            for b in range(2)
        ]
        fields = {"batch": 2, "seqlen_q": queries, "seqlen_k": keys, "heads": 6, "d": d, "dv": d}
        fields |= {"kv_heads": kv_heads, "dtype": dtype, **rules}
        check("attention", fields, {"q": q, "k": k, "v": v, **extras}, results)


def test_a_batch_of_thousands():
    draw = random.Random(0)
    lengths = [(draw.choice([0, 1, 1, 1, 3, 70]), draw.randint(70, 200)) for _ in range(3000)]
    check_paged(lengths, 8, 2, 128, "bf16", 16, 2048)
