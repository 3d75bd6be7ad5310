"""One shape: checks the package and its peers, then times them in turns."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch

from . import reference, timing, triton_mxfp4
from .cublaslt import CublasLt
from .package import Package
from .suites import Shape, Suite


class Result(NamedTuple):
    shape: Shape
    config: str
    match: str
    least_bytes: int  # each tensor once
    microseconds: float
    peers: dict[str, float]


def _peer_graphs(
    name: str,
    launches: Sequence[timing.Launch],
    inputs: Sequence[torch.Tensor],
    output: torch.Tensor,
    product: reference.Product,
) -> list[timing.Graph]:
    sets = timing.rotation(inputs, output)
    check = functools.partial(product.require_similar, who=name)
    return timing.finalists([timing.Graph(launch, sets, check) for launch in launches])


def run(package: Package, cublaslt: CublasLt, suite: Suite, shape: Shape) -> Result:
    m, n, k = shape
    a, b = (torch.randn(rows, k, device="cuda").to(suite.dtype) for rows in (m, n))
    c = torch.empty(m, n, dtype=suite.dtype, device="cuda")
    problem = f"m={m} n={n} k={k}" + (" dtype=fp16" if suite.dtype == torch.float16 else "")
    kernel = package.select(suite.op, problem)

    peers = {}
    if suite.op == "gemm_mxfp4":
        inputs = [a, *reference.quantise(b)]
        b = reference.decode(*inputs[1:]).to(suite.dtype)
        unquantised = reference.Product(a, b)
        expected = reference.Product(reference.decode(*reference.quantise(a)), b)
        launches = triton_mxfp4.candidates(m, k)
        peers["Triton"] = _peer_graphs("Triton", launches, inputs, c, unquantised)
    else:
        inputs = [a, b]
        expected = unquantised = reference.Product(a, b)
    launches = cublaslt.candidates(m, n, k, suite.dtype)
    peers["cuBLASLt"] = _peer_graphs("cuBLASLt", launches, [a, b], c, unquantised)

    check = functools.partial(expected.require_close, who=f"{kernel.config} on {problem}")
    ours = timing.Graph(kernel, timing.rotation(inputs, c), check)
    graphs = [ours, *(graph for finalists in peers.values() for graph in finalists)]
    times = dict(zip(graphs, timing.in_turns(graphs), strict=True))
    return Result(
        shape,
        kernel.config,
        kernel.match,
        sum(tensor.nbytes for tensor in (*inputs, c)),
        times[ours],
        {name: min(times[graph] for graph in finalists) for name, finalists in peers.items()},
    )
