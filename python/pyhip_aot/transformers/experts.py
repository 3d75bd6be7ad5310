"""Routed experts, through transformers' ExpertsInterface."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.integrations.moe import ExpertsInterface

from ..ops import Ops
from .probes import LeftAlone, require_16_bits, trial_numbers, which_activation

NAME = "pyhip_aot"


class Moved(NamedTuple):
    ops: Ops
    activation: str
    w1: Tensor | None  # a copy in our order, where theirs differs
    b1: Tensor | None


def _forward(module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Any:
    moved: Moved | None = getattr(module, "_pyhip_aot", None)
    if moved is None:  # the setting is the whole model's
        return type(module).forward.__wrapped__(module, hidden_states, top_k_index, top_k_weights)
    return moved.ops.moe(
        hidden_states,
        module.gate_up_proj if moved.w1 is None else moved.w1,
        module.down_proj.mT if module.is_transposed else module.down_proj,
        top_k_index.int(),
        top_k_weights.float(),
        b1=moved.b1,
        b2=module.down_proj_bias if module.has_bias else None,
        activation=moved.activation,
    )


ExpertsInterface.register(NAME, _forward)


def move(module: Any, ops: Ops) -> bool:
    if not hasattr(module, "is_concatenated") or not hasattr(module, "_apply_gate"):
        return False
    if not module.has_gate or getattr(module, "has_post_expert_norm", False):
        raise LeftAlone("only gated experts with no norm are moved")
    require_16_bits(module.gate_up_proj)
    gate, up = trial_numbers(2, 1, 512)
    both = (
        torch.cat([gate, up], -1)
        if module.is_concatenated
        else torch.stack([gate, up], -1).flatten(-2)
    )
    activation = which_activation(lambda: module._apply_gate(both), gate, up)

    def in_our_order(rows: Tensor) -> Tensor:
        return (
            rows.contiguous()
            if module.is_concatenated
            else torch.cat([rows[:, 0::2], rows[:, 1::2]], 1).contiguous()
        )

    w1 = None
    if module.is_transposed:
        module.down_proj.data = module.down_proj.data.mT.contiguous().mT
    if module.is_transposed or not module.is_concatenated:
        w1 = in_our_order(module.gate_up_proj.mT if module.is_transposed else module.gate_up_proj)
    b1 = in_our_order(module.gate_up_proj_bias) if module.has_bias else None
    module._pyhip_aot = Moved(ops, activation, w1, b1)
    module.config._experts_implementation = NAME
    return True
