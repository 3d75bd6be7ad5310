"""Checks what `decoder --save FOLDER` computed against the same layer written plainly in PyTorch.

python3 check.py config.json FOLDER [--tp N] [--batch N] [--fnuz] [--device cuda]
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, silu

PAGE_SIZE = 64
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
# Of a token's norm. With FP8, an activation near a tie may take the other code.
LIMITS = {"llama": 0.015, "gpt_oss": 0.015, "deepseek_v3": 0.05}


class Saved:
    """The files of a run, as f32 tensors."""

    def __init__(self, folder: Path, device: str, fnuz: bool, power_of_two_scales: bool) -> None:
        self._folder, self._device = folder, device
        self._fp8 = torch.float8_e4m3fnuz if fnuz else torch.float8_e4m3fn
        self._power_of_two_scales = power_of_two_scales

    def raw(self, name: str, dtype: torch.dtype) -> Tensor:
        contents = bytearray((self._folder / name).read_bytes())
        return torch.frombuffer(contents, dtype=dtype).to(self._device)

    def bf16(self, name: str, *shape: int) -> Tensor:
        return self.raw(name, torch.bfloat16).float().view(shape or -1)

    def mxfp4(self, name: str, *shape: int) -> Tensor:
        packed = self.raw(name, torch.uint8).int()
        table = torch.tensor(E2M1 + [-value for value in E2M1], device=self._device)
        codes = torch.stack([packed & 15, packed >> 4], dim=1).view(-1, 32)
        scales = torch.exp2(self.raw(f"{name}_scale", torch.uint8).float() - 127)
        return (table[codes] * scales[:, None]).view(shape)

    def fp8(self, name: str, *shape: int) -> Tensor:
        codes = self.raw(name, self._fp8).float().view(shape)
        *outer, rows, columns = codes.shape
        scales = self.raw(f"{name}_scale", torch.float32).view(*outer, -(-rows // 128), -1)
        whole = scales.repeat_interleave(128, -2).repeat_interleave(128, -1)
        return codes * whole[..., :rows, :columns]

    def through_fp8(self, x: Tensor) -> Tensor:
        """Activations as an FP8 product sees them."""
        parts = []
        for part in rounded(x).split(128, dim=-1):
            scale = part.abs().amax(-1, keepdim=True) / torch.finfo(self._fp8).max
            scale = torch.exp2(scale.log2().ceil()) if self._power_of_two_scales else scale
            parts.append((part / scale).to(self._fp8).float() * scale)
        return torch.cat(parts, dim=-1)


def rounded(x: Tensor) -> Tensor:
    return x.bfloat16().float()


def yarn_gain(scaling: dict[str, Any], key: str, otherwise: float) -> float:
    return 1 + 0.1 * float(scaling.get(key, otherwise)) * math.log(scaling["factor"])


def rotations(config: dict[str, Any], size: int, position: int) -> Tensor:
    """A complex factor for each pair of channels."""
    theta, scaling = config["rope_theta"], config.get("rope_scaling")
    pairs = torch.arange(size // 2, dtype=torch.float64)
    frequencies, gain = theta ** (-2 * pairs / size), 1.0
    if scaling:
        context = scaling["original_max_position_embeddings"]
        if scaling.get("rope_type") == "llama3":
            low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
            kept = ((context * frequencies / math.tau - low) / (high - low)).clamp(0, 1)
        else:
            turns = (scaling.get("beta_fast", 32), scaling.get("beta_slow", 1))
            low, high = (size / 2 * math.log(context / math.tau / n, theta) for n in turns)
            if scaling.get("truncate", True):
                low, high = math.floor(low), math.ceil(high)
            low, high = max(low, 0), min(high, size - 1)
            kept = 1 - ((pairs - low) / (high - low)).clamp(0, 1)
            gain = yarn_gain(scaling, "mscale", 1) / yarn_gain(scaling, "mscale_all_dim", 0)
        frequencies = frequencies * (kept + (1 - kept) / scaling["factor"])
    return (gain * torch.exp(1j * position * frequencies)).cfloat()


class Llama:
    def __init__(self, config: dict[str, Any], saved: Saved, tp: int) -> None:
        self.config, self.saved = config, saved
        self.hidden, self.heads = config["hidden_size"], config["num_attention_heads"] // tp
        self.load()

    def load(self) -> None:
        self.load_attention()
        self.gate_up = self.saved.bf16("gate_up", -1, self.hidden)
        self.down = self.saved.bf16("down", self.hidden, -1)

    def load_attention(self) -> None:
        self.qkv = self.saved.bf16("qkv", -1, self.hidden)
        self.o = self.saved.bf16("o", self.hidden, -1)
        self.d = self.o.shape[1] // self.heads
        self.kv_heads = (len(self.qkv) // self.d - self.heads) // 2
        self.keys = self.saved.bf16("k_cache", -1, self.kv_heads, self.d)
        self.values = self.saved.bf16("v_cache", -1, self.kv_heads, self.d)

    def norm(self, name: str, x: Tensor) -> Tensor:
        mean_square = x.square().mean(-1, keepdim=True) + self.config["rms_norm_eps"]
        return rounded(x * mean_square.rsqrt() * self.saved.bf16(name))

    def scores_and_values(self, qkv: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
        """`slots` has the cache rows of the whole sequence, this token's last."""
        q, k, v = qkv.view(-1, self.d).split([self.heads, self.kv_heads, self.kv_heads])
        turn = rotations(self.config, self.d, len(slots) - 1).to(q.device)
        q, k = (torch.complex(*x.chunk(2, dim=-1)) * turn for x in (q, k))
        q, k = (torch.cat([x.real, x.imag], dim=-1) for x in (q, k))
        self.keys[slots[-1]], self.values[slots[-1]] = rounded(k), rounded(v)
        group = self.heads // self.kv_heads
        keys, values = (x[slots].repeat_interleave(group, 1) for x in (self.keys, self.values))
        return torch.einsum("hd,thd->ht", q, keys) / math.sqrt(self.d), values

    def attention(self, h: Tensor, slots: Tensor) -> Tensor:
        scores, values = self.scores_and_values(linear(h, self.qkv), slots)
        return linear(torch.einsum("ht,thd->hd", scores.softmax(-1), values).flatten(), self.o)

    def mlp(self, h: Tensor) -> Tensor:
        gate, up = linear(h, self.gate_up).chunk(2)
        return linear(silu(gate) * up, self.down)


