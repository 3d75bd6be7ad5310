"""`sample` against exact probabilities, with fixed seeds, and `embedding` at its edges."""

import numpy as np
import pytest
from layer_ops import real, stored

TYPES = {"temperature": np.float32, "top_p": np.float32, "min_p": np.float32}
both_wave_sizes = pytest.mark.parametrize("target", ["gfx942", "sm_90a"])


@pytest.fixture
def draw(open_op):
    def run(logits, target="gfx942", dtype="f32", rows=None, **settings):
        logits = stored(np.atleast_2d(logits), dtype)
        rows = rows or len(logits)
        logits = np.broadcast_to(logits, (rows, logits.shape[1])).copy()
        tensors = {
            name: np.broadcast_to(value, rows).astype(TYPES.get(name, np.int32))
            for name, value in settings.items()
        }
        ids, logprobs = np.full(rows, -1, np.int32), np.full(rows, np.nan, np.float32)
        tensors |= {"logits": logits, "ids": ids, "logprobs": logprobs}
        open_op(target, "sample").run(tensors, rows=rows, vocab=logits.shape[1], dtype=dtype)
        return ids, logprobs

    return run


def probabilities(logits, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0):
    order = np.argsort(-logits, kind="stable")
    weights = np.exp((logits[order] - logits.max()) / temperature)
    if top_k:
        weights[weights < weights[top_k - 1]] = 0
    weights[(np.cumsum(weights) - weights >= top_p * weights.sum()) | (weights < min_p)] = 0
    return (weights / weights.sum())[np.argsort(order)]


def assert_drawn_from(ids, shares):
    """By chi-squared, with the rare tokens as one, at about four deviations."""
    counts = np.bincount(ids, minlength=len(shares))
    assert not counts[shares == 0].any()
    expected = shares * len(ids)
    is_rare = expected < 5
    counts = np.append(counts[~is_rare], counts[is_rare].sum())
    expected = np.append(expected[~is_rare], max(expected[is_rare].sum(), 1e-9))
    freedom = len(counts) - 1
    assert ((counts - expected) ** 2 / expected).sum() < freedom + 5 * np.sqrt(2 * freedom)


@pytest.mark.parametrize(
    ("settings", "varied"),
    [
        ({"temperature": 0.8}, "seeds"),
        ({"temperature": 1.5, "top_k": 9, "top_p": 0.8}, "positions"),
        ({"temperature": 1.0, "top_p": 0.9, "min_p": 0.1}, "seeds"),
    ],
)
def test_draws_follow_the_exact_probabilities(draw, settings, varied):
    logits = real(stored(np.random.default_rng(1).normal(0, 2.5, 300)))
    ids, _ = draw(logits, dtype="bf16", rows=250, **settings, **{varied: np.arange(250)})
    assert_drawn_from(ids, probabilities(logits, **settings))
    with pytest.raises(AssertionError):
        assert_drawn_from(ids, probabilities(logits, **settings | {"temperature": 0.4}))


@both_wave_sizes
def test_greedy_takes_the_first_of_equals_and_gives_its_log_softmax(draw, target):
    logits = np.random.default_rng(2).normal(size=(3, 5000)).astype(np.float32)
    logits[0, [4100, 130, 131]], logits[1, 4999], logits[2] = 9, 9, -0.0
    logits[2, 7] = 0.0
    ids, logprobs = draw(logits, target)
    assert ids.tolist() == [130, 4999, 0]
    exact = logits.max(axis=1) - np.logaddexp.reduce(logits.astype(np.float64), axis=1)
    np.testing.assert_allclose(logprobs, exact, atol=1e-5)


@pytest.mark.parametrize("dtype", ["bf16", "fp16", "f32"])
def test_top_k_keeps_equals_and_top_p_only_those_it_needs(draw, dtype):
    logits = np.full(400, -9.0)
    logits[[5, 130, 131, 399]], logits[300] = -1.5, -0.5
    common = {"dtype": dtype, "rows": 40, "temperature": 50, "seeds": np.arange(40)}
    assert set(draw(logits, top_k=2, **common)[0]) == {5, 130, 131, 300, 399}
    assert set(draw(logits, top_k=2, top_p=0.5, **common)[0]) == {5, 130, 300}


@pytest.mark.parametrize("vocab", [700, 6000])
def test_top_p_of_a_flat_row_is_its_first_part(draw, vocab):
    ids, _ = draw(np.zeros(vocab), rows=12, temperature=1, top_p=0.25, seeds=np.arange(12))
    assert vocab // 8 < ids.max() < vocab // 4


def test_more_candidates_than_fit_a_list(draw):
    logits = np.where(np.arange(9000) < 6000, 0.0, -4.0)
    ids, _ = draw(logits, rows=8, temperature=100, top_k=3, seeds=np.arange(8))
    assert 2000 < ids.max() < 6000


@both_wave_sizes
@pytest.mark.parametrize("filters", [{}, {"top_k": 5, "top_p": 0.99}, {"min_p": 1e-9}])
def test_masked_tokens_are_never_drawn_and_ids_stay_in_range(draw, target, filters):
    logits = np.full((4, 203), -np.inf)
    logits[:3, ::2], logits[0, 201], logits[1, [7, 8]] = np.nan, -3e38, [np.inf, 3e38]
    for temperature in (0, 1e-45, 1, np.inf):
        ids, _ = draw(logits, target, temperature=temperature, **filters)
        assert ids.tolist() == [201, 7, 0, 0]


def test_a_draw_depends_on_its_own_row_alone(draw):
    logits = np.random.default_rng(3).normal(size=(6, 900))
    settings = {"temperature": 1, "top_k": [0, 40] * 3, "seeds": 7, "positions": np.arange(6)}
    together, _ = draw(logits, **settings)
    for row in (2, 5):
        own = {name: np.broadcast_to(value, 6)[row] for name, value in settings.items()}
        assert draw(logits[row], "sm_90a", **own)[0] == together[row]


def test_an_id_outside_the_table_gives_zeros(open_op):
    table, y = stored([[np.nan] * 8, [1.5] * 8]), stored(np.full((4, 8), 7))
    tensors = {"table": table, "ids": np.array([1, -1, 2, 2**31 - 1], np.int32), "y": y}
    open_op("gfx942", "embedding").run(tensors, tokens=4, vocab=2, hidden=8, scale=3)
    assert real(y).tolist() == [[4.5] * 8, *[[0] * 8] * 3]
