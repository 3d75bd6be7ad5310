"""FlashAttention's ragged call, forward only."""

from typing import Any

from torch import Tensor

from .ops import Ops
from .torch import current


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
    *,
    seqused_k: Tensor | None = None,
    out: Tensor | None = None,
    return_softmax_lse: bool = False,
    ops: Ops | None = None,
) -> Any:
    """With a block_table, k and v are a paged cache [pages, page_size, heads, d].

    The last four keywords but `ops` are those of vLLM's copy. The result is always deterministic.
    """
    left, right = window_size
    causal = causal or right == 0
    for is_asked, what in [
        (dropout_p != 0, "dropout_p"),
        (return_attn_probs, "return_attn_probs"),
        (not causal and (left >= 0 or right > 0), "a window_size that is not causal"),
        (alibi_slopes is not None and alibi_slopes.ndim > 1, "alibi_slopes for each sequence"),
        (block_table is not None and not causal, "a block_table without causal=True"),
        (block_table is None and seqused_k is not None, "seqused_k without a block_table"),
    ]:
        if is_asked:
            raise NotImplementedError(f"flash_attn_varlen_func does not take {what}")
    ops = ops or current()
    shared: dict[str, Any] = {
        "cu_seqlens_q": cu_seqlens_q,
        "alibi_slopes": alibi_slopes,
        "out": out,
    }
    shared |= {"scale": softmax_scale, "softcap": softcap, "window_left": max(left, -1)}
    shared |= {"return_lse": return_softmax_lse}
    if block_table is None:
        lengths: dict[str, Any] = {"seqlen_q": max_seqlen_q, "seqlen_k": max_seqlen_k}
        found = ops.attention(
            q, k, v, cu_seqlens_k=cu_seqlens_k, causal=causal, **lengths, **shared
        )
    else:
        keys = seqused_k if seqused_k is not None or cu_seqlens_k is None else cu_seqlens_k.diff()
        found = ops.paged_attention(q, k, v, block_table, keys, q_len=max_seqlen_q, **shared)
    return (found[0], found[1].T) if return_softmax_lse else found
