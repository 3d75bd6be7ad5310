"""The AMD machine code of moe and gr_read, held to the same standard as the GEMMs'."""

import re

import pytest
from disassembly import MATRIX
from problems import table_rows
from targets import AMD_TARGETS
from test_isa import DENSE, FP8, SCALED_FP4, assert_loads

PRODUCTS = {
    *(f"grouped_{kind}" for kind in ("dense", "outer", "blocks", "mxfp4", "unquantised")),
    *("read_down", "read_up"),
}
on_tuned_targets = pytest.mark.parametrize("target", ["gfx942", "gfx950"])


def kind_of(kernel):
    words = kernel.name.split("_")
    return f"grouped_{words[-2]}" if words[1] == "grouped" else "_".join(words[1:3])


def is_aligned(kernel):
    return "a1" in kernel.name.split("_")


@pytest.fixture(scope="module")
def products(machine_code):
    def of(target):
        kernels = machine_code(target, ["moe", "gr_read"])
        found = [kernel for kernel in kernels if kind_of(kernel) in PRODUCTS]
        assert set(map(kind_of, found)) == PRODUCTS
        return found

    return of


@pytest.mark.parametrize("target", AMD_TARGETS)
def test_products_use_the_deepest_matrix_instruction(products, target):
    for kernel in products(target):
        wanted = DENSE[target]
        if kind_of(kernel) in ("grouped_outer", "grouped_blocks"):
            wanted = FP8.get(target, wanted)
        if kind_of(kernel) == "grouped_mxfp4" and target == "gfx950":
            wanted = SCALED_FP4
        used = [text for text in kernel.code.values() if MATRIX.match(text)]
        assert used and all(re.match(wanted, text) for text in used), kernel.name


@pytest.mark.parametrize("target", AMD_TARGETS)
def test_describe_names_the_instructions_that_moe_has(tool, kernels_pkg, products, target):
    paths = {
        row["target"]: row["path"] for row in tool.json("describe", kernels_pkg, "moe")["paths"]
    }
    # Dense fp16 experts take the instruction that widened FP8 does.
    kernels = [kernel for kernel in products(target) if "_fp16" not in kernel.name]
    code = "\n".join(text for kernel in kernels for text in kernel.code.values())
    for words, instruction in [
        ("MFMA", "v_mfma"),
        ("WMMA", "v_wmma"),
        ("widened to fp16", r"v_(mfma|wmma)_f32_16x16x16_?f16"),
        ("scaled FP4", SCALED_FP4),
    ]:
        assert (words in paths[target]) == bool(re.search(instruction, code)), words


@on_tuned_targets
def test_main_loops_keep_wide_loads_in_flight(products, target):
    scale_loads = {
        "grouped_blocks": {"buffer_load_dword"},
        "grouped_mxfp4": {"buffer_load_ubyte"},
        "grouped_unquantised": {"buffer_load_ubyte"},
    }
    aligned = list(filter(is_aligned, products(target)))
    assert set(map(kind_of, aligned)) == PRODUCTS
    for kernel in aligned:
        loop = kernel.innermost_loop() if kind_of(kernel) == "read_up" else kernel.main_loop()
        wanted = {"buffer_load_dwordx4"} | scale_loads.get(kind_of(kernel), set())
        copies = target == "gfx950" and kind_of(kernel) != "grouped_unquantised"
        assert_loads(kernel, loop, wanted, to_lds=copies)
        assert not any("vmcnt(0)" in text for text in loop), kernel.name


@on_tuned_targets
def test_gr_read_asks_for_x_together_with_its_first_tiles(products, target):
    ups = [k for k in products(target) if kind_of(k) == "read_up" and is_aligned(k)]
    assert ups
    for kernel in ups:
        loop = kernel.main_loop()
        loads_and_waits = [text.split()[0] for text in loop if re.search("_load_|vmcnt", text)]
        first_tile = loads_and_waits.index("buffer_load_dwordx4")
        x_loads = loads_and_waits.count("buffer_load_dwordx2")
        assert x_loads > 0, kernel.name
        before = loads_and_waits[first_tile - x_loads : first_tile]
        assert before == ["buffer_load_dwordx2"] * x_loads, kernel.name


@on_tuned_targets
@pytest.mark.parametrize("op", ["moe", "gr_read"])
def test_no_stock_row_falls_to_a_general_kernel(target, op):
    assert {row["variant"] for row in table_rows(op, target)} <= {
        "tiled",
        "ping_pong",
        "few_tokens",
    }
