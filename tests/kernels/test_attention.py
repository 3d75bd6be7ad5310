"""Where attention kernels break, against numpy and not against the ops' own references."""

import numpy as np
import pytest
from family import fp8_of
from layer_ops import assert_attended, attend, blank, normal, real, spread, starts, stored
from simulated import LaunchError

each_family = pytest.mark.parametrize("target", ["gfx950", "gfx1100", "sm_90a", "sm_100a"])
both_vendors = pytest.mark.parametrize("target", ["gfx950", "sm_90a", "sm_100a"])


def band(queries, keys, causal=True, window=-1):
    p, j = np.arange(queries)[:, None] + keys - queries, np.arange(keys)
    return ((j <= p) | (not causal)) & ((j >= p - window) | (window < 0))


def check_dense(op, q, k, v, sinks=None, **fields):
    """One sequence, on every configuration that takes it."""
    fields |= {"seqlen_q": len(q), "seqlen_k": len(k), "d": q.shape[2]}
    fields |= {"heads": q.shape[1], "kv_heads": k.shape[1]}
    dtype = fields.get("dtype", "bf16")
    visible = band(len(q), len(k), fields.get("causal"), fields.get("window_left", -1))
    inputs = (real(x, dtype) for x in (q, k, v))
    expected, expected_lse = attend(*inputs, visible, fields.get("scale"), sinks)
    for config in op.configs_for(**fields):
        o, lse = blank(*expected[0].shape, dtype=dtype), blank(*q.shape[:2], dtype="f32")
        op.run({"q": q, "k": k, "v": v, "o": o, "lse": lse, "sinks": sinks}, config, **fields)
        assert_attended(o, expected, dtype, config)
        np.testing.assert_allclose(lse, expected_lse, rtol=1e-5, atol=1e-3, err_msg=config)
    return real(o, dtype), lse


@each_family
def test_ragged_sequences_touch_only_their_own_rows(open_op, target):
    op = open_op(target, "attention")
    q_lengths, k_lengths = [1, 0, 65, 3, 2], [33, 5, 65, 0, 1]
    q_at, k_at = starts(q_lengths), starts(k_lengths)
    q, k, v = normal(75, 2, 128), normal(110, 1, 128), normal(110, 1, 128, seed=1)
    for rows in (k, v):  # keys of a sequence with no queries, and of none
        rows[33:38] = rows[104:] = 0x7FFF
    fields = {"batch": 5, "seqlen_q": 65, "seqlen_k": 65, "total_q": 75, "total_k": 110}
    fields |= {"heads": 2, "kv_heads": 1, "d": 128, "varlen": 1, "causal": 1}
    for config in op.configs_for(**fields):
        o = blank(75, 2, 128)
        tensors = {"q": q, "k": k, "v": v, "o": o, "cu_seqlens_q": q_at, "cu_seqlens_k": k_at}
        op.run(tensors, config, **fields)
        for b, lengths in enumerate(zip(q_lengths, k_lengths, strict=True)):
            own, keys = slice(*q_at[b : b + 2]), slice(*k_at[b : b + 2])
            expected, _ = attend(real(q[own]), real(k[keys]), real(v[keys]), band(*lengths))
            assert_attended(o[own], expected, label=config)
        assert np.isnan(real(o[71:])).all()


@each_family
def test_a_row_that_sees_nothing_is_zero_even_beside_nan(open_op, target):
    op = open_op(target, "attention")
    q, k, v = normal(9, 1, 128), normal(4, 1, 128), normal(4, 1, 128, seed=1)
    o, lse = check_dense(op, q, k, v, causal=1)
    assert not o[:5].any()
    assert (lse[:5] == -np.inf).all()
    o = blank(9, 1, 128)
    tensors = {"q": q, "k": k, "v": blank(4, 1, 128), "o": o}
    op.run(tensors, seqlen_q=9, seqlen_k=4, heads=1, d=128, causal=1)
    assert not o[:5].any()
    assert np.isnan(real(o[5:])).all()


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
@pytest.mark.parametrize("scale", [1e9, -3, 0])
@both_vendors
def test_any_scale_and_huge_logits(open_op, target, dtype, scale):
    rng = np.random.default_rng(1)
    q, k = (stored(rng.integers(-3, 4, (rows, 1, 128)), dtype) for rows in (5, 130))
    v = normal(130, 1, 128, dtype=dtype)
    check_dense(open_op(target, "attention"), q, k, v, dtype=dtype, scale=scale, causal=1)


