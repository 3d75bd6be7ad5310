"""The simulator finds each bug of planted/, and passes the same kernel without one."""

import re

import numerics
import numpy as np
import pytest
from problems import Gemm
from simulated import LaunchError

FAULTS = {
    "read_past_end": "out-of-bounds read of 16 bytes",
    "read_padding": "out-of-bounds read .* of 'a', which reaches its padding",
    "read_null": "out-of-bounds read",
    "write_past_end": "out-of-bounds write",
    "write_input": "out-of-bounds write .* of 'b', which is an input",
    "lds_past_end": "out-of-bounds LDS access of 4 bytes at byte 16384",
    "missing_barrier": "a barrier is missing",
    "missing_second_barrier": "LDS race",
    "early_overwrite": "LDS race: write .* read with no barrier",
    "unwritten_lds": "read of unwritten LDS at byte 8192",
    "divergent_lanes": r"lane 5\): divergent barrier",
    "divergent_waves": r"wave 2, lane 0\): divergent barrier",
    "missing_wait": "missing wait: read of LDS byte 0 ",
    "short_wait": "missing wait: read of LDS byte 8192 ",
    "unfinished_copy": "missing wait: the wave ends",
}


def errors_with(device, bug):
    """How many results are wrong."""
    gemm = Gemm.random("gemm", "bf16", 29, 32, 120).pad(aligned=True)
    c = np.full((29, 32), np.nan, np.float32)
    device.run("planted", gemm.tensors | {"c": c}, m=29, n=32, k=120, bug=bug)
    return np.count_nonzero(c != numerics.product(*gemm.operands()))


@pytest.fixture
def device(open_device, planted_package):
    return open_device("gfx950", planted_package)


@pytest.mark.parametrize("bug", FAULTS)
def test_a_fault_is_named_and_the_device_survives(device, bug):
    with pytest.raises(LaunchError, match=FAULTS[bug]) as raised:
        errors_with(device, bug)
    assert re.search(rf"kernel planted\w+{bug}, block \(0, 0, 0\), thread \d+", str(raised.value))
    assert errors_with(device, "none") == 0


@pytest.mark.parametrize("bug", ["wrong_operand_layout", "wrong_result_layout"])
def test_a_wrong_layout_gives_wrong_numbers(device, bug):
    assert errors_with(device, bug) > 29 * 32 // 2
