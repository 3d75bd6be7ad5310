"""The attention ops and the small ops: their references, their counters and their machine code."""

import re

import pytest
from disassembly import MATRIX
from layer_ops import ATTENTION_OPS, SMALL_OPS
from problems import table_rows
from targets import AMD_TARGETS
from test_isa import DENSE, FP8, assert_loads

# attention meets every target's atom and LDS. The others meet both sizes of wave.
CASES = [
    *((target, "attention") for target in AMD_TARGETS),
    *((target, "paged_attention") for target in ("gfx950", "gfx1201")),
    *(("gfx950", op) for op in ATTENTION_OPS[2:4]),
    *(("sm_90a", op) for op in ATTENTION_OPS + SMALL_OPS),
    *((target, op) for op in ATTENTION_OPS[2:] + SMALL_OPS for target in ("gfx942", "gfx1100")),
]


def assert_clean(report):
    assert report["not_run"] == []
    conflicting = {r["config"] for r in report["results"] if r["lds_bank_conflicts"]}
    # Marking keys is a scatter.
    assert {config for config in conflicting if "qsa_attention.dense" not in config} == set()


@pytest.mark.sweep
@pytest.mark.parametrize(("target", "op"), CASES)
def test_every_configuration_passes_with_no_bank_conflict(tool, sim_pkg, target, op):
    assert_clean(tool.json("test", sim_pkg, "--device", f"sim:{target}", "--op", op))


def test_a_causal_mask_saves_half_and_heads_share_their_keys(tool, sim_pkg):
    def counts(*fields):
        problem = ["attention", "seqlen_q=512", "seqlen_k=512", "d=64", "kv_heads=1", *fields]
        return tool.json("test", sim_pkg, "--device=sim:gfx950", *problem)["results"][0]

    whole = counts("heads=2")
    causal = counts("heads=2", "causal=1", "--config", whole["config"])
    block_m, block_n = map(int, re.search(r"bm(\d+)\.bn(\d+)", whole["config"]).groups())
    tokens = block_m // 2
    steps = sum(-(-end // block_n) for end in range(tokens, 513, tokens))
    assert whole["matrix_instructions"] == 2 * 2 * 512 * 512 * 64 // (16 * 16 * 32)
    assert causal["matrix_instructions"] == steps * 2 * block_m * block_n * 64 // (16 * 16 * 32)
    assert causal["matrix_instructions"] <= whole["matrix_instructions"] * 5 // 8
    operands = (2 + 2 * 512 // tokens) * 512 * 64 * 2
    assert operands <= whole["global_bytes_read"] < operands + 512 * 64 * 2


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_main_loops_keep_wide_loads_in_flight(machine_code, target):
    fast = r"(forward|decode|prompt).*_ta0|sparse|score_tt"
    kernels = [k for k in machine_code(target, ATTENTION_OPS) if re.search(fast, k.name)]
    assert len(kernels) >= 16
    for kernel in kernels:
        loop = kernel.usual_path()
        wanted = {DENSE[target]} | ({FP8[target]} if "_mf1" in kernel.name else set())
        products = [text for text in loop if MATRIX.match(text)]
        assert all(any(re.match(kind, text) for kind in wanted) for text in products), kernel.name
        assert all(any(re.match(kind, text) for text in products) for kind in wanted), kernel.name
        copies = "_ac1" in kernel.name
        is_paged = re.search("decode|prompt|score", kernel.name)
        page_ids = {"global_load_dword"} if is_paged and not copies else set()
        wide = "buffer_load_dwordx4" if copies else "global_load_dwordx4"
        assert_loads(kernel, loop, {wide} | page_ids, to_lds=copies)
        assert not any("vmcnt(0)" in text for text in loop), kernel.name
    assert any("_mf1" in kernel.name for kernel in kernels)


@pytest.mark.parametrize("op", ATTENTION_OPS[:4])
def test_gfx950_copies_plain_rows_straight_to_lds(op):
    for row in table_rows(op, "gfx950"):
        is_plain = row.get("kv_layout", "nhd") == "nhd" and row.get("dtype") != "e4m3fn"
        # ping_pong transposes the values in registers, and has no such parameter.
        expected = "" if row["variant"] == "ping_pong" else str(int(is_plain))
        assert row["async_copy"] == expected, row