@both_vendors
@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
@pytest.mark.parametrize("slope", [0.04, 0.2])
def test_logits_that_drift_from_tile_to_tile(open_op, target, dtype, slope):
    q, k = np.zeros((2, 1, 128)), np.zeros((520, 1, 128))
    q[:, 0, 0], k[:, 0, 0] = [1, -1], slope * np.arange(520)
    v = normal(520, 1, 128, dtype=dtype)
    op = open_op(target, "attention")
    check_dense(op, stored(q, dtype), stored(k, dtype), v, dtype=dtype, scale=1)


@both_vendors
def test_keys_before_every_window_are_not_read(open_op, target):
    op = open_op(target, "attention")
    q, k, v = normal(5, 1, 128), normal(90, 1, 128), normal(90, 1, 128, seed=1)
    expected, _ = attend(real(q), real(k), real(v), band(5, 90, window=30))
    k[:55] = v[:55] = 0x7FFF
    fields = {"seqlen_q": 5, "seqlen_k": 90, "heads": 1, "d": 128, "causal": 1, "window_left": 30}
    for config in op.configs_for(**fields):
        o = blank(5, 1, 128)
        op.run({"q": q, "k": k, "v": v, "o": o}, config, **fields)
        assert_attended(o, expected, label=config)


@both_vendors
def test_wild_starts_touch_nothing_outside(open_op, target):
    op, ones = open_op(target, "attention"), stored(np.ones((9, 1, 128)))
    q_at, k_at = np.array([-7, 4, 2**31 - 1], np.int32), np.array([5, 2**31 - 1, -3], np.int32)
    fields = {"batch": 2, "seqlen_q": 9, "seqlen_k": 9, "total_q": 9, "total_k": 9}
    fields |= {"heads": 1, "d": 128, "varlen": 1}
    for config in op.configs_for(**fields):
        o = blank(9, 1, 128)
        tensors = {"q": ones, "k": ones, "v": ones, "o": o}
        op.run(tensors | {"cu_seqlens_q": q_at, "cu_seqlens_k": k_at}, config, **fields)
        np.testing.assert_array_equal(real(o)[:, 0, 0], np.arange(9) < 4, config)


@both_vendors
def test_a_nan_query_stays_in_its_row(open_op, target):
    op = open_op(target, "attention")
    q, k, o = normal(20, 1, 128), normal(70, 1, 128), blank(20, 1, 128)
    q[3, 0, 127] = 0xFFFF
    op.run({"q": q, "k": k, "v": k, "o": o}, seqlen_q=20, seqlen_k=70, heads=1, d=128)
    np.testing.assert_array_equal(np.isnan(real(o)).sum(axis=(1, 2)), 128 * (np.arange(20) == 3))


@pytest.mark.parametrize("window", [0, 64])
@both_vendors
def test_sinks_and_windows(open_op, target, window):
    q, k, v = normal(70, 3, 64), normal(66, 1, 64), normal(66, 1, 64, seed=1)
    sinks = np.array([0.5, 90, -np.inf], np.float32)
    o, lse = check_dense(open_op(target, "attention"), q, k, v, sinks, causal=1, window_left=window)
    assert not o[:4].any()
    np.testing.assert_allclose(lse[0], sinks, rtol=1e-6)


