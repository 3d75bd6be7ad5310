"""The C example, on the simulator."""

import subprocess

import pytest


def output_of(*words):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def target(tool, sim_pkg):
    return tool.json("info", sim_pkg)["targets"][0].removeprefix("sim-")


def test_the_c_example_multiplies_through_layers(build_dir, sim_pkg, target):
    layers = [sim_pkg, build_dir / "tests/scale.pkg"]
    output = output_of(build_dir / "bin/example_gemm_c", f"sim:{target}", *layers)
    assert output.endswith("c[15][63] = 128\n")
