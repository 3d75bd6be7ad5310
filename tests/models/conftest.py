import os

import pytest


@pytest.fixture(scope="session")
def transformers_python():
    return os.environ.get("PYHIP_AOT_TEST_TRANSFORMERS") or pytest.skip(
        "set PYHIP_AOT_TEST_TRANSFORMERS to a Python that has PyTorch and transformers"
    )
