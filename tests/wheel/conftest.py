"""Tests of the wheel, in the simulator or on the GPU that PYHIP_AOT_TEST_DEVICE names."""

import os

import pytest
import torch

import pyhip_aot

GPU = os.environ.get("PYHIP_AOT_TEST_DEVICE")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def simulate():
    return None if GPU else "gfx942"


@pytest.fixture(scope="session")
def gpu():
    return GPU or pytest.skip("set PYHIP_AOT_TEST_DEVICE to a GPU")


@pytest.fixture
def ops(simulate):
    torch.manual_seed(0)
    with torch.device(GPU or "cpu"):
        yield pyhip_aot.torch.load(simulate=simulate)
