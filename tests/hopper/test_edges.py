"""The wgmma kernels on cases that need an H100 and PyTorch: exact results, extreme values, huge
strides, few CUs and overlapped launches.

    python3 -m pytest tests/hopper
"""

import functools

import pytest
import torch
from conftest import BUILD

from benchmarks.peers import reference
from benchmarks.peers.package import Kernel, Package

Shape = tuple[int, int, int]

# Ragged neighbours of the tables' rows, then shapes for each general entry.
GEMM_SHAPES = [
    (3, 2872, 504),
    (15, 2104, 7160),
    (61, 7160, 2040),
    (250, 3064, 1528),
    (251, 6136, 4088),
    (1020, 1016, 1016),
    (4000, 4088, 4040),
    (1, 9, 136),
    (40, 77, 328),
    (700, 264, 72),
    (300, 131, 200),
    (130, 257, 301),
    (17, 131, 1031),
    (2000, 2001, 259),
    (2500, 2504, 136),  # fewer K steps than boxes in a tile of c
]
MXFP4_SHAPES = [
    (3, 2875, 480),
    (15, 2101, 7136),
    (31, 4090, 480),
    (61, 7161, 2016),
    (250, 3067, 1504),
    (19, 72, 2880),
    (100, 130, 32),
    (2000, 2001, 416),
]


@functools.cache
def package(max_cus: int) -> Package:
    return Package(BUILD / "kernels.pkg", max_cus)


def select(op: str, tensors: list[torch.Tensor], max_cus: int = 0) -> Kernel:
    a, c = tensors[0], tensors[-1]
    strides = ["lda", "ldb", "ldc"] if op == "gemm" else ["lda", "ldb", "ldb_scale", "ldc"]
    fields = [f"m={c.shape[0]}", f"n={c.shape[1]}", f"k={a.shape[1]}"]
    fields += [f"{name}={tensor.stride(0)}" for name, tensor in zip(strides, tensors, strict=True)]
    fields += ["dtype=fp16"] if a.dtype == torch.float16 else []
    kernel = package(max_cus).select(op, " ".join(fields))
    assert "wgmma" in kernel.config
    return kernel


def run(op: str, inputs: list[torch.Tensor], max_cus: int = 0, padding: int = 8) -> torch.Tensor:
    """Also checks that the padding of c, and a row after it, stay as they were."""
    m, n = inputs[0].shape[0], inputs[1].shape[0]
    frame = torch.full((m + 1, n + padding), 7.0, dtype=inputs[0].dtype, device="cuda")
    tensors = [*inputs, frame[:m, :n]]
    select(op, tensors, max_cus)(tensors)
    assert (frame[m] == 7).all() and (frame[:, n:] == 7).all()
    return tensors[-1]


def padded(tensor: torch.Tensor, padding: int) -> torch.Tensor:
    """The same values, with NaN after each row."""
    rows, columns = tensor.shape
    frame = tensor.new_empty(rows, columns + padding)
    frame.fill_(255 if tensor.dtype == torch.uint8 else torch.nan)
    frame[:, :columns] = tensor
    return frame[:, :columns]


