"""Odd, huge and awkwardly placed tensors, and the order of tiles and splits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import OPS, Gemm, one_of_each_variant
from targets import AMD_TARGETS

every_target = pytest.mark.parametrize("target", AMD_TARGETS)
every_op = pytest.mark.parametrize(("op", "dtype"), OPS)


@every_target
@every_op
def test_general_kernels_take_any_size_at_element_alignment(open_device, stock, target, op, dtype):
    device = open_device(target)
    depths = [1, 7, 9, 64, 131] if op == "gemm" else [32, 96, 160]
    configs = [c for c in stock(target, op, dtype) if c.variant == "general"]
    assert configs
    for config in configs:
        for m, n, k in [(1, 1, depths[0]), *((37, 131, k) for k in depths)]:
            gemm = Gemm.random(op, dtype, m, n, k).pad(aligned=False)
            assert gemm.run(device, config.label).workspace_bytes == 0
            gemm.assert_exact(config.label)


@every_target
@pytest.mark.parametrize("op", ["gemm", "gemm_mxfp4"])
def test_rows_past_2_and_4_gib_inside_one_tile(open_device, target, op):
    gemm = Gemm.random(op, "bf16", 5, 5, 96)
    for name in gemm.tensors:
        gemm.lay_out(name, 2**30 + 16)  # the last row is past 2^32 elements as well
    gemm.run(open_device(target))
    gemm.assert_exact()


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1201"])
@pytest.mark.parametrize("op", ["gemm", "gemm_mxfp4"])
def test_tiles_past_2_and_4_gib(open_device, stock, target, op):
    device = open_device(target)
    for config in one_of_each_variant(stock(target, op)):
        # That variant's tall tiles must lie within 2 GiB too.
        rows, stride = (1042, 2**22) if "fp4.ping_pong" in config.label else (530, 2**23)
        gemm = Gemm.random(op, "bf16", rows, rows, config.k_near(32))
        for name, tensor in gemm.tensors.items():
            gemm.lay_out(name, (stride - 16) // tensor.itemsize)
        gemm.run(device, config.label)
        gemm.assert_exact(config.label)


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize("op", ["gemm", "gemm_mxfp4"])
def test_small_tensors_across_a_multiple_of_4_gib(open_device, stock, target, op):
    device = open_device(target)
    for config in stock(target, op):
        gemm = Gemm.random(op, "bf16", 20, 40, config.k_near(256))
        for name, tensor in gemm.tensors.items():
            gemm.lay_out(name, tensor.shape[1], across_4gib=True)
            placed = gemm.tensors[name]
            assert placed[0].ctypes.data >> 32 != placed[-1].ctypes.data >> 32
        gemm.run(device, config.label)
        gemm.assert_exact(config.label)


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100"])
@pytest.mark.parametrize("op", ["gemm", "gemm_mxfp4"])
def test_split_k_gives_equal_bits_from_any_workspace(open_device, stock, target, op):
    device = open_device(target)
    deepest = max(stock(target, op), key=lambda config: config.splits)
    assert deepest.variant == "split_k"
    gemm = Gemm.random(op, "bf16", 32, 128, deepest.k_near(7168), exact=False)
    results = set()
    for dirt in (0x00, 0x7F, 0xFF):
        gemm.run(device, deepest.label, dirt)
        results.add(gemm.tensors["c"].tobytes())
    assert len(results) == 1
    gemm.assert_close()


def test_splits_are_added_in_f32_and_in_order(open_device, stock):
    device = open_device("gfx942")
    config = max(stock("gfx942", "gemm"), key=lambda c: c.splits)
    gemm = Gemm.random("gemm", "bf16", 2, 1, config.k_near(32))
    one, big, middling, sign = 0x3F80, 0x4C00, 0x4600, 0x8000  # 1, 2^25 and 2^13
    gemm.tensors["b"][...] = one
    gemm.tensors["a"][...] = 0
    first_middle_last = [0, config.k_near(32) // 2, -1]
    gemm.tensors["a"][0, first_middle_last] = [big, big | sign, one]  # other orders lose the 1
    gemm.tensors["a"][1, [0, 1, -1]] = [middling, one, middling | sign]  # as would bf16 partials
    gemm.run(device, config.label)
    np.testing.assert_array_equal(gemm.result(), [[1], [1]])


def test_one_device_serves_several_threads(open_device):
    device = open_device("gfx950")

    def check(index):
        gemm = Gemm.random(*OPS[index % len(OPS)], 40 + index, 200, 512)
        gemm.run(device)
        gemm.assert_exact()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(12)))
