"""embedding beside PyTorch's, and sample beside its argmax, topk or sort."""

import torch

from ..bench import Bench, Suite
from ..contest import Contest, Entrant
from ..reference import Expected
from ..report import Result
from ..timing import Tensors


def embedding(bench: Bench, tokens: int, vocab: int, hidden: int) -> Result:
    inputs = {"table": bench.normal(vocab, hidden), "ids": (bench.uniform(tokens) * vocab).int()}
    exact = inputs["table"][inputs["ids"]].double()
    expected = Expected(exact, torch.zeros_like(exact))

    def look_up(t: Tensors) -> torch.Tensor:
        return torch.nn.functional.embedding(t["ids"], t["table"])

    kernel = bench.package.select("embedding", f"{tokens=} {vocab=} {hidden=}")
    bytes_read = 2 * tokens * hidden  # by both, so that both rotate out of L2
    return Contest(bench, kernel, inputs, expected, bytes_read=bytes_read).against(
        {"PyTorch": lambda: Entrant([look_up], inputs, expected.require_close, bytes_read)}
    )


class Allowed:
    """The tokens that each row may give."""

    def __init__(self, logits: torch.Tensor, top_k: int, top_p: float) -> None:
        ranked = logits.double().sort(descending=True).values
        if top_k > 0:
            ranked = ranked.masked_fill(ranked < ranked[:, top_k - 1, None], -torch.inf)
        kept = (ranked.softmax(1).cumsum(1) < top_p + 1e-4).sum(1, keepdim=True)
        self._mask = logits >= ranked.gather(1, kept.clamp(max=logits.shape[1] - 1))

    def require_close(self, result: torch.Tensor) -> None:
        if not self._mask.gather(1, result.long().view(-1, 1)).all():
            raise ArithmeticError("a token that the filters drop was drawn")


def sample(bench: Bench, rows: int, vocab: int, top_k: int, top_p: str) -> Result:
    """A top_k of 1 is greedy. The logits are normal, and so flatter than a model's."""
    inputs = {"logits": bench.normal(rows, vocab, deviation=3)}
    allowed = Allowed(inputs["logits"], top_k, float(top_p))
    if top_k != 1:
        ones = torch.ones(rows, device=bench.device)
        inputs |= {"temperature": ones, "top_p": ones * float(top_p), "top_k": (ones * top_k).int()}
        inputs["seeds"] = ones.cumsum(0).int()

    def in_torch(t: Tensors) -> torch.Tensor:
        if top_k == 1:
            return t["logits"].argmax(1)
        ranked, ids = t["logits"].topk(top_k) if top_k > 0 else t["logits"].sort(descending=True)
        shares = ranked.float().softmax(1)
        shares = shares.masked_fill(shares.cumsum(1) - shares >= float(top_p), 0)
        return ids.gather(1, (shares / torch.empty_like(shares).exponential_()).argmax(1, True))

    kernel = bench.package.select("sample", f"{rows=} {vocab=}")
    return Contest(bench, kernel, inputs, allowed).against(
        {"PyTorch": lambda: Entrant([in_torch], inputs, allowed.require_close)}
    )


_FILTERS = ((1, "1"), (0, "1"), (50, "0.9"), (0, "0.9"))

SUITES = {
    "embedding": Suite(
        "embedding", "tokens, vocab, hidden", embedding, [(16384, 32000, 4096)], [(3, 9, 64)]
    ),
    "sample": Suite(
        "sample",
        "rows, vocab, top_k, top_p",
        sample,
        [(rows, 151936, *filters) for rows in (1, 256) for filters in _FILTERS],
        [(2, 500, 1, "1"), (2, 500, 5, "0.9")],
    ),
}
