"""generate()'s decode steps as replays of a graph, where transformers would compile them.

A model's Python takes longer than its kernels, so faster kernels alone would gain nothing.
"""

import copy
import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from transformers.cache_utils import StaticCache, StaticLayer

FEWEST_STEPS = 8  # that repay a capture
CACHE_SHARE = 0.25  # of the GPU's free memory, past which a cache grows as it is filled


def _has_hooks(model: Any) -> bool:
    return any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())


def _is_replayable(cache: Any) -> bool:
    """Other kinds of layer keep a length in Python, which a replay would leave behind."""
    return type(cache) is StaticCache and all(type(layer) is StaticLayer for layer in cache.layers)


def _waits_for_gpu(step: Callable[[], Any]) -> tuple[Any, bool]:
    """Also gives the step's result. One that waits has Python that depends on its tensors."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            result = step()
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    return result, any("called a synchronizing" in str(each.message) for each in caught)


def _captured(step: Callable[[], Any], device: torch.device) -> tuple[Any, Callable[[], None]]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream(device)):
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            result = step()
        finally:
            graph.capture_end()
    return result, graph.replay


class DecodeSteps:
    """Of one call of generate(). The first runs as usual, and the second is captured."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._form: object = None  # of the inputs, once a step has shown that it can be captured
        self._is_first = True
        self._buffers: list[Any] = []
        self._outputs: Any = None
        self._replay: Callable[[], None] | None = None

    def __call__(self, **inputs: Any) -> Any:
        values, layout = pytree.tree_flatten(inputs)
        form = layout, [(v.shape, v.dtype) if isinstance(v, Tensor) else v for v in values]
        if self._is_first:
            self._is_first = False
            return self._try_out(inputs, form)
        if form != self._form:
            return self._model(**inputs)
        if self._replay is None:
            self._buffers = [_buffer_like(value) for value in values]
            step = functools.partial(self._model, **pytree.tree_unflatten(self._buffers, layout))
            self._outputs, self._replay = _captured(step, self._model.device)
        for buffer, value in zip(self._buffers, values, strict=True):
            if isinstance(value, Tensor):
                buffer.copy_(value)
        self._replay()
        return self._outputs

    def _try_out(self, inputs: dict[str, Any], form: object) -> Any:
        keeps_outputs = any(value for name, value in inputs.items() if name.startswith("output_"))
        is_decode = getattr(inputs.get("input_ids"), "shape", ())[1:] == (1,)
        if (
            keeps_outputs
            or not is_decode
            or not _is_replayable(inputs.get("cache"))
            or _has_hooks(self._model)
        ):
            return self._model(**inputs)
        outputs, waits = _waits_for_gpu(functools.partial(self._model, **inputs))
        self._form = None if waits else form
        return outputs


def _buffer_like(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    buffer = value.clone()
    vars(buffer)["visible_keys"] = {}  # if it is a mask, the graph works them out once
    return buffer


def _compiled_call(model: Any, compile_config: Any) -> Any:
    if compile_config is not None:
        return type(model).get_compiled_call(model, compile_config)
    return DecodeSteps(model)


def _cache_bytes(model: Any, tokens: int) -> int:
    config = model.config.get_text_config(decoder=True)
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return int(2 * tokens * config.num_hidden_layers * heads * size * model.dtype.itemsize)


def _prepare_cache(
    model: Any, settings: Any, inputs: dict[str, Any], mode: Any, batch: int, length: int
) -> Any:
    """A static cache, where the caller chose none and will not see it."""
    prompt = getattr(inputs.get("attention_mask"), "shape", [0])[-1]
    if (
        mode.value in ("greedy_search", "sample")
        and settings.cache_implementation is None
        and inputs.get("cache") is None
        and not (
            settings.return_dict_in_generate or settings.is_assistant or settings.disable_compile
        )
        and torch.get_default_device().type == "cpu"  # transformers' static path fails otherwise
        and length - prompt >= FEWEST_STEPS
        and _is_replayable(StaticCache(model.config.get_text_config(decoder=True), length))
        and _cache_bytes(model, batch * settings.num_return_sequences * length)
        < CACHE_SHARE * torch.cuda.mem_get_info(model.device)[0]
    ):
        settings = copy.copy(settings)
        settings.cache_implementation = "static"
        model._previous_max_cache_length = 0  # or else no cache is ever shorter than an earlier one
    return type(model)._prepare_cache_for_generation(model, settings, inputs, mode, batch, length)


def use_graphs(model: Any) -> None:
    """For a decoder that is all on one GPU."""
    devices = {parameter.device for parameter in model.parameters()}
    is_decoder = model.can_generate() and not model.config.is_encoder_decoder
    if is_decoder and model._can_compile_fullgraph and [d.type for d in devices] == ["cuda"]:
        model.get_compiled_call = functools.partial(_compiled_call, model)
        model._prepare_cache_for_generation = functools.partial(_prepare_cache, model)
