"""The wheel in an environment of its own, with NumPy and no PyTorch."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest


@pytest.fixture(scope="module")
def wheel(build_dir):
    (wheel,) = (build_dir / "wheel").glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def run(wheel, tmp_path_factory):
    home = tmp_path_factory.mktemp("an environment")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--quiet"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "PYHIP"))}
    subprocess.run([*pip, "--no-compile", wheel, "numpy"], check=True, env=environment)

    def run(program, *words):
        command = [home / "bin" / program, *words]
        done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_one_small_wheel_serves_every_python_and_needs_no_other_library(wheel):
    assert "-cp310-abi3-" in wheel.name and wheel.stat().st_size < 25e6
    audit = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", wheel], text=True)
    assert re.search(r'platform tag: "manylinux_2_\d+_', " ".join(audit.split())), audit


def test_an_import_loads_no_driver_and_nothing_heavy(run):
    script = "import pyhip_aot, sys; print(*sys.modules, open('/proc/self/maps').read())"
    loaded = run("python", "-c", script)
    assert "pyhip_aot._core" in loaded
    assert not re.search(r"numpy|jinja|libcuda|libamdhip|pyhip_aot_sim|\.pkg", loaded)


def test_the_command_builds_a_users_op_which_takes_numpy_arrays(run, root, tmp_path):
    package, sources = tmp_path / "own.pkg", ["--templates", root / "tests/wheel/templates"]
    run("pyhip-aot", "build", *sources, "--db", tmp_path, "--target", "sim-gfx942", "-o", package)
    script = """
import numpy, pyhip_aot, sys
ops = pyhip_aot.load(pyhip_aot.stock_package("gfx942"), sys.argv[1], simulate="gfx942")
total = numpy.ones(5, "f4")
print(ops.accumulate(numpy.arange(5, dtype="f4"), total, gain=2), total)
print(ops.gemm(numpy.ones((1, 2, 8), "f2"), numpy.ones((1, 8), "f2")).tolist())
total.flags.writeable = False
try:
    ops.accumulate(total, total)
except TypeError as error:
    print(error)
"""
    assert run("python", "-c", script, package).splitlines() == [
        "[1. 5. 9.] [1. 3. 5. 7. 9.]",
        "[[[8.0], [8.0]]]",
        "accumulate: total is no writable array with DLPack",
    ]
    assert "def accumulate(" in run("python", "-m", "pyhip_aot", "stubs", package)


def test_the_stubs_list_the_stock_ops(wheel):
    stubs = zipfile.ZipFile(wheel).read("pyhip_aot/ops.pyi").decode()
    compile(stubs, "ops.pyi", "exec")
    assert "def paged_attention(" in stubs and "activation: Literal['none', 'relu'" in stubs


def test_a_rocm_that_pip_installed_is_found(run, build_dir, tmp_path):
    folder = tmp_path / "_rocm_sdk_core/lib"
    folder.mkdir(parents=True)
    shutil.copy(build_dir / "tests/rocm6/libamdhip64.so.6", folder)
    script = """
import os, sys
sys.path.append(sys.argv[1])
os.environ["STAND_IN_DEVICES"] = "gfx942"
from pyhip_aot import packages, programs
print(packages.Layers([], None).device("hip:0").target, flush=True)
sys.argv[1:] = ["devices"]
programs.tool()
"""
    target, *devices = run("python", "-c", script, tmp_path).splitlines()
    assert target == "gfx942" and any(line.startswith("hip:0") for line in devices)
