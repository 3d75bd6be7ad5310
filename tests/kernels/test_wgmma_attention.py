"""What only the wgmma attention kernels have: their order of tiles, their options, and the mask of
qsa_attention's dense variant."""

import numpy as np
import pytest
from layer_ops import assert_attended, attend, blank, normal, real, starts

DENSE = "qsa_attention.dense.bm128.bn80.s2.qs1.o1.tt0.p1"


def checked(tool, package, *words):
    results = tool.json("test", package, "--device=sim:sm_90a", *words)["results"]
    assert {result["outcome"] for result in results} == {"passed"}
    return results[0]


@pytest.mark.parametrize(
    ("cus", "tokens", "causal"), [(1, 100, 1), (2, 50, 1), (3, 70, 1), (5, 30, 1), (3, 50, 0)]
)
def test_a_persistent_grid_takes_each_tile_once(tool, sim_pkg, cus, tokens, causal):
    problem = f"batch=2 seqlen_q={tokens} seqlen_k=9 heads=16 kv_heads=2 d=64 causal={causal}"
    result = checked(tool, sim_pkg, "--cus", cus, "attention", *problem.split())
    assert ".wgmma." in result["config"]
    assert result["blocks"] == cus
    assert result["global_bytes_written"] == 2 * tokens * 16 * (64 * 2 + 4)


def test_the_options_that_no_stock_row_has(tool, tmp_path):
    (tmp_path / "attention").mkdir()
    (tmp_path / "attention" / "sm_90a.csv").write_text(
        "seqlen_q,seqlen_k,heads,d,cus,variant,block_d,block_m,block_n,stages,"
        "overlaps,takes_turns,persistent\n"
        "130,700,2,64,2,wgmma,64,128,176,3,0,0,0\n"
        "200,400,2,64,2,wgmma,64,192,96,2,0,1,1\n"
    )
    package = tmp_path / "options.pkg"
    tool("build", "--db", tmp_path, "--target=sim-sm_90a", "--op=attention", "-o", package)
    for lengths, options in ((130, 700), ".o0.tt0.p0"), ((200, 400), ".o0.tt1.p1"):
        problem = "seqlen_q={} seqlen_k={} heads=2 d=64".format(*lengths)
        assert options in checked(tool, package, "--cus=2", "attention", *problem.split())["config"]


def test_the_dense_kernel_leaves_well_formed_rows_nothing_to_mend(tool, sim_pkg):
    problem = ["qsa_attention", "total_q=12", "total_k=2300", "heads=2"]
    result = checked(tool, sim_pkg, "--config", DENSE, *problem)
    outputs, marks = 12 * 2 * 256 * 2, 12 * (16 + 2304 // 8)
    assert result["global_bytes_written"] == outputs + marks


def test_tokens_past_the_mask_are_gathered(open_op):
    op, lengths = open_op("sm_90a", "qsa_attention"), [32770, 200]
    q, k = normal(8, 2, 256), blank(1, 1, 256).repeat(sum(lengths), axis=0)
    k[-200:] = normal(200, 1, 256)
    indices = np.full((8, 2051), -1, np.int32)
    indices[:4, :3], indices[4:, :3] = [32766, 7, 32000], [150, 3, 81]
    k[indices[0, :3]] = normal(3, 1, 256)
    o = blank(8, 2, 256)
    tensors = {"q": q, "k": k, "v": k, "indices": indices, "o": o}
    tensors |= {"cu_seqlens_q": starts([4, 4]), "cu_seqlens_k": starts(lengths)}
    op.run(tensors, DENSE, total_q=8, total_k=len(k), heads=2, batch=2)
    for own, first in (slice(0, 4), 0), (slice(4, 8), lengths[0]):
        keys = real(k[first + indices[own][0, :3]])
        assert_attended(o[own], attend(real(q[own]), keys, keys, np.ones((4, 3), bool))[0])


def test_the_masks_workspace_grows_only_linearly(open_device):
    device = open_device("sm_90a")
    selection = device.select("qsa_attention", total_q=12000, total_k=12000, heads=12)
    assert selection.config.decode() == DENSE
    for tokens, batch in (12000, 1), (240000, 20), (240000, 1):
        fields = {"total_q": tokens, "total_k": tokens, "heads": 12, "batch": batch}
        assert device.select("qsa_attention", **fields).workspace_bytes <= 4128 * tokens
