"""What can be read from the AMD kernels' machine code, since none of it can be run here."""

import re
import shutil
import subprocess
from dataclasses import dataclass

import pytest
from problems import ROOT, table_rows
from simulated import AMD_TARGETS

DENSE = {
    "gfx90a": r"v_mfma_f32_(16x16x16|32x32x8)b?f16",
    "gfx942": r"v_mfma_f32_(16x16x16|32x32x8)_b?f16",
    "gfx950": r"v_mfma_f32_(16x16x32|32x32x16)_b?f16",
    "gfx1100": r"v_wmma_f32_16x16x16_b?f16",
    "gfx1201": r"v_wmma_f32_16x16x16_b?f16",
}
SCALED_FP4 = r"v_mfma_scale_f32_(16x16x128|32x32x64)_f8f6f4 .*cbsz:4 blgp:4"
FP8 = {
    "gfx942": r"v_mfma_f32_(16x16x32|32x32x16)_fp8_fp8",
    "gfx950": r"v_mfma_f32_(16x16x128|32x32x64)_f8f6f4 (?!.*(cbsz|blgp))",
    "gfx1201": r"v_wmma_f32_16x16x16_fp8_fp8",
}
MATRIX = re.compile(r"v_(mfma|wmma)")


@dataclass
class Kernel:
    name: str
    notes: str
    code: dict  # address to instruction

    @property
    def multiplies(self):
        return not re.match("quantize|gemm_sum_splits", self.name)

    @property
    def is_packed_mxfp4(self):
        return "gemm_mxfp4" in self.name and "unquantised" not in self.name

    def main_loop(self):
        """All that the backward branches around matrix instructions span."""
        products = [address for address, text in self.code.items() if MATRIX.match(text)]
        ends = []
        for address, text in self.code.items():
            if re.match("s_c?branch", text) and (words := int(text.split()[1])) >= 2**15:
                start = address + 4 + 4 * (words - 2**16)
                if any(start <= product <= address for product in products):
                    ends += [start, address]
        return [text for address, text in self.code.items() if min(ends) <= address <= max(ends)]


def llvm(tool, *arguments):
    names = [f"llvm-{tool}-{version}" for version in (23, 22, 21, 20)] + [f"llvm-{tool}"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip(f"llvm-{tool} is not installed")
    return subprocess.run([program, *arguments], check=True, capture_output=True, text=True).stdout


def read_kernel(bundle):
    contents = bundle.read_bytes()
    elf = bundle.with_suffix(".elf")
    elf.write_bytes(contents[contents.index(b"\x7fELF") :])
    lines = re.findall(r"^\t(.*?)\s*// ([0-9A-F]+):", llvm("objdump", "-d", elf), re.MULTILINE)
    notes = llvm("readelf", "--notes", elf)
    name = re.search(r"\.symbol:\s+(\w+)", notes)[1]
    return Kernel(name, notes, {int(address, 16): text for text, address in lines})


@pytest.fixture(scope="module")
def kernels(extract):
    found = {target: [read_kernel(path) for path in extract(target)] for target in AMD_TARGETS}
    for target, listed in found.items():
        for part in (
            "gemm_tiled",
            "gemm_general",
            "mxfp4_direct",
            "mxfp4_tiled",
            "fp8_tiled",
            "nvfp4_tiled",
        ):
            assert any(part in kernel.name for kernel in listed), (target, part)
    return found


@pytest.mark.parametrize("target", AMD_TARGETS)
def test_nothing_spills(kernels, target):
    for kernel in kernels[target]:
        for field in ("vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size"):
            assert re.search(rf"\.{field}:\s+0$", kernel.notes, re.MULTILINE), (kernel.name, field)


@pytest.mark.parametrize("target", AMD_TARGETS)
def test_products_use_the_deepest_matrix_instruction(kernels, target):
    for kernel in kernels[target]:
        used = [text for text in kernel.code.values() if MATRIX.match(text)]
        wanted = FP8.get(target, DENSE[target]) if "fp8" in kernel.name else DENSE[target]
        if target == "gfx950" and kernel.is_packed_mxfp4:
            wanted = SCALED_FP4
        assert bool(used) == kernel.multiplies, kernel.name
        assert all(re.match(wanted, text) for text in used), kernel.name


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_main_loops_keep_wide_loads_in_flight(kernels, target):
    for kernel in kernels[target]:
        if not kernel.multiplies or "general" in kernel.name:
            continue
        loop = kernel.main_loop()
        loads = [text for text in loop if re.match("(buffer|global|flat)_load", text)]
        widths = {text.split()[0] for text in loads}
        scales = {"buffer_load_ubyte"} if "fp4" in kernel.name else set()
        scales |= {"buffer_load_dword"} if "_blocks_" in kernel.name else set()
        assert widths == {"buffer_load_dwordx4"} | scales, kernel.name

        copies = "_ac1" in kernel.name
        assert all(text.endswith(" lds") == copies for text in loads), kernel.name
        assert copies or target != "gfx950" or "fp4" in kernel.name, kernel.name
        # One stage filled by copies has nothing to overlap: the tables give it all of k at once.
        if not (copies and "_s1_" in kernel.name):
            assert not any("vmcnt(0)" in text for text in loop), kernel.name


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize("op", ["gemm", "gemm_mxfp4", "gemm_fp8", "gemm_nvfp4"])
def test_no_stock_row_falls_to_a_general_kernel(target, op):
    assert "general" not in {row["variant"] for row in table_rows(op, target)}


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_no_wide_buffer_store_has_a_scalar_offset(kernels, target):
    hazard = re.compile(r"buffer_store_dwordx[34] .*s\[\d+:\d+\], s\d+")
    for kernel in kernels[target]:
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
