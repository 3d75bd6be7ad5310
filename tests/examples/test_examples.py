"""The C and PyTorch examples, on the simulator."""

import os
import subprocess

import pytest


def output_of(*words, **environment):
    result = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, env={**os.environ, **environment}
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def target(tool, sim_pkg):
    return tool.json("info", sim_pkg)["targets"][0].removeprefix("sim-")


def test_the_c_example_multiplies_through_layers(build_dir, sim_pkg, target):
    layers = [sim_pkg, build_dir / "tests/scale.pkg"]
    output = output_of(build_dir / "bin/example_gemm_c", f"sim:{target}", *layers)
    assert output.endswith("c[15][63] = 128\n")


def test_the_pytorch_example_runs_and_compiles(torch_python, root, build_dir, sim_pkg, target):
    example = [root / "examples/pytorch/mlp.py", build_dir / "lib/libpyhip_aot.so", sim_pkg]
    output = output_of(*torch_python, *example, "--simulate", target, "--backend", "aot_eager")
    assert output.count("agrees with PyTorch") == 3


def test_the_pytorch_binding_serves_any_op(
    torch_python, tool, root, build_dir, sim_pkg, target, tmp_path
):
    here, own = root / "tests/examples", tmp_path / "own.pkg"
    sources = ["--templates", here / "templates", "--db", tmp_path]
    tool("build", *sources, "--target", f"sim-{target}", "-o", own)
    checks = [here / "torch_checks.py", build_dir / "lib/libpyhip_aot.so", target, sim_pkg, own]
    output_of(*torch_python, *checks, PYTHONPATH=str(root / "examples/pytorch"))