class GptOss(Llama):
    def load(self) -> None:
        self.load_attention()
        experts = self.config["num_local_experts"]
        self.w1 = self.saved.mxfp4("w1", experts, -1, self.hidden)
        self.w2 = self.saved.mxfp4("w2", experts, self.hidden, -1)
        self.b1, self.b2 = (self.saved.bf16(name, experts, -1) for name in ("w1_bias", "w2_bias"))

    def attention(self, h: Tensor, slots: Tensor) -> Tensor:
        saved, window = self.saved, self.config["sliding_window"]
        scores, values = self.scores_and_values(linear(h, self.qkv, saved.bf16("qkv_bias")), slots)
        sinks = saved.raw("sinks", torch.float32)[:, None]
        shares = torch.cat([scores[:, -window:], sinks], dim=1).softmax(-1)[:, :-1]
        mixed = torch.einsum("ht,thd->hd", shares, values[-window:])
        return linear(mixed.flatten(), self.o, saved.bf16("o_bias"))

    def mlp(self, h: Tensor) -> Tensor:
        router = self.saved.bf16("router", -1, self.hidden)
        logits = linear(h, router, self.saved.bf16("router_bias"))
        best, chosen = logits.topk(self.config["num_experts_per_tok"])
        gate, up = (self.w1[chosen] @ h + self.b1[chosen]).chunk(2, dim=-1)
        gate, up = gate.clamp(max=7), up.clamp(-7, 7)
        gated = gate * torch.sigmoid(1.702 * gate) * (up + 1)
        return best.softmax(0) @ (
            torch.einsum("ehi,ei->eh", self.w2[chosen], gated) + self.b2[chosen]
        )


