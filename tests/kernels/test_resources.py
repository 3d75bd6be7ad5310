"""The gfx942 and gfx950 kernels against their recorded registers, LDS and occupancy.

After a deliberate change, record them again with PYHIP_AOT_RECORD=1.
"""

import csv
import os
from pathlib import Path

import pytest
from problems import ROOT

RECORD = Path(__file__).with_name("resources.csv")
RECORDED_WITH = "clang 22."
COLUMNS = ["target", "kernel", "registers", "lds_bytes", "occupancy"]
REGISTER_GRANULE = 8


def regressions(kernel, recorded):
    found = [f"{name} rose" for name in ("spills", "scratch_bytes") if kernel[name] > 0]
    if kernel["registers"] > int(recorded["registers"]) + REGISTER_GRANULE:
        found.append("registers rose")
    if kernel["lds_bytes"] > int(recorded["lds_bytes"]):
        found.append("lds_bytes rose")
    if kernel["occupancy"] < int(recorded["occupancy"]):
        found.append("occupancy fell")
    return found


@pytest.fixture(scope="module")
def kernels(tool, kernels_pkg):
    listed = tool.json("list", kernels_pkg, "--target", "gfx942", "--target", "gfx950")
    return {(k["target"], k["kernel"]): k for k in listed}


def test_no_kernel_of_any_target_spills(tool, kernels_pkg):
    kernels = tool.json("list", kernels_pkg)
    stock_ops = {manifest.parent.name for manifest in ROOT.glob("templates/*/op.toml")}
    assert {kernel["op"] for kernel in kernels} == stock_ops
    assert [(k["target"], k["kernel"]) for k in kernels if k["spills"] or k["scratch_bytes"]] == []


def test_no_kernel_has_grown(tool, kernels_pkg, kernels):
    if os.environ.get("PYHIP_AOT_RECORD"):
        with RECORD.open("w") as file:
            writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(kernel for _, kernel in sorted(kernels.items()))
    sections = tool.json("info", kernels_pkg)["sections"]
    if not any(section["compiler"].startswith(RECORDED_WITH) for section in sections):
        pytest.skip(f"the record is of {RECORDED_WITH}x")
    with RECORD.open() as file:
        record = {(row["target"], row["kernel"]): row for row in csv.DictReader(file)}
    assert set(kernels) == set(record)
    assert {
        key: found for key in kernels if (found := regressions(kernels[key], record[key]))
    } == {}


def test_each_kind_of_growth_is_seen():
    recorded = {"registers": "64", "lds_bytes": "100", "occupancy": "4"}
    kernel = {"registers": 80, "lds_bytes": 101, "occupancy": 3, "spills": 1, "scratch_bytes": 4}
    assert len(regressions(kernel, recorded)) == 5


def test_occupancy_is_the_least_that_registers_lds_and_waves_allow(kernels):
    for (target, name), kernel in kernels.items():
        lds, granule = (65536, 512) if target == "gfx942" else (163840, 1280)
        blocks, waves = kernel["occupancy"], kernel["threads"] // 64

        def is_held(count, kernel=kernel, lds=lds, granule=granule, waves=waves):
            simd_waves = -(-count * waves // 4)
            registers = simd_waves * -(-kernel["registers"] // 8) * 8
            return (
                simd_waves <= 8
                and registers <= 512
                and count * -(-kernel["lds_bytes"] // granule) * granule <= lds
            )

        assert is_held(blocks), name
        assert not is_held(blocks + 1), name
