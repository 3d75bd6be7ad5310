"""Unquantised routed experts. vLLM still routes, and moves tokens between GPUs."""

from typing import Any

from torch import Tensor
from vllm.logger import init_logger
from vllm.model_executor.layers.fused_moe import routed_experts
from vllm.model_executor.layers.fused_moe.fused_moe_method_base import FusedMoEMethodBase
from vllm.model_executor.layers.fused_moe.unquantized_fused_moe_method import (
    UnquantizedFusedMoEMethod,
)

from .kernels import DTYPES, ops

ACTIVATIONS = ("silu", "gelu", "gelu_tanh", "relu2")
logger = init_logger(f"vllm.{__name__}")


class ExpertsMethod(UnquantizedFusedMoEMethod):  # type: ignore[misc]
    is_monolithic = False
    supports_expert_substitution = False
    maybe_roundup_sizes = FusedMoEMethodBase.maybe_roundup_sizes

    def __init__(self, moe: Any) -> None:
        FusedMoEMethodBase.__init__(self, moe)  # the parent's would choose one of vLLM's kernels
        self.unquantized_backend = self.experts_cls = None

    def process_weights_after_loading(self, layer: Any) -> None:
        """The weights stay as they were loaded."""

    def apply(self, layer: Any, x: Tensor, topk_weights: Tensor, topk_ids: Tensor, **_: Any) -> Any:
        # The map gives -1 for another GPU's expert, and such a slot adds nothing.
        ids = topk_ids if layer.expert_map is None else layer.expert_map[topk_ids]
        return ops.moe(
            x,
            layer.w13_weight,
            layer.w2_weight,
            ids.int(),
            topk_weights.float(),
            b1=getattr(layer, "w13_bias", None),
            b2=getattr(layer, "w2_bias", None),
            activation=layer.activation.value.removesuffix("_no_mul"),
            gated=layer.activation.is_gated,
        )


def _obstacles(layer: Any) -> list[str]:
    config, activation = layer.moe_config, layer.activation.value
    changes_activation = (layer.swiglu_limit, layer.swiglu_alpha, layer.swiglu_beta) != (None,) * 3
    found = {
        "they are quantised": layer.quant_config is not None,
        f"they are {layer.params_dtype}": layer.params_dtype not in DTYPES,
        f"they use {activation}": activation.removesuffix("_no_mul") not in ACTIVATIONS,
        "their activation is clamped or scaled": changes_activation,
        "the router's weights go on their input": layer.apply_router_weight_on_input,
        "they have LoRA": config.is_lora_enabled,
        "--moe-backend is set": config.moe_backend != "auto",
        "an all-to-all kernel feeds them": config.moe_parallel_config.use_all2all_kernels,
        "they have shared experts among them": layer.expert_map_manager.num_fused_shared_experts
        > 0,
    }
    return [obstacle for obstacle, is_there in found.items() if is_there]


class RoutedExperts(routed_experts.RoutedExperts):  # type: ignore[misc]
    def _get_quant_method(self, prefix: str, quant_config: Any, moe_config: Any) -> Any:
        if obstacles := _obstacles(self):
            logger.info_once("pyhip_aot leaves the experts alone: %s", "; ".join(obstacles))
            return super()._get_quant_method(prefix, quant_config, moe_config)
        return ExpertsMethod(moe_config)


def register() -> None:
    routed_experts.RoutedExperts.register_oot(RoutedExperts)
