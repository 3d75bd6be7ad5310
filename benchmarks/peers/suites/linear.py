"""gemm with its options, beside the call that a PyTorch model would make."""

import functools
from collections.abc import Callable

import torch
from torch.nn import functional

from ..bench import Bench, Suite
from ..contest import Contest, Entrant
from ..reference import Expected
from ..report import Result
from ..timing import Tensors
from .attention import DTYPES
from .gemm import shuffled

ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "none": lambda x: x,
    "relu": functional.relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
}
STEEPEST = 1.13  # of their slopes


def _in_torch(options: dict[str, str], t: Tensors) -> torch.Tensor:
    a, b, activation = t["a"], t["b"], options.get("activation", "none")
    if "batch" in options:
        return a @ b.mT
    if "out_dtype" in options:
        return torch.mm(a, b.T, out_dtype=torch.float32)
    if "bias" in t and activation in ("relu", "gelu_tanh"):  # which cuBLASLt fuses
        return torch._addmm_activation(t["bias"], a, b.T, use_gelu=activation != "relu")
    return ACTIVATIONS[activation](functional.linear(a, b, t.get("bias")))


def linear(bench: Bench, m: int, n: int, k: int, words: str) -> Result:
    """A batch, or an f32 result, has no bias and no activation."""
    options = dict(word.split("=") for word in words.split())
    normal = functools.partial(bench.normal, dtype=DTYPES[options.get("dtype", "bf16")])
    batch = [int(options["batch"])] if "batch" in options else []
    a, b = normal(*batch, m, k), normal(*batch, n, k, deviation=k**-0.5)
    bias = {"bias": normal(n)} if "bias" in options else {}
    added = bias["bias"].double() if bias else torch.zeros(n, device=bench.device)
    exact = ACTIVATIONS[options.get("activation", "none")](a.double() @ b.double().mT + added)
    all_positive = a.double().abs() @ b.double().abs().mT + added.abs()
    expected = Expected(exact, all_positive * (STEEPEST if "activation" in options else 1))

    layout = options.get("b_layout", "nk")
    stored = {"nk": lambda: b, "kn": b.mT.contiguous, "shuffled": lambda: shuffled(b)}[layout]()
    theirs = {"a": a, "b": stored.mT if layout == "kn" else b} | bias
    peer = Entrant([functools.partial(_in_torch, options)], theirs, expected.require_similar)
    kernel = bench.package.select("gemm", f"{m=} {n=} {k=} {words}")
    contest = Contest(bench, kernel, {"a": a, "b": stored} | bias, expected, 2 * a.numel() * n)
    return contest.against({"F.linear": lambda: peer})


_OPTIONS = ("", "bias=1", "dtype=fp16", "batch_invariant=1", "b_layout=shuffled")
_SHAPES = (
    (7, 4608, 3584),
    (100, 4608, 3584),
    (333, 8192, 5376),
    (1500, 4608, 3584),
    (6000, 3456, 1152),
)

SUITES = {
    "options": Suite(
        "gemm",
        "m, n, k, options",
        linear,
        [(*shape, words) for shape in _SHAPES for words in _OPTIONS],
        [(5, 32, 64, "bias=1 activation=silu b_layout=shuffled"), (5, 32, 64, "b_layout=kn")],
    )
}
