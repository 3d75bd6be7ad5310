"""What the simulator counts while `pyhip-aot test` checks the stock kernels."""

import pytest
from targets import AMD_TARGETS

GENERAL = "gemm.general.bf16.mk.nk.bm128.bn128.bk64.a16.wm2.wn4.s1"


@pytest.fixture
def check(tool, sim_pkg):
    return lambda target, *words: tool.json("test", sim_pkg, "--device", f"sim:{target}", *words)


@pytest.mark.sweep
@pytest.mark.parametrize("target", AMD_TARGETS)
@pytest.mark.parametrize("op", ["gemm", "gemm_mxfp4", "gemm_fp8", "gemm_nvfp4"])
def test_every_configuration_passes_with_no_bank_conflict(check, target, op):
    report = check(target, "--op", op)
    assert report["not_run"] == []
    results = report["results"]
    assert [result["config"] for result in results if result["lds_bank_conflicts"]] == []
    using_lds = {result["config"] for result in results if result["lds_accesses"]}
    assert using_lds == {r["config"] for r in results if ".direct." not in r["config"]}


def test_the_counts_of_one_tile_and_two_steps(check):
    result = check("gfx950", "--config", GENERAL, "gemm", "m=128", "n=128", "k=128")["results"][0]
    tile_bytes, steps, waves = 128 * 64 * 2, 2, 8
    writes, reads = 2 * tile_bytes // (64 * 16), waves * 2 * (4 + 2)
    expected = {
        "launches": 1,
        "blocks": 1,
        "global_bytes_read": steps * 2 * tile_bytes,
        "global_bytes_written": 128 * 128 * 2,
        "lds_accesses": steps * (writes + reads),
        "matrix_instructions": 128**3 // (16 * 16 * 32),
        "barriers": steps * 2 + 1,
    }
    assert {name: result[name] for name in expected} == expected


@pytest.mark.parametrize("cus", [1, 20, 38, 80, 128, 228, 256, 304])
def test_each_tile_is_computed_once_at_any_cu_count(check, cus):
    tiles_m, tiles_n = 19, 18  # neither whole bands nor a multiple of the XCDs
    m, n = 32 * tiles_m - 3, 64 * tiles_n - 5
    config = "gemm.general.bf16.mk.nk.bm32.bn64.bk128.a16.wm2.wn2.s1"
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
