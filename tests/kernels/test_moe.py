"""moe and gr_read where such kernels break, against numpy and in the simulator."""

import re

import numerics
import numpy as np
import pytest
from family import fp8_of, loaded, stored
from simulated import LaunchError
from targets import AMD_TARGETS

each_family = pytest.mark.parametrize("target", ["gfx950", "gfx1201", "sm_90a", "sm_100a"])
INT32 = np.iinfo(np.int32)


def bf16(values):
    return loaded(stored(values, "bf16"), "bf16")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def assert_rows_close(result, expected):
    assert np.linalg.norm(result - expected) <= 6e-3 * np.linalg.norm(expected)
    errors = np.linalg.norm(result - expected, axis=1)
    assert (errors <= 3e-2 * np.linalg.norm(expected, axis=1)).all()


class Moe:
    def __init__(self, ids, experts, hidden=48, inter=24):
        rng = np.random.default_rng(3)
        self.ids = np.array(ids, np.int32)
        self.weights = rng.normal(size=self.ids.shape).astype(np.float32)
        self.x = bf16(rng.normal(size=(len(ids), hidden)))
        self.w1 = bf16(rng.normal(size=(experts, 2 * inter, hidden)) / hidden**0.5)
        self.w2 = bf16(rng.normal(size=(experts, hidden, inter)) / inter**0.5)
        self.mask = None

    def run(self, device, dirt=0xFF, config=None, **fields):
        (tokens, topk), (experts, hidden, inter) = self.ids.shape, self.w2.shape
        y = np.full((tokens, hidden), 0xFFFF, np.uint16)
        inputs = [stored(tensor, "bf16") for tensor in (self.x, self.w1, self.w2)]
        if self.mask is not None:
            fields["global_experts"] = len(self.mask)
        fields |= {
            "tokens": tokens,
            "hidden": hidden,
            "inter": inter,
            "experts": experts,
            "topk": topk,
        }
        self.selection = device.launch(
            "moe",
            [*inputs, self.ids, self.weights, y, None, None, self.mask],
            config,
            dirt=dirt,
            **fields,
        )
        return loaded(y, "bf16")

    def expected(self):
        experts = len(self.w1)
        held = list(range(experts) if self.mask is None else np.flatnonzero(self.mask)[:experts])
        y = np.zeros_like(self.x)
        for (token, slot), chosen in np.ndenumerate(self.ids):
            if chosen in held:
                gate, up = np.split(self.w1[held.index(chosen)] @ self.x[token], 2)
                down = self.w2[held.index(chosen)] @ bf16(gate * sigmoid(gate) * up)
                y[token] += self.weights[token, slot] * down
        return y

    def check(self, device, **fields):
        result = self.run(device, **fields)
        assert_rows_close(result, self.expected())
        return result


@pytest.mark.parametrize("target", [*AMD_TARGETS, "sm_90a"])
def test_all_tokens_on_one_expert_and_none_on_the_others(open_device, target):
    moe = Moe([[2, 2]] * 170, experts=5)
    moe.w1[[0, 1, 3, 4]] = np.nan
    moe.check(open_device(target))
    assert (b".wgmma." in moe.selection.config) == (target == "sm_90a")


@each_family
@pytest.mark.parametrize("counts", [[1, 0, 31, 32, 33, 0, 65], [0, 0, 1], [129, 1, 127, 128]])
def test_row_counts_at_the_edges_of_tiles(open_device, target, counts):
    ids = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    Moe(ids[:, None], experts=len(counts)).check(open_device(target))


def test_more_slots_than_the_sort_reads_at_once(open_device):
    ids = np.random.default_rng(0).integers(0, 40, (1050, 4))
    ids[-1] = [-1, 40, 39, 0]
    moe = Moe(ids, experts=3, hidden=16, inter=8)
    moe.mask = np.isin(np.arange(40), [0, 7, 39]).astype(np.int32)
    moe.check(open_device("sm_90a"))


@pytest.mark.parametrize("quant", ["none", "fp8_row", "fp8_block", "mxfp4"])
def test_a_down_block_that_takes_several_tiles(tool, sim_pkg, quant):
    problem = f"tokens=9 hidden=736 inter=160 experts=3 topk=2 {quant=!s}"
    report = tool.json("test", sim_pkg, "--device=sim:sm_90a", "--cus=1", "moe", problem)
    assert report["passed"] > report["failed"] == 0
    assert all(".wgmma." in result["config"] for result in report["results"])


