"""qsa_indexer and qsa_attention, against numpy and not against the ops' own references."""

import numpy as np
import pytest
from layer_ops import assert_attended, attend, blank, normal, real, starts, stored


def rounded(values):
    return real(stored(values))


class Request:
    """One request, with the state that the indexer keeps between calls."""

    def __init__(self, length, max_pages):
        self.qk = normal(length, 640)
        self.positions = np.random.default_rng(1).integers(0, 50, (3, length))
        self.state = {
            "q_weight": normal(128, deviation=0.2),
            "k_weight": normal(128, deviation=0.2, seed=1),
            "cos_sin": normal(50, 64, deviation=0.7),
            "axis_map": np.arange(32, dtype=np.int32) % 3,
            "compressed": blank(16 * max_pages, 128),
            "page_table": np.arange(max_pages, dtype=np.int32)[::-1].copy(),
            "key_state": blank(16, 128),
            "rope_state": np.full((16, 3), -1),
            "ring_ids": np.array([1], np.int32),
        }
        self.fields = {"max_pages": max_pages, "slots": 16 * max_pages, "rings": 2}
        self.fields["max_position"] = 50

    def keys(self):
        return self.state["compressed"].reshape(-1, 16, 128)[::-1]

    def index(self, op, first, end, config=None, cached=0):
        count = end - first
        tensors = {"qk": self.qk[first:end], "positions": self.positions[:, first:end].copy()}
        tensors |= {"cu_seqlens_q": starts([count]), "seq_lens": np.array([cached + end], np.int32)}
        tensors["indices"] = np.full((count, 2051), -7, np.int32)
        tensors["q_out"] = blank(count, 4, 128)
        mode = "decode" if count == 1 else "prefill"
        op.run(self.state | tensors, config, tokens=count, mode=mode, **self.fields)
        return tensors["indices"], tensors["q_out"]

    def normed(self, x, weight, token):
        y = rounded(
            x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6) * (1 + real(self.state[weight]))
        )
        table, rows = real(self.state["cos_sin"]), self.positions[self.state["axis_map"], token]
        c, s = table[rows, np.arange(32)], table[rows, np.arange(32, 64)]
        low, high = y[..., :32], y[..., 32:64]
        turned = [rounded(low * c) - rounded(high * s), rounded(high * c) + rounded(low * s)]
        return np.concatenate([*turned, y[..., 64:]], axis=-1)


def row_of(blocks, position):
    tokens = (4 * np.sort(blocks)[:, None] + np.arange(4)).ravel()
    row = np.concatenate([tokens, np.arange((position + 1) // 4 * 4, position + 1)])
    return np.pad(row, (0, 2051 - len(row)), constant_values=-1)


@pytest.mark.parametrize("target", ["gfx950", "gfx1100"])
def test_decoding_goes_on_where_a_prefill_stopped(open_op, target):
    op, whole, stepped = open_op(target, "qsa_indexer"), Request(17, 1), Request(17, 1)
    indices, queries = whole.index(op, 0, 17)
    parts = [stepped.index(op, 0, 6)] + [stepped.index(op, p, p + 1) for p in range(6, 17)]
    np.testing.assert_array_equal(np.concatenate([part[0] for part in parts]), indices)
    np.testing.assert_array_equal(stepped.keys(), whole.keys())

    raw = real(whole.qk).reshape(17, 5, 128)
    for p in range(17):
        np.testing.assert_array_equal(indices[p], row_of(np.arange((p + 1) // 4), p))
    expected = [whole.normed(raw[p, :4], "q_weight", p) for p in range(17)]
    assert np.linalg.norm(real(queries) - expected) <= 6e-3 * np.linalg.norm(expected)
    means = rounded(raw[:16, 4].reshape(4, 4, 128).mean(axis=1))
    expected = [whole.normed(means[g], "k_weight", 4 * g) for g in range(4)]
    assert np.linalg.norm(real(whole.keys()[0, :4]) - expected) <= 6e-3 * np.linalg.norm(expected)
    assert np.isnan(real(whole.keys()[0, 4:])).all()


@pytest.mark.parametrize("blocks", [512, 513, 4200])
@pytest.mark.parametrize("kinds", [1, 5, 4200])
def test_the_best_blocks_win_and_ties_go_to_the_lower(open_op, blocks, kinds):
    op, request = open_op("gfx942", "qsa_indexer"), Request(2, 263)
    keys = normal(kinds, 128)[np.random.default_rng(2).integers(0, kinds, blocks)]
    g = np.arange(blocks)
    request.keys()[g // 16, g % 16] = keys
    for config in op.configs_for(tokens=2, **request.fields):
        indices, queries = request.index(op, 0, 2, config, cached=4 * blocks)
        for t in range(2):
            products = (real(queries[t])[:, None] * real(keys)).sum(axis=2)
            best = np.argsort(-np.maximum(products, 0).sum(axis=0), kind="stable")[:512]
            np.testing.assert_array_equal(indices[t], row_of(best, 4 * blocks + t), config)


def test_nan_scores_still_give_a_well_formed_row(open_op):
    op, request = open_op("sm_90a", "qsa_indexer"), Request(1, 40)
    row = request.index(op, 0, 1, cached=2400)[0][0]
    blocks = row[:2048:4] // 4
    assert len(set(blocks)) == 512
    assert 0 <= blocks.min() <= blocks.max() < 600
    np.testing.assert_array_equal(row, row_of(blocks, 2400))


def test_the_indexers_workspace_grows_only_linearly(open_device):
    device = open_device("gfx942")
    for tokens in (12000, 262144):
        pages = -(-tokens // 64)
        fields = {"tokens": tokens, "max_pages": pages, "slots": 16 * pages, "max_position": tokens}
        assert device.select("qsa_indexer", **fields).workspace_bytes <= 2**28 + 1024 * tokens


@pytest.mark.parametrize("target", ["gfx950", "gfx1100", "sm_90a"])
def test_only_the_keys_that_a_row_names_are_read(open_op, target):
    op = open_op(target, "qsa_attention")
    q, k, v = normal(4, 3, 256), normal(90, 1, 256), normal(90, 1, 256, seed=1)
    rows = [[8, 9, 10, 11, 0, 1, 2, 3, 12], [], [4, 70, -9, 5, 2**31 - 1], range(65, 0, -1)]
    k[20] = v[20] = k[5] = v[5] = 0x7FFF  # each request has a key that no row names
    indices = np.full((4, 2051), -1, np.int32)
    for t, row in enumerate(rows):
        indices[t, : len(row)] = row
    indices[3, 2050] = 69
    tensors = {"q": q, "k": k, "v": v, "indices": indices}
    tensors |= {"cu_seqlens_q": starts([2, 0, 2]), "cu_seqlens_k": starts([13, 7, 70])}
    fields = {"total_q": 4, "total_k": 90, "heads": 3, "batch": 3}
    for config in op.configs_for(**fields):
        o = blank(4, 3, 256)
        op.run(tensors | {"o": o}, config, **fields)
        for t, (first, length) in enumerate([(0, 13), (0, 13), (20, 70), (20, 70)]):
            keys = first + indices[t][(indices[t] >= 0) & (indices[t] < length)]
            seen = np.ones((1, len(keys)), bool)
            expected, _ = attend(real(q[t : t + 1]), real(k[keys]), real(v[keys]), seen)
            assert_attended(o[t : t + 1], expected, label=config)
