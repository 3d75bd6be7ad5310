"""A server's calls: ragged batches over pages of any size, and the rules that change scores.
Against numpy, and not against the ops' own references."""

import numpy as np
import pytest
from family import fp8_of
from layer_ops import assert_attended, blank, normal, real, starts, stored

each_family = pytest.mark.parametrize("target", ["gfx950", "gfx1100", "sm_90a", "sm_100a"])
both_vendors = pytest.mark.parametrize("target", ["gfx942", "sm_90a", "sm_100a"])
HEADS = 2
SLOPES = np.array([0.5, 0.03], np.float32)


def attend(q, k, v, softcap=0, chunk=0, alibi_slopes=None, key_start=0, drafts=None):
    """One sequence with one KV head, under a causal mask: o and its terms."""
    p, j = np.arange(len(q))[:, None] + len(k) - len(q), np.arange(len(k))
    scores = np.einsum("ihc,jc->hij", q, k) * q.shape[2] ** -0.5
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    if alibi_slopes is not None:
        scores = scores - alibi_slopes[:, None, None] * np.abs(p - j)
    seen = (j <= p) & (j >= key_start)
    if chunk:
        seen &= j // chunk == p // chunk
    if drafts is not None and len(q) <= 64:
        seen[:, len(k) - len(q) :] &= (drafts[:, None] >> np.arange(len(q)) & 1).astype(bool)
    weights = np.exp(scores) * seen
    weights /= np.maximum(weights.sum(2, keepdims=True), 1e-300)
    return np.stack([np.einsum("hij,jc->ihc", weights, x) for x in (v, np.abs(v))])


