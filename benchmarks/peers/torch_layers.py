"""A batch's decode step in PyTorch, with static shapes for torch.compile.

Weights and activations are bf16 in every family, since PyTorch has no grouped product of MXFP4 or
of FP8 blocks on Hopper. The cache is not paged: each sequence has a ring of its own.
"""

from collections.abc import Callable
from typing import Any

import check
import torch
from torch import Tensor
from torch.nn.functional import linear, rms_norm, silu

from .timing import Tensors


def _silu_gate(gate: Tensor, up: Tensor) -> Tensor:
    return silu(gate) * up


def experts(
    t: Tensors,
    x: Tensor,
    ids: Tensor,
    shares: Tensor,
    activation: Callable[[Tensor, Tensor], Tensor] = _silu_gate,
) -> Tensor:
    """`t` has w1 and w2, and perhaps b1 and b2."""
    owners, order = ids.flatten().sort()
    numbers = torch.arange(len(t["w1"]), device=x.device)
    ends = (ids.flatten() <= numbers[:, None]).sum(1, dtype=torch.int32)

    def project(rows: Tensor, weights: str, biases: str) -> Tensor:
        products = torch._grouped_mm(rows, t[weights].mT, offs=ends)
        return products + t[biases][owners] if biases in t else products

    gated = activation(*project(x[order // ids.shape[1]], "w1", "b1").chunk(2, dim=1))
    places = torch.zeros_like(order).scatter(0, order, torch.arange(len(order), device=x.device))
    by_token = project(gated, "w2", "b2")[places.view(ids.shape)]
    return (by_token * shares[..., None]).sum(1).to(x.dtype)


def _turn(real: Tensor, imaginary: Tensor, t: Tensors) -> tuple[Tensor, Tensor]:
    cos, sin = t["cos_sin"][t["positions"], None].unbind(-1)
    turned = (real * cos - imaginary * sin, imaginary * cos + real * sin)
    return turned[0].bfloat16(), turned[1].bfloat16()


def _masked(scores: Tensor, t: Tensors) -> Tensor:
    """Of [batch, ..., ring]."""
    places = torch.arange(scores.shape[-1], device=scores.device)
    is_future = places > t["positions"].view(-1, *[1] * (scores.dim() - 1))
    return scores.masked_fill(is_future, -torch.inf)


class Llama:
    MATRICES: tuple[str, ...] = ("qkv", "o", "gate_up", "down")  # attributes of the plain layer
    VECTORS: tuple[str, ...] = ("attention_norm", "mlp_norm")  # saved files

    def __init__(self, plain: check.Llama) -> None:
        self.config: dict[str, Any] = plain.config
        self.heads = plain.heads

    def tensors(self, plain: check.Llama, batch: int) -> Tensors:
        """As they are before the last step that `plain` has been through, but for x."""
        positions = plain.saved.raw("positions", torch.int64)[-batch:].clone()
        slots = check.slots_of(plain.saved, batch)
        turns = [check.rotations(self.config, self.rotary(plain), p) for p in range(slots.shape[1])]
        ring = self.config.get("sliding_window") or slots.shape[1]
        # Each place of the ring has the latest earlier token that falls on it.
        last = positions[:, None] - 1
        held = last - (last - torch.arange(ring, device=slots.device)) % ring
        tensors = {name: getattr(plain, name) for name in self.MATRICES}
        tensors |= {name: plain.saved.bf16(name) for name in self.VECTORS}
        tensors |= self.caches(plain, slots.gather(1, held.clamp(min=0)))
        return {name: tensor.bfloat16().contiguous() for name, tensor in tensors.items()} | {
            "positions": positions,
            "cos_sin": torch.view_as_real(torch.stack(turns)).clone().to(slots.device),
        }

    def rotary(self, plain: check.Llama) -> int:
        return int(plain.d)

    def caches(self, plain: check.Llama, slots: Tensor) -> Tensors:
        return {name: getattr(plain, name)[slots].transpose(1, 2) for name in ("keys", "values")}

    def step(self, t: Tensors) -> tuple[Tensor, Tensor]:
        residual = t["x"] + self.attention(t, self.norm(t["x"], t["attention_norm"]))
        return residual, self.mlp(t, self.norm(residual, t["mlp_norm"]))

    def norm(self, x: Tensor, gains: Tensor) -> Tensor:
        return rms_norm(x, gains.shape, gains, self.config["rms_norm_eps"])

    def attention(self, t: Tensors, h: Tensor) -> Tensor:
        batch, kv_heads, ring, d = t["keys"].shape
        qkv = linear(h, t["qkv"], t.get("qkv_bias")).view(batch, -1, d)
        q, k, v = qkv.split([self.heads, kv_heads, kv_heads], dim=1)
        q, k = (torch.cat(_turn(x[..., : d // 2], x[..., d // 2 :], t), dim=-1) for x in (q, k))
        sequences, places = torch.arange(batch, device=h.device), t["positions"] % ring
        t["keys"][sequences, :, places] = k
        t["values"][sequences, :, places] = v
        scores = _masked((q.view(batch, kv_heads, -1, d) @ t["keys"].mT).float() * d**-0.5, t)
        mixed = self.shares(t, scores).bfloat16() @ t["values"]
        return linear(mixed.flatten(1), t["o"], t.get("o_bias"))

    def shares(self, t: Tensors, scores: Tensor) -> Tensor:
        return scores.softmax(-1)

    def mlp(self, t: Tensors, h: Tensor) -> Tensor:
        return linear(_silu_gate(*linear(h, t["gate_up"]).chunk(2, dim=1)), t["down"])


class GptOss(Llama):
    MATRICES = ("qkv", "o", "w1", "w2", "b1", "b2")
    VECTORS = (*Llama.VECTORS, "qkv_bias", "o_bias", "router", "router_bias")

    def tensors(self, plain: check.Llama, batch: int) -> Tensors:
        return super().tensors(plain, batch) | {"sinks": plain.saved.raw("sinks", torch.float32)}

    def shares(self, t: Tensors, scores: Tensor) -> Tensor:
        sinks = t["sinks"].view(*scores.shape[1:3], 1)
        return (scores - torch.logaddexp(scores.logsumexp(-1, keepdim=True), sinks)).exp()

    def mlp(self, t: Tensors, h: Tensor) -> Tensor:
        def swiglu(gate: Tensor, up: Tensor) -> Tensor:
            gate = gate.clamp(max=7)
            return gate * torch.sigmoid(1.702 * gate) * (up.clamp(-7, 7) + 1)

        logits = linear(h, t["router"].view(-1, h.shape[1])).float() + t["router_bias"]
        best, ids = logits.topk(self.config["num_experts_per_tok"])
        return experts(t, h, ids, best.softmax(1), swiglu)


class DeepSeek(Llama):
    MATRICES = ("qkv_down", "q_up", "k_up", "v_up", "o", "w1", "w2")
    VECTORS = (*Llama.VECTORS, "q_norm", "kv_norm", "router")

    def __init__(self, plain: check.Llama) -> None:
        super().__init__(plain)
        scaling = self.config.get("rope_scaling")
        gain = check.yarn_gain(scaling, "mscale_all_dim", 0) if scaling else 1
        self.scale = gain**2 * (self.config["v_head_dim"] + 64) ** -0.5

    def tensors(self, plain: check.Llama, batch: int) -> Tensors:
        biases = plain.saved.raw("route_offsets", torch.float32)
        return super().tensors(plain, batch) | {"router_bias": biases}

    def rotary(self, plain: check.Llama) -> int:
        return 64

    def caches(self, plain: check.Llama, slots: Tensor) -> Tensors:
        assert isinstance(plain, check.DeepSeek)
        return {"cache": plain.cache[slots]}

    def attention(self, t: Tensors, h: Tensor) -> Tensor:
        """As in the example, keys and values are never expanded."""

        def turned(x: Tensor) -> Tensor:
            return torch.stack(_turn(x[..., 0::2], x[..., 1::2], t), dim=-1).flatten(-2)

        batch, cache = len(h), t["cache"]
        q_low, latent, k_rotary = linear(h, t["qkv_down"]).split([len(t["q_norm"]), 512, 64], dim=1)
        q = linear(self.norm(q_low, t["q_norm"]), t["q_up"]).view(batch, self.heads, -1)
        row = torch.cat([self.norm(latent, t["kv_norm"]), turned(k_rotary[:, None])[:, 0]], dim=1)
        cache[torch.arange(batch, device=h.device), t["positions"]] = row
        absorbed = torch.einsum("bhd,hcd->bhc", q[..., :-64], t["k_up"])
        scores = torch.cat([absorbed, turned(q[..., -64:])], dim=-1) @ cache.mT
        mixed = _masked(scores.float() * self.scale, t).softmax(-1).bfloat16() @ cache[..., :512]
        return linear(torch.einsum("bhc,hdc->bhd", mixed, t["v_up"]).flatten(1), t["o"])

    def mlp(self, t: Tensors, h: Tensor) -> Tensor:
        config, batch = self.config, len(h)
        scores = linear(h, t["router"].view(-1, h.shape[1])).float().sigmoid()
        ranks = (scores + t["router_bias"]).view(batch, config["n_group"], -1)
        group_scores = ranks.topk(2).values.sum(2)
        is_dropped = group_scores < group_scores.topk(config["topk_group"]).values[:, -1:]
        ranks = ranks.masked_fill(is_dropped[..., None], -torch.inf).flatten(1)
        ids = ranks.topk(config["num_experts_per_tok"]).indices
        shares = scores.gather(1, ids)
        shares = shares / shares.sum(1, keepdim=True) * config["routed_scaling_factor"]
        shared = torch.arange(scores.shape[1], len(t["w1"]), device=h.device).expand(batch, -1)
        shares = torch.cat([shares, shares.new_ones(shared.shape)], dim=1)
        return experts(t, h, torch.cat([ids, shared], dim=1), shares)


FAMILIES = {"llama": Llama, "gpt_oss": GptOss, "deepseek_v3": DeepSeek}
