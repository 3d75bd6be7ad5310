"""`pyhip-aot isa`: on every stock AMD kernel, and on short programs whose answers are known."""

import subprocess

import pytest
from targets import AMD_TARGETS

PRODUCT = "v_mfma_f32_16x16x16_bf16 v[{0}:{1}], v[0:1], v[2:3], v[{0}:{1}]"
PRODUCTS = [PRODUCT.format(first, first + 3) for first in range(32, 64, 4)]
LOAD, OTHER_LOAD = "global_load_dword v8, v0, s[0:1]", "global_load_dword v9, v0, s[0:1]"
READ, USE = "ds_read_b32 v8, v0", "v_mov_b32 v20, v8"
KERNEL = """
.text
.globl k
.type k,@function
k:
{body}
s_endpgm
.size k, . - k
.rodata
.amdhsa_kernel k
.amdhsa_next_free_vgpr 64
.amdhsa_next_free_sgpr 16
{accumulating}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--{target}
amdhsa.kernels:
  - {{.name: k, .symbol: k.kd, .args: [], .kernarg_segment_size: 0, .kernarg_segment_align: 8,
      .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64,
      .sgpr_count: 16, .vgpr_count: 64, .max_flat_workgroup_size: 256}}
.end_amdgpu_metadata
"""


@pytest.fixture
def examine(tool, tmp_path):
    def run(lines, *flags, target="gfx942", status=0):
        source, code = tmp_path / "k.s", tmp_path / "k.co"
        accumulating = ".amdhsa_accum_offset 64" * target.startswith("gfx9")
        source.write_text(
            KERNEL.format(body="\n".join(lines), target=target, accumulating=accumulating)
        )
        compiler = ["clang-22", "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib"]
        subprocess.run([*compiler, source, "-o", code], check=True)
        return tool.json("isa", code, *flags, status=status)

    return run


def loop(*lines):
    return ["again:", *lines, "s_cbranch_scc1 again"]


@pytest.mark.parametrize("target", AMD_TARGETS)
def test_no_stock_kernel_uses_a_register_too_early(tool, kernels_pkg, target):
    report = tool.json("isa", kernels_pkg, "--target", target)
    assert report["hazards"] == []
    products = [k for k in report["kernels"] if "_tiled_" in k["kernel"]]
    assert products and all(k["estimated_cycles"] for k in products)


@pytest.mark.parametrize(
    ("program", "wrong", "right"),
    [
        ([LOAD, OTHER_LOAD, "s_waitcnt vmcnt({})", USE], 2, 1),
        ([READ, "s_waitcnt {}cnt(0)", USE], "vm", "lgkm"),
        ([LOAD, "s_cbranch_scc1 on", OTHER_LOAD, "on: s_waitcnt vmcnt({})", USE], 1, 0),
        (loop(USE, LOAD, "s_waitcnt vmcnt({})"), 1, 0),
        ([LOAD, "{}", "v_mov_b32 v8, 0"], "s_nop 0", "s_waitcnt vmcnt(0)"),
        (["s_load_dword s4, s[0:1], 0", READ, "s_waitcnt lgkmcnt({})", "s_mov_b32 s5, s4"], 1, 0),
        ([PRODUCTS[0], "s_nop {}", "v_mov_b32 v20, v35"], 5, 6),
        ([PRODUCTS[0], "s_nop {}", "ds_write_b32 v0, v32"], 5, 6),
        ([PRODUCTS[0], "s_nop {}", PRODUCT.format(34, 37)], 3, 4),
        (["v_mov_b32 v2, 0", "s_nop {}", PRODUCTS[0]], 0, 1),
    ],
)
def test_a_planted_fault_is_caught(examine, program, wrong, right):
    assert examine([line.format(right) for line in program])["hazards"] == []
    assert examine([line.format(wrong) for line in program], status=1)["hazards"]


RDNA_LOADS = ["global_load_b32 v8, v0, s[0:1]", "global_load_b32 v9, v0, s[0:1]"]
WMMA = "v_wmma_f32_16x16x16_bf16 v[{0}:{1}], v[0:3], v[{2}:{3}], v[{0}:{1}]"


