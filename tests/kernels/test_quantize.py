"""The `quantize` op and the host functions of weights.h, bit for bit against numpy."""

import ctypes
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p

import numerics
import numpy as np
import pytest
from family import Product, fp8_of, loaded, stored
from simulated import Error

every_dtype = pytest.mark.parametrize("dtype", ["bf16", "fp16", "f32"])
both_wave_sizes = pytest.mark.parametrize("target", ["gfx942", "gfx1201", "sm_90a"])
F32 = np.float32


@pytest.fixture
def host(runtime):
    def convert(value):
        if isinstance(value, np.ndarray):
            return c_void_p(value.ctypes.data)
        if isinstance(value, str):
            return value.encode()
        return c_int64(value) if isinstance(value, int) else value

    def call(name, *arguments):
        error = Error()
        function = getattr(runtime, f"pyhip_aot_{name}")
        if function(*map(convert, arguments), byref(error)) != 0:
            raise ValueError(error.message.decode())

    return call


def awkward(rows, columns, dtype):
    """Rows of unlike size, with ties, zeros, a tiny negative value, an infinity and a NaN."""
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, columns)) * 2.0 ** rng.integers(-6, 6, (rows, 1))
    x[0] = rng.integers(-28, 29, columns) / 4
    x[1], x[2, :2], x[3] = 0, [1, -1e-9], x[3] * 1e-38
    x[4, 0], x[5, -1] = -np.inf, np.nan
    return stored(x, dtype)


