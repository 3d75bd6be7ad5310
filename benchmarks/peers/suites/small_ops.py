"""Norms, softmax and convolutions beside a copy or conv3d, and gr_read beside torch.compile."""

import functools
import itertools

import torch
from torch.nn import functional

from ..bench import Bench, Suite
from ..contest import Contest, Entrant
from ..reference import Expected
from ..report import Result
from ..timing import Tensors

EPS = 1e-5
STREAMS = 4


def _in_torch(op: str, t: Tensors) -> torch.Tensor:
    if op == "softmax":
        return t["x"].softmax(1)
    terms = {name: tensor for name, tensor in t.items() if name != "x"}
    return getattr(functional, op)(t["x"], t["x"].shape[1:], eps=EPS, **terms)


def row_op(bench: Bench, rows: int, cols: int, op: str) -> Result:
    inputs = {"x": bench.normal(rows, cols)}
    x, weight, bias = inputs["x"].double(), bench.normal(cols), bench.normal(cols)
    if op == "softmax":
        exact = all_positive = x.softmax(1)
    elif op == "rms_norm":
        inputs["weight"] = weight
        exact = x * (x.square().mean(1, keepdim=True) + EPS).rsqrt() * weight
        all_positive = exact.abs()
    else:
        inputs |= {"weight": weight, "bias": bias}
        variance, mean = torch.var_mean(x, 1, correction=0, keepdim=True)
        gain = (variance + EPS).rsqrt() * weight
        exact = (x - mean) * gain + bias
        all_positive = (x.abs() + mean.abs()) * gain.abs() + bias.abs()
    kernel = bench.package.select(op, f"{rows=} {cols=}")
    expected = Expected(exact, all_positive)
    contest = Contest(bench, kernel, inputs, expected)
    in_torch = Entrant([functools.partial(_in_torch, op)], inputs, expected.require_similar)
    return contest.against({"copy": contest.copy, "PyTorch": lambda: in_torch})


class Quantised:
    """FP8 codes, with the scale that `quantize` gives each `block` of a row."""

    def __init__(self, exact: torch.Tensor, block: int) -> None:
        blocks = exact.unflatten(1, (-1, block))
        self.scales = blocks.abs().amax(2, keepdim=True) / 448
        self._codes = Expected((blocks / self.scales).flatten(1))

    def require_close(self, result: torch.Tensor) -> None:
        self._codes.require_similar(result.float(), limit=3e-2)  # three bits leave 2.7%


def to_fp8(bench: Bench, op: str, rows: int, cols: int, scaling: str) -> Result:
    if op == "rms_norm":
        inputs = {"x": bench.normal(rows, cols), "weight": bench.normal(cols)}
        x, problem = inputs["x"].double(), f"{rows=} {cols=}"
        exact = x * (x.square().mean(1, keepdim=True) + EPS).rsqrt() * inputs["weight"]
    else:
        inputs, problem = {"x": bench.normal(rows, 2 * cols)}, f"tokens={rows} inter={cols}"
        gate, up = inputs["x"].double().chunk(2, dim=1)
        exact = functional.silu(gate) * up
    expected = Quantised(exact, cols if scaling == "row" else 128)
    inputs["scale"] = torch.empty_like(expected.scales, dtype=torch.float32)
    kernel = bench.package.select(op, f"{problem} format=e4m3fn scaling={scaling}")
    contest = Contest(bench, kernel, inputs, expected)
    return contest.against({"copy": contest.copy})


def pointwise(bench: Bench, channels: int, groups: int, spatial: int) -> Result:
    size = channels // groups
    x, weight = bench.normal(groups, size, spatial), bench.normal(groups, size, size)
    expected = Expected(weight.double() @ x.double(), weight.double().abs() @ x.abs().double())
    kernel = bench.package.select("conv_pointwise", f"{channels=} {groups=} {spatial=}")
    contest = Contest(bench, kernel, {"x": x, "weight": weight}, expected)
    return contest.against({"copy": contest.copy})


