"""`generate` on random weights of real sizes, beside transformers with a static cache.

Each side makes its own weights, so nothing is compared here; tests/models judges the logits.
"""

import importlib.util
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

import pyhip_aot

from .. import EXAMPLES
from ..bench import Bench, Suite, Unavailable
from ..contest import reporting
from ..report import OURS, Result
from .decoder import MODELS

PEER = "transformers"
INT4 = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True}
RUNS = 3  # of which the last is timed


def _time_ours(
    bench: Bench, result: Result, config: dict[str, Any], ids: torch.Tensor, new: int
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        words = [bench.settings.generate.resolve(), folder, bench.settings.package]
        words += [f"--ids={','.join(map(str, prompt))}" for prompt in ids.tolist()]
        words += [f"--device={bench.package.device_name}", f"--max-tokens={new}", f"--runs={RUNS}"]
        words += ["--random-weights", "--ignore-eos", "--format=json"]
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"generate ended with {done.returncode}: {done.stderr}")
    result.checked.append(OURS)
    if seconds := json.loads(done.stdout).get("seconds"):
        step = seconds["decode"] / (new - 1) if new > 1 else seconds["prefill"]
        result.microseconds[OURS] = 1e6 * step
        result.first_result_ms[OURS] = 1e3 * (seconds["setup"] + seconds["first_prefill"])


def _time_transformers(
    bench: Bench,
    result: Result,
    config: dict[str, Any],
    ids: torch.Tensor,
    new: int,
    name: str = PEER,
) -> None:
    """Its weights are always bf16. With a static cache it compiles its decode step by itself,
    unless it is on our kernels."""
    bench.require_gpu()
    if importlib.util.find_spec("transformers") is None:
        raise Unavailable("it is not installed")
    import transformers

    plain = {key: value for key, value in config.items() if key != "quantization_config"}
    with torch.device(bench.device):
        model = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.for_model(**plain), dtype=torch.bfloat16
        ).eval()
    on_device = ids.to(bench.device)
    torch.cuda.synchronize()
    begun = time.perf_counter()
    if name == OURS:
        pyhip_aot.transformers.accelerate(
            model, pyhip_aot.torch.load(bench.settings.package), quiet=True
        )
    setup = time.perf_counter() - begun

    def seconds_for(tokens: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        model.generate(
            on_device,
            attention_mask=torch.ones_like(on_device),
            max_new_tokens=tokens,
            do_sample=False,
            eos_token_id=None,
            cache_implementation="static" if new > 1 and name == PEER else None,
        )
        torch.cuda.synchronize()
        return time.perf_counter() - start

    first, *_, whole = (seconds_for(new) for _ in range(RUNS))
    result.microseconds[name] = 1e6 * ((whole - seconds_for(1)) / (new - 1) if new > 1 else whole)
    result.first_result_ms[name] = 1e3 * (setup + first - whole)
    result.checked.append(name)


def whole_model(
    bench: Bench, model: str, weights: str, batch: int, prompt: int, new: int
) -> Result:
    """A decode step is timed, or with one new token the prompt."""
    folder = MODELS if bench.on_gpu else EXAMPLES / "decoder/configs"
    config = json.loads((folder / f"{model}.json").read_text())
    if weights == "int4":
        config["quantization_config"] = INT4
    if not bench.on_gpu:
        config["vocab_size"] = 1000
    ids = torch.randint(1000, (batch, prompt))
    result = Result()
    with reporting(result, OURS):
        _time_ours(bench, result, config, ids, new)
    with reporting(result, PEER):
        _time_transformers(bench, result, config, ids, new)
    return result


def accelerated(bench: Bench, model: str, batch: int, prompt: int, new: int) -> Result:
    """Ours goes first, and so pays for whatever the two would share in starting."""
    config = json.loads((MODELS / f"{model}.json").read_text())
    ids, result = torch.randint(1000, (batch, prompt)), Result()
    for name in (OURS, PEER):
        with reporting(result, name):
            _time_transformers(bench, result, config, ids, new, name)
    return result


_MODELS = (
    ("llama_3_8b", "bf16"),
    ("llama_3_8b", "int4"),
    ("qwen3_0_6b", "bf16"),
    ("gpt_oss_20b", "mxfp4"),
    ("qwen3_30b_a3b", "bf16"),
)

SUITES = {
    "models": Suite(
        "generate",
        "model, weights, batch, prompt, new tokens",
        whole_model,
        [(*model, batch, 128, 129) for batch in (1, 32, 256) for model in _MODELS]
        + [("llama_3_8b", "bf16", 1, 4096, 1)],
        [("llama", "bf16", 2, 3, 2)],
        seconds=600,
    ),
    "accelerate": Suite(
        "pyhip_aot.transformers",
        "model, batch, prompt, new tokens",
        accelerated,
        [("llama_3_8b", 1, 128, 129)],
        [],
        seconds=600,
    ),
}