def integers(rows: int, k: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randint(-4, 5, (rows, k), device="cuda").to(dtype)


def random_bytes(low: int, end: int, rows: int, columns: int) -> torch.Tensor:
    return torch.randint(low, end, (rows, columns), device="cuda").to(torch.uint8)


def gemm(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a.double() @ b.double().T).to(a.dtype)


def gemm_mxfp4(a: torch.Tensor, b: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    exact = reference.decode(*reference.quantise(a)) @ reference.decode(b, scales).T
    return exact.to(torch.bfloat16)


def assert_equal(result: torch.Tensor, expected: torch.Tensor) -> None:
    torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("max_cus", [0, 112, 3, 1])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", GEMM_SHAPES, ids=str)
def test_gemm_is_exact_on_integers(shape: Shape, dtype: torch.dtype, max_cus: int) -> None:
    m, n, k = shape
    a, b = integers(m, k, dtype), integers(n, k, dtype)
    assert_equal(run("gemm", [padded(a, 8), padded(b, 24)], max_cus), gemm(a, b))


@pytest.mark.parametrize("shape", MXFP4_SHAPES, ids=str)
def test_mxfp4_is_exact_and_keeps_nan_in_its_row_or_column(shape: Shape) -> None:
    m, n, k = shape
    a = integers(m, k)
    b, scales = random_bytes(0, 256, n, k // 2), random_bytes(126, 129, n, k // 32)
    a[0, k - 1], a[1, 5] = torch.nan, -torch.inf
    b[n - 1], scales[n - 1, -1], scales[7, 0] = 0, 255, 255
    result = run("gemm_mxfp4", [padded(a, 8), padded(b, 16), padded(scales, 3)])
    assert int(result.isnan().sum()) == 2 * n + 2 * (m - 2)
    assert_equal(result, gemm_mxfp4(a, b, scales))


@pytest.mark.parametrize("m", [32, 256])
def test_mxfp4_quantises_every_exponent_and_tie(m: int) -> None:
    k = 512
    identity = reference.quantise(torch.eye(k, device="cuda").bfloat16())
    for top in range(12, 255):
        bits = torch.randint((top - 5) << 7, (top + 1) << 7, (m, k), device="cuda")
        bits[0::2] &= ~15  # many ties
        bits[3, :32] = 0
        a = (bits - (torch.randint_like(bits, 2) << 15)).short().view(torch.bfloat16)
        expected = reference.decode(*reference.quantise(a)).bfloat16()
        assert_equal(run("gemm_mxfp4", [a, *identity]), expected)


def test_mxfp4_decodes_every_code_at_every_scale() -> None:
    k = 256
    scales = torch.arange(255, device="cuda").to(torch.uint8)[:, None].repeat(1, k // 32)
    b = random_bytes(0, 256, 255, k // 2)
    b[253:] &= 0xBB  # larger codes overflow bf16 at these scales
    expected = reference.decode(b, scales).T.bfloat16()
    result = run("gemm_mxfp4", [torch.eye(k, device="cuda").bfloat16(), b, scales])
    normal = expected.abs() >= torch.finfo(torch.bfloat16).tiny
    assert_equal(result * normal, expected * normal)


@pytest.mark.parametrize("m", [16, 304])
def test_rows_past_4_gib(m: int) -> None:
    n, k = 264, 512

    def spread(tensor: torch.Tensor) -> torch.Tensor:
        return padded(tensor, (5 << 30) // tensor.shape[0] // tensor.element_size() // 16 * 16)

    a, b = integers(m, k), integers(n, k)
    wide = (5 << 29) // m // 8 * 8
    assert_equal(run("gemm", [spread(a), spread(b)], padding=wide), gemm(a, b))
    inputs = [a, random_bytes(0, 256, n, k // 2), random_bytes(126, 129, n, k // 32)]
    result = run("gemm_mxfp4", [spread(tensor) for tensor in inputs], padding=wide)
    assert_equal(result, gemm_mxfp4(*inputs))


@pytest.mark.parametrize(
    ("op", "m", "size"),
    [
        ("gemm", 16, 4096),
        ("gemm", 1024, 1024),
        ("gemm", 1023, 1023),
        ("gemm_mxfp4", 16, 2048),
        ("gemm_mxfp4", 256, 2048),
    ],
)
def test_overlapped_launches_see_each_other(op: str, m: int, size: int) -> None:
    """Each call reads the one before's output and overwrites its input, with the same bits as
    when the host waits between them."""
    start = torch.randn(m, size, device="cuda").bfloat16()
    b = (torch.randn(size, size, device="cuda") / size**0.5).bfloat16()
    weights = [b] if op == "gemm" else list(reference.quantise(b))
    pair = [start.clone(), start.clone()]
    kernel = select(op, [pair[0], *weights, pair[1]])
    calls = [[pair[call % 2], *weights, pair[1 - call % 2]] for call in range(20)]
    for tensors in calls:
        kernel(tensors)
        torch.cuda.synchronize()
    expected = pair[0].clone()
    assert expected.isfinite().all()

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for tensors in calls:
            kernel(tensors)
    for _ in range(20):
        pair[0].copy_(start)
        pair[1].fill_(torch.nan)
        graph.replay()
        assert_equal(pair[0], expected)
