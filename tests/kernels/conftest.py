"""Fixtures for the kernel tests."""

import ctypes
import functools
from pathlib import Path

import pytest
from disassembly import read_kernel
from family import fits
from layer_ops import Op
from problems import Config
from simulated import Device


@pytest.fixture(scope="session")
def runtime(build_dir):
    # The runtime prefers a simulator that is already in the process.
    ctypes.CDLL(str(build_dir / "lib" / "libpyhip_aot_sim.so"))
    return ctypes.CDLL(str(build_dir / "lib" / "libpyhip_aot.so"))


@pytest.fixture
def open_device(runtime, sim_pkg):
    devices = []

    def open_one(target, package=sim_pkg):
        devices.append(Device(runtime, package, target))
        return devices[-1]

    yield open_one
    for device in devices:
        device.close()


@pytest.fixture(scope="session")
def every_config(tool, sim_pkg):
    listed = tool.json("list", sim_pkg, "--configs")

    def configs(target, op):
        found = [
            Config(e["config"]) for e in listed if (e["target"], e["op"]) == (f"sim-{target}", op)
        ]
        assert found
        return found

    return configs


@pytest.fixture
def open_op(tool, sim_pkg, open_device, every_config):
    def open_one(target, name):
        tensors = [entry["tensor"] for entry in tool.json("describe", sim_pkg, name)["tensors"]]
        configs = [config.label for config in every_config(target, name)]
        return Op(open_device(target), name, tensors, configs)

    return open_one


@pytest.fixture(scope="session")
def stock(runtime, sim_pkg, every_config):
    """The configurations of gemm or gemm_mxfp4 that take a problem with the default options."""

    def configs(target, op, dtype="bf16"):
        device = Device(runtime, sim_pkg, target)
        fields = {"m": 8, "n": 16} | ({"dtype": dtype} if op == "gemm" else {})
        found = [
            c for c in every_config(target, op) if fits(device, op, c, k=c.k_near(32), **fields)
        ]
        device.close()
        assert {"tiled", "general"} <= {config.variant for config in found}
        return found

    return configs


@pytest.fixture(scope="session")
def planted_package(tool, tmp_path_factory):
    @functools.cache
    def build(op, target):
        folder = tmp_path_factory.mktemp(op)
        templates = Path(__file__).parent / "planted" / "templates"
        package = folder / "planted.pkg"
        tool(
            "build",
            *("--templates", templates, "--db", folder),
            *("--target", f"sim-{target}", "--op", op, "-o", package),
        )
        return package

    return build


@pytest.fixture(scope="session")
def machine_code(tool, kernels_pkg, tmp_path_factory):
    """The disassembled kernels of an AMD target, for some ops or for all."""
    read = functools.cache(read_kernel)

    @functools.cache
    def code_objects(target):
        folder = tmp_path_factory.mktemp(target)
        tool("extract", kernels_pkg, "--target", target, "-o", folder)
        return sorted(path for path in folder.rglob("*") if path.is_file())

    def of(target, ops=()):
        return [read(path) for path in code_objects(target) if not ops or path.parent.name in ops]

    return of
