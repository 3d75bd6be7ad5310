"""Where norms, softmax, routing and convolutions break, against numpy."""

import math

import numpy as np
import pytest
from layer_ops import blank, normal, real, spread, stored
from simulated import LaunchError

LIMITS = {"bf16": 4e-3, "fp16": 6e-4, "f32": 1e-4}


def assert_near(y, exact, dtype="bf16", label=""):
    found = real(y, dtype)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(exact), label)
    errors = np.linalg.norm(np.nan_to_num(found - exact), axis=-1)
    assert (errors <= LIMITS[dtype] * np.linalg.norm(np.nan_to_num(exact), axis=-1)).all(), label


def with_clusters(target, *widths):
    """Adds a row that takes a cluster of blocks."""
    cases = [(target, cols) for cols in widths] + [("sm_90a", 20008)]
    return pytest.mark.parametrize(("target", "cols"), cases)


@with_clusters("gfx942", 1, 77, 4104, 2**18)
def test_rms_norm_adds_the_residual_in_place(open_op, target, cols):
    op, rows = open_op(target, "rms_norm"), 3 if cols < 2**18 else 1
    x, residual, weight = normal(rows, cols), normal(rows, cols, seed=1), normal(cols)
    z = stored(real(x) + real(residual))
    exact = real(z) / np.sqrt((real(z) ** 2).mean(1, keepdims=True) + 1e-5) * (1 + real(weight))
    fields = {"rows": rows, "cols": cols, "residual": 1, "gemma": 1}
    for config in op.configs_for(**fields):
        y, sums = x.copy(), residual.copy()
        tensors = {"x": y, "y": y, "weight": weight, "residual": sums, "residual_out": sums}
        op.run(tensors, config, **fields)
        np.testing.assert_array_equal(sums, z)
        assert_near(y, exact, label=config)


@with_clusters("gfx1100", 1, 1000, 2**18)
def test_layer_norm_keeps_a_small_variance_under_a_large_mean(open_op, target, cols):
    op = open_op(target, "layer_norm")
    x, weight = normal(1, cols, dtype="f32", deviation=0.05) + 3e4, normal(cols, dtype="f32")
    exact = (real(x, "f32") - real(x, "f32").mean()) / np.sqrt(real(x, "f32").var() + 1e-5) * weight
    for config in op.configs_for(rows=1, cols=cols, dtype="f32"):
        y = x.copy()
        op.run({"x": y, "y": y, "weight": weight}, config, rows=1, cols=cols, dtype="f32")
        assert_near(y, exact, "f32", config)


@with_clusters("gfx950", 64, 4096)
def test_layer_norm_of_rows_with_and_without_a_mean(open_op, target, cols):
    op, means = open_op(target, "layer_norm"), np.float32([[0], [0.9], [1.1], [-30], [0], [1e3]])
    x, weight = normal(6, cols, dtype="f32") + means, normal(cols, dtype="f32")
    wide = real(x, "f32")
    exact = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    for config in op.configs_for(rows=6, cols=cols, dtype="f32"):
        y = blank(6, cols, dtype="f32")
        op.run({"x": x, "y": y, "weight": weight}, config, rows=6, cols=cols, dtype="f32")
        assert_near(y, exact * weight, "f32", config)


@pytest.mark.parametrize("op", ["rms_norm", "layer_norm", "softmax"])
def test_a_long_row_takes_a_cluster_on_hopper(open_device, op):
    assert b".cluster." in open_device("sm_90a").select(op, rows=2, cols=20008).config


@pytest.mark.parametrize("dtype", LIMITS)
@with_clusters("gfx950", 1, 24, 4099)
def test_softmax_of_infinities_and_nan(open_op, dtype, target, cols):
    op, values = open_op(target, "softmax"), real(normal(5, cols))
    values[0], values[1, -1], values[2, 0], values[3, 1:] = -np.inf, np.nan, np.inf, -np.inf
    values[4, -1] = 6e4
    exact = np.zeros((5, cols))
    exact[1:3], exact[3, 0], exact[4, -1] = np.nan, 1, 1
    for config in op.configs_for(rows=5, cols=cols, dtype=dtype):
        x = stored(values, dtype)
        op.run({"x": x, "y": x}, config, rows=5, cols=cols, dtype=dtype)
        np.testing.assert_array_equal(real(x, dtype), exact, config)


