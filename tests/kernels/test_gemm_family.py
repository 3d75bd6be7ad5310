"""The GEMM ops' formats, layouts and epilogues, against numpy and in the simulator."""

import math

import numerics
import numpy as np
import pytest
from family import TENSORS, Product, fits, fp8_of, kinds
from simulated import LaunchError
from targets import AMD_TARGETS

pytestmark = pytest.mark.sweep
every_target = pytest.mark.parametrize("target", AMD_TARGETS)
every_op = pytest.mark.parametrize("op", TENSORS)
EXACT_MATCH, NEAREST_MATCH = 0, 1
SHUFFLES = {
    "gemm": {"b_layout": "shuffled"},
    "gemm_mxfp4": {"b_layout": "shuffled", "scale_layout": "shuffled"},
    "gemm_fp8": {"b_layout": "shuffled", "a_scale_layout": "km"},
    "gemm_mxfp8": {"scale_layout": "128x4"},
    "gemm_nvfp4": {"scale_layout": "128x4"},
}


@pytest.fixture
def uses(open_device, every_config):
    """Yields the device, and each configuration with each kind of problem that it takes."""

    def of(target, op):
        device = open_device(target)
        for config in every_config(target, op):
            if config.variant == "skinny_quantising":  # test_quantize.py holds it to two calls
                continue
            sizes = {"m": 8, "n": 16, "k": config.k_near(160)}
            own = {"scale_layout": "shuffled"} if ".shuffled." in config.label else {}
            choices = [kind | own for kind in kinds(op, target)]
            taken = [kind for kind in choices if fits(device, op, config, **sizes, **kind)]
            assert taken, config.label
            for kind in taken:
                yield device, config, kind

    return of


@every_target
@every_op
def test_ragged_tiles_with_a_bias_and_f32_output_are_exact(uses, target, op):
    for device, config, kind in uses(target, op):
        ragged_k = {"gemm": 3, "gemm_fp8": 5, "gemm_nvfp4": 16}.get(op, 0)
        k = config.k_near(288) + (ragged_k if config.variant == "general" else 0)
        n = 136 if kind.get("b_layout") == "kn" and config.variant != "general" else 137
        Product(op, 35, n, k, bias=1, out_dtype="f32", **kind).assert_exact(device, config.label)


@every_target
@every_op
def test_shuffled_weights_and_scales_whose_padding_is_nan(uses, target, op):
    for device, config, kind in uses(target, op):
        takes_any_scales = ".plain.plain." not in config.label
        if kind.get("b_layout") != "kn" and kind.get("dtype") != "fp16" and takes_any_scales:
            m, n = (35, 48) if config.splits > 1 else (35, 272)
            product = Product(op, m, n, config.k_near(352), **kind | SHUFFLES[op])
            product.assert_exact(device, config.label)


@every_target
@every_op
def test_nan_zero_and_largest_rows_touch_no_other(uses, target, op):
    for device, config, kind in uses(target, op):
        product = Product(op, 19, 24, config.k_near(160), out_dtype="f32", **kind)
        a, scales = product.plain["a"], product.plain.get("a_scale")
        a[3], a[5] = 0, 0
        if op == "gemm_fp8":
            a[2, -1], a[5, 0] = (0x80, 0x7F) if target == "gfx942" else (0xFF, 0x7E)
        elif scales is None:
            a[2, -1], a[5, 0] = 0x7FFF, 0x7BFF  # fp16's largest, and near bf16's
        else:
            scales[2, -1], a[5, 0], scales[5, 0] = 0xFF, 0x77, 0x7E if op == "gemm_nvfp4" else 240
        result = product.assert_exact(device, config.label)
        assert np.isnan(result).any(axis=1).tolist() == [row == 2 for row in range(19)]
        assert not result[3].any()
        assert np.abs(result[5]).max() > 200


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("relu", lambda x: max(x, 0)),
        ("silu", lambda x: x / (1 + math.exp(min(-x, 700)))),
        ("gelu", lambda x: x / 2 * math.erfc(-x / math.sqrt(2))),
        (
            "gelu_tanh",
            lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
        ),
    ],
)
def test_activations_over_their_whole_range(open_device, activation, function):
    values = np.concatenate([np.arange(-12, 12, 1 / 16), [-1e30, -200, 1e-20, 200, 1e30, np.nan]])
    product = Product("gemm", 1, len(values), 8, bias=1, activation=activation, out_dtype="f32")
    product.plain["a"][...] = 0
    product.plain["bias"] = numerics.to_bits(values, "bf16")
    expected = [function(x) for x in product.sums()[0]]
    np.testing.assert_allclose(
        product.run(open_device("gfx942"))[0], expected, rtol=2e-5, atol=1e-12
    )


@every_op
def test_the_activation_follows_the_whole_sum_of_a_split(uses, op):
    for device, config, kind in uses("gfx950", op):
        product = Product(op, 8, 24, config.k_near(32), bias=1, activation="relu", **kind)
        expected = product.rounded(np.maximum(product.sums(), 0))
        np.testing.assert_array_equal(product.run(device, config.label), expected, config.label)


