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


def decode_mxfp4(packed, scales):
    codes = np.stack([packed & 15, packed >> 4], axis=2).reshape(len(packed), -1)
    return np.concatenate([E2M1, -E2M1])[codes] * scale_values(scales)


def quantised(bits):
    """The values that MXFP4 keeps of a bf16 matrix."""
    rows, columns = bits.shape
    largest = (bits & 0x7FFF).reshape(rows, columns // 32, 32).max(axis=2).astype(np.int64)
    scales = np.where(largest >= 0x7F80, 255, np.clip(((largest + 0x20) >> 7) - 2, 0, 252))
    unit = scale_values(scales)
    values = from_bits(bits, "bf16")
    # argmin takes the first of two equally near, so the even codes come first.
    candidates = E2M1[[0, 2, 4, 6, 1, 3, 5, 7]]
    nearest = np.abs(np.abs(values / unit)[..., None] - candidates).argmin(axis=2)
    return np.copysign(candidates[nearest], values) * unit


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
