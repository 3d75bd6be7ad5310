"""The GEMM family, beside cuBLASLt, Triton and torch._scaled_mm."""

import functools
import importlib
import importlib.util

import torch

from .. import reference
from ..bench import Bench, Suite, Unavailable
from ..contest import Contest, Entrant
from ..report import Result
from ..timing import Tensors


def shuffled(weights: torch.Tensor) -> torch.Tensor:
    cells = weights.view(torch.uint8).unflatten(0, (-1, 16)).unflatten(2, (-1, 16))
    return cells.transpose(1, 2).reshape(len(weights), -1).view(weights.dtype)


def cublaslt(
    bench: Bench, a: torch.Tensor, b: torch.Tensor, product: reference.Expected
) -> Entrant:
    candidates = bench.cublaslt.candidates(len(a), len(b), a.shape[1], a.dtype)
    return Entrant(candidates, {"a": a, "b": b}, product.require_similar)


def plain(bench: Bench, m: int, n: int, k: int, dtype: str = "bf16") -> Result:
    stored = {"bf16": torch.bfloat16, "fp16": torch.float16}[dtype]
    a, b = bench.normal(m, k, dtype=stored), bench.normal(n, k, dtype=stored)
    product = reference.product(a, b)
    kernel = bench.package.select("gemm", f"{m=} {n=} {k=} dtype={dtype}")
    contest = Contest(bench, kernel, {"a": a, "b": b}, product, 2 * m * n * k)
    return contest.against({"cuBLASLt": lambda: cublaslt(bench, a, b, product)})


def mxfp4(bench: Bench, m: int, n: int, k: int) -> Result:
    a = bench.normal(m, k)
    codes, scales = reference.quantise(bench.normal(n, k))
    inputs = {"a": a, "b": codes, "b_scale": scales}
    b = reference.decode(codes, scales).bfloat16()
    unquantised = reference.product(a, b)

    def triton() -> Entrant:
        bench.require_gpu()  # the interpreter has no dot_scaled
        from ..triton_mxfp4 import candidates

        return Entrant(candidates(m, k), inputs, unquantised.require_similar, is_triton=True)

    expected = reference.product(reference.decode(*reference.quantise(a)), b)
    kernel = bench.package.select("gemm_mxfp4", f"{m=} {n=} {k=}")
    return Contest(bench, kernel, inputs, expected, 2 * m * n * k).against(
        {"Triton": triton, "cuBLASLt": lambda: cublaslt(bench, a, b, unquantised)}
    )


def _scaled_mm(fast_sums: bool, t: Tensors) -> torch.Tensor:
    operands = (t["a"], t["b"].T, t["a_scale"], t["b_scale"].T)
    return torch._scaled_mm(*operands, out_dtype=torch.bfloat16, use_fast_accum=fast_sums)


def _deep_gemm(t: Tensors) -> torch.Tensor:
    c = t["a"].new_empty((len(t["a"]), len(t["b"])), dtype=torch.bfloat16)
    importlib.import_module("deep_gemm").fp8_gemm_nt(
        (t["a"], t["a_scale"]), (t["b"], t["b_scale"]), c
    )
    return c


def fp8(
    bench: Bench, m: int, n: int, k: int, scaling: str, layout: str = "nk", fast_sums: int = 0
) -> Result:
    """cuBLASLt's block scales need m a multiple of 4, n of 128, and k of 512."""
    block_n, block_k = (128, 128) if scaling == "block" else (1, k)
    a, b = (
        bench.normal(rows, k, deviation=64).clamp(-448, 448).to(torch.float8_e4m3fn)
        for rows in (m, n)
    )
    a_scale, b_scale = (
        (bench.uniform(rows, k // block_k) + 0.5) / 64 for rows in (m, n // block_n)
    )
    inputs = {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}
    product = reference.product(
        a.double() * a_scale.repeat_interleave(block_k, 1),
        b.double() * b_scale.repeat_interleave(block_n, 0).repeat_interleave(block_k, 1),
        slack=2.0**-11 + fast_sums * k * 2.0**-22,
        norm_limit=reference.NORM_LIMITS[torch.bfloat16] + fast_sums * k * 2.0**-19,
    )

    # Both peers read block scales by columns.
    theirs = inputs | {"a_scale": a_scale.T.contiguous().T} if scaling == "block" else inputs

    def scaled_mm() -> Entrant:
        bench.require_gpu()
        launch = functools.partial(_scaled_mm, bool(fast_sums))
        return Entrant([launch], theirs, product.require_similar)

    def deep_gemm() -> Entrant:
        bench.require_gpu()
        if importlib.util.find_spec("deep_gemm") is None:
            raise Unavailable("it is not installed")
        return Entrant([_deep_gemm], theirs, product.require_similar)

    peers = {"_scaled_mm": scaled_mm} | ({"DeepGEMM": deep_gemm} if scaling == "block" else {})
    options = f"scaling={scaling} b_layout={layout} {fast_sums=}"
    kernel = bench.package.select("gemm_fp8", f"{m=} {n=} {k=} {options}")
    ours = inputs | {"b": shuffled(b)} if layout == "shuffled" else inputs
    return Contest(bench, kernel, ours, product, m * n * k).against(peers)


_MXFP4 = (
    (4, 2880, 512),
    (16, 2112, 7168),
    (32, 4096, 512),
    (32, 2880, 512),
    (64, 7168, 2048),
    (256, 3072, 1536),
)
_MORE_MXFP4 = ((8, 2112, 7168), (16, 3072, 1536), (64, 3072, 1536), (256, 2880, 512))
_SMALL = (
    *_MXFP4,
    (1, 4096, 4096),
    (16, 4096, 4096),
    (16, 28672, 4096),
    (64, 4096, 14336),
    (256, 6144, 4096),
)
_LARGE = (
    (1024, 1024, 1024),
    (2048, 4096, 14336),
    (4096, 4096, 4096),
    (4096, 7168, 2048),
    (8192, 8192, 8192),
)
_FP16 = ((16, 4096, 4096), (256, 6144, 4096), (4096, 4096, 4096))
_ODD = ((1023, 1025, 1027), (17, 4099, 4097), (4095, 4097, 4093))
_UNTUNED = (
    (8, 5120, 5120),
    (48, 8192, 3072),
    (128, 5120, 3072),
    (512, 5120, 2880),
    (3000, 5000, 2000),
)
_FP8 = (*_FP16, (4096, 7168, 2048))
_AXES = "m, n, k"

SUITES = {
    "small": Suite("gemm", _AXES, plain, _SMALL, [(4, 72, 128)]),
    "large": Suite("gemm", _AXES, plain, _LARGE, [(96, 64, 64)]),
    "fp16": Suite("gemm", _AXES, functools.partial(plain, dtype="fp16"), _FP16, [(16, 64, 64)]),
    "odd": Suite("gemm", _AXES, plain, _ODD, [(17, 35, 67)]),
    "untuned": Suite("gemm", _AXES, plain, _UNTUNED, [(8, 40, 200)]),
    "mxfp4": Suite("gemm_mxfp4", _AXES, mxfp4, (*_MXFP4, *_MORE_MXFP4), [(4, 64, 512)]),
    "fp8_fast": Suite(
        "gemm_fp8",
        _AXES,
        functools.partial(fp8, scaling="row", fast_sums=1),
        _FP8,
        [(16, 256, 512)],
    ),
    **{
        f"fp8_{scaling}": Suite(
            "gemm_fp8", _AXES, functools.partial(fp8, scaling=scaling), _FP8, [(16, 256, 512)]
        )
        for scaling in ("row", "block")
    },
}
