"""Every stock configuration of every AMD target, in the simulator."""

import numpy as np
import pytest
from problems import OPS, Gemm, table_rows
from targets import AMD_TARGETS

pytestmark = pytest.mark.sweep
every_target = pytest.mark.parametrize("target", AMD_TARGETS)
every_op = pytest.mark.parametrize(("op", "dtype"), OPS)
EXACT_MATCH = 0


@every_target
@every_op
def test_ragged_padded_tiles_are_exact(open_device, stock, target, op, dtype):
    device = open_device(target)
    for config in stock(target, op, dtype):
        m, n = (67, 70) if config.variant == "split_k" else (259, 261)
        gemm = Gemm.random(op, dtype, m, n, config.k_near(544)).pad(aligned=True)
        gemm.run(device, config.label)
        gemm.assert_exact(config.label)


@every_target
@every_op
def test_normal_data_is_within_tolerance(open_device, stock, target, op, dtype):
    device = open_device(target)
    for config in stock(target, op, dtype):
        gemm = Gemm.random(op, dtype, 17, 40, config.k_near(1568), exact=False)
        gemm.run(device, config.label)
        gemm.assert_close()


@every_target
@every_op
@pytest.mark.parametrize("k", [384, 2880])
def test_the_tail_of_k_is_kept(open_device, stock, target, op, dtype, k):
    device = open_device(target)
    for config in stock(target, op, dtype):
        gemm = Gemm.random(op, dtype, 3, 20, config.k_near(k))
        gemm.tensors["a"][:, :-32] = 0
        gemm.run(device, config.label)
        gemm.assert_exact(config.label)
        assert np.any(gemm.result() != 0)


@every_target
@every_op
def test_a_nan_stays_in_its_row_or_column(open_device, stock, target, op, dtype):
    device = open_device(target)
    for config in stock(target, op, dtype):
        gemm = Gemm.random(op, dtype, 19, 35, config.k_near(160))
        gemm.tensors["a"][[2, 18], [0, -1]] = 0x7FFF
        if op == "gemm":
            gemm.tensors["b"][34, 40] = 0x7FFF
        else:
            gemm.tensors["a"][2, 0] = 0xFF80  # Q makes an infinity NaN as well
            gemm.tensors["b_scale"][34, 1] = 255
            gemm.tensors["b"][34, 16:32] = 0
        gemm.run(device, config.label)
        gemm.assert_exact(config.label)
        assert np.isnan(gemm.result()).sum() == 2 * 35 + 17, config.label


@every_target
@every_op
def test_an_empty_sum_is_zero(open_device, stock, target, op, dtype):
    device = open_device(target)
    for config in stock(target, op, dtype):
        if config.variant != "split_k":
            gemm = Gemm.random(op, dtype, 5, 7, 0)
            gemm.run(device, config.label)
            assert not gemm.tensors["c"].any(), config.label


@pytest.mark.parametrize(
    "row",
    [row for row in table_rows("gemm_mxfp4", "gfx950") if row["source"] == "reported"],
    ids=lambda row: f"{row['m']}x{row['n']}x{row['k']}",
)
def test_the_reported_mxfp4_rows_run_at_full_size(open_device, row):
    gemm = Gemm.random("gemm_mxfp4", "bf16", *(int(row[dim]) for dim in "mnk"), exact=False)
    selection = gemm.run(open_device("gfx950"))
    assert (selection.match, selection.source) == (EXACT_MATCH, b"reported")
    gemm.assert_close()
