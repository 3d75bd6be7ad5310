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
    "divergent_waves": "divergent barrier: this wave has ended, and wave 2 is at a barrier",
    "missing_wait": "missing wait: read of LDS byte 0 ",
    "short_wait": "missing wait: read of LDS byte 8192 ",
    "unfinished_copy": "missing wait: the wave ends",
}
HOPPER_FAULTS = {
    "no_barrier_after_init": "is not set up, or a barrier is missing after init",
    "early_load": "global read while the previous kernel may still run",
    "too_many_bytes": "deadlock: .* 0 arrivals and 16 bytes due",
    "uncounted_word": "LDS race: read of byte 8192,",
    "unpublished_writes": "missing fence",
    "wrong_parity": "deadlock|unwritten",
    "early_release": "LDS race: write to byte 0,",
    "no_release": "deadlock: .* 2 arrivals and 0 bytes due",
    "lone_lane": "divergent",
    "no_cluster": "a send to a peer in a launch without clusters",
}


def errors_with(device, bug):
    """How many results are wrong."""
    gemm = Gemm.random("gemm", "bf16", 29, 32, 120).pad(aligned=True)
    c = np.full((29, 32), np.nan, np.float32)
    device.run("planted", gemm.tensors | {"c": c}, m=29, n=32, k=120, bug=bug)
    return np.count_nonzero(c != numerics.product(*gemm.operands()))


@pytest.fixture
def device(open_device, planted_package):
    return open_device("gfx950", planted_package("planted", "gfx950"))


@pytest.mark.parametrize("bug", FAULTS)
def test_a_fault_is_named_and_the_device_survives(device, bug):
    with pytest.raises(LaunchError, match=FAULTS[bug]) as raised:
        errors_with(device, bug)
    assert re.search(rf"kernel planted\w+{bug}, block \(0, 0, 0\), thread \d+", str(raised.value))
    assert errors_with(device, "none") == 0


@pytest.mark.parametrize("bug", ["wrong_operand_layout", "wrong_result_layout"])
def test_a_wrong_layout_gives_wrong_numbers(device, bug):
    assert errors_with(device, bug) > 29 * 32 // 2


@pytest.fixture
def hopper_errors_with(open_device, planted_package):
    device = open_device("sm_90a", planted_package("planted_hopper", "sm_90a"))
    a, b = np.split(np.random.default_rng(0).integers(-3, 4, (72, 192)), [64])

    def count(bug):
        c, scale = np.full((64, 8), np.nan, np.float32), np.full(1, 2, np.float32)
        tensors = [numerics.to_bits(a, "bf16"), numerics.to_bits(b, "bf16"), scale, c]
        device.launch("planted_hopper", tensors, k=192, bug=bug)
        return np.count_nonzero(c != 2 * a @ b.T)

    return count


@pytest.mark.parametrize("bug", HOPPER_FAULTS)
def test_a_fault_on_hopper_is_named_and_the_device_survives(hopper_errors_with, bug):
    with pytest.raises(LaunchError, match=HOPPER_FAULTS[bug]):
        hopper_errors_with(bug)
    assert hopper_errors_with("none") == 0


def test_sums_read_before_their_wait_are_wrong(hopper_errors_with):
    assert hopper_errors_with("early_sums") > 64 * 8 // 2
