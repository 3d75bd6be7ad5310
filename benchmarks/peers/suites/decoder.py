"""A step of `decoder`, beside the same layer on the same weights under torch.compile.

The example is a program of its own, so the two cannot take turns or rotate their inputs. Each
replays a graph of one step, as a server would.
"""

import collections
import functools
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import check
import torch

from .. import EXAMPLES, timing, torch_layers
from ..bench import Bench, Suite
from ..contest import reporting, survivors
from ..report import OURS, Result
from ..timing import Tensors

MODELS = Path(__file__).resolve().parent.parent / "models"
PEER = "torch.compile"
REPLAYS = 50  # a round, as in the example
# The peer rounds more often, and quantises no activations.
PEER_LIMITS = {"llama": 0.03, "gpt_oss": 0.03, "deepseek_v3": 0.12}
REROUTED_LIMIT = 0.75  # a token with an expert or two changed; an unrelated one is off by 1.4

Step = Callable[[Tensors], tuple[torch.Tensor, torch.Tensor]]


def _run_example(bench: Bench, config: Path, **flags: object) -> str:
    words: list[object] = [bench.settings.decoder.resolve(), config, bench.settings.package]
    words += ["--device", bench.package.device_name]
    for flag, value in flags.items():
        words += [f"--{flag}", value]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=120)
    if done.returncode != 0:
        raise RuntimeError(f"decoder ended with {done.returncode}: {done.stderr}")
    return done.stdout


def _judge_ours(result: Result, output: str, plain: check.Llama, batch: int) -> None:
    limit = check.LIMITS[plain.config["model_type"]]
    for part, error in check.largest_errors(plain, batch).items():
        if not error <= limit:
            raise ArithmeticError(f"a token's {part} is off by {error:.2%}, over {limit:.1%}")
    result.checked.append(OURS)
    matches = collections.Counter(re.findall(r"^\S+ +(exact|nearest|general) ", output, re.M))
    result.match = ", ".join(f"{count} {match}" for match, count in sorted(matches.items()))
    if times := re.search(r"first result: (\S+) ms\na step: (\S+) us", output):
        result.first_result_ms[OURS], result.microseconds[OURS] = map(float, times.groups())


def _require_similar(ours: torch.Tensor, theirs: torch.Tensor, limit: float) -> None:
    """Rounding sends a few tokens to other experts, so the median token is judged."""
    error = float(((theirs - ours).norm(dim=1) / ours.norm(dim=1)).median())
    if not error <= limit:
        raise ArithmeticError(f"the median token differs from ours by {error:.2%}")


def _judge_peer(bench: Bench, result: Result, plain: check.Llama, batch: int) -> None:
    """Its step is the example's last."""
    x, residual, update = (
        plain.saved.bf16(name, -1, plain.hidden) for name in ("x", "residual", "update")
    )
    family = plain.config["model_type"]
    layer = torch_layers.FAMILIES[family](plain)
    tensors = layer.tensors(plain, batch) | {"x": x[-batch:].bfloat16()}
    # From our own residual, nearly all tokens take the same experts.
    normed = layer.norm(residual.bfloat16(), tensors["mlp_norm"])
    _require_similar(update, layer.mlp(tensors, normed), PEER_LIMITS[family])

    def update_of(step: Step, t: Tensors) -> torch.Tensor:
        return step(t)[1]

    steps = bench.compiled(layer.step)
    start = time.perf_counter()
    first_residual, first_update = steps[0](tensors)
    _require_similar((residual - x)[-batch:], first_residual - x[-batch:], PEER_LIMITS[family])
    first_ms = 1000 * (time.perf_counter() - start)  # the check has waited for the GPU
    check_update = functools.partial(_require_similar, update[-batch:], limit=REROUTED_LIMIT)
    check_update(first_update)
    if bench.on_gpu:
        launches = [functools.partial(update_of, step) for step in steps]
        graphs = survivors(
            result, PEER, launches, lambda launch: timing.Graph(launch, [tensors], 1, check_update)
        )
        result.microseconds[PEER] = min(timing.in_turns(graphs, replays=REPLAYS))
        result.first_result_ms[PEER] = first_ms
    result.checked.append(PEER)


def one_step(bench: Bench, model: str, tp: int, batch: int, context: int) -> Result:
    config = (MODELS if bench.on_gpu else EXAMPLES / "decoder/configs") / f"{model}.json"
    steps = max(1, min(4, 64 // batch))  # the check goes token by token
    result = Result()
    with tempfile.TemporaryDirectory() as folder:
        flags = {"tp": tp, "batch": batch, "context": context, "steps": steps, "save": folder}
        output = _run_example(bench, config, **flags)
        is_fnuz = bench.settings.simulate == "gfx942"
        plain = check.load_layer(config, Path(folder), tp, bench.device, is_fnuz)
        with reporting(result, OURS):
            _judge_ours(result, output, plain, batch)
        with reporting(result, PEER):
            _judge_peer(bench, result, plain, batch)
    return result


_MODELS = (("llama_3_8b", 1), ("gpt_oss_20b", 1), ("deepseek_v3", 8))

SUITES = {
    "decoder": Suite(
        "decoder",
        "model, tp, batch, context",
        one_step,
        [(*model, batch, 1024) for batch in (1, 16, 128) for model in _MODELS],
        [(family, 1, 2, 60) for family in torch_layers.FAMILIES],
        seconds=300,
    )
}