class DeepSeek(Llama):
    def load(self) -> None:
        config, saved, d = self.config, self.saved, self.config["v_head_dim"]
        self.qkv_down = saved.fp8("qkv_down", -1, self.hidden)
        self.q_up = saved.fp8("q_up", -1, config["q_lora_rank"])
        self.k_up = saved.bf16("k_up", self.heads, 512, d)
        self.v_up = saved.bf16("v_up", self.heads, d, 512)
        self.o = saved.fp8("o", self.hidden, -1)
        self.cache = saved.bf16("kv_cache", -1, 576)
        experts = config["n_routed_experts"] + config["n_shared_experts"]
        self.w1 = saved.fp8("w1", experts, -1, self.hidden)
        self.w2 = saved.fp8("w2", experts, self.hidden, -1)

    def project(self, x: Tensor, weights: Tensor) -> Tensor:
        return linear(self.saved.through_fp8(x), weights)

    def attention(self, h: Tensor, slots: Tensor) -> Tensor:
        turn = rotations(self.config, 64, len(slots) - 1).to(h.device)

        def turned(x: Tensor) -> Tensor:
            return torch.view_as_real(torch.complex(x[..., 0::2], x[..., 1::2]) * turn).flatten(-2)

        low = rounded(self.project(h, self.qkv_down))
        q_low, latent, k_rotary = low.split([len(low) - 576, 512, 64])
        q = self.project(self.norm("q_norm", q_low), self.q_up).view(self.heads, -1)
        self.cache[slots[-1]] = rounded(torch.cat([self.norm("kv_norm", latent), turned(k_rotary)]))
        latents, rotary = self.cache[slots].split([512, 64], dim=1)
        keys = torch.einsum("tc,hcd->thd", latents, self.k_up)
        values = torch.einsum("tc,hdc->thd", latents, self.v_up)
        scores = torch.einsum("hd,thd->ht", q[:, :-64], keys) + turned(q[:, -64:]) @ rotary.T
        scaling = self.config.get("rope_scaling")
        gain = yarn_gain(scaling, "mscale_all_dim", 0) if scaling else 1
        shares = (scores * gain**2 / math.sqrt(q.shape[1])).softmax(-1)
        return self.project(torch.einsum("ht,thd->hd", shares, values).flatten(), self.o)

    def mlp(self, h: Tensor) -> Tensor:
        config = self.config
        scores = torch.sigmoid(linear(h, self.saved.bf16("router", -1, self.hidden)))
        ranks = (scores + self.saved.raw("route_offsets", torch.float32)).view(
            config["n_group"], -1
        )
        dropped = ranks.topk(2).values.sum(1).argsort(descending=True)[config["topk_group"] :]
        chosen = (
            ranks.index_fill(0, dropped, -math.inf)
            .flatten()
            .topk(config["num_experts_per_tok"])
            .indices
        )
        shares = scores[chosen] / scores[chosen].sum() * config["routed_scaling_factor"]
        routed = zip(chosen.tolist(), shares.tolist(), strict=True)
        total = torch.zeros_like(h)
        for expert, share in [*routed, *((e, 1) for e in range(len(scores), len(self.w1)))]:
            gate, up = self.project(h, self.w1[expert]).chunk(2)
            total += share * self.project(silu(gate) * up, self.w2[expert])
        return total


def load_layer(config_path: Path, folder: Path, tp: int, device: str, fnuz: bool) -> Llama:
    config = json.loads(config_path.read_bytes())
    rounds_scales = config.get("quantization_config", {}).get("scale_fmt") == "ue8m0"
    family = {"llama": Llama, "gpt_oss": GptOss, "deepseek_v3": DeepSeek}[config["model_type"]]
    return family(config, Saved(folder, device, fnuz, rounds_scales), tp)


def slots_of(saved: Saved, batch: int) -> Tensor:
    """For each sequence, the cache row of each position."""
    pages = saved.raw("page_table", torch.int32).view(batch, -1, 1).long()
    return (pages * PAGE_SIZE + torch.arange(PAGE_SIZE, device=pages.device)).flatten(1)


def largest_errors(layer: Llama, batch: int) -> dict[str, float]:
    """The MLP starts from the run's own residual, so that both route each token alike."""
    saved = layer.saved
    x, residuals, updates = (saved.bf16(n, -1, layer.hidden) for n in ("x", "residual", "update"))
    all_slots = slots_of(saved, batch)
    errors = []
    for token, position in enumerate(saved.raw("positions", torch.int64).tolist()):
        slots = all_slots[token % batch, : position + 1]
        attended = layer.attention(layer.norm("attention_norm", x[token]), slots)
        update = layer.mlp(layer.norm("mlp_norm", residuals[token]))
        pairs = [(residuals[token] - x[token], attended), (updates[token], update)]
        errors.append([float((ours - plain).norm() / plain.norm()) for ours, plain in pairs])
    return dict(zip(["attention", "mlp"], torch.tensor(errors).amax(0).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tp", type=int, default=1)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--fnuz", action="store_true", help="the run was on gfx942")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    layer = load_layer(
        arguments.config, arguments.folder, arguments.tp, arguments.device, arguments.fnuz
    )
    errors = largest_errors(layer, arguments.batch)
    limit = LIMITS[layer.config["model_type"]]
    for part, error in errors.items():
        print(
            f"{part}: the worst token is off by {error:.2%} of its norm; the limit is {limit:.1%}"
        )
    if not all(error <= limit for error in errors.values()):
        raise SystemExit("the layers disagree")


if __name__ == "__main__":
    main()
