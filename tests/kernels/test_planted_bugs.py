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
BLACKWELL_FAULTS = {
    "no_commit": "missing wait: .* no wait for the commit of thread 256's product",
    "no_fence_after": "missing fence: .* with no fence_after_wait",
    "no_fence_before": "missing fence: thread 0's load .* not followed by fence_before_signal",
    "no_wait_for_load": "missing wait: thread 0's load of tensor memory is still in flight",
    "early_refill": "LDS race: write to byte 16384,",
    "leaked": "leaked allocation: .* ends with 32 columns",
    "early_free": "missing wait: .* no wait for the commit",
    "other_lanes": "warp 1 cannot reach lane 16",
    "hopper_descriptor": "wrong descriptor: of bits 46 to 61",
    "wrong_rows": "wrong descriptor: 256 rows are not 128",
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


@pytest.fixture
def blackwell_errors_with(open_device, planted_package):
    device = open_device("sm_100a", planted_package("planted_blackwell", "sm_100a"))
    a, b = np.split(np.random.default_rng(0).integers(-3, 4, (144, 64)), [128])

    def count(bug):
        c = np.full((128, 16), np.nan, np.float32)
        tensors = [numerics.to_bits(a, "bf16"), numerics.to_bits(b, "bf16"), c]
        device.launch("planted_blackwell", tensors, k=64, bug=bug)
        return np.count_nonzero(c != a @ b.T)

    return count


@pytest.mark.parametrize("bug", BLACKWELL_FAULTS)
def test_a_fault_on_blackwell_is_named_and_the_device_survives(blackwell_errors_with, bug):
    with pytest.raises(LaunchError, match=BLACKWELL_FAULTS[bug]):
        blackwell_errors_with(bug)
    assert blackwell_errors_with("none") == 0


def test_a_descriptor_of_the_other_type_gives_wrong_numbers(blackwell_errors_with):
    assert blackwell_errors_with("wrong_type") > 128 * 16 // 2