@both_vendors
def test_rows_past_4_gib(open_op, target):
    stride = 2**30 + 8
    k, v = spread(normal(5, 1, 128), stride), spread(normal(5, 1, 128, seed=1), stride)
    q = spread(normal(3, 1, 128), stride)
    strides = {f"{name}_row_stride": stride for name in "qkv"}
    check_dense(open_op(target, "attention"), q, k, v, **strides)


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100", "sm_90a"])
def test_every_fp8_code_is_read_as_the_targets_own_kind(open_op, target):
    op, dtype = open_op(target, "attention"), fp8_of(target)
    v, zeros = np.arange(256, dtype=np.uint8).reshape(1, 2, 128), np.zeros((1, 2, 128), np.uint8)
    one, two = np.ones(1, np.float32), np.full(1, 2, np.float32)
    fields = {"seqlen_q": 1, "seqlen_k": 1, "heads": 2, "d": 128}
    for config in op.configs_for(dtype=dtype, **fields):
        o = blank(1, 2, 128)
        tensors = {"q": zeros, "k": zeros, "v": v, "o": o, "q_scale": one, "k_scale": one}
        op.run(tensors | {"v_scale": two}, config, dtype=dtype, **fields)
        np.testing.assert_array_equal(real(o), 2 * real(v, dtype))
    other = ({"e4m3fn", "e4m3fnuz"} - {dtype}).pop()
    with pytest.raises(LaunchError, match=f"{other} is not the FP8 of {target}"):
        op.configs_for(dtype=other, **fields)


