"""Times the GPU vendor's libraries, and AITER if it is installed, for `pyhip-aot report`.

    time_peers.py OUTPUT DEVICE TARGET OP...

OUTPUT is JSON: for each problem, each peer's microseconds. Like the tool's own timings, these are
of a graph of calls on enough copies of the operands to keep the caches cold.
"""

import functools
import importlib
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

Call = Callable[[], object]
Shape = tuple[int, int, int]

PRODUCTS = [(1, 4096, 4096), (16, 6144, 7168), (256, 6144, 4096), (4096, 7168, 4096)]
MXFP4_PRODUCTS = [
    (4, 2880, 512),
    (16, 2112, 7168),
    (64, 7168, 2048),
    (256, 3072, 1536),
    (4096, 4096, 4096),
]
COLD_BYTES = 1 << 30  # four times the largest cache
MOST_COPIES = 256
REPLAYS = 9


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def scales(*shape: int) -> torch.Tensor:
    return torch.rand(shape, device="cuda") + 0.5


def aiter(module: str = "") -> Any:
    return importlib.import_module(f"aiter{module}")


def shuffled(weights: torch.Tensor) -> Any:
    return aiter(".ops.shuffle").shuffle_weight(weights, layout=(16, 16))


def torch_bf16(m: int, n: int, k: int) -> Call:
    return functools.partial(torch.nn.functional.linear, normal(m, k), normal(n, k))


def aiter_bf16(m: int, n: int, k: int) -> Call:
    return functools.partial(aiter(".tuned_gemm").tgemm.mm, normal(m, k), normal(n, k))


def torch_fp8_rows(fp8: torch.dtype, m: int, n: int, k: int) -> Call:
    operands = normal(m, k).to(fp8), normal(n, k).to(fp8).T, scales(m, 1), scales(1, n)
    return functools.partial(torch._scaled_mm, *operands, out_dtype=torch.bfloat16)


def aiter_fp8_rows(fp8: torch.dtype, m: int, n: int, k: int) -> Call:
    operands = normal(m, k).to(fp8), shuffled(normal(n, k).to(fp8)), scales(m, 1), scales(n, 1)
    return functools.partial(aiter().gemm_a8w8_bpreshuffle, *operands)


def aiter_fp8_blocks(fp8: torch.dtype, m: int, n: int, k: int) -> Call:
    codes = normal(m, k).to(fp8), normal(n, k).to(fp8)
    block_scales = scales(m, k // 128), scales(n // 128, k // 128)
    return functools.partial(aiter().gemm_a8w8_blockscale, *codes, *block_scales)


def aiter_mxfp4(m: int, n: int, k: int) -> Call:
    """With the quantising of `a`, which our time includes too."""
    quantise = aiter().get_triton_quant(aiter().QuantType.per_1x32)
    a, (codes, b_scales) = normal(m, k), quantise(normal(n, k), shuffle=True)
    b, product = shuffled(codes), aiter().gemm_a4w4

    def call() -> object:
        a_codes, a_scales = quantise(a, shuffle=True)
        return product(a_codes, b, a_scales, b_scales, bpreshuffle=True)

    return call


def contests(target: str) -> Iterator[tuple[str, str, Shape, str, Callable[..., Call]]]:
    """Each as an op, its options, a shape, a peer, and what makes that peer's call."""
    is_amd = target.startswith("gfx")
    library = "hipBLASLt" if is_amd else "cuBLASLt"
    fp8 = "e4m3fnuz" if target == "gfx942" else "e4m3fn"
    dtype = getattr(torch, f"float8_{fp8}")
    for shape in PRODUCTS:
        yield "gemm", "", shape, library, torch_bf16
        rows, blocks = (f" dtype={fp8} scaling={scaling}" for scaling in ("row", "block"))
        yield "gemm_fp8", rows, shape, library, functools.partial(torch_fp8_rows, dtype)
        if is_amd:
            yield "gemm", "", shape, "AITER", aiter_bf16
            yield "gemm_fp8", rows, shape, "AITER", functools.partial(aiter_fp8_rows, dtype)
            yield "gemm_fp8", blocks, shape, "AITER", functools.partial(aiter_fp8_blocks, dtype)
    for shape in MXFP4_PRODUCTS if target == "gfx950" else []:
        yield "gemm_mxfp4", "", shape, "AITER", aiter_mxfp4


def microseconds(make_call: Callable[..., Call], shape: Shape) -> float:
    before = torch.cuda.memory_allocated()
    calls = [make_call(*shape)]
    while len(calls) < MOST_COPIES and torch.cuda.memory_allocated() - before < COLD_BYTES:
        calls.append(make_call(*shape))
    calls[0]()  # may compile
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in calls:
            call()
    times = []
    for _ in range(REPLAYS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(1000 * float(start.elapsed_time(end)) / len(calls))
    return statistics.median(times)


def main() -> None:
    output, device, target, *ops = sys.argv[1:]
    torch.cuda.set_device(int(device.partition(":")[2] or 0))
    torch.backends.cuda.preferred_blas_library("cublaslt")  # hipBLASLt, on ROCm
    times: dict[str, dict[str, float]] = {}
    failures = set()
    for op, options, (m, n, k), peer, make_call in contests(target):
        if op not in ops:
            continue
        try:
            found = microseconds(make_call, (m, n, k))
        except Exception as error:  # it is not installed, or has no kernel for this GPU
            failures.add(f"{peer} did not run {op}: {error}")
            continue
        times.setdefault(f"{op} {m=} {n=} {k=}{options}", {})[peer] = found
        Path(output).write_text(json.dumps(times))
    for failure in sorted(failures):
        print(failure)


if __name__ == "__main__":
    main()
