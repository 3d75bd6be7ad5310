"""The MXFP4 quantiser and the final rounding, seen through products that change nothing else."""

import numerics
import numpy as np
import pytest
from problems import Gemm, one_of_each_variant
from targets import AMD_TARGETS

LEAST_NORMAL = 2.0**-126


def through_identity(device, config, blocks):
    """Q(blocks), as a product with the identity matrix."""
    gemm = Gemm.random("gemm_mxfp4", "bf16", len(blocks), 32, config.k_near(32))
    a, b = gemm.tensors["a"], gemm.tensors["b"]
    a[...], b[...], gemm.tensors["b_scale"][...] = 0, 0, 127
    a[:, :32] = blocks
    for column in range(32):
        b[column, column // 2] = 2 << 4 * (column % 2)
    gemm.run(device, config.label)
    return gemm.result()


@pytest.mark.parametrize("target", AMD_TARGETS)
def test_ties_scales_and_extremes(open_device, stock, target):
    largest = float(numerics.from_bits(np.array([0x7F7F]), "bf16")[0])
    cases = [
        ([6.5, -0.25, 0.75, 2.5, -5, 3.5, 1.25, 1.75], [6, 0, 1, 2, -4, 4, 1, 2]),
        ([1.5, 0.125], [1.5, 0.125]),
        ([1.75, 0.125], [2, 0]),
        ([7, 0.5, 1], [8, 0, 1]),
        ([0], [0]),
        ([-largest, 2.0**124], [-6 * 2.0**125, 2.0**124]),
        ([3 * LEAST_NORMAL, LEAST_NORMAL], [3 * LEAST_NORMAL, LEAST_NORMAL]),
    ]
    given, expected = np.zeros((2, len(cases), 32))
    for row, (values, kept) in enumerate(cases):
        given[row, : len(values)], expected[row, : len(kept)] = values, kept
    device = open_device(target)
    for config in one_of_each_variant(stock(target, "gemm_mxfp4")):
        result = through_identity(device, config, numerics.to_bits(given, "bf16"))
        np.testing.assert_array_equal(result, expected, err_msg=config.label)


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_every_significand_at_every_distance_below_the_largest(open_device, stock, target):
    blocks = []
    for largest in (0x0100, 0x3F80, 0x40DF, 0x40E0, 0x7F00, 0x7F7F):
        below = np.maximum(largest - np.arange(31 * 32), 0).reshape(32, 31)
        signed = below | (np.arange(31) % 2) << 15
        blocks += [np.insert(row, place, largest) for place, row in enumerate(signed)]
    blocks = np.array(blocks, np.uint16)

    def flushed(values):
        return np.where(np.abs(values) < LEAST_NORMAL, 0, values)

    device = open_device(target)
    for config in one_of_each_variant(stock(target, "gemm_mxfp4")):
        result = through_identity(device, config, blocks)
        expected = numerics.quantised(blocks)
        np.testing.assert_array_equal(flushed(result), flushed(expected), err_msg=config.label)


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
def test_results_round_to_nearest_even_from_subnormals_to_infinity(open_device, dtype):
    gemm = Gemm.random("gemm", dtype, 2**16 // 7, 4, 1)
    gemm.tensors["a"][:, 0] = 7 * np.arange(2**16 // 7)
    gemm.tensors["b"][:, 0] = numerics.to_bits([1, 1.5, -0.375, 1.0078125], dtype)
    gemm.run(open_device("gfx942"))
    gemm.assert_exact()