def test_rows_past_4_gib(open_op):
    op, stride = open_op("gfx942", "softmax"), 2**31 + 8
    x = normal(3, 64)
    exact = np.exp(real(x)) / np.exp(real(x)).sum(1, keepdims=True)
    fields = {"rows": 3, "cols": 64, "ldx": stride, "ldy": stride}
    for config in op.configs_for(**fields):
        y = spread(blank(3, 64), stride)
        op.run({"x": spread(x, stride), "y": y}, config, **fields)
        assert_near(y, exact, label=config)


@pytest.mark.parametrize("activation", ["silu", "gelu", "swiglu"])
def test_act_mul_at_the_extremes(open_op, activation):
    gate = np.array([-1e4, -8, -1, 0, 0.5, 9, 1e4, np.nan])[:, None].repeat(8, 1)
    up = np.array([-100, -7, -1, 0, 2, 8, 100, np.nan])[None].repeat(8, 0)
    x, y = stored(np.hstack([gate, up])), np.zeros((8, 8), np.uint16)
    open_op("gfx942", "act_mul").run({"x": x, "y": y}, tokens=8, inter=8, activation=activation)
    gate = real(stored(gate))
    limited = np.minimum(gate, 7)
    with np.errstate(over="ignore"):
        exact = {
            "silu": gate / (1 + np.exp(-gate)) * up,
            "gelu": gate / 2 * np.vectorize(math.erfc)(-gate / math.sqrt(2)) * up,
            "swiglu": limited / (1 + np.exp(-1.702 * limited)) * (np.clip(up, -7, 7) + 1),
        }[activation]
    assert_near(y, exact)


def route(op, logits, topk, bias=None, **fields):
    ids, weights = np.full((len(logits), topk), -7, np.int32), blank(len(logits), topk, dtype="f32")
    tensors = {"logits": stored(logits, "f32"), "topk_ids": ids, "topk_weight": weights}
    tensors |= {} if bias is None else {"bias": stored(bias, "f32")}
    op.run(tensors, tokens=len(logits), experts=len(logits[0]), topk=topk, dtype="f32", **fields)
    return ids.tolist(), weights


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_topk_softmax_gives_distinct_ids_whatever_the_logits(open_op, target):
    inf, nan = np.inf, np.nan
    logits = [[-0.0, 0.0, 1, -0.0], [-inf] * 4, [nan, -inf, 2, -nan], [-inf, 1e30, -1e30, -inf]]
    ids, weights = route(open_op(target, "topk_softmax"), logits, 3, renormalize=1)
    assert ids == [[2, 0, 1], [0, 1, 2], [2, 0, 1], [1, 2, 0]]
    expected = [np.array([np.e, 1, 1]) / (np.e + 2), [0] * 3, [nan] * 3, [1, 0, 0]]
    np.testing.assert_allclose(weights, expected, rtol=1e-6)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_topk_sigmoid_ranks_groups_by_two_and_weighs_without_the_bias(open_op, target):
    op = open_op(target, "topk_sigmoid")
    # The first group has the best expert, and the worst two. Every biased score is negative.
    logits, bias = [[9, -9, -9, 1, 1, -9, 0, 0, 2], [np.nan] * 9], [-2] * 7 + [-1.6, -2]
    ids, weights = route(op, logits, 3, bias, groups=3, topk_groups=2, routed_scale=2.5)
    assert ids == [[7, 8, 3], [0, 1, 2]]
    s = 1 / (1 + np.exp(-np.array([0, 2, 1])))
    np.testing.assert_allclose(weights[0], 2.5 * s / s.sum(), rtol=1e-6)
    with pytest.raises(LaunchError, match="topk=4 is more than the 3 experts of the groups kept"):
        route(op, logits, 4, bias, groups=3, topk_groups=1)


def integers(*shape):
    return stored(np.random.default_rng(shape).integers(-3, 4, shape))


