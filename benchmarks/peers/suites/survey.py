"""Looks for cliffs: problems of every kind, drawn from real models at any count of tokens."""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

from ..bench import Bench, Problem, Suite
from ..report import Result
from ..timing import ROUNDS
from . import attention, experts, gemm, linear, paged, quantised, small_ops, tokens

QUICK_ROUNDS = 7
# These do other work than ours, or are slow to compile. A problem with no peer has its roofline.
LEFT_OUT = frozenset({"copy", "ours, apart", "cuBLASLt", "DeepGEMM", "_grouped_mm"})


class Model(NamedTuple):
    hidden: int
    inter: int
    heads: int
    kv_heads: int
    d: int
    vocab: int


MODELS = {
    "Llama 3.2 1B": Model(2048, 8192, 32, 8, 64, 128256),
    "Llama 3.2 3B": Model(3072, 8192, 24, 8, 128, 128256),
    "Llama 3.1 8B": Model(4096, 14336, 32, 8, 128, 128256),
    "Llama 3.1 70B": Model(8192, 28672, 64, 8, 128, 128256),
    "Qwen2.5 1.5B": Model(1536, 8960, 12, 2, 128, 151936),
    "Qwen2.5 7B": Model(3584, 18944, 28, 4, 128, 152064),
    "Qwen3 4B": Model(2560, 9728, 32, 8, 128, 151936),
    "Qwen3 32B": Model(5120, 25600, 64, 8, 128, 151936),
    "Gemma 3 12B": Model(3840, 15360, 16, 8, 256, 262208),
    "Gemma 3 27B": Model(5376, 21504, 32, 16, 128, 262208),
    "Phi-4": Model(5120, 17920, 40, 10, 128, 100352),
    "Phi-3 mini": Model(3072, 8192, 32, 32, 96, 32064),
}
MIXTURES = (  # hidden, inter, experts, topk
    (2048, 768, 128, 8),
    (2048, 1408, 64, 6),
    (4096, 3584, 8, 2),
    (4096, 384, 128, 8),
)
OPTIONS = (
    *[""] * 5,
    *["bias=1"] * 3,
    *(f"bias=1 activation={name}" for name in linear.ACTIVATIONS if name != "none"),
    "batch_invariant=1",
    "b_layout=shuffled",
    "b_layout=kn",
    "out_dtype=f32",
    "batch=3",
)


class Dice(random.Random):
    def count(self, least: int, most: int) -> int:
        """Each doubling is as likely as another."""
        return round(least * math.pow(most / least, self.random()))

    def model(self) -> Model:
        return self.choice(list(MODELS.values()))

    def product(self, unit: int = 16) -> tuple[int, int, int]:
        """One rank's part of a layer's product, with n and k in whole units."""
        while True:
            hidden, inter, heads, kv_heads, d, _ = self.model()
            ranks = self.choice((1, 1, 2, 4))
            n, k = self.choice(
                [
                    ((heads + 2 * kv_heads) * d // ranks, hidden),
                    (hidden, heads * d // ranks),
                    (2 * inter // ranks, hidden),
                    (hidden, inter // ranks),
                ]
            )
            if n % min(unit, 128) == 0 and k % unit == 0:
                return self.count(2, 8192), n, k

    def dtype(self) -> str:
        return self.choice(("bf16", "bf16", "fp16"))

    def heads(self) -> tuple[int, int, int]:
        model = self.model()
        return model.heads, model.kv_heads, model.d


def _linear(dice: Dice) -> Problem:
    words = f"dtype={dice.dtype()} {dice.choice(OPTIONS)}".strip()
    m, n, k = dice.product(32)
    return (m, n // 4, k, words) if "batch=" in words else (m, n, k, words)


def _fp8(dice: Dice) -> Problem:
    scaling, layout = dice.choice(("row", "block")), dice.choice(("nk", "nk", "nk", "shuffled"))
    m, n, k = dice.product(512 if scaling == "block" else 32)
    return (m + -m % 4 if scaling == "block" else m, n, k, scaling, layout)


def _attention(dice: Dice) -> Problem:
    heads, kv_heads, d = dice.heads()
    length = dice.count(200, 6000)
    batch, mask = dice.count(1, 9000 // length), dice.choice(("causal", "causal", "none"))
    return (batch, heads, kv_heads, length, d, dice.dtype(), mask)


def _paged(dice: Dice) -> Problem:
    keys = dice.count(300, 9000)
    decodes, prompt = f"{dice.count(2, 40)}x1/{keys}", f"1x{dice.count(100, keys)}/{keys}"
    mix = dice.choice((decodes, decodes, prompt, f"{decodes} {prompt}"))
    return (mix, *dice.heads(), dice.choice(("bf16", "fp16", "e4m3fn")), dice.choice((16, 64)), 0)


def _rows(dice: Dice) -> Problem:
    op = dice.choice(("rms_norm", "layer_norm", "softmax"))
    return (dice.count(2, 8192), dice.model().hidden, op)


def _sample(dice: Dice) -> Problem:
    filters = dice.choice(((1, "1"), (50, "0.9"), (0, "0.95")))
    return (dice.count(2, 256), dice.model().vocab, *filters)


class Kind(NamedTuple):
    run: Callable[..., Result]
    problems: int
    draw: Callable[[Dice], Problem]


KINDS = {
    "gemm": Kind(linear.linear, 130, _linear),
    "gemm_fp8": Kind(gemm.fp8, 45, _fp8),
    "gemm_int8": Kind(quantised.int8, 15, Dice.product),
    "gemm_int4": Kind(quantised.int4, 20, lambda d: (*d.product(128), d.choice((128, 128, 32)))),
    "gemm_fp4": Kind(
        quantised.fp4, 12, lambda d: (*d.product(32), d.choice(("gemm_mxfp4", "gemm_nvfp4")))
    ),
    "attention": Kind(attention.dense, 20, _attention),
    "paged_attention": Kind(paged.paged, 12, _paged),
    "mla_decode": Kind(
        paged.latent,
        4,
        lambda d: (f"{d.count(4, 64)}x1/{d.count(500, 9000)}", d.choice((16, 128)), "bf16"),
    ),
    "rows": Kind(small_ops.row_op, 24, _rows),
    "sample": Kind(tokens.sample, 8, _sample),
    "embedding": Kind(tokens.embedding, 4, lambda d: (d.count(500, 8192), 32064, d.model().hidden)),
    "moe": Kind(experts.moe, 6, lambda d: (d.count(2, 8192), *d.choice(MIXTURES))),
}


def draw(seed: int) -> list[Problem]:
    dice = Dice(seed)
    return [(name, *kind.draw(dice)) for name, kind in KINDS.items() for _ in range(kind.problems)]


def surveyed(bench: Bench, kind: str, *values: int | str) -> Result:
    bench.rounds, bench.left_out = QUICK_ROUNDS, LEFT_OUT
    try:
        result = KINDS[kind].run(bench, *values)
    finally:
        bench.rounds, bench.left_out = ROUNDS, frozenset()
    if result.match == "exact":
        result.microseconds, result.after_foreign_microseconds = {}, {}
        result.notes.append("it has a row in the tables, so its time does not count")
    return result


SUITES = {
    "survey": Suite(
        "every op",
        "problem",
        surveyed,
        [],
        [("gemm", 5, 32, 64, "dtype=fp16 batch=3"), ("rows", 3, 264, "layer_norm")],
        seconds=180,
    )
}