def in_layout(cache, layout, holds_values):
    """From [page, t, head, c]."""
    pages, size, heads, d = cache.shape
    x = 16 // cache.itemsize
    if layout == "nhd":
        return cache
    if not holds_values:
        return cache.reshape(pages, size, heads, d // x, x).transpose(0, 2, 3, 1, 4).copy()
    if layout == "vllm":
        return cache.transpose(0, 2, 3, 1).copy()
    return cache.reshape(pages, size // x, x, heads, d).transpose(0, 3, 1, 4, 2).copy()


class Paged:
    """Sequences that share their first page, in shuffled pages, with NaN in every unused slot."""

    def __init__(self, lengths, max_pages, kv_dtype="bf16", layout="nhd", q_len=1):
        self.lengths, self.kv_dtype, self.layout = np.array(lengths, np.int32), kv_dtype, layout
        used = [-(-length // 16) for length in lengths]
        order = iter(np.random.default_rng(0).permutation(sum(used) + 1))
        shared = next(order)
        self.table = np.full((len(lengths), max_pages), -12345, np.int32)
        self.k, self.v = (normal(sum(used) + 1, 16, 2, 128, dtype=kv_dtype, seed=i) for i in (1, 2))
        is_used = np.zeros(self.k.shape[:2], bool)
        for b, count in enumerate(used):
            self.table[b, :count] = [next(order) if i else shared for i in range(count)]
            is_used[self.slots(b)] = True
        self.k[~is_used] = self.v[~is_used] = blank(1, dtype=kv_dtype)
        self.q = normal(len(lengths) * q_len, 6, 128)
        self.fields = {"batch": len(lengths), "heads": 6, "kv_heads": 2, "d": 128, "q_len": q_len}
        self.fields |= {"page_size": 16, "pages": len(self.k), "max_pages": max_pages}
        self.fields |= {"kv_layout": layout, "kv_dtype": kv_dtype.replace("bf16", "same")}

    def slots(self, b):
        keys = np.arange(self.lengths[b])
        return self.table[b, keys // 16], keys % 16

    def run(self, op, config=None, dirt=0xFF, **more):
        o = blank(*self.q.shape)
        tensors = {"q": self.q, "page_table": self.table, "seq_lens": self.lengths, "o": o}
        tensors["k_cache"] = in_layout(self.k, self.layout, False)
        tensors["v_cache"] = in_layout(self.v, self.layout, True)
        if self.kv_dtype != "bf16":
            tensors |= {"k_scale": stored([0.75], "f32"), "v_scale": stored([1.25], "f32")}
        self.selection = op.run(tensors, config, dirt, **self.fields, **more)
        return o

    def check(self, o, window=-1, label=""):
        q_len = self.fields["q_len"]
        k_scale, v_scale = (1, 1) if self.kv_dtype == "bf16" else (0.75, 1.25)
        for b, length in enumerate(self.lengths):
            own = slice(b * q_len, (b + 1) * q_len)
            k, v = (real(cache[self.slots(b)], self.kv_dtype) for cache in (self.k, self.v))
            visible = band(q_len, length, window=window)
            expected, _ = attend(real(self.q[own]), k * k_scale, v * v_scale, visible)
            assert_attended(o[own], expected, label=label)


@pytest.mark.parametrize("layout", ["nhd", "shuffled", "vllm"])
@pytest.mark.parametrize(
    ("target", "kv_dtype"),
    [
        ("gfx950", "bf16"),
        ("gfx942", "e4m3fnuz"),
        ("gfx950", "e4m3fn"),
        ("sm_90a", "bf16"),
        ("sm_90a", "e4m3fn"),
    ],
)
def test_shared_shuffled_pages_with_nan_in_unused_slots(open_op, target, kv_dtype, layout):
    op = open_op(target, "paged_attention")
    paged = Paged([0, 1, 33, 131], 17, kv_dtype, layout, q_len=2)
    for config in op.configs_for(**paged.fields):
        paged.check(paged.run(op, config), label=config)


@pytest.mark.parametrize(
    ("target", "layout"), [("gfx942", "shuffled"), ("gfx950", "nhd"), ("sm_90a", "nhd")]
)
def test_pages_before_the_window_may_be_gone(open_op, target, layout):
    op, paged = open_op(target, "paged_attention"), Paged([150], 10, layout=layout)
    paged.k[paged.table[0, :7]] = paged.v[paged.table[0, :7]] = 0x7FFF
    paged.v[paged.table[0, 7], :5] = 0x7FFF  # the window starts at key 117
    for config in op.configs_for(window_left=32, **paged.fields):
        o = paged.run(op, config, window_left=32)
        k, v = (real(cache[paged.slots(0)][117:]) for cache in (paged.k, paged.v))
        assert_attended(o, attend(real(paged.q), k, v, band(1, 33))[0], label=config)


def test_one_selection_serves_a_growing_sequence_with_the_same_bits_each_time(open_op):
    op, paged = open_op("gfx942", "paged_attention"), Paged([300], 160)
    configs = set()
    for length in (1, 65, 300):
        paged.lengths[0] = length
        o = paged.run(op)
        paged.check(o)
        np.testing.assert_array_equal(paged.run(op, dirt=0x42), o)
        configs.add((paged.selection.config, paged.selection.workspace_bytes))
    assert len(configs) == 1
    assert (
        paged.selection.workspace_bytes > 16 * 6 * 128 * 4
    )  # more splits than the merge has teams


@both_vendors
def test_page_offsets_past_2_to_the_32(open_op, target):
    op, paged = open_op(target, "paged_attention"), Paged([70], 5)
    stride = 2**30 + 4096
    paged.k, paged.v = spread(paged.k, stride), spread(paged.v, stride)
    paged.fields |= {"k_page_stride": stride, "v_page_stride": stride}
    assert paged.table.max() * stride > 2**32
    for config in op.configs_for(**paged.fields):
        paged.check(paged.run(op, config), label=config)


@both_vendors
def test_wild_lengths_and_pages_read_nothing_outside(open_op, target):
    op, paged = open_op(target, "paged_attention"), Paged([32, 32], 2)
    paged.k[...], paged.v[...] = 0, stored([1.0])
    paged.lengths[:], paged.table[0] = [2**31 - 1, -5], [-1, 2**31 - 1]
    for config in op.configs_for(**paged.fields):
        np.testing.assert_array_equal(real(paged.run(op, config))[:, 0, 0], [1, 0])


@each_family
def test_mla_values_are_the_start_of_the_keys(open_op, target):
    op = open_op(target, "mla_decode")
    q, cache, table = normal(1, 17, 576), normal(5, 64, 576), np.array([[3, 0, 4, -1]], np.int32)
    cache[4, 1:] = cache[1:3] = 0x7FFF
    keys = real(cache[[3, 0, 4]].reshape(-1, 1, 576)[:129])
    expected, _ = attend(real(q), keys, keys[..., :512], band(1, 129), 0.1)
    fields = {"batch": 1, "heads": 17, "page_size": 64, "pages": 5, "max_pages": 4, "scale": 0.1}
    tensors = {
        "q": q,
        "kv_cache": cache,
        "page_table": table,
        "seq_lens": np.array([129], np.int32),
    }
    for config in op.configs_for(**fields):
        o = blank(1, 17, 512)
        op.run(tensors | {"o": o}, config, **fields)
        assert_attended(o, expected, label=config)


@pytest.mark.parametrize("layout", ["nhd", "shuffled", "vllm"])
@pytest.mark.parametrize("kv_dtype", ["bf16", "e4m3fnuz"])
def test_rope_cache_writes_the_layout_that_paged_attention_reads(open_op, layout, kv_dtype):
    op, qkv = open_op("gfx942", "rope_cache"), normal(4, 5, 32)
    angles = np.arange(9)[:, None] * 100.0 ** -np.linspace(0, 1, 16)
    positions, slots = np.array([8, 0, 3, 9]), np.array([17, -1, 5, 32])
    x = real(qkv)
    turned = (x[:3, :4, :16] + 1j * x[:3, :4, 16:]) * np.exp(1j * angles[positions[:3], None])
    x[:3, :4] = np.concatenate([turned.real, turned.imag], axis=2)
    tensors = {"qkv": qkv, "positions": positions, "slots": slots}
    tensors["cos_sin"] = stored(np.hstack([np.cos(angles), np.sin(angles)]), "f32")
    scale = 1 if kv_dtype == "bf16" else 2**-7  # small enough to saturate
    if scale != 1:
        tensors["k_scale"] = tensors["v_scale"] = stored([scale], "f32")
    fields = {"tokens": 4, "heads": 3, "kv_heads": 1, "d": 32, "max_position": 9, "pages": 2}
    fields |= {"page_size": 16, "kv_layout": layout, "kv_dtype": kv_dtype.replace("bf16", "same")}
    for config in op.configs_for(**fields):
        empty, q = np.zeros_like(blank(2, 16, 1, 32, dtype=kv_dtype)), np.zeros_like(qkv[:, :3])
        caches = {f"{name}_cache": in_layout(empty.copy(), layout, name == "v") for name in "kv"}
        op.run(tensors | caches | {"q": q}, config, **fields)
        np.testing.assert_array_equal(q[:3], stored(x[:3, :3]))
        assert np.isnan(real(q[3])).all()  # its position is past the table
        for head, name in enumerate("kv", 3):
            expected = empty.copy()
            expected[[1, 0], [1, 5], 0] = stored(x[[0, 2], head] / scale, kv_dtype)
            np.testing.assert_array_equal(
                caches[f"{name}_cache"], in_layout(expected, layout, name == "v")
            )


def test_run_infers_a_ragged_batch_from_its_files(tool, sim_pkg, tmp_path):
    arrays = {"q": normal(7, 2, 64), "k": normal(9, 1, 64), "v": normal(9, 1, 64, seed=1)}
    arrays |= {"cu_seqlens_q": starts([7, 0]), "cu_seqlens_k": starts([9, 0])}
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
    files = ["--in", *(f"{name}={tmp_path / name}.npy" for name in arrays)]
    files += ["--out", f"o={tmp_path / 'o.npy'}"]
    report = tool.json("run", sim_pkg, "attention", "varlen=1", "seqlen_q=7", "seqlen_k=9", *files)
    assert {"batch=2", "total_q=7", "total_k=9", "kv_heads=1"} <= set(report["problem"].split())
    expected, _ = attend(*(real(arrays[name]) for name in "qkv"), band(7, 9, causal=False))
    o = np.load(tmp_path / "o.npy")
    assert o.shape == (7, 2, 64)
    assert_attended(o, expected)
