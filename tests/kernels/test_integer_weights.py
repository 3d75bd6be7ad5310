"""gemm_int4 and gemm_int8 where rounding anything before the end would show."""

import numpy as np
import pytest
from layer_ops import blank, real, stored

every_matrix_unit = pytest.mark.parametrize(
    "target", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "sm_90a"]
)


@every_matrix_unit
@pytest.mark.parametrize(("dtype", "group"), [("bf16", 32), ("bf16", 128), ("fp16", 64)])
def test_int4_is_exact_with_full_scales_and_any_zero(open_op, target, dtype, group):
    m, n, k = 5, 70, 256
    rng, op = np.random.default_rng(group), open_op(target, "gemm_int4")
    a, codes = np.zeros((m, k)), rng.integers(0, 16, (n, k), np.uint8)
    a[np.arange(m)[:, None], rng.integers(0, k, (m, 9))] = rng.integers(-3, 4, (m, 9))
    scales = rng.integers(129, 256, (n, k // group)) / 256
    zeros = rng.integers(0, 256, scales.shape, np.uint8)
    tensors = {"a": stored(a, dtype), "b": codes[:, ::2] | codes[:, 1::2] << 4}
    fields = {"m": m, "n": n, "k": k, "group": group, "dtype": dtype, "out_dtype": "f32"}
    for turn, config in enumerate(op.configs_for(**fields)):
        given = zeros if turn % 3 else None
        weights = codes - np.repeat(zeros, group, axis=1).astype(int) if turn % 3 else codes - 8.0
        c = blank(m, n, dtype="f32")
        op.run(
            tensors | {"b_scale": stored(scales, dtype), "b_zero": given, "c": c}, config, **fields
        )
        np.testing.assert_array_equal(c, a @ (weights * np.repeat(scales, group, 1)).T, config)


@every_matrix_unit
def test_int8_sums_stay_exact_past_24_bits(open_op, target):
    m, n, k = 3, 16, 4096
    rng, op = np.random.default_rng(8), open_op(target, "gemm_int8")
    a, b = (rng.integers(120, 128, (rows, k), np.int8) for rows in (m, n))
    b[:, k // 2 :] = -b[:, k // 2 :] - 1  # the halves nearly cancel
    one = np.ones(1, np.float32)
    fields = {"m": m, "n": n, "k": k, "out_dtype": "f32"}
    kinds = {config.split(".")[1]: config for config in op.configs_for(**fields)}
    for config in kinds.values():
        c = blank(m, n, dtype="f32")
        op.run({"a": a, "b": b, "a_scale": one, "b_scale": one, "c": c}, config, **fields)
        np.testing.assert_array_equal(c, a.astype(np.int64) @ b.T, config)


@pytest.mark.parametrize("target", ["gfx942", "sm_90a"])
@pytest.mark.parametrize("name", ["rms_norm", "act_mul"])
@pytest.mark.parametrize(
    ("kind", "scaling"), [("e4m3fn", "block"), ("int8", "row"), ("e4m3fnuz", "static")]
)
def test_a_fused_output_has_the_bits_of_quantize_after_it(open_op, target, name, kind, scaling):
    rows, cols = 5, 328
    rng, op = np.random.default_rng(0), open_op(target, name)
    inputs = {"x": stored(rng.normal(0, 3, (rows, cols if name == "rms_norm" else 2 * cols)))}
    inputs["x"][3, 200] = stored([np.nan])[0]
    if name == "rms_norm":
        inputs["weight"], fields = stored(rng.normal(size=cols)), {"rows": rows, "cols": cols}
    else:
        fields = {"tokens": rows, "inter": cols}
    static = {"static_scale": np.array([0.02], np.float32)} if scaling == "static" else {}
    options = {"format": kind, "scaling": scaling}

    def results():
        scales = {"block": rows * 3, "row": rows, "static": 1}[scaling]
        return {"y": np.full((rows, cols), 77, np.uint8), "scale": np.zeros(scales, np.float32)}

    wide, apart = blank(rows, cols), results()
    op.run(inputs | {"y": wide}, **fields)
    assert np.isnan(real(wide)[3, 200])
    open_op(target, "quantize").run({"x": wide} | apart | static, m=rows, k=cols, **options)
    for config in op.configs_for(**fields, **options):
        fused = results()
        op.run(inputs | fused | static, config, **fields, **options)
        np.testing.assert_equal(fused, apart, config)
