"""Inputs, and the ops' formulas in plain PyTorch and float64."""

import torch


def integers(*shape, dtype=torch.bfloat16):
    """Small enough that every sum is exact."""
    return torch.randint(-2, 3, shape).to(dtype)


def normal(*shape, deviation=1, dtype=torch.bfloat16):
    return (torch.randn(shape) * deviation).to(dtype)


def i32(*values):
    return torch.tensor(values, dtype=torch.int32)


def error_of(found, expected):
    assert found.shape == expected.shape
    return float((found.double() - expected.double()).norm() / expected.double().norm())


def attention(q, k, v, causal=True, window=None, scale=None, softcap=0, sinks=None, slopes=None):
    """Of one sequence, as [tokens, heads, d], whose queries are its last tokens."""
    k, v = (t.double().repeat_interleave(q.shape[1] // t.shape[1], 1) for t in (k, v))
    scores = torch.einsum("ihd,jhd->hij", q.double(), k) * (scale or q.shape[2] ** -0.5)
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    behind = torch.arange(len(k) - len(q), len(k))[:, None] - torch.arange(len(k))
    if slopes is not None:
        scores = scores - slopes[:, None, None] * behind
    if causal:
        scores = scores.masked_fill((behind < 0) | (behind >= (window or len(k))), -torch.inf)
    total = scores.exp().sum(-1, keepdim=True)
    if sinks is not None:
        total = total + sinks.double().exp()[:, None, None]
    return torch.einsum("hij,jhd->ihd", scores.exp() / total, v)


def experts(x, w1, w2, ids, weights):
    gate, up = torch.einsum("th,tsph->tsp", x.double(), w1.double()[ids]).chunk(2, -1)
    outputs = torch.einsum("tsi,tshi->tsh", gate * gate.sigmoid() * up, w2.double()[ids])
    return (outputs * weights[..., None]).sum(1)