@pytest.mark.parametrize(
    ("target", "variant", "problem"),
    [
        ("sm_90a", "wgmma_persistent", "tokens=700 hidden=528 inter=16 topk=4"),
        ("sm_90a", "wgmma", "tokens=1100 hidden=528 inter=16 topk=2 quant=fp8_row"),
        ("gfx950", "tiled", "tokens=900 hidden=1024 inter=16 topk=4"),
    ],
)
def test_a_long_call_goes_in_rounds_within_one_workspace(
    tool, sim_pkg, open_device, every_config, target, variant, problem
):
    words = [f"--device=sim:{target}", "--cus=1", "moe", "experts=2", *problem.split()]
    quant = "fp8_row" if "fp8" in problem else "none"
    config = next(
        c.label
        for c in every_config(target, "moe")
        if c.variant == variant and f".{quant}." in c.label and ".bf16" in c.label
    )
    report = tool.json("test", sim_pkg, "--config", config, *words)
    assert report["passed"] > report["failed"] == 0

    def workspace(times):
        longer = re.sub(r"(?<=tokens=)\d+", lambda found: str(times * int(found[0])), problem)
        chosen = tool.json("select", sim_pkg, f"--target=sim-{target}", *words[1:4], longer)
        return chosen["workspace_bytes"]

    assert workspace(64) < 2 * workspace(1)


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "sm_90a"])
@pytest.mark.parametrize("tokens", [8192, 400_000])
def test_the_workspace_of_a_large_model_is_bounded(open_device, target, tokens):
    sizes = {"hidden": 2048, "inter": 768, "experts": 128, "topk": 8}
    limit = 1e9 if target == "sm_90a" else 5.5e9
    assert open_device(target).select("moe", tokens=tokens, **sizes).workspace_bytes < limit


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_a_decode_step_with_repeated_masked_and_stray_ids(open_device, every_config, target):
    (config,) = [c.label for c in every_config(target, "moe") if "few_tokens.none.bf16" in c.label]
    moe = Moe([[4, 4, -1], [0, 9, 2], [1, 4, 0], [-1, 3, 3], [2, 1, 0]], 3, hidden=288, inter=48)
    moe.mask = np.int32([1, 0, 1, 0, 1])
    moe.weights[moe.ids < 0] = np.nan
    assert not moe.check(open_device(target), config=config)[3].any()
    moe.x[2, -1] = np.nan
    assert np.isnan(moe.run(open_device(target), config=config)).any(axis=1).tolist() == [
        token == 2 for token in range(5)
    ]


@each_family
def test_an_id_out_of_range_is_skipped_whatever_its_weight(open_device, target):
    moe = Moe([[0, -1], [INT32.max, 2], [3, INT32.min], [1, 1]], experts=3)
    moe.weights[(moe.ids < 0) | (moe.ids > 2)] = np.nan
    assert not moe.check(open_device(target))[2].any()


@each_family
@pytest.mark.parametrize("ones", [[1, 4, 299], [0, 1], [0, 2, 3, 4, 299], []])
def test_masked_experts_add_nothing_even_under_a_miscounted_mask(open_device, target, ones):
    moe = Moe(np.random.default_rng(1).choice([0, 1, 2, 3, 4, 299], (45, 3)), experts=3)
    moe.mask = np.isin(np.arange(300), ones).astype(np.int32)
    assert moe.check(open_device(target)).any() == bool(ones)


def test_without_a_mask_the_first_experts_are_held(open_device):
    Moe([[0, 5], [7, 1], [2, 3]], experts=2).check(open_device("gfx942"), global_experts=8)


@each_family
@pytest.mark.parametrize("inter", [1, 7, 22, 72, 200])
def test_an_intermediate_size_that_tensor_parallelism_left_ragged(open_device, target, inter):
    Moe([[0, 1], [1, 2], [2, 0]], experts=3, inter=inter).check(open_device(target))


