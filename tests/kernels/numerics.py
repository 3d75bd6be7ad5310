"""Number formats and float64 results, from the ops' definitions and not from the kernels."""

import numpy as np

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def to_bits(values, dtype):
    """Rounds to bf16 or fp16, to nearest even."""
    with np.errstate(over="ignore"):
        if dtype == "fp16":
            return np.asarray(values).astype(np.float16).view(np.uint16)
        single = np.asarray(values).astype(np.float32)
    bits = single.view(np.uint32).astype(np.uint64)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(single), 0x7FC0, rounded).astype(np.uint16)


def from_bits(bits, dtype):
    with np.errstate(invalid="ignore"):
        if dtype == "fp16":
            return np.ascontiguousarray(bits).view(np.float16).astype(np.float64)
        return (bits.astype(np.uint32) << 16).view(np.float32).astype(np.float64)


def scale_values(scales):
    values = np.where(scales == 255, np.nan, 2.0 ** (scales.astype(np.int64) - 127))
    return np.repeat(values, 32, axis=1)


def unpack_fp4(packed):
    codes = np.stack([packed & 15, packed >> 4], axis=2).reshape(len(packed), -1)
    return np.concatenate([E2M1, -E2M1])[codes]


def decode_mxfp4(packed, scales):
    return unpack_fp4(packed) * scale_values(scales)


def quantised(bits):
    """The values that MXFP4 keeps of a bf16 matrix."""
    rows, columns = bits.shape
    largest = (bits & 0x7FFF).reshape(rows, columns // 32, 32).max(axis=2).astype(np.int64)
    scales = np.where(largest >= 0x7F80, 255, np.clip(((largest + 0x20) >> 7) - 2, 0, 252))
    unit = scale_values(scales)
    values = from_bits(bits, "bf16")
    return np.copysign(E2M1[nearest_code(np.abs(values / unit), E2M1)], values) * unit


def product(a, b):
    with np.errstate(invalid="ignore", over="ignore"):
        return a @ b.T


def assert_close(result, a, b, dtype):
    """The tolerance of a GEMM that is summed in f32 and rounded once."""
    unit, limit, least = (2**-8, 4e-3, 2.0**-126) if dtype == "bf16" else (2**-11, 6e-4, 2**-14)
    exact = product(a, b)
    error = np.abs(result - exact)
    assert np.linalg.norm(error) <= limit * np.linalg.norm(exact)
    assert (error <= unit * np.abs(exact) + 2**-16 * product(np.abs(a), np.abs(b)) + least).all()


def fp8_values(dtype):
    """What each of the 256 bytes means."""
    codes = np.arange(128)
    bias = 8 if dtype == "e4m3fnuz" else 7
    magnitudes = np.where(codes < 8, codes / 8, 1 + codes % 8 / 8) * 2.0 ** (
        np.maximum(codes // 8, 1) - bias
    )
    values = np.concatenate([magnitudes, -magnitudes])
    values[[0x80] if dtype == "e4m3fnuz" else [0x7F, 0xFF]] = np.nan
    return values


def nearest_code(magnitudes, table):
    """argmin takes the first of two equally near, so the even codes come first."""
    order = np.concatenate([np.arange(0, len(table), 2), np.arange(1, len(table), 2)])
    distances = np.abs(
        np.minimum(magnitudes, table[-1]).astype(np.float64)[..., None] - table[order]
    )
    return order[distances.argmin(axis=-1)]


def to_fp8(values, dtype):
    is_fnuz = dtype == "e4m3fnuz"
    codes = nearest_code(np.abs(values), fp8_values(dtype)[: 128 if is_fnuz else 127])
    codes |= (np.signbit(values) & ((codes > 0) | (not is_fnuz))) << 7
    return np.where(np.isnan(values), 0x80 if is_fnuz else 0x7F, codes).astype(np.uint8)


def pack_fp4(values):
    codes = nearest_code(np.abs(values), E2M1) | np.signbit(values) << 3
    return (codes[:, 0::2] | codes[:, 1::2] << 4).astype(np.uint8)


def decode_nvfp4(packed, scales):
    return unpack_fp4(packed) * np.repeat(fp8_values("e4m3fn")[scales], 16, axis=1)


def shuffled_weights(matrix):
    rows = len(matrix)
    tiles = np.ascontiguousarray(matrix).view(np.uint8).reshape(rows // 16, 16, -1, 16)
    return tiles.transpose(0, 2, 1, 3).reshape(rows, -1).copy().view(matrix.dtype)


def shuffled_scales(scales, layout, padding=0xFF):
    tile = (256, 8) if layout == "shuffled" else (128, 4)
    extra = [(0, -size % side) for size, side in zip(scales.shape, tile, strict=True)]
    padded = np.pad(scales, extra, constant_values=padding)
    rows, columns = padded.shape
    if layout == "shuffled":
        tiles = padded.reshape(rows // 32, 2, 16, columns // 8, 2, 4).transpose(0, 3, 5, 2, 4, 1)
    else:
        tiles = padded.reshape(rows // 128, 4, 32, columns // 4, 4).transpose(0, 3, 2, 1, 4)
    return tiles.reshape(rows, columns).copy()
