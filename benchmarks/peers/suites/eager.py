"""What an eager call costs the host, beside the PyTorch op that does the same.

The tensors are small, so that the GPU keeps up and never makes the host wait.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import pyhip_aot

from ..bench import Bench, Suite
from ..report import OURS, Result
from ..timing import ROUNDS

CALLS = 200
Call = Callable[[], Tensor]


def _pairs(bench: Bench, ops: Any) -> dict[str, tuple[Call, Call]]:
    x, weight, row = bench.normal(2, 8, 256), bench.normal(256, 256), bench.normal(256)
    q, ids = bench.normal(1, 16, 4, 64), bench.integers(3, 1, 4)
    heads_first = q.transpose(1, 2)
    return {
        "gemm": (lambda: ops.gemm(x, weight), lambda: functional.linear(x, weight)),
        "gemm with a bias": (
            lambda: ops.gemm(x, weight, row),
            lambda: functional.linear(x, weight, row),
        ),
        "rms_norm": (
            lambda: ops.rms_norm(x, row, eps=1e-6),
            lambda: functional.rms_norm(x, [256], row, 1e-6),
        ),
        "layer_norm": (
            lambda: ops.layer_norm(x, row, row),
            lambda: functional.layer_norm(x, [256], row, row),
        ),
        "softmax": (lambda: ops.softmax(x), lambda: torch.softmax(x, -1)),
        "embedding": (
            lambda: ops.embedding(weight, ids),
            lambda: functional.embedding(ids, weight),
        ),
        "attention": (
            lambda: ops.attention(q, q, q),
            lambda: functional.scaled_dot_product_attention(heads_first, heads_first, heads_first),
        ),
    }


def _microseconds(call: Call) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return 1e6 * (time.perf_counter() - start) / CALLS


def host_cost(bench: Bench, name: str) -> Result:
    ops = pyhip_aot.torch.load(bench.settings.package, simulate=bench.settings.simulate)
    calls = dict(zip((OURS, "PyTorch"), _pairs(bench, ops)[name], strict=True))
    ours, theirs = (call().float() for call in calls.values())
    theirs = theirs.transpose(1, 2) if name == "attention" else theirs
    if not (ours - theirs).norm() < 0.01 * theirs.norm():
        raise ArithmeticError("the results differ")
    result = Result(checked=list(calls))
    if bench.on_gpu:
        rounds = [[_microseconds(call) for call in calls.values()] for _ in range(ROUNDS)]
        result.microseconds = dict(
            zip(calls, map(statistics.median, zip(*rounds, strict=True)), strict=True)
        )
    return result


_NAMES = ("gemm", "gemm with a bias", "rms_norm", "layer_norm", "softmax", "embedding", "attention")
_PROBLEMS = [(name,) for name in _NAMES]
SUITES = {"eager": Suite("pyhip_aot.torch", "call", host_cost, _PROBLEMS, _PROBLEMS)}
