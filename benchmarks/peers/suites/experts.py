"""moe in bf16, beside a copy of the weights that it reads, torch._grouped_mm and Triton."""

import functools

import torch
from torch.nn.functional import silu

from .. import torch_layers
from ..bench import Bench, Suite
from ..contest import Contest, Entrant
from ..reference import Expected
from ..report import Result
from ..timing import Tensors


def _expect(t: Tensors) -> Expected:
    sums = torch.zeros_like(t["x"], dtype=torch.float64)
    for expert in t["topk_ids"].unique().tolist():
        tokens, slots = torch.where(t["topk_ids"] == expert)
        gate, up = (t["x"][tokens].double() @ t["w1"][expert].double().T).chunk(2, dim=1)
        projected = (silu(gate) * up).bfloat16().double() @ t["w2"][expert].double().T
        sums[tokens] += t["topk_weight"][tokens, slots, None] * projected
    return Expected(sums, norm_limit=6e-3)


def _grouped_mm(t: Tensors) -> torch.Tensor:
    return torch_layers.experts(t, t["x"], t["topk_ids"], t["topk_weight"])


def moe(
    bench: Bench,
    tokens: int,
    hidden: int,
    inter: int,
    experts: int,
    topk: int,
    copies: bool = False,
) -> Result:
    best, ids = bench.uniform(tokens, experts).topk(topk)
    inputs = {
        "x": bench.normal(tokens, hidden),
        "w1": bench.normal(experts, 2 * inter, hidden, deviation=hidden**-0.5),
        "w2": bench.normal(experts, hidden, inter, deviation=inter**-0.5),
        "topk_ids": ids.int(),
        "topk_weight": best.softmax(1),
    }
    expected = _expect(inputs)
    bytes_read = 2 * hidden * (tokens + 3 * inter * len(ids.unique()))

    def grouped_mm() -> Entrant:
        return Entrant(bench.compiled(_grouped_mm), inputs, expected.require_similar, bytes_read)

    def triton() -> Entrant:
        tensors = bench.for_triton(inputs)
        from ..triton_moe import candidates

        launches = candidates(tokens * topk / experts, hidden, inter)
        return Entrant(launches, tensors, expected.require_similar, bytes_read, is_triton=True)

    kernel = bench.package.select("moe", f"{tokens=} {hidden=} {inter=} {experts=} {topk=}")
    flops = 6 * tokens * topk * hidden * inter
    contest = Contest(bench, kernel, inputs, expected, flops, bytes_read)
    return contest.against(
        {"copy": contest.copy} if copies else {"_grouped_mm": grouped_mm, "Triton": triton}
    )


_AXES = "tokens, hidden, inter, experts, topk"
_MODEL = (2048, 512, 256, 8)

SUITES = {
    "moe_decode": Suite(
        "moe",
        _AXES,
        functools.partial(moe, copies=True),
        [(tokens, *_MODEL) for tokens in (16, 32, 64)],
        [(2, 64, 64, 4, 2)],
    ),
    "moe": Suite(
        "moe",
        _AXES,
        moe,
        [(tokens, *_MODEL) for tokens in (1, 64, 512, 4096)]
        + [(8192, 2048, 768, 128, 8), (1024, 4096, 7168, 8, 2)],
        [(21, 128, 64, 3, 2)],
        seconds=180,
    ),
}
