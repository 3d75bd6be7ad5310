"""What the simulator counts while `pyhip-aot test` checks the stock kernels."""

import re

import pytest
from targets import AMD_TARGETS


@pytest.fixture
def check(tool, sim_pkg):
    return lambda target, *words: tool.json("test", sim_pkg, "--device", f"sim:{target}", *words)


@pytest.fixture
def general(every_config):
    """One of gemm's general configurations for dense bf16, and its tile and waves."""

    def find(target):
        labels = (config.label for config in every_config(target, "gemm"))
        pattern = r"gemm.general.bf16.mk.nk.bm(\d+).bn(\d+).bk(\d+).a16.wm(\d+).wn(\d+).s1"
        found = [match for label in labels if (match := re.fullmatch(pattern, label))]
        smallest = min(found, key=lambda match: int(match[1]) * int(match[2]))
        return smallest[0], *map(int, smallest.groups())

    return find


@pytest.mark.sweep
@pytest.mark.parametrize("target", AMD_TARGETS)
@pytest.mark.parametrize("op", ["gemm", "gemm_mxfp4", "gemm_fp8", "gemm_mxfp8", "gemm_nvfp4"])
def test_every_configuration_passes_with_no_bank_conflict(check, target, op):
    report = check(target, "--op", op)
    assert report["not_run"] == []
    results = report["results"]
    assert [result["config"] for result in results if result["lds_bank_conflicts"]] == []
    using_lds = {result["config"] for result in results if result["lds_accesses"]}
    assert using_lds == {r["config"] for r in results if ".direct." not in r["config"]}


def test_the_counts_of_one_tile_and_two_steps(check, general):
    config, m, n, block_k, waves_m, waves_n = general("gfx950")
    steps = 2
    problem = ["gemm", f"m={m}", f"n={n}", f"k={steps * block_k}"]
    result = check("gfx950", "--config", config, *problem)["results"][0]
    stage_bytes = (m + n) * block_k * 2
    writes = stage_bytes // (64 * 16)
    reads = block_k // 32 * (m * waves_n + n * waves_m) // 16
    expected = {
        "launches": 1,
        "blocks": 1,
        "global_bytes_read": steps * stage_bytes,
        "global_bytes_written": m * n * 2,
        "lds_accesses": steps * (writes + reads),
        "matrix_instructions": m * n * steps * block_k // (16 * 16 * 32),
        "barriers": steps * 2 + 1,
    }
    assert {name: result[name] for name in expected} == expected


@pytest.mark.parametrize("cus", [1, 20, 38, 80, 128, 228, 256, 304])
def test_each_tile_is_computed_once_at_any_cu_count(check, general, cus):
    tiles_m, tiles_n = 19, 18  # neither whole bands nor a multiple of the XCDs
    config, block_m, block_n, *_ = general("gfx942")
    m, n = block_m * tiles_m - 3, block_n * tiles_n - 5
    report = check("gfx942", "--cus", cus, "--config", config, "gemm", f"m={m}", f"n={n}", "k=8")
    for result in report["results"]:
        assert result["outcome"] == "passed"
        assert result["global_bytes_written"] == m * n * 2
        assert result["blocks"] == tiles_m * tiles_n


@pytest.mark.parametrize("target", AMD_TARGETS)
def test_quantize_equals_its_reference(check, target):
    report = check(target, "--op", "quantize")
    assert (report["failed"], report["not_run"]) == (0, [])
    assert report["passed"] >= 12
