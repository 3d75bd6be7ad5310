"""fused_moe, with AITER's signature and weight layouts."""

from enum import IntEnum
from typing import Any

import torch
from torch import Tensor

from .ops import Ops
from .torch import current


class ActivationType(IntEnum):
    Silu = 0
    Gelu = 1
    Swiglu = 2


class QuantType(IntEnum):
    No = 0
    per_Tensor = 1
    per_Token = 2
    per_1x32 = 3
    per_1x128 = 4
    per_128x128 = 5


_QUANTS = ("none", "fp8_tensor", "fp8_row", "mxfp4", "fp8_block", "fp8_block")
# Other keywords of AITER's, and the value at which each changes nothing.
_UNUSED = {
    "swiglu_limit": None,
    "beta": None,
    "linear_beta": None,
    "gate_mode": "separated",
    "shared_w1": None,
    "shared_w2": None,
    "shared_w1_scale": None,
    "shared_w2_scale": None,
    "shared_expert_id": -1,
    "stage2_scatter": None,
}


def _refuse(what: str) -> NotImplementedError:
    return NotImplementedError(f"fused_moe does not take {what}")


def _member(kind: type[IntEnum], given: Any) -> Any:
    """AITER's own enums do too."""
    number = getattr(given, "value", given)
    if number not in {member.value for member in kind}:
        raise _refuse(str(given))
    return kind(number)


def _is_shuffled(
    w1: Tensor, w2: Tensor, quant: str, activation: ActivationType, said: bool | None
) -> bool:
    marks = {bool(getattr(w, "is_shuffled", False)) for w in (w1, w2)}
    if said is None and (len(marks) > 1 or (quant == "mxfp4" and marks == {False})):
        raise ValueError("fused_moe cannot tell the weights' and scales' layout; give shuffled=")
    is_shuffled = marks == {True} if said is None else said
    # These have the same mark as the plain shuffle, and another order.
    if is_shuffled and quant == "mxfp4" and activation == ActivationType.Swiglu:
        raise _refuse(
            "shuffle_weight_a16w4's layout, which MXFP4 with Swiglu has; pass plain weights"
        )
    return is_shuffled


def fused_moe(
    hidden_states: Tensor,
    w1: Tensor,
    w2: Tensor,
    topk_weight: Tensor,
    topk_ids: Tensor,
    expert_mask: Tensor | None = None,
    activation: Any = ActivationType.Silu,
    quant_type: Any = QuantType.No,
    doweight_stage1: bool = False,
    w1_scale: Tensor | None = None,
    w2_scale: Tensor | None = None,
    a1_scale: Tensor | None = None,
    a2_scale: Tensor | None = None,
    block_size_M: int | None = None,
    num_local_tokens: Tensor | None = None,
    moe_sorting_dispatch_policy: int = 0,
    dtype: torch.dtype | None = None,
    hidden_pad: int = 0,
    intermediate_pad: int = 0,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    splitk: int = 0,
    *,
    shuffled: bool | None = None,
    ops: Ops | None = None,
    **others: Any,
) -> Tensor:
    """Weights are taken to be in shuffle_weight's order, and MXFP4's scales in e8m0_shuffle's, if
    they are marked is_shuffled or `shuffled` says so. The tuning arguments are passed over."""
    for name, value in others.items():
        if name not in _UNUSED:
            raise TypeError(f"fused_moe has no parameter {name}")
        if isinstance(value, Tensor) or getattr(value, "value", value) != _UNUSED[name]:
            raise _refuse(f"this {name}")
    for is_asked, what in [
        (doweight_stage1, "doweight_stage1"),
        (a1_scale is not None or a2_scale is not None, "a1_scale or a2_scale; it finds its own"),
        (num_local_tokens is not None, "num_local_tokens; give padding an id of -1"),
        (dtype not in (None, hidden_states.dtype), "a dtype other than that of hidden_states"),
        (hidden_pad or intermediate_pad, "hidden_pad or intermediate_pad"),
    ]:
        if is_asked:
            raise _refuse(what)
    activation, quant = _member(ActivationType, activation), _QUANTS[_member(QuantType, quant_type)]
    if quant == "fp8_row" and w1.dtype == torch.int8:
        quant = "int8"
    is_shuffled = _is_shuffled(w1, w2, quant, activation, shuffled)
    options: dict[str, Any] = {"w_layout": "shuffled" if is_shuffled else "nk"}
    if quant == "mxfp4":
        if w1.itemsize != 1 or "float8" in str(w1.dtype) or w1_scale is None or w2_scale is None:
            raise _refuse("per_1x32 with anything but MXFP4 weights and their scales")
        w1, w2, w1_scale, w2_scale = (t.view(torch.uint8) for t in (w1, w2, w1_scale, w2_scale))
        if is_shuffled:
            options["scale_layout"] = "shuffled"
            w1_scale, w2_scale = w1_scale.flatten(0, -2), w2_scale.flatten(0, -2)
        else:
            w1_scale, w2_scale = w1_scale.view(*w1.shape[:2], -1), w2_scale.view(*w2.shape[:2], -1)
        # AITER leaves the activations in 16 bits for Swiglu, and otherwise rounds their scales up.
        quant = "mxfp4_weights" if activation == ActivationType.Swiglu else quant
        options["scale_rounding"] = "pow2" if quant == "mxfp4" else "none"
    elif quant == "fp8_block" and w1_scale is not None and w2_scale is not None:
        w1_scale = w1_scale.view(len(w1), -(-w1.shape[1] // 128), -1)
        w2_scale = w2_scale.view(len(w2), -(-w2.shape[1] // 128), -1)
    biases = [None if bias is None else bias.to(hidden_states.dtype) for bias in (bias1, bias2)]
    y: Tensor = (ops or current()).moe(
        hidden_states,
        w1,
        w2,
        topk_ids.int(),
        topk_weight.float(),
        w1_scale,
        w2_scale,
        None if expert_mask is None else expert_mask.int(),
        *biases,
        quant=quant,
        activation=activation.name.lower(),
        **options,
    )
    return y