def fp8_by_numpy(x, fp8, height, width, is_pow2=False):
    codes = np.empty(x.shape, np.uint8)
    scales = np.empty((-(-x.shape[0] // height), -(-x.shape[1] // width)), F32)
    for i, j in np.ndindex(scales.shape):
        part = np.s_[i * height : (i + 1) * height, j * width : (j + 1) * width]
        scale = F32(np.abs(x[part]).max()) / F32(240 if fp8 == "e4m3fnuz" else 448)
        scale = F32(1) if scale < 2.0**-126 else scale
        scale = F32(2 ** np.ceil(np.log2(np.float64(scale)))) if is_pow2 else scale
        scales[i, j] = scale if np.isfinite(scale) else np.nan
        codes[part] = numerics.to_fp8(x[part].astype(F32) * (F32(1) / scales[i, j]), fp8)
    return codes, scales


def mxfp4_by_numpy(x):
    largest = np.abs(x).reshape(len(x), -1, 32).max(axis=2).astype(F32)
    fields = (largest.view(np.uint32).astype(np.int64) + 0x200000) >> 23
    scales = np.where(np.isfinite(largest), np.clip(fields - 2, 0, 252), 255).astype(np.uint8)
    units = numerics.scale_values(scales)
    return numerics.pack_fp4(np.where(np.isnan(units), 0, x / units)), scales


def nvfp4_by_numpy(x, global_scale):
    largest = np.abs(x).reshape(len(x), -1, 16).max(axis=2).astype(F32)
    scales = numerics.to_fp8(global_scale * (largest * (F32(1) / F32(6))), "e4m3fn")
    units = np.repeat(numerics.fp8_values("e4m3fn")[scales], 16, axis=1).astype(F32)
    with np.errstate(all="ignore"):
        scaled = x.astype(F32) * (F32(1) / (units * (F32(1) / global_scale)))
    return numerics.pack_fp4(np.where(units > 0, scaled, 0)), scales


def poisoned(*arrays):
    return [np.full_like(array, 0xAA) for array in arrays]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)


@both_wave_sizes
@every_dtype
@pytest.mark.parametrize("fp8", ["e4m3fn", "e4m3fnuz"])
@pytest.mark.parametrize("scaling", ["tensor", "row", "block"])
@pytest.mark.parametrize("rounding", ["none", "pow2"])
def test_fp8(open_device, host, target, dtype, fp8, scaling, rounding):
    x = awkward(9, 203, dtype)
    x = np.delete(x, [4, 5], axis=0) if scaling == "tensor" and dtype != "fp16" else x
    m, k = x.shape
    height, width = {"tensor": (m, k), "row": (1, k), "block": (1, 128)}[scaling]
    expected = fp8_by_numpy(loaded(x, dtype), fp8, height, width, rounding == "pow2")
    found = poisoned(*expected)
    options = {"dtype": dtype, "format": fp8, "scaling": scaling, "scale_rounding": rounding}
    open_device(target).launch("quantize", [x, *found], m=m, k=k, **options)
    assert_same(found, expected)
    if scaling != "block":
        found = poisoned(*expected)
        host("quantize_fp8", x, dtype, m, k, fp8, scaling, rounding, *found)
        assert_same(found, expected)


def test_in_fnuz_a_tiny_negative_value_is_zero_and_zeros_stay_finite(open_device):
    x, y, scale = np.array([[1, -1e-9], [0, 0]], F32), np.ones((2, 2), np.uint8), np.zeros(2, F32)
    options = {"dtype": "f32", "format": "e4m3fnuz", "scaling": "row"}
    open_device("gfx942").launch("quantize", [x, y, scale], m=2, k=2, **options)
    assert y.tolist() == [[0x7F, 0], [0, 0]]
    assert scale.tolist() == [F32(1) / F32(240), 1]


@both_wave_sizes
@every_dtype
@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("fp4", ["mxfp4", "nvfp4"])
def test_fp4(open_device, host, target, dtype, is_shuffled, fp4):
    m, k, global_scale = 37, 160, np.array([61.7], F32)
    x = awkward(m, k, dtype)
    is_mx = fp4 == "mxfp4"
    values = loaded(x, dtype)
    codes, scales = mxfp4_by_numpy(values) if is_mx else nvfp4_by_numpy(values, global_scale[0])
    on_host = poisoned(codes, scales)
    host(f"quantize_{fp4}", x, dtype, m, k, *on_host, *([] if is_mx else [global_scale]))
    assert_same(on_host, (codes, scales))

    layout = ("shuffled" if is_mx else "128x4") if is_shuffled else "plain"
    if is_shuffled:
        plain, size = scales, c_size_t()
        scales = numerics.shuffled_scales(plain, layout, padding=0x7F if is_mx else 0)
        host("shuffled_scale_bytes", *plain.shape, layout, byref(size))
        assert size.value == scales.size
        (shuffled,) = poisoned(scales)
        host("shuffle_scales", plain, *plain.shape, layout, shuffled)
        np.testing.assert_array_equal(shuffled, scales)
    found = poisoned(codes, scales)
    options = {"dtype": dtype, "format": fp4, "scale_layout": layout}
    open_device(target).launch("quantize", [x, *found, global_scale], m=m, k=k, **options)
    assert_same(found, (codes, scales))


@both_wave_sizes
def test_mxfp4_scales_rounded_up_saturate_no_value(open_device, host, target):
    x = np.zeros((6, 32), F32)
    x[:, 3] = [6, np.nextafter(F32(6), F32(7)), -6.9, 7, 3, 0.1]
    expected = 127 + np.ceil(np.log2(np.abs(x[:, 3:4].astype(np.float64)) / 6)).astype(int)
    codes, scales = np.zeros((2, 6, 16), np.uint8), np.zeros((2, 6, 1), np.uint8)
    host("quantize_mxfp4_with", x, "f32", 6, 32, "pow2", codes[0], scales[0])
    options = {"dtype": "f32", "format": "mxfp4", "scale_rounding": "pow2"}
    open_device(target).launch("quantize", [x, codes[1], scales[1]], m=6, k=32, **options)
    for found_codes, found_scales in zip(codes, scales, strict=True):
        np.testing.assert_array_equal(found_scales, expected)
        wanted = numerics.pack_fp4(x / numerics.scale_values(found_scales))
        np.testing.assert_array_equal(found_codes, wanted)


@both_wave_sizes
@every_dtype
def test_mxfp8(open_device, host, target, dtype):
    m, k = 37, 160
    x = awkward(m, k, dtype)
    codes, units = fp8_by_numpy(loaded(x, dtype), "e4m3fn", 1, 32, is_pow2=True)
    scales = np.nan_to_num(np.log2(units) + 127, nan=255).astype(np.uint8)
    on_host = poisoned(codes, scales)
    host("quantize_mxfp8", x, dtype, m, k, *on_host)
    assert_same(on_host, (codes, scales))

    tiled = numerics.shuffled_scales(scales, "128x4", padding=0x7F)
    found = poisoned(codes, tiled)
    options = {"dtype": dtype, "format": "mxfp8", "scale_layout": "128x4"}
    open_device(target).launch("quantize", [x, *found], m=m, k=k, **options)
    assert_same(found, (codes, tiled))


def test_the_documented_mxfp4_block(host):
    x = np.zeros((1, 32), F32)
    x[0, :6] = [6.5, -0.25, 0.75, 2.5, -5, 3.5]
    codes, scales = np.empty(16, np.uint8), np.empty(1, np.uint8)
    host("quantize_mxfp4", x, "f32", 1, 32, codes, scales)
    assert (codes[:4].tolist(), scales[0]) == ([0x87, 0x42, 0x6E, 0], 127)


def test_nvfp4_finds_its_global_scale(host):
    x, global_scale = np.full((1, 16), -3, F32), c_float(0)
    codes, scales = np.empty(8, np.uint8), np.empty(1, np.uint8)
    host("quantize_nvfp4", x, "f32", 1, 16, codes, scales, byref(global_scale))
    assert (global_scale.value, scales[0], codes[0]) == (896, 0x7E, 0xFF)


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize("scaling", ["tensor", "row", "block"])
@pytest.mark.parametrize("m", [3, 19])  # few rows are quantised as they are loaded
def test_a_linear_layer_in_one_call_equals_two_on_weights_prepared_here(
    open_device, host, target, scaling, m
):
    n, k, fp8 = 144, 416, fp8_of(target)
    rng, device = np.random.default_rng(2), open_device(target)
    x, weights = stored(rng.normal(size=(m, k)), "bf16"), rng.normal(size=(n, k)).astype(F32)
    group = {"tensor": (n, k), "row": (1, k), "block": (128, 128)}[scaling]
    expected = fp8_by_numpy(weights, "e4m3fn", *group)
    codes, b_scale = poisoned(*expected)
    host("quantize_fp8", weights, "f32", n, k, "e4m3fn", scaling, "none", codes, b_scale)
    assert_same((codes, b_scale), expected)
    if fp8 == "e4m3fnuz":
        host("fp8_to_fnuz", codes, codes.size, b_scale, b_scale.size)
    b = np.empty_like(codes)
    host("shuffle_weights", codes, n, k, b)

    fields = {"m": m, "n": n, "k": k, "dtype": fp8, "scaling": scaling, "b_layout": "shuffled"}
    a, a_scale = poisoned(*[Product("gemm_fp8", **fields).plain[name] for name in ("a", "a_scale")])
    one_call, two_calls = np.zeros((2, m, n), np.uint16)
    device.launch("quantize", [x, a, a_scale], m=m, k=k, format=fp8, scaling=scaling)
    device.launch("gemm_fp8", [a, b, a_scale, b_scale, two_calls], **fields)
    device.launch("gemm_fp8", [x, b, None, b_scale, one_call], a_format="bf16", **fields)
    np.testing.assert_array_equal(one_call, two_calls)
    exact = loaded(x, "bf16") @ weights.T
    assert np.linalg.norm(loaded(one_call, "bf16") - exact) < 0.05 * np.linalg.norm(exact)


def test_moving_to_fnuz_keeps_every_value(host):
    codes, scale = np.arange(256, dtype=np.uint8), np.ones(1, F32)
    host("fp8_to_fnuz", codes, 256, scale, 1)
    moved = numerics.fp8_values("e4m3fnuz")[codes] * scale
    np.testing.assert_array_equal(moved, numerics.fp8_values("e4m3fn"))


BUFFER, OTHER = np.zeros((2, 4096), np.uint8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("quantize_mxfp4", BUFFER, "f64", 1, 32, OTHER, OTHER), "dtype=f64 is not one of bf16"),
        (
            ("quantize_mxfp4", BUFFER, "f32", 1, 48, OTHER, OTHER),
            "columns=48 is not a multiple of 32",
        ),
        (("quantize_mxfp4", BUFFER, "f32", -1, 32, OTHER, OTHER), "rows=-1 is outside"),
        (("quantize_mxfp4", BUFFER, "f32", 1, 32, None, OTHER), "`codes` must not be null"),
        (
            ("quantize_nvfp4", BUFFER, "f32", 1, 16, OTHER, OTHER, ctypes.pointer(c_float(-1))),
            "global scale",
        ),
        (("shuffle_weights", BUFFER, 8, 16, OTHER), "rows=8 is not a multiple of 16"),
        (("shuffle_weights", BUFFER, 16, 16, BUFFER), "in place"),
        (
            ("shuffle_scales", BUFFER, 1, 1, "plain", OTHER),
            "layout=plain is not one of shuffled, 128x4",
        ),
    ],
)
def test_bad_arguments_are_named(host, call, message):
    with pytest.raises(ValueError, match=message):
        host(*call)
