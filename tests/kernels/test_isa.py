"""What can be read from the AMD kernels' machine code, since none of it can be run here."""

import re

import pytest
from disassembly import MATRIX
from family import TENSORS
from problems import ROOT, table_rows
from targets import AMD_TARGETS, for_kin

DENSE = for_kin(
    {
        "gfx90a": r"v_mfma_f32_(16x16x16|32x32x8)b?f16",
        "gfx942": r"v_mfma_f32_(16x16x16|32x32x8)_b?f16",
        "gfx950": r"v_mfma_f32_(16x16x32|32x32x16)_b?f16",
        "gfx1100": r"v_wmma_f32_16x16x16_b?f16",
        "gfx1201": r"v_wmma_f32_16x16x16_b?f16",
    }
)
SCALED_FP4 = r"v_mfma_scale_f32_(16x16x128|32x32x64)_f8f6f4 .*cbsz:4 blgp:4"
SCALED_FP8 = r"v_mfma_scale_f32_16x16x128_f8f6f4 (?!.*(cbsz|blgp))"
FP8 = for_kin(
    {
        "gfx942": r"v_mfma_f32_(16x16x32|32x32x16)_fp8_fp8",
        "gfx950": r"v_mfma_f32_(16x16x128|32x32x64)_f8f6f4 (?!.*(cbsz|blgp))",
        "gfx1201": r"v_wmma_f32_16x16x16_fp8_fp8",
    }
)


def multiplies(kernel):
    return not re.match("quantize|gemm_sum_splits", kernel.name)


def is_packed_mxfp4(kernel):
    return "gemm_mxfp4" in kernel.name and "unquantised" not in kernel.name


def assert_loads(kernel, loop, instructions, to_lds):
    loads = [text for text in loop if re.match("(buffer|global|flat)_load", text)]
    assert {text.split()[0] for text in loads} == instructions, kernel.name
    assert all(text.endswith(" lds") == to_lds for text in loads), kernel.name


@pytest.fixture(scope="module")
def kernels(machine_code):
    def of(target):
        listed = machine_code(target, [*TENSORS, "quantize"])
        parts = ["gemm_tiled", "gemm_general", "mxfp4_tiled", "fp8_tiled", "nvfp4_tiled"]
        if target in ("gfx942", "gfx950"):  # elsewhere the plan may find no use for these
            parts += ["gemm_skinny", "mxfp4_skinny", "gemm_ping_pong"]
        for part in parts:
            assert any(part in kernel.name for kernel in listed), (target, part)
        return listed

    return of


@pytest.mark.parametrize("target", AMD_TARGETS)
def test_nothing_spills(kernels, target):
    for kernel in kernels(target):
        for field in ("vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size"):
            assert re.search(rf"\.{field}:\s+0$", kernel.notes, re.MULTILINE), (kernel.name, field)


@pytest.mark.parametrize("target", AMD_TARGETS)
def test_products_use_the_deepest_matrix_instruction(kernels, target):
    for kernel in kernels(target):
        used = [text for text in kernel.code.values() if MATRIX.match(text)]
        wanted = FP8.get(target, DENSE[target]) if "fp8" in kernel.name else DENSE[target]
        if target == "gfx950" and is_packed_mxfp4(kernel):
            wanted = SCALED_FP4
        if "mxfp8" in kernel.name:
            wanted = SCALED_FP8 if target == "gfx950" else DENSE[target]
        assert bool(used) == multiplies(kernel), kernel.name
        assert all(re.match(wanted, text) for text in used), kernel.name


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_main_loops_keep_wide_loads_in_flight(kernels, target):
    for kernel in kernels(target):
        if not multiplies(kernel) or "general" in kernel.name:
            continue
        loop = kernel.main_loop()
        scales = {"buffer_load_ubyte"} if re.search("fp4|mxfp8", kernel.name) else set()
        if re.search("_blocks_|fp4_ping_pong", kernel.name):
            scales = {"buffer_load_dword"}
        copies = "_ac1" in kernel.name
        assert_loads(kernel, loop, {"buffer_load_dwordx4"} | scales, to_lds=copies)
        is_changed_on_the_way = re.search("fp4|_kn_|_km_", kernel.name)
        waits_in_registers = "skinny" in kernel.name  # which hold more tiles than its LDS
        assert copies or target != "gfx950" or is_changed_on_the_way or waits_in_registers
        # One stage filled by copies has nothing to overlap: the tables give it all of k at once.
        if not (copies and "_s1_" in kernel.name):
            assert not any("vmcnt(0)" in text for text in loop), kernel.name


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize("op", ["gemm", "gemm_mxfp4", "gemm_fp8", "gemm_nvfp4"])
def test_no_stock_row_falls_to_a_general_kernel(target, op):
    assert "general" not in {row["variant"] for row in table_rows(op, target)}


@pytest.mark.sweep
@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_no_wide_buffer_store_has_a_scalar_offset(machine_code, target):
    hazard = re.compile(r"buffer_store_dwordx[34] .*s\[\d+:\d+\], s\d+")
    every_kernel = machine_code(target)
    assert any("moe" in kernel.name for kernel in every_kernel)
    for kernel in every_kernel:
        assert not any(map(hazard.match, kernel.code.values())), kernel.name


def test_assembly_holds_no_amd_matrix_instruction_and_stays_in_the_prelude():
    statements = []
    for path in (ROOT / "templates").rglob("*.h"):
        source = re.sub("//.*", "", path.read_text())
        found = re.findall(r"\basm\b.*?\);", source, re.DOTALL)
        if "prelude" not in path.parts:
            assert not re.search(r"s_barrier|s_waitcnt|__builtin_amdgcn", source), path
        statements += found
    assert any("s_waitcnt" in statement for statement in statements)
    assert not any(MATRIX.search(statement) for statement in statements)
