"""Finds out what a module computes by trying it, since names and classes do not say."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional

Name = TypeVar("Name")


class LeftAlone(Exception):
    """Why a module stays as it is."""


# Of a gate and an up projection, by the ops' names.
GATES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "silu": lambda gate, up: functional.silu(gate) * up,
    "gelu": lambda gate, up: functional.gelu(gate) * up,
    "gelu_tanh": lambda gate, up: functional.gelu(gate, approximate="tanh") * up,
    "relu2": lambda gate, up: gate.relu().square() * up,
    "swiglu": lambda gate, up: (
        gate.clamp(max=7) * (1.702 * gate.clamp(max=7)).sigmoid() * (up.clamp(-7, 7) + 1)
    ),
}


def trial_numbers(*shape: int, seed: int = 0) -> Tensor:
    """Of many sizes, so that a clamp shows."""
    generator = torch.Generator().manual_seed(seed)
    normal = torch.randn((2, *shape), generator=generator, dtype=torch.float32, device="cpu")
    return normal[0] * (2 * normal[1]).exp()


def which(theirs: Callable[[], Tensor], known: Mapping[Name, Tensor], what: str) -> Name:
    try:
        found = theirs()
    except Exception as error:
        raise LeftAlone(f"its {what} could not be tried ({type(error).__name__})") from None
    for name, expected in known.items():
        if found.shape == expected.shape and torch.allclose(
            found.float(), expected, rtol=1e-5, atol=1e-5
        ):
            return name
    raise LeftAlone(f"no op has its {what}")


def which_activation(theirs: Callable[[], Tensor], gate: Tensor, up: Tensor) -> str:
    known = {name: function(gate, up) for name, function in GATES.items()}
    return which(theirs, known, "activation")


def require_16_bits(weight: Tensor) -> None:
    if type(weight) not in (Tensor, torch.nn.Parameter):
        raise LeftAlone(f"its weights are a {type(weight).__name__}")
    if weight.dtype not in (torch.bfloat16, torch.float16):
        raise LeftAlone(f"its weights are {weight.dtype}")
