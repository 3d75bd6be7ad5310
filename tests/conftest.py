"""Fixtures for the tests that drive the built product. PYHIP_AOT_BUILD names the build folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import quick

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PYHIP_AOT_BUILD", ROOT / "build")).resolve()
IS_QUICK = bool(os.environ.get("PYHIP_AOT_QUICK"))  # set by `./run test --quick`


class Tool:
    """Runs pyhip-aot and checks its exit status."""

    path = BUILD / "bin" / "pyhip-aot"

    def __call__(self, *words, status=0, env=None, **options):
        result = subprocess.run(
            [self.path, *map(str, words)],
            capture_output=True,
            text=True,
            env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
            check=False,
            **options,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *words, **options):
        return json.loads(self(*words, "--format", "json", **options).stdout)

    def error(self, *words, status=1, **options):
        return self(*words, status=status, **options).stderr


@pytest.fixture(scope="session")
def tool():
    return Tool()


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build_dir():
    return BUILD


@pytest.fixture(scope="session")
def kernels_pkg():
    return BUILD / "kernels.pkg"


@pytest.fixture(scope="session")
def sim_pkg():
    return BUILD / "sim.pkg"


@pytest.fixture(scope="session")
def is_quick():
    return IS_QUICK


@pytest.fixture(scope="session")
def nvcc_path():
    return shutil.which("nvcc", path=os.environ["PATH"] + ":/usr/local/cuda/bin")


@pytest.fixture(scope="session")
def nvcc(nvcc_path):
    return nvcc_path or pytest.skip("there is no nvcc")


@pytest.fixture(scope="session")
def transformers_python():
    return os.environ.get("PYHIP_AOT_TEST_TRANSFORMERS") or pytest.skip(
        "set PYHIP_AOT_TEST_TRANSFORMERS to a Python that has PyTorch and transformers"
    )


def pytest_collection_modifyitems(config, items):
    if not IS_QUICK:
        return
    built = {
        fixture: Tool().json("info", BUILD / package)["targets"]
        for fixture, package in [("kernels_pkg", "kernels.pkg"), ("sim_pkg", "sim.pkg")]
    }
    kept = quick.sample(items, built)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = kept