@pytest.mark.parametrize("target", ["gfx942", "sm_90a"])
def test_a_split_batch_repeats_its_bits_and_keeps_a_nan_in_its_token(open_device, target):
    device, moe = open_device(target), Moe([[0, 1], [1, 0], [1, 2]], 3, hidden=1024, inter=520)
    results = {moe.run(device, dirt).tobytes() for dirt in (0, 0x7F, 0xFF)}
    assert results == {moe.check(device).tobytes()}
    moe.x[1, -1] = np.nan
    assert np.isnan(moe.run(device)).any(axis=1).tolist() == [False, True, False]


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "sm_90a"])
def test_one_scale_for_h_ignores_the_rows_of_skipped_slots(open_device, target):
    def run(ids):
        x, y = stored(np.ones((1, 16)), "bf16"), np.empty((1, 16), np.uint16)
        ones = numerics.to_fp8(np.ones((32, 16)), fp8_of(target))
        scale, weights = np.full(1, 1 / 16, np.float32), np.ones(len(ids), np.float32)
        fields = {"tokens": 1, "hidden": 16, "inter": 16, "experts": 1, "topk": len(ids)}
        tensors = [x, ones, ones, np.array(ids, np.int32), weights, y, scale, scale]
        open_device(target).launch(
            "moe", tensors, quant="fp8_tensor", fp8_format=fp8_of(target), **fields
        )
        return loaded(y, "bf16")

    np.testing.assert_allclose(run([-1, 0, 9]), np.full((1, 16), sigmoid(1)), rtol=2**-7)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"quant": "fp8_row"}, "fp8_format=e4m3fn is not the FP8 of gfx942"),
        ({"quant": "mxfp4", "inter": 48}, "multiples of 32"),
        ({"gated": 0, "activation": "swiglu"}, "needs gated=1"),
        ({"tokens": 2**22}, "too many for one call"),
    ],
)
def test_illegal_problems_are_refused_by_name(open_device, fields, message):
    sizes = {"tokens": 1, "hidden": 64, "inter": 64, "experts": 2, "topk": 2}
    with pytest.raises(LaunchError, match=message):
        open_device("gfx942").select("moe", **sizes | fields)


@pytest.mark.sweep
@pytest.mark.parametrize("target", AMD_TARGETS)
@pytest.mark.parametrize("op", ["moe", "gr_read", "mla_cache"])
def test_every_configuration_equals_its_reference_with_no_bank_conflict(tool, sim_pkg, target, op):
    report = tool.json("test", sim_pkg, "--device", f"sim:{target}", "--op", op)
    assert (report["failed"], report["not_run"]) == (0, [])
    assert [result["config"] for result in report["results"] if result["lds_bank_conflicts"]] == []


@each_family
@pytest.mark.parametrize("tokens", [3, 300])
def test_gr_read_keeps_a_nan_in_its_row(open_device, target, tokens):
    streams, hidden, rank = 4, 64 if target == "sm_90a" else 72, 40
    rng = np.random.default_rng(tokens)
    x = bf16(rng.normal(size=(tokens, streams * hidden)))
    down, up = bf16(0.2 * rng.normal(size=(2, rank, streams * hidden)))
    x[1, 5] = np.nan
    y = np.zeros((tokens, hidden), np.uint16)
    tensors = [stored(tensor, "bf16") for tensor in (x, down, up.T.copy())]
    open_device(target).launch("gr_read", [*tensors, y], tokens=tokens, hidden=hidden, rank=rank)
    low = x @ down.T / streams
    gated = sigmoid(bf16(low * sigmoid(low)) @ up) * x
    expected, result = gated.reshape(tokens, streams, hidden).mean(axis=1), loaded(y, "bf16")
    assert np.isnan(result[1]).all()
    assert_rows_close(np.delete(result, 1, axis=0), np.delete(expected, 1, axis=0))


@pytest.mark.parametrize("padding", [np.nan, 1e30])
@pytest.mark.parametrize("ids", [[-1, -1], [2, 9]])  # none, and those of other ranks
@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "sm_90a"])
def test_a_token_that_no_expert_takes_sets_no_scale(open_device, target, ids, padding):
    fp8, ones = fp8_of(target), np.ones((2, 1, 1), np.float32)
    x, y = stored([[1] * 16, [padding] * 16], "bf16"), np.zeros((2, 16), np.uint16)
    weights = [numerics.to_fp8(np.ones((2, rows, 16)), fp8) for rows in (32, 16)]
    routing = [np.int32([[0, -1], ids]), np.float32([[1, 0], [1, 1]])]
    sizes = {"tokens": 2, "hidden": 16, "inter": 16, "experts": 2, "global_experts": 3, "topk": 2}
    tensors = [x, *weights, *routing, y, ones, ones, np.int32([1, 1, 0])]
    open_device(target).launch("moe", tensors, quant="fp8_tensor", fp8_format=fp8, **sizes)
    assert loaded(y, "bf16").tolist() == [[16**3] * 16, [0] * 16]