def _depthwise_sums(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    _, _, depth, height, width = x.shape
    padded = functional.pad(x[0].double(), (2, 2, 2, 2))
    sums = padded.new_zeros(len(padded), depth - 2, height, width)
    for z, r, s in itertools.product(range(3), range(5), range(5)):
        shifted = padded[:, z : z + depth - 2, r : r + height, s : s + width]
        sums.addcmul_(shifted, weight[:, 0, z, r, s].double().view(-1, 1, 1, 1))
    return sums


def depthwise(bench: Bench, channels: int, depth: int, height: int, width: int) -> Result:
    """With a kernel of 3x5x5, and padding that keeps the height and width."""
    x, weight = bench.normal(1, channels, depth, height, width), bench.normal(channels, 1, 3, 5, 5)
    inputs = {"x": x, "weight": weight}
    expected = Expected(_depthwise_sums(x, weight), _depthwise_sums(x.abs(), weight.abs()))

    def conv3d(t: Tensors) -> torch.Tensor:
        return functional.conv3d(t["x"], t["weight"], padding=(0, 2, 2), groups=channels)

    problem = f"{channels=} {depth=} {height=} {width=} kd=3 kh=5 kw=5 pad_h=2 pad_w=2"
    return Contest(
        bench, bench.package.select("conv_depthwise", problem), inputs, expected
    ).against({"conv3d": lambda: Entrant([conv3d], inputs, expected.require_similar)})


def _gated_mean(t: Tensors) -> torch.Tensor:
    x = t["x"]
    low = functional.silu(x @ t["w_down"].T / STREAMS).bfloat16().to(x.dtype)
    return (x * torch.sigmoid(low @ t["w_up"].T)).unflatten(1, (STREAMS, -1)).mean(1)


def gr_read(bench: Bench, tokens: int, hidden: int, rank: int) -> Result:
    width = STREAMS * hidden
    inputs = {
        "x": bench.normal(tokens, width),
        "w_down": bench.normal(rank, width, deviation=2 * width**-0.5),
        "w_up": bench.normal(width, rank, deviation=2 * rank**-0.5),
    }
    exact = _gated_mean({name: tensor.double() for name, tensor in inputs.items()})
    expected = Expected(exact, norm_limit=6e-3)

    def compiled() -> Entrant:
        candidates = bench.compiled(_gated_mean, max_autotune=True)
        return Entrant(candidates, inputs, expected.require_similar)

    kernel = bench.package.select("gr_read", f"{tokens=} {hidden=} {rank=}")
    contest = Contest(bench, kernel, inputs, expected, 4 * tokens * width * rank)
    return contest.against({"torch.compile": compiled})


_ROWS = ((4096, 4096), (16384, 8192), (1024, 65536))

SUITES = {
    **{
        op: Suite(op, "rows, cols", functools.partial(row_op, op=op), _ROWS, [(3, 264)])
        for op in ("rms_norm", "layer_norm", "softmax")
    },
    "long_softmax": Suite(
        "softmax",
        "rows, cols",
        functools.partial(row_op, op="softmax"),
        [(1, 151936), (8, 151936), (1, 50257), (1, 262208)],
        [(1, 9000)],
    ),
    "to_fp8": Suite(
        "rms_norm",
        "op, rows, cols, scaling",
        to_fp8,
        [
            (*shape, scaling)
            for shape in (
                ("rms_norm", 8192, 4096),
                ("rms_norm", 8192, 7168),
                ("act_mul", 4096, 14336),
            )
            for scaling in ("row", "block")
        ],
        [("rms_norm", 3, 256, "row"), ("act_mul", 3, 256, "block")],
    ),
    "conv_pointwise": Suite(
        "conv_pointwise",
        "channels, groups, spatial",
        pointwise,
        [(2048, 512, depth * 45 * 80) for depth in (61, 65)],
        [(8, 2, 72)],
    ),
    "conv_depthwise": Suite(
        "conv_depthwise",
        "channels, depth, height, width",
        depthwise,
        [(512, 61, 45, 80)],
        [(2, 4, 6, 8)],
    ),
    "gr_read": Suite(
        "gr_read",
        "tokens, hidden, rank",
        gr_read,
        [(tokens, 2560, 320) for tokens in (1, 16, 512, 8192)],
        [(3, 64, 32)],
        seconds=180,
    ),
}
