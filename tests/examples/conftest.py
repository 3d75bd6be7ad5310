"""PYHIP_AOT_TEST_TORCH names a Python that has PyTorch."""

import importlib.util
import os
import sys

import pytest


@pytest.fixture(scope="module")
def torch_python():
    if python := os.environ.get("PYHIP_AOT_TEST_TORCH"):
        return [python, "-B"]
    if importlib.util.find_spec("torch") is None:
        pytest.skip("set PYHIP_AOT_TEST_TORCH to a Python that has PyTorch")
    return [sys.executable, "-B"]