@pytest.mark.parametrize("shared", ["a", "b", "bias", None])
def test_a_batch_with_padded_or_shared_strides(uses, shared):
    rng = np.random.default_rng(1)
    for device, config, kind in uses("gfx942", "gemm"):
        if kind["dtype"] == "fp16":
            continue
        batch, m, n, k = 3, 8, 24, config.k_near(64)
        shapes = {"a": (m, k), "b": (n, k), "bias": (1, n)}
        values = {
            name: rng.integers(-3, 4, (1 if name == shared else batch, *shape))
            for name, shape in shapes.items()
        }
        tensors, strides = {}, {}
        for name, members in values.items():
            turned = (
                members.transpose(0, 2, 1) if kind.get(f"{name}_layout", "n")[0] == "k" else members
            )
            padded = np.pad(
                turned.reshape(len(turned), -1).astype(float),
                ((0, 0), (0, 8)),
                constant_values=np.nan,
            )
            tensors[name] = numerics.to_bits(padded, "bf16")
            strides[f"stride_{name}"] = 0 if name == shared else padded.shape[1]
        c = np.full((batch, m + 1, n), 0xFFFF, np.uint16)
        fields = {"batch": batch, "m": m, "n": n, "k": k, "bias": 1, "stride_c": (m + 1) * n}
        device.launch(
            "gemm",
            [tensors["a"], tensors["b"], c, tensors["bias"]],
            config.label,
            **fields,
            **strides,
            **kind,
        )
        expected = values["a"] @ values["b"].transpose(0, 2, 1) + values["bias"]
        np.testing.assert_array_equal(c[:, :m], numerics.to_bits(expected, "bf16"), config.label)
        assert (c[:, m] == 0xFFFF).all()


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1201"])
@every_op
def test_every_batch_invariant_configuration_gives_a_row_the_same_bits(uses, target, op):
    results, others = {}, {}
    for device, config, kind in uses(target, op):
        options = {
            "m": 5,
            "n": 16,
            "k": 7168 if config.splits > 1 else 1024,
            "out_dtype": "f32",
        } | kind
        if fits(device, op, config, batch_invariant=1, **options):
            product = Product(op, exact=False, batch_invariant=1, **options)
            in_any_layout = str(kind | {"scale_layout": None})
            results.setdefault(in_any_layout, set()).add(
                product.run(device, config.label).tobytes()
            )
        else:
            others[config.variant] = config.label
    assert all(len(found) == 1 for found in results.values())
    assert len(results) == len(kinds(op, target))
    assert "general" not in others


def test_batch_invariance_is_what_keeps_a_row_the_same_at_any_m(open_device):
    device = open_device("gfx942")

    def first_rows(batch_invariant):
        options = {"exact": False, "out_dtype": "f32", "batch_invariant": batch_invariant}
        return {
            Product("gemm", m, 64, 2880, **options).run(device)[0].tobytes() for m in (1, 17, 8192)
        }

    assert len(first_rows(1)) == 1
    assert len(first_rows(0)) > 1


def test_weights_shuffled_once_serve_every_m_through_plain_rows(open_device):
    device = open_device("gfx942")
    for m in (1, 3, 16, 100, 1024):
        product = Product("gemm", m, 32, 2880, b_layout="shuffled")
        product.assert_exact(device)
        assert product.selection.match == NEAREST_MATCH
    plain = device.select("gemm", m=16, n=4096, k=4096)
    with_options = device.select("gemm", m=16, n=4096, k=4096, b_layout="shuffled", bias=1)
    assert (plain.match, with_options.match) == (EXACT_MATCH, NEAREST_MATCH)
    assert plain.config == with_options.config
    assert b".kn." in device.select("gemm", m=16, n=4096, k=4096, b_layout="kn").config


@every_target
def test_every_fp8_byte_has_its_own_kinds_value(open_device, target):
    dtype = fp8_of(target)
    for side, sizes in [("a", (256, 1)), ("b", (1, 256))]:
        product = Product("gemm_fp8", *sizes, 16, dtype=dtype, scaling="tensor", out_dtype="f32")
        for name in "ab":
            product.plain[f"{name}_scale"][...] = 1
            product.plain[name][...] = 0
            product.plain[name][:, 5] = (
                np.arange(256) if name == side else numerics.to_fp8(np.ones(1), dtype)
            )
        result = product.run(open_device(target)).ravel()
        np.testing.assert_array_equal(result, numerics.fp8_values(dtype))
        np.testing.assert_array_equal(
            result[[0x7E, 0x7F, 0x80]],
            [224, 240, np.nan] if target == "gfx942" else [448, np.nan, 0],
        )


@pytest.mark.parametrize(("target", "dtype"), [("gfx942", "e4m3fn"), ("gfx950", "e4m3fnuz")])
def test_the_other_kind_of_fp8_is_refused(open_device, target, dtype):
    with pytest.raises(LaunchError, match=f"dtype={dtype} is not the FP8 of {target}"):
        open_device(target).select("gemm_fp8", m=16, n=16, k=16, dtype=dtype)


@pytest.mark.parametrize(
    ("op", "fields", "message"),
    [
        ("gemm", {"n": 24, "b_layout": "shuffled"}, "n a multiple of 16"),
        ("gemm", {"ldb": 72, "b_layout": "shuffled"}, "no ldb"),
        ("gemm_mxfp4", {"scale_layout": "shuffled", "ldb_scale": 16}, "has no row stride"),
        ("gemm_fp8", {"a_format": "bf16", "batch_invariant": 1}, "depends on every row"),
        ("gemm_nvfp4", {"k": 24}, "not a multiple of 16"),
    ],
)
def test_illegal_options_are_refused_by_name(open_device, op, fields, message):
    with pytest.raises(LaunchError, match=message):
        open_device("gfx950").select(op, **{"m": 16, "n": 16, "k": 64} | fields)