@pytest.mark.parametrize("pads", [(0, 2, 2), (1, 0, 3)])
def test_conv_depthwise_is_exact_and_keeps_a_nan_near(open_op, pads):
    op, x, weight = (
        open_op("gfx950", "conv_depthwise"),
        integers(2, 3, 4, 7, 16),
        integers(3, 3, 5, 5),
    )
    x[1, 1, 0, 0, 15] = 0x7FFF
    padded = np.pad(real(x), [(0, 0), (0, 0), *((pad, pad) for pad in pads)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 5, 5), axis=(2, 3, 4))
    exact = np.einsum("nczrsijl,cijl->nczrs", windows, real(weight))
    fields = {"batch": 2, "channels": 3, "depth": 4, "height": 7, "width": 16, "kd": 3, "kh": 5}
    fields |= {"kw": 5, **dict(zip(("pad_d", "pad_h", "pad_w"), pads, strict=True))}
    for config in op.configs_for(**fields):
        y = np.ones(exact.shape, np.uint16)
        op.run({"x": x, "weight": weight, "y": y}, config, **fields)
        np.testing.assert_array_equal(real(y), real(stored(exact)), config)


@pytest.mark.parametrize("size", [1, 4, 6])
def test_conv_pointwise_is_exact_and_keeps_an_infinity_in_its_group(open_op, size):
    op, x, weight = (
        open_op("gfx942", "conv_pointwise"),
        integers(2, 3, size, 24),
        integers(3, size, size),
    )
    x[0, 1, -1, 5] = 0x7F80
    with np.errstate(invalid="ignore"):
        exact = (real(weight)[None, ..., None] * real(x)[:, :, None]).sum(axis=3)
    fields = {"batch": 2, "channels": 3 * size, "groups": 3, "spatial": 24}
    for config in op.configs_for(**fields):
        y = np.ones_like(x)
        op.run({"x": x, "weight": weight, "y": y}, config, **fields)
        np.testing.assert_array_equal(real(y), exact, config)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("name", ["rms_norm", "layer_norm"])
@with_clusters("gfx942", 3, 200, 4104)
def test_norms_of_rows_whose_squares_overflow(open_op, target, cols, name, dtype):
    sizes = np.array([[1], [1e18], [1e19], [3e30], [5e37]])
    values = real(normal(5, cols, dtype="f32"), "f32") * sizes
    one_large = np.where(np.arange(cols) == 1, -3e38, values[0])
    x = stored([*values, one_large, np.abs(values[-1]), np.full(cols, 1.1e25)], dtype)
    wide = real(x, dtype)
    if name == "layer_norm":
        wide -= wide.mean(1, keepdims=True)
    exact = wide / np.sqrt((wide**2).mean(1, keepdims=True) + 1e-5)
    op, fields = open_op(target, name), {"rows": len(x), "cols": cols, "dtype": dtype}
    for config in op.configs_for(**fields):
        y = blank(*x.shape, dtype=dtype)
        op.run({"x": x, "y": y, "weight": stored(np.ones(cols), dtype)}, config, **fields)
        assert_near(y[:-1], exact[:-1], dtype, config)
        assert np.abs(real(y[-1], dtype) - exact[-1]).max() < 1e-3, config


def test_mla_cache_normalises_a_latent_whose_squares_overflow(open_op):
    kv, cache = normal(1, 576, deviation=1e25), blank(1, 1, 576)
    tensors = {"q": normal(1, 1, 64), "q_out": blank(1, 1, 64), "kv": kv, "kv_cache": cache}
    tensors |= {"weight": stored(np.ones(512)), "cos_sin": normal(1, 64, dtype="f32")}
    tensors |= {"positions": np.zeros(1, np.int64), "slots": np.zeros(1, np.int64)}
    sizes = dict.fromkeys(["tokens", "heads", "max_position", "page_size", "pages"], 1)
    open_op("gfx942", "mla_cache").run(tensors, **sizes)
    latent = real(kv[:, :512])
    assert_near(cache[0, :, :512], latent / np.sqrt((latent**2).mean()))
