"""RMS norms, as a provider of vLLM's IR ops. Its fusions then still see them."""

from typing import Any

from torch import Tensor
from vllm import ir
from vllm.platforms import current_platform

from .kernels import ops

PROVIDER = "pyhip_aot"


def _takes(
    x: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None
) -> bool:
    if weight is None or variance_size is not None:
        return False
    return bool((weight.dtype, weight.shape) == (x.dtype, x.shape[-1:]))


def _takes_residual(
    x: Tensor,
    x_residual: Tensor,
    weight: Tensor | None,
    epsilon: float,
    variance_size: int | None = None,
) -> bool:
    return x_residual.dtype == x.dtype and _takes(x, weight, epsilon, variance_size)


def _norm(
    x: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None
) -> Tensor:
    normed: Tensor = ops.rms_norm(x, weight, eps=epsilon)
    return normed


def _add_and_norm(
    x: Tensor,
    x_residual: Tensor,
    weight: Tensor | None,
    epsilon: float,
    variance_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    normed, total = ops.rms_norm(x, weight, x_residual, eps=epsilon)
    return normed, total


def register() -> None:
    ir.ops.rms_norm.register_impl(PROVIDER, supports_args=_takes)(_norm)
    ir.ops.fused_add_rms_norm.register_impl(PROVIDER, supports_args=_takes_residual)(_add_and_norm)
    their_order = current_platform.get_default_ir_op_priority

    def order(vllm_config: Any) -> Any:
        providers = their_order(vllm_config)
        providers.rms_norm = [PROVIDER, *providers.rms_norm]
        providers.fused_add_rms_norm = [PROVIDER, *providers.fused_add_rms_norm]
        return providers

    type(current_platform).get_default_ir_op_priority = staticmethod(order)
