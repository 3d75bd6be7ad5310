"""Fixtures for the kernel tests."""

import ctypes
from pathlib import Path

import pytest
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
def stock(tool, sim_pkg):
    listed = tool.json("list", sim_pkg, "--configs")

    def configs(target, op, dtype="bf16"):
        found = [
            Config(entry["config"])
            for entry in listed
            if (entry["target"], entry["op"]) == (f"sim-{target}", op)
            and (op != "gemm" or f".{dtype}." in entry["config"])
        ]
        assert {"tiled", "general"} <= {config.variant for config in found}
        return found

    return configs


@pytest.fixture(scope="session")
def planted_package(tool, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    templates = Path(__file__).parent / "planted" / "templates"
    package = folder / "planted.pkg"
    tool(
        "build",
        *("--templates", templates, "--db", folder),
        *("--target", "sim-gfx950", "--op", "planted", "-o", package),
    )
    return package


@pytest.fixture(scope="session")
def extract(tool, kernels_pkg, tmp_path_factory):
    def code_objects(target):
        folder = tmp_path_factory.mktemp(target)
        ops = ("--op", "gemm", "--op", "gemm_mxfp4")
        tool("extract", kernels_pkg, "--target", target, *ops, "-o", folder)
        return sorted(path for path in folder.rglob("*") if path.is_file())

    return code_objects
