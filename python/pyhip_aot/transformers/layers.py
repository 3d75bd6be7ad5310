"""Linear layers, norms and gated MLPs. Each gets a new forward, and keeps all else."""

import copy
import functools
from typing import Any

import torch
from torch import Tensor, nn

from ..ops import Ops
from .probes import LeftAlone, require_16_bits, trial_numbers, which, which_activation


def _replace_forward(module: nn.Module, forward: Any, *settings: Any) -> bool:
    if "forward" in vars(module) and getattr(module.forward, "func", None) is not forward:
        raise LeftAlone("something else has replaced its forward")
    module.forward = functools.partial(forward, module, *settings)
    return True


def _linear(module: nn.Linear, ops: Ops, x: Tensor) -> Any:
    return ops.gemm(x, module.weight, module.bias)


def move_linear(module: nn.Module, ops: Ops) -> bool:
    if type(module) is not nn.Linear:
        return False
    require_16_bits(module.weight)
    return _replace_forward(module, _linear, ops)


def _rms_norm(module: Any, ops: Ops, eps: float, gemma: int, x: Tensor) -> Any:
    if x.dtype != module.weight.dtype:
        return type(module).forward(module, x)
    return ops.rms_norm(x, module.weight, eps=eps, gemma=gemma)


def _layer_norm(module: nn.LayerNorm, ops: Ops, x: Tensor) -> Any:
    return ops.layer_norm(x, module.weight, module.bias, eps=module.eps)


def move_norm(module: Any, ops: Ops) -> bool:
    weight = getattr(module, "weight", None)
    if "Norm" not in type(module).__name__ or weight is None or weight.ndim != 1:
        return False
    require_16_bits(weight)
    if type(module) is nn.LayerNorm:
        return _replace_forward(module, _layer_norm, ops)
    eps = getattr(module, "variance_epsilon", getattr(module, "eps", None)) or 0.0
    x = trial_numbers(2, len(weight)) * torch.tensor([[1], [1e-4]], device="cpu")
    gains = trial_numbers(len(weight), seed=1).clamp(-2, 2)
    normed = x * (x.square().mean(-1, keepdim=True) + eps).rsqrt()
    stand_in = copy.copy(module)
    stand_in._parameters = module._parameters | {"weight": gains}
    forms = {0: normed * gains, 1: normed * (1 + gains)}
    gemma = which(lambda: type(module).forward(stand_in, x), forms, "formula")
    return _replace_forward(module, _rms_norm, ops, eps, gemma)


def _mlp(module: Any, ops: Ops, activation: str, x: Tensor) -> Any:
    width = module.gate_proj.out_features
    both = x.new_empty((*x.shape[:-1], 2 * width))
    ops.gemm(x, module.gate_proj.weight, module.gate_proj.bias, out=both[..., :width])
    ops.gemm(x, module.up_proj.weight, module.up_proj.bias, out=both[..., width:])
    return module.down_proj(ops.act_mul(both, activation=activation))


def move_mlp(module: Any, ops: Ops) -> bool:
    parts = [getattr(module, name, None) for name in ("gate_proj", "up_proj", "down_proj")]
    if not all(isinstance(part, nn.Module) for part in parts):
        return False
    if any(
        type(part) is not nn.Linear or part._forward_hooks or part._forward_pre_hooks
        for part in parts
    ):
        raise LeftAlone("its projections are not plain linear layers")
    require_16_bits(module.gate_proj.weight)
    gate, up = trial_numbers(2, 1, 512)
    stand_in = copy.copy(module)
    stand_in._modules = module._modules | {
        "gate_proj": lambda _: gate,
        "up_proj": lambda _: up,
        "down_proj": lambda h: h,
    }
    activation = which_activation(lambda: type(module).forward(stand_in, gate), gate, up)
    return _replace_forward(module, _mlp, ops, activation)