@pytest.mark.parametrize(
    ("target", "program", "wrong", "right"),
    [
        (
            "gfx1100",
            [RDNA_LOADS[0], "global_store_b32 v0, v1, s[0:1]", "s_waitcnt vmcnt({})", USE],
            1,
            0,
        ),
        ("gfx1201", [*RDNA_LOADS, "s_wait_loadcnt {}", USE], 2, 1),
        ("gfx1201", ["ds_load_b32 v8, v0", "s_wait_loadcnt_dscnt {}", USE], 0x001, 0x100),
        ("gfx1201", ["s_load_b32 s4, s[0:1], 0", "s_wait_{}cnt 0", "s_mov_b32 s5, s4"], "ds", "km"),
        ("gfx1201", [WMMA.format(32, 39, 4, 7), "{}", WMMA.format(40, 47, 32, 35)], "", "v_nop"),
    ],
)
def test_a_planted_fault_is_caught_on_rdna(examine, target, program, wrong, right):
    assert examine([line.format(right) for line in program], target=target)["hazards"] == []
    assert examine([line.format(wrong) for line in program], target=target, status=1)["hazards"]


def test_rdna_runs_no_vector_instruction_beside_a_product(examine):
    products = [WMMA.format(32, 39, 4, 7), WMMA.format(40, 47, 4, 7)] * 8
    for others, percent in ((0, 100), (256, 50)):
        (kernel,) = examine(loop(*products, *[USE] * others), target="gfx1201")["kernels"]
        assert kernel["matrix_percent"] == pytest.approx(percent, abs=4)


def test_the_loads_in_flight_are_those_that_the_waits_leave(examine):
    wide = "global_load_dwordx4 v[8:11], v0, s[0:1]"
    for waited, kib in ((0, 4), (3, 16)):
        program = loop(wide, f"s_waitcnt vmcnt({waited})", PRODUCTS[0])
        assert examine(program, "--blocks=1")["kernels"][0]["kib_in_flight"] == kib


def test_gfx950_needs_one_more_wait_state(examine):
    program = [PRODUCTS[0], "s_nop 6", "v_mov_b32 v20, v35"]
    (found,) = examine(program, target="gfx950", status=1)["hazards"]
    assert "uses v35 after 7 of the 8 wait states" in found["hazard"]


def test_products_alone_fill_the_matrix_pipes(examine):
    (kernel,) = examine(loop(*PRODUCTS * 8), "--blocks=1")["kernels"]
    assert kernel["turn_flops"] == 4 * 64 * 2 * 16**3
    assert 64 * 16 <= kernel["estimated_cycles"] < 65 * 16 and kernel["matrix_percent"] >= 98


def test_more_blocks_hide_a_wait_for_memory(examine):
    program = loop(LOAD, "s_waitcnt vmcnt(0)", *PRODUCTS * 2)
    alone, several = (examine(program, f"--blocks={n}")["kernels"][0] for n in (1, 8))
    assert alone["matrix_percent"] < 35 and alone["waves_wait_for"].startswith("memory data")
    assert several["matrix_percent"] > 95


def test_two_groups_a_barrier_apart_take_turns(examine):
    reads = [*["ds_read_b128 v[8:11], v0"] * 8, "s_waitcnt lgkmcnt(0)"]
    turns = loop(*reads, "s_barrier", *PRODUCTS * 4, "s_barrier")
    in_step, apart = (
        examine([*start, *turns], "--blocks=1", "--threads=512")["kernels"][0]["matrix_percent"]
        for start in ([], ["s_cbranch_scc1 again", "s_barrier"])
    )
    assert in_step < 70 and apart > 90


def test_a_file_with_no_amd_code_is_refused(tool, sim_pkg):
    assert "no such code for an AMD target" in tool.error("isa", sim_pkg)


@pytest.mark.parametrize(
    ("target", "kernel", "percent"),
    [
        ("gfx942", "gemm_ping_pong", 95),
        ("gfx942", "fp8_ping_pong_e4m3fnuz_outer", 95),
        ("gfx942", "fp8_ping_pong_e4m3fnuz_blocks", 68),
        ("gfx942", "attention_ping_pong", 77),
        ("gfx950", "gemm_ping_pong", 90),
        ("gfx950", "fp8_ping_pong_e4m3fn_outer", 90),
        ("gfx950", "fp8_ping_pong_e4m3fn_blocks", 72),
        ("gfx950", "mxfp4_ping_pong", 76),
    ],
)
def test_the_compiler_keeps_the_ping_pong_schedule(tool, kernels_pkg, target, kernel, percent):
    found = tool.json("isa", kernels_pkg, "--target", target, "--kernel", kernel)["kernels"]
    assert min(each["matrix_percent"] for each in found) >= percent
