"""Unquantised linear layers, as out-of-tree forms of vLLM's own."""

from typing import Any

from torch import Tensor
from vllm.model_executor.layers import linear
from vllm.model_executor.layers import vocab_parallel_embedding as embedding

from .kernels import DTYPES, ops


class _Product:
    def process_weights_after_loading(self, layer: Any) -> None:
        """The weights stay as they were loaded."""

    def apply(self, layer: Any, x: Tensor, bias: Tensor | None = None) -> Any:
        return ops.gemm(x, layer.weight, bias)


class LinearMethod(_Product, linear.UnquantizedLinearMethod):  # type: ignore[misc]
    pass


class HeadMethod(_Product, embedding.UnquantizedEmbeddingMethod):  # type: ignore[misc]
    pass


class _Linear:
    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        for ours in (LinearMethod, HeadMethod):
            if type(self.quant_method) is ours.__bases__[1] and self.weight.dtype in DTYPES:
                self.quant_method = ours()


def register() -> None:
    for layer in (
        linear.ReplicatedLinear,
        linear.ColumnParallelLinear,
        linear.MergedColumnParallelLinear,
        linear.QKVParallelLinear,
        linear.RowParallelLinear,
        embedding.ParallelLMHead,
    ):
        # Under the same name, which some of vLLM's code asks for.
        ours = type(layer.__name__, (_Linear, layer), {"__module__": __name__})
        globals()[layer.__name__] = layer.register_oot(ours)
