"""An attention back end: a step's decodes and prompts are one call of paged_attention."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from vllm.logger import init_logger
from vllm.platforms import current_platform
from vllm.v1.attention import backend
from vllm.v1.attention.backends.registry import register_backend
from vllm.v1.kv_cache_layout import KVCacheLayout

from .kernels import ops

NAME = "PYHIP_AOT"
logger = init_logger(f"vllm.{__name__}")


class Step(NamedTuple):
    tokens: int
    most_queries: int
    query_starts: Tensor
    lengths: Tensor
    page_table: Tensor


class StepBuilder(backend.AttentionMetadataBuilder):  # type: ignore[misc]
    # The kernels share out their work on the device, so one graph serves any mix of sequences.
    _cudagraph_support = backend.AttentionCGSupport.ALWAYS

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)

    def build(
        self, common_prefix_len: int, common_attn_metadata: Any, fast_build: bool = False
    ) -> Step:
        given = common_attn_metadata
        if given.causal is not True:
            raise NotImplementedError(
                f"{NAME} attention is causal; choose another --attention-backend"
            )
        sequences = len(given.seq_lens)
        return Step(
            given.num_actual_tokens,
            given.max_query_len,
            given.query_start_loc[: sequences + 1],
            given.seq_lens,
            given.block_table_tensor[:sequences],
        )


class Attention(backend.AttentionImpl):  # type: ignore[misc]
    def __init__(
        self,
        num_heads: int,
        head_size: int,
        scale: float,
        num_kv_heads: int,
        alibi_slopes: list[float] | None,
        sliding_window: int | None,
        kv_cache_dtype: str,
        logits_soft_cap: float | None = None,
        attn_type: str = backend.AttentionType.DECODER,
        kv_sharing_target_layer_name: str | None = None,
        sinks: Tensor | None = None,
    ) -> None:
        self.num_heads, self.num_kv_heads, self.head_size = num_heads, num_kv_heads, head_size
        self.scale, self.kv_cache_dtype, self.sinks = float(scale), kv_cache_dtype, sinks
        self.logits_soft_cap = logits_soft_cap or 0.0
        self.sliding_window = (-1, -1) if sliding_window is None else (sliding_window - 1, 0)
        self.alibi_slopes = None
        if alibi_slopes is not None:
            self.alibi_slopes = torch.tensor(alibi_slopes, dtype=torch.float32)

    def _cache(self, layer: Any, kv_cache: Tensor) -> dict[str, Tensor]:
        """vLLM's is [page, head, slot, k's channels and then v's]."""
        scales = {}
        if self.kv_cache_dtype.startswith("fp8"):
            kv_cache = kv_cache.view(current_platform.fp8_dtype())
            scales = {"k_scale": layer._k_scale, "v_scale": layer._v_scale}
        keys, values = kv_cache.transpose(1, 2).split(self.head_size, -1)
        return {"k_cache": keys, "v_cache": values, **scales}

    def do_kv_cache_update(
        self, layer: Any, key: Tensor, value: Tensor, kv_cache: Tensor, slot_mapping: Tensor
    ) -> None:
        # vLLM has rotated the keys already. The op wants a head of q too, which is thrown away.
        rows = torch.cat([key[:, :1], key, value], 1)[: len(slot_mapping)].flatten(1)
        no_angles = rows.new_empty((0, 0), dtype=torch.float32)
        cache = self._cache(layer, kv_cache)
        ops.rope_cache(
            rows, cos_sin=no_angles, slots=slot_mapping, rotary_dim=0, kv_layout="nhd", **cache
        )

    def forward(
        self,
        layer: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        kv_cache: Tensor,
        attn_metadata: Step | None,
        output: Tensor,
        output_scale: Tensor | None = None,
        output_block_scale: Tensor | None = None,
    ) -> Tensor:
        if output_scale is not None or output_block_scale is not None:
            raise NotImplementedError(f"{NAME} attention does not quantise its output")
        if attn_metadata is None:  # vLLM is measuring its memory
            return output.zero_()
        step = attn_metadata
        ops.paged_attention(
            query[: step.tokens],
            **self._cache(layer, kv_cache),
            page_table=step.page_table,
            seq_lens=step.lengths,
            cu_seqlens_q=step.query_starts,
            sinks=None if self.sinks is None else self.sinks.detach().float(),
            alibi_slopes=self.alibi_slopes,
            out=output[: step.tokens],
            kv_layout="nhd",
            q_len=step.most_queries,
            window_left=self.sliding_window[0],
            scale=self.scale,
            softcap=self.logits_soft_cap,
        )
        return output


class Backend(backend.AttentionBackend):  # type: ignore[misc]
    supported_kv_cache_dtypes = ["auto", "fp8", "fp8_e4m3"]
    forward_includes_kv_cache_update = False

    @staticmethod
    def get_name() -> str:
        return NAME

    @staticmethod
    def get_impl_cls() -> type:
        return Attention

    @staticmethod
    def get_builder_cls() -> type:
        return StepBuilder

    @staticmethod
    def get_supported_kernel_block_sizes(kv_cache_spec: Any = None) -> list[int]:
        return [16 << doublings for doublings in range(8)]

    @classmethod
    def get_supported_head_sizes(cls) -> list[int]:
        return list(range(16, 513, 8))

    @classmethod
    def supported_kv_cache_layouts(cls) -> tuple[Any, ...]:
        return tuple(layout for layout in KVCacheLayout if layout.is_block_compact)

    @classmethod
    def supports_sink(cls) -> bool:
        return True

    @classmethod
    def supports_sliding_window(cls) -> bool:
        return True


def register() -> None:
    """vLLM has no hook for its default back end, so its platform's choice is wrapped."""
    path = f"{__name__}.{Backend.__name__}"
    register_backend(NAME, path)
    their_choice = current_platform.get_attn_backend_cls

    def choose(selected_backend: Any, attn_selector_config: Any, **others: Any) -> Any:
        if selected_backend is None:
            layer = attn_selector_config._asdict()
            obstacles = Backend.validate_configuration(device_capability=None, **layer)
            if not obstacles:
                return path
            logger.info_once("pyhip_aot leaves attention alone: %s", "; ".join(obstacles))
        return their_choice(selected_backend, attn_selector_config, **others)

    type(current_platform).get_attn_backend_cls = staticmethod(choose)
