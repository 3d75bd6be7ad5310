"""Attention, through transformers' AttentionInterface and AttentionMaskInterface."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import sdpa_mask

from ..ops import Ops
from .probes import LeftAlone

NAME = "pyhip_aot"


class Causal(NamedTuple):
    """A mask as the op takes it. The queries are the last of `keys`."""

    keys: int
    window: int | None = None
    key_starts: Tensor | None = None


def _as_causal(
    mask: Tensor, last: Tensor | int, window: int | None, real: Tensor | None
) -> Causal | None:
    """`real` is false for the keys that are padding. What a padding query sees does not matter."""
    queries, keys = mask.shape[-2], int(last)
    if not queries <= keys <= mask.shape[-1]:
        return None
    if mask.is_meta:
        return Causal(keys, window)
    j = torch.arange(mask.shape[-1], device=mask.device)
    p = j[keys - queries : keys, None]
    seen = (j <= p) & (j > p - (window or keys))
    if real is None:
        return Causal(keys, window) if bool((mask == seen).all()) else None
    if real.shape[1] < keys:
        return None
    starts = real.int().argmax(1).int()
    agrees = (mask == (seen & (j >= starts[:, None, None, None]))) | ~real[
        :, None, keys - queries : keys, None
    ]
    return Causal(keys, window, starts) if bool(agrees.all()) else None


def _mask(**given: Any) -> Tensor | None:
    """SDPA's, with what finds its form. That waits for the GPU, so it is not done until needed."""
    if str(given.get("device")) == "meta":
        given["allow_is_causal_skip"] = False  # which would read the padding
    mask: Tensor | None = sdpa_mask(**given)
    if mask is None or torch.compiler.is_compiling():
        return mask
    mask, first, padding = mask.contiguous(), given.get("kv_offset", 0), given.get("attention_mask")
    keys = given.get("q_offset", 0) + (mask.shape[-2] - first)
    real = None if padding is None else padding[:, first:]
    form = functools.partial(_as_causal, mask.detach(), keys, given.get("local_size"), real)
    vars(mask).update(causal_form=functools.cache(form), visible_keys={})
    return mask


def _visible_keys(mask: Tensor, heads: int) -> tuple[Tensor, Tensor]:
    """For each sequence and head: the rows of a dense cache that its query sees, and how many."""
    batch, length = len(mask), mask.shape[-1]
    counts = mask.reshape(batch, length).cumsum(1, dtype=torch.int32)
    ranks = torch.arange(1, length + 1, dtype=torch.int32, device=mask.device).repeat(batch, 1)
    rows = torch.searchsorted(counts, ranks, out_int32=True)
    starts = torch.arange(batch * heads, dtype=torch.int32, device=mask.device) * length
    table = rows[:, None] + starts.view(batch, heads, 1)
    return table.flatten(0, 1), counts[:, -1:].expand(batch, heads).flatten().contiguous()


def _decode(ops: Ops, q: Tensor, k: Tensor, v: Tensor, mask: Tensor, **scalars: Any) -> Tensor:
    """Each key is a page of its own. So any mask is served, and the host need not read it."""
    batch, kv_heads = k.shape[:2]
    tables = getattr(mask, "visible_keys", {})  # a mask made for one step keeps them for its layers
    if kv_heads not in tables:
        tables[kv_heads] = _visible_keys(mask, kv_heads)
    caches = (t.reshape(-1, 1, 1, t.shape[3]) for t in (k, v))
    queries = q.reshape(batch * kv_heads, -1, q.shape[3])
    result: Tensor = ops.paged_attention(queries, *caches, *tables[kv_heads], **scalars)
    return result.view(batch, 1, -1, v.shape[3])


def _in_pytorch(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    scale: float,
    softcap: float,
    sinks: Tensor | None,
) -> Tensor:
    """For a mask or a head size that the op does not take."""
    k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], 1) for t in (k, v))
    scores = (q @ k.mT).float() * scale
    if softcap:
        scores = softcap * (scores / softcap).tanh()
    if mask is not None:
        is_bool = mask.dtype == torch.bool
        scores = (
            scores.masked_fill(~mask, torch.finfo(scores.dtype).min) if is_bool else scores + mask
        )
    if sinks is not None:
        scores = torch.cat([scores, sinks.float()[:, None, None].expand(*scores.shape[:3], 1)], -1)
    return (scores.softmax(-1)[..., : k.shape[2]].to(v.dtype) @ v).transpose(1, 2).contiguous()


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    is_causal: bool | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    if dropout or others.get("position_bias") is not None:
        raise NotImplementedError(
            "pyhip_aot's attention has no dropout and no position_bias; call model.eval()"
        )
    queries, keys = query.shape[2], key.shape[2]
    scale = query.shape[3] ** -0.5 if scaling is None else scaling
    causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    ops, mask = module._pyhip_aot_ops, attention_mask
    fits = all(t.shape[3] % 8 == 0 and 16 <= t.shape[3] <= 512 for t in (query, value))
    is_decode = mask is not None and (mask.dtype, mask.shape) == (
        torch.bool,
        (len(key), 1, 1, keys),
    )
    if fits and is_decode and queries == 1 and s_aux is None and not torch.compiler.is_compiling():
        return _decode(ops, query, key, value, mask, scale=scale, softcap=softcap), None
    form: Causal | None
    if mask is None:
        # As for SDPA, several causal queries with no mask are the first keys.
        form = Causal(min(queries, keys) if causal and queries > 1 else keys)
    else:
        form, causal = getattr(mask, "causal_form", lambda: None)(), True
    if form is None or not fits:
        if mask is None and causal and queries > 1:
            mask = query.new_ones((queries, keys), dtype=torch.bool).tril()
        return _in_pytorch(query, key, value, mask, scale, softcap or 0, s_aux), None
    result = ops.attention(
        query.transpose(1, 2),
        *(t[:, :, : form.keys].transpose(1, 2) for t in (key, value)),
        sinks=None if s_aux is None else s_aux.float(),
        key_starts=form.key_starts,
        causal=causal,
        window_left=(form.window or 0) - 1,
        scale=scale,
        softcap=softcap,
    )
    return result, None


AttentionInterface.register(NAME, _attention)
AttentionMaskInterface.register(NAME, _mask)


def mover(model: Any, ops: Ops) -> Callable[[Any, Ops], bool]:
    """Switches the whole model, and gives what says of a module whether it was moved."""
    reason = None
    if model.dtype not in (torch.bfloat16, torch.float16):
        reason = f"the model is {model.dtype}"
    else:
        model.set_attn_implementation(NAME)

    def move(module: Any, ops: Ops) -> bool:
        if not type(module).__name__.endswith("Attention"):
            return False
        if getattr(getattr(module, "config", None), "_attn_implementation", None) != NAME:
            raise LeftAlone(reason or "it does not use transformers' AttentionInterface")
        return True

    for module in model.modules():
        module._pyhip_aot_ops = ops
    return move
