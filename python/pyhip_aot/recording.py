"""Logs the calls that a model makes, for `pyhip-aot db import` and `build`."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from . import eager
from .ops import Ops
from .packages import PathLike
from .torch import current


def _linear(ops: Ops, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> None:
    ops.gemm(input, weight, bias)


def _embedding(ops: Ops, input: Tensor, weight: Tensor, *_: Any, **__: Any) -> None:
    ops.embedding(weight, input.int())


def _rms_norm(ops: Ops, input: Tensor, normalized_shape: list[int], *_: Any, **__: Any) -> None:
    x = input.flatten(-len(normalized_shape))
    ops.rms_norm(x, x.new_empty(x.shape[-1]))


def _layer_norm(ops: Ops, input: Tensor, normalized_shape: list[int], *_: Any, **__: Any) -> None:
    x = input.flatten(-len(normalized_shape))
    ops.layer_norm(x, x.new_empty(x.shape[-1]))


def _attention(
    ops: Ops,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    **_: Any,
) -> None:
    ops.attention(*(t.transpose(-3, -2) for t in (query, key, value)), causal=is_causal)


# PyTorch's functions, and the calls that would take their place.
COUNTERPARTS: dict[Any, Callable[..., None]] = {
    functional.linear: _linear,
    functional.embedding: _embedding,
    functional.rms_norm: _rms_norm,
    functional.layer_norm: _layer_norm,
    functional.scaled_dot_product_attention: _attention,
}


class _Watcher(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, ops: Ops, note: Callable[[str], None]) -> None:
        super().__init__()
        self._ops, self._note = ops, note

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in COUNTERPARTS:

            def hollow(value: Any) -> Any:
                return (
                    torch.empty(value.shape, dtype=value.dtype, device="meta")
                    if isinstance(value, Tensor)
                    else value
                )

            try:
                COUNTERPARTS[function](
                    self._ops, *map(hollow, args), **{k: hollow(v) for k, v in kwargs.items()}
                )
            except (TypeError, ValueError) as fault:
                self._note(f"# {function.__name__} has no op here: {' '.join(str(fault).split())}")
        return function(*args, **kwargs)


@contextlib.contextmanager
def record(path: PathLike) -> Iterator[None]:
    """Adds a line to the file for each call of our ops, and of PyTorch's that they could replace.

    The tensors may be on the meta device. Calls inside a captured graph's replays are not seen.
    """
    with Path(path).open("a", encoding="utf-8") as log:

        def note(line: str) -> None:
            log.write(f"{line}\n")

        eager.listeners.append(note)
        try:
            with _Watcher(current(), note):
                yield
        finally:
            eager.listeners.remove(note)