class Batch:
    """Sequences of (queries, keys) in shuffled pages, with NaN in each slot that none uses."""

    def __init__(self, lengths, page_size=16, d=128, dv=None, kv_dtype="bf16", spare_rows=0):
        self.lengths, self.kv_dtype = lengths, kv_dtype
        self.at = starts([queries for queries, _ in lengths])
        counts = [-(-keys // page_size) for _, keys in lengths]
        order = np.random.default_rng(0).permutation(sum(counts) + 1)
        table = np.full((len(lengths), max(counts) + 1), -12345, np.int32)
        k, v = (blank(len(order), page_size, 1, width, dtype=kv_dtype) for width in (d, dv or d))
        self.rows = []
        for b, (first, (_, keys)) in enumerate(zip(starts(counts), lengths, strict=False)):
            table[b, : counts[b]] = order[first : first + counts[b]]
            slots = table[b, np.arange(keys) // page_size], np.arange(keys) % page_size
            for seed, cache in enumerate((k, v), 2 * b):
                cache[slots] = normal(keys, *cache.shape[2:], dtype=kv_dtype, seed=seed)
            self.rows.append([cache[slots] for cache in (k, v)])
        self.q = normal(self.at[-1] + spare_rows, HEADS, d)
        self.tensors = {"q": self.q, "k_cache": k, "v_cache": v, "page_table": table}
        self.tensors["seq_lens"] = np.array([keys for _, keys in lengths], np.int32)
        self.tensors["cu_seqlens_q"] = self.at.copy()
        self.fields = {"varlen": 1, "batch": len(lengths), "heads": HEADS, "kv_heads": 1}
        self.fields |= {"total_q": len(self.q), "d": d, "dv": dv or d}
        self.paging = {"page_size": page_size, "pages": len(k), "max_pages": table.shape[1]}
        self.paging["q_len"] = max(lengths)[0]
        if kv_dtype != "bf16":
            self.paging["kv_dtype"] = kv_dtype
            self.tensors |= {"k_scale": stored([1], "f32"), "v_scale": stored([1], "f32")}

    def results(self, op, tensors, **fields):
        for config in op.configs_for(**self.fields, **fields):
            o = blank(len(self.q), HEADS, self.fields["dv"])
            op.run(tensors | {"o": o}, config, **self.fields, **fields)
            yield config, o

    def paged(self, op, extras=None, **rules):
        return self.results(op, self.tensors | (extras or {}), **self.paging, **rules)

    def unpaged(self, op, extras, **rules):
        k, v = (np.concatenate(rows) for rows in zip(*self.rows, strict=True))
        tensors = {"q": self.q, "k": k, "v": v, "cu_seqlens_q": self.at, **extras}
        tensors["cu_seqlens_k"] = starts(self.tensors["seq_lens"])
        sizes = {"seqlen_q": self.paging["q_len"], "seqlen_k": len(k), "total_k": len(k)}
        return self.results(op, tensors, causal=1, **sizes, **rules)

    def check(self, results, extras=None, **rules):
        """Returns the variants that ran."""
        extras, expected = extras or {}, []
        for b, rows in enumerate(self.rows):
            own = slice(*self.at[b : b + 2])
            rules["alibi_slopes"] = extras.get("alibi_slopes")
            rules["key_start"] = extras["key_starts"][b] if "key_starts" in extras else 0
            rules["drafts"] = extras["draft_mask"][own] if "draft_mask" in extras else None
            k, v = (real(x[:, 0], self.kv_dtype) for x in rows)
            expected.append(attend(real(self.q[own]), k, v, **rules))
        variants = set()
        for config, o in results:
            assert_attended(o[: self.at[-1]], np.concatenate(expected, axis=1), label=config)
            assert np.isnan(real(o[self.at[-1] :])).all(), config
            variants.add(config.split(".")[1])
        return variants


@each_family
def test_one_call_mixes_decodes_chunks_prompts_and_idle_sequences(open_op, target):
    batch = Batch([(1, 150), (0, 20), (70, 300), (0, 0), (33, 33), (2, 5)], spare_rows=3)
    variants = batch.check(batch.paged(open_op(target, "paged_attention")))
    ragged = {"sm_90a": "ragged_wgmma", "sm_100a": "ragged_tcgen05"}.get(target, "ragged")
    assert {"split", ragged, "general"} <= variants


@both_vendors
def test_a_short_chunk_of_a_long_prompt_is_split_and_merged(open_op, target):
    batch = Batch([(20, 700), (1, 3)], d=64)
    batch.check(batch.paged(open_op(target, "paged_attention")))


@pytest.mark.parametrize("page_size", [1, 7, 48, 544])
@both_vendors
def test_pages_of_any_size(open_op, target, page_size):
    batch = Batch([(1, 100), (18, 150)], page_size)
    assert len(batch.check(batch.paged(open_op(target, "paged_attention")))) > 1


@pytest.mark.parametrize(("d", "dv"), [(16, 24), (72, 72), (96, 96), (192, 128), (512, 264)])
@both_vendors
def test_heads_of_any_size(open_op, target, d, dv):
    batch = Batch([(1, 40), (10, 35)], d=d, dv=dv)
    batch.check(batch.paged(open_op(target, "paged_attention")))
    batch.check(batch.unpaged(open_op(target, "attention"), {}))


@both_vendors
def test_prompts_over_an_fp8_cache(open_op, target):
    batch = Batch([(1, 40), (40, 150)], kv_dtype=fp8_of(target))
    assert any("ragged" in v for v in batch.check(batch.paged(open_op(target, "paged_attention"))))


def drafts_of(tokens):
    return np.random.default_rng(3).integers(-(2**63), 2**63, tokens)


RULES = {
    "softcap": ({}, {"softcap": 0.7}),
    "chunk": ({}, {"chunk": 48}),
    "alibi": ({"alibi_slopes": SLOPES}, {}),
    "key_starts": ({"key_starts": np.array([70, 37, 0, 5], np.int32)}, {}),
    "drafts": ({"draft_mask": drafts_of(133)}, {}),
    "all": ({"alibi_slopes": SLOPES, "draft_mask": drafts_of(133)}, {"softcap": 3, "chunk": 100}),
}


@pytest.mark.parametrize("rule", RULES)
@both_vendors
def test_rules_that_change_scores(open_op, target, rule):
    extras, rules = RULES[rule]
    batch = Batch([(1, 80), (64, 130), (65, 70), (3, 5)], d=64)
    batch.check(batch.paged(open_op(target, "paged_attention"), extras, **rules), extras, **rules)
    batch.check(batch.unpaged(open_op(target, "attention"), extras, **rules), extras, **rules)


@pytest.mark.parametrize(
    "at", [[-7, 30, 2**31 - 1, 5], [0, 40, 0, 40], [2**31 - 1, -(2**31), 2**31 - 1, 0]]
)
@both_vendors
def test_wild_lists_touch_nothing_outside(open_op, target, at):
    """The simulator refuses any access outside a tensor or the workspace."""
    batch = Batch([(1, 40), (38, 60), (1, 9)], d=64)
    wild = np.array([2**31 - 1, 600, -5], np.int32)
    batch.tensors["k_cache"][...], batch.tensors["v_cache"][...] = 0, stored([1.0])
    batch.tensors["page_table"][1] = 2**31 - 1
    batch.tensors |= {"cu_seqlens_q": np.array(at, np.int32), "seq_lens": wild}
    for config, o in batch.paged(open_op(target, "paged_attention"), {"key_starts": -wild}):
        written = real(o)[~np.isnan(real(o))]
        assert len(written) > 0, config
        assert set(written) <= {0, 1}, config


@pytest.mark.parametrize("heads", [16, 70])
@both_vendors
def test_mla_over_an_fp8_cache(open_op, target, heads):
    op, dtype = open_op(target, "mla_decode"), fp8_of(target)
    q, cache = normal(1, heads, 576), normal(3, 24, 576, dtype=dtype)
    cache[1], cache[0, 13:] = blank(1, dtype=dtype), blank(1, dtype=dtype)
    keys = 0.5 * real(cache[[2, 0]].reshape(-1, 576)[:37], dtype)
    tensors = {"q": q, "kv_cache": cache, "kv_scale": stored([0.5], "f32")}
    tensors |= {"page_table": np.array([[2, 0]], np.int32), "seq_lens": np.array([37], np.int32)}
    fields = {"batch": 1, "heads": heads, "page_size": 24, "pages": 3, "max_pages": 2}
    fields |= {"kv_dtype": dtype, "scale": 576**-0.5}
    for config in op.configs_for(**fields):
        o = blank(1, heads, 512)
        op.run(tensors | {"o": o}, config, **fields)
        assert_attended(o, attend(real(q), keys, keys[:, :512]), label=config)


@pytest.mark.parametrize("gemma", [0, 1])
@both_vendors
def test_rope_cache_norms_each_head_and_writes_plain_tensors(open_op, target, gemma):
    op, qkv, weights = open_op(target, "rope_cache"), normal(3, 4, 96), normal(2, 96)
    x = real(qkv)
    scales = real(weights)[[0, 0, 1]] + gemma
    x[:, :3] *= scales / np.sqrt((x[:, :3] ** 2).mean(2, keepdims=True) + 0.25)
    x[:, :3] = np.concatenate([-x[:, :3, 48:], x[:, :3, :48]], axis=2)  # a quarter turn
    tensors = {"qkv": qkv, "q_norm": weights[0], "k_norm": weights[1]}
    tensors |= {"positions": np.zeros(3, int), "cos_sin": stored([[0] * 48 + [1] * 48], "f32")}
    fields = {"tokens": 3, "heads": 2, "kv_heads": 1, "d": 96, "max_position": 1}
    fields |= {"kv_layout": "plain", "gemma": gemma, "eps": 0.25}
    for config in op.configs_for(**fields):
        results = {"q": blank(3, 2, 96), "k": blank(3, 1, 96), "v": blank(3, 1, 96)}
        op.run(tensors | results, config, **fields)
        found = real(np.concatenate(list(results.values()), axis=1))
        np.testing.assert_allclose(found, x, rtol=2**-8, err_msg=config)


def test_rope_cache_with_no_rotation_only_fills_the_cache(open_op):
    op, qkv = open_op("gfx942", "rope_cache"), normal(2, 3, 72)
    fields = {"tokens": 2, "heads": 1, "d": 72, "rotary_dim": 0, "pages": 3, "page_size": 1}
    for config in op.configs_for(**fields):
        q, k, v = blank(2, 72), blank(3, 72), blank(3, 72)
        tensors = {"qkv": qkv, "slots": np.array([2, 0]), "q": q, "k_cache": k, "v_cache": v}
        op.run(tensors, config, **fields)
        np.testing.assert_array_equal(np.stack([q, k[[2, 0]], v[[2, 0]]], axis=1), qkv)
        assert np.isnan(real(k[1])).all()
