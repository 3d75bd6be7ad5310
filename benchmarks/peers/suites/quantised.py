"""Products with 4-bit or INT8 weights, beside PyTorch's own and cuBLASLt on bf16 weights."""

import functools

import torch

from .. import reference
from ..bench import Bench, Suite
from ..contest import Contest, Entrant
from ..report import Result
from ..timing import Tensors
from .gemm import cublaslt


def _bytes(bench: Bench, low: int, end: int, *shape: int) -> torch.Tensor:
    return torch.randint(low, end, shape, device=bench.device, dtype=torch.uint8)


def int4(bench: Bench, m: int, n: int, k: int, group: int) -> Result:
    a, b = bench.normal(m, k), _bytes(bench, 0, 256, n, k // 2)
    scales = ((bench.uniform(n, k // group) + 0.5) / 8).bfloat16()
    zeros = _bytes(bench, 0, 16, n, k // group)
    codes = torch.stack((b & 15, b >> 4), dim=2).view(n, -1, group)
    weights = ((codes.double() - zeros[..., None]) * scales[..., None]).flatten(1)
    product = reference.product(a, weights)

    def int4pack() -> Entrant:
        bench.require_gpu()
        # It takes the first code in the high nibble, and weighs (code - 8) * scale + offset.
        packed = torch._convert_weight_to_int4pack(b << 4 | b >> 4, 8)
        terms = torch.stack((scales.T, ((8 - zeros.float()) * scales).bfloat16().T), dim=2)
        return Entrant(
            [lambda t: torch._weight_int4pack_mm(t["a"], t["b"], group, t["terms"])],
            {"a": a, "b": packed, "terms": terms.contiguous()},
            product.require_similar,
        )

    kernel = bench.package.select("gemm_int4", f"{m=} {n=} {k=} {group=}")
    inputs = {"a": a, "b": b, "b_scale": scales, "b_zero": zeros}
    return Contest(bench, kernel, inputs, product, 2 * m * n * k).against(
        {"int4pack": int4pack, "cuBLASLt": lambda: cublaslt(bench, a, weights.bfloat16(), product)}
    )


def fp4(bench: Bench, m: int, n: int, k: int, op: str) -> Result:
    a, b = bench.normal(m, k), _bytes(bench, 0, 256, n, k // 2)
    if op == "gemm_mxfp4":
        inputs = {"b_scale": _bytes(bench, 122, 127, n, k // 32)}
        weights = reference.decode(b, inputs["b_scale"])
    else:
        scales = (bench.uniform(n, k // 16) * 64).to(torch.float8_e4m3fn)
        inputs = {"b_scale": scales, "alpha": torch.full((1,), 2.0**-7, device=bench.device)}
        codes = reference.decode(b, _bytes(bench, 120, 121, n, k // 32))
        weights = codes * scales.double().repeat_interleave(16, dim=1)
    product = reference.product(a, weights)
    kernel = bench.package.select(op, f"{m=} {n=} {k=} a_format=unquantised")
    return Contest(bench, kernel, inputs | {"a": a, "b": b}, product, 2 * m * n * k).against(
        {"cuBLASLt": lambda: cublaslt(bench, a, weights.bfloat16(), product)}
    )


def _scaled(sums: torch.Tensor, of_a: torch.Tensor, of_b: torch.Tensor) -> torch.Tensor:
    return (sums * of_a[:, None] * of_b).bfloat16()


def int8(bench: Bench, m: int, n: int, k: int) -> Result:
    a, b = (_bytes(bench, 0, 256, rows, k).view(torch.int8) for rows in (m, n))
    a_scale, b_scale = ((bench.uniform(rows) + 0.5) / 256 for rows in (m, n))
    inputs = {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}
    product = reference.product(a.double() * a_scale[:, None], b.double() * b_scale[:, None])

    def int_mm() -> Entrant:
        bench.require_gpu()
        scaled = torch.compile(_scaled, dynamic=True)

        def launch(t: Tensors) -> torch.Tensor:
            return scaled(torch._int_mm(t["a"], t["b"].T)[:m], t["a_scale"], t["b_scale"])

        padded = torch.nn.functional.pad(a, (0, 0, 0, max(0, 17 - m)))  # its fewest rows
        return Entrant([launch], inputs | {"a": padded}, product.require_similar)

    kernel = bench.package.select("gemm_int8", f"{m=} {n=} {k=} scaling=row")
    return Contest(bench, kernel, inputs, product, m * n * k).against({"_int_mm": int_mm})


_WEIGHT_ONLY = (
    *((m, n, k) for n, k in ((4096, 8192), (3584, 18944), (28672, 4096)) for m in (1, 16, 64)),
    (2048, 4096, 8192),
    (2048, 18944, 3584),
)
_INT4 = (*((*shape, 128) for shape in _WEIGHT_ONLY), (16, 3584, 18944, 32))
_INT8 = [(m, 4096, 4096) for m in (1, 32, 256, 1000, 4096)] + [
    (16, 18944, 3584),
    (8192, 7168, 2048),
]

SUITES = {
    "int4": Suite("gemm_int4", "m, n, k, group", int4, _INT4, [(4, 64, 256, 128)]),
    **{
        f"{name}_weights": Suite(
            f"gemm_{name}",
            "m, n, k",
            functools.partial(fp4, op=f"gemm_{name}"),
            _WEIGHT_ONLY,
            [(4, 64, 256)],
        )
        for name in ("mxfp4", "nvfp4")
    },
    "int8": Suite("gemm_int8", "m, n, k", int8, _INT8, [(4, 64, 256)]),
}
