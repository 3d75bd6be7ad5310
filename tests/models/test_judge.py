"""The rows that a config.json gives are the layers that transformers builds from it.

PYHIP_AOT_TEST_TRANSFORMERS names a Python that has PyTorch and transformers. Real models'
files are judged too where they lie beside the repository, or in PYHIP_AOT_TEST_SHARED.
"""

import csv
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SHARED = Path(os.environ.get("PYHIP_AOT_TEST_SHARED", HERE.parents[2] / "shared"))
DESCRIBED = [
    name
    for file in sorted((HERE.parents[1] / "models").glob("*.toml"))
    for name in re.findall(r"^\[(?!base)(\w+)\]$", file.read_text(), re.MULTILINE)
]
# transformers cannot build these from their defaults alone.
COMPLETIONS = {
    "deepseek_v2": {"num_experts_per_tok": 6},
    "hunyuan_v1_dense": {"head_dim": 128},
    "ministral": {"head_dim": 128},
    "nemotron": {"num_key_value_heads": 8},
}
CASES = {name: {"model_type": name, **COMPLETIONS.get(name, {})} for name in DESCRIBED}
CASES |= json.loads((HERE / "variations.json").read_text())
for file in sorted([*SHARED.glob("samples/hf/*/config.json"), *SHARED.glob("failing/*.json")]):
    if "model_type" in (config := json.loads(file.read_text())):
        CASES[str(file.relative_to(SHARED))] = config

COLUMNS = {
    "gemm": ("batch", "m", "n", "k", "bias", "activation"),
    "rms_norm": ("rows", "cols", "gemma"),
    "layer_norm": ("rows", "cols"),
    "act_mul": ("tokens", "inter", "gated", "activation"),
    "rope_cache": ("heads", "kv_heads", "d", "rotary_dim", "style"),
    "attention": ("heads", "kv_heads", "d", "dv", "window_left", "chunk", "causal"),
    "paged_attention": ("heads", "kv_heads", "d", "window_left", "chunk"),
    "mla_cache": ("heads",),
    "mla_decode": ("heads",),
    "topk_softmax": ("experts", "topk", "renormalize"),
    "topk_sigmoid": ("experts", "topk", "groups", "topk_groups"),
    "moe": ("hidden", "inter", "experts", "topk", "gated", "activation"),
}


class Expected:
    """The rows that transformers' layers need, and a word for each thing that no op can do."""

    def __init__(self, events, tokens):
        self.tokens = tokens
        self.rows = Counter()
        self.causes = set()
        self.pairs = any(facts.get("style") == "pairs" for _, facts, _ in events)
        self.down = {facts["name"]: facts for kind, facts, _ in events if kind == "product"}
        for kind, facts, self.count in events:
            getattr(self, kind)(**facts)

    def add(self, op, *cells, sign=1):
        self.rows[(op, *map(str, cells))] += sign * self.count

    def product(self, name, n, k, bias):
        self.add("gemm", 1, self.tokens, n, k, bias, "none")
        if name == "q_a_proj":  # which some servers join to the keys' and values'
            self.add(
                "gemm", 1, self.tokens, n + self.down["kv_a_proj_with_mqa"]["n"], k, bias, "none"
            )

    def mlp(self, n, k, bias, gated, activation):
        if activation == "relu2" or (gated and activation in ("silu", "gelu", "gelu_tanh")):
            self.add("act_mul", self.tokens, n // (1 + gated), int(gated), activation)
        elif not gated and activation in ("relu", "silu", "gelu", "gelu_tanh"):
            self.add("gemm", 1, self.tokens, n, k, bias, "none", sign=-1)
            self.add("gemm", 1, self.tokens, n, k, bias, activation)
        else:
            self.causes.add(activation)

    def norm(self, form, rows, cols):
        if form == "layer":
            self.add("layer_norm", self.tokens * rows, cols)
        else:
            self.add("rms_norm", self.tokens * rows, cols, int(form == "gemma"))

    def norm_for_each_head(self):
        self.causes.add("weights of its own")

    def other_mixer(self):
        self.causes.add(f"({self.count} layer")

    def attention(
        self, heads, kv_heads, d, dv, window, chunk, causal, latent, shares_cache, oddity, **rope
    ):
        is_decode = self.tokens == 16 and causal
        if latent:
            self.add("mla_cache", heads) if latent == 512 else self.causes.add("latents")
        elif shares_cache:
            self.causes.add("shares another's cache")
        elif d % 8 or rope.get("rotary_dim", 0) % 2:
            self.causes.add("rope_cache")
        elif causal or rope:
            style = "pairs" if self.pairs else "halves"
            self.add("rope_cache", heads, kv_heads, d, rope.get("rotary_dim", 0), style)

        if oddity:
            self.causes.add(oddity)
        elif latent and is_decode:
            if latent == 512:
                self.add("gemm", heads, self.tokens, latent, d - 64, 0, "none")
                self.add("mla_decode", heads)
                self.add("gemm", heads, self.tokens, dv, latent, 0, "none")
        elif d % 8 or not 16 <= d <= 512:
            self.causes.add(f"d={d}")
        elif is_decode:
            self.add("paged_attention", heads, kv_heads, d, window - 1, chunk)
        else:
            kv_heads = heads if latent else kv_heads
            self.add("attention", heads, kv_heads, d, dv, window - 1, chunk, causal)

    def routing(self, form, experts, topk, groups, topk_groups):
        if form.startswith("softmax"):
            self.add("topk_softmax", experts, topk, int(form.endswith("renormalised")))
        elif form == "sigmoid, renormalised" or (form, topk) == ("sigmoid", 1):
            self.add("topk_sigmoid", experts, topk, groups, topk_groups)
        else:
            self.causes.add("(routing)")

    def experts(self, experts, topk, hidden, inter, gated, activation):
        if activation in ("silu", "gelu", "swiglu", "gelu_tanh", "relu2"):
            self.add("moe", hidden, inter, experts, topk, gated, activation)
        else:
            self.causes.add(activation)


@pytest.fixture(scope="module")
def observed(request, tmp_path_factory, transformers_python):
    folder = tmp_path_factory.mktemp("configs")
    chosen = [
        item.callspec.params["case"] for item in request.session.items if item.path == request.path
    ]
    files = {case: folder / f"{number}.json" for number, case in enumerate(chosen)}
    for case, file in files.items():
        config = {key: value for key, value in CASES[case].items() if key != "quantization_config"}
        file.write_text(json.dumps(config))
    command = [transformers_python, "-B", HERE / "observe.py", *files.values()]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {case: (file, seen[str(file)]) for case, file in files.items()}


def rows_in(db):
    rows = Counter()
    for table in db.glob("*/gfx942.csv"):
        op = table.parent.name
        for row in csv.DictReader(table.read_text().splitlines()):
            if row.get("varlen") == "1":
                continue  # the same layers again, as a server calls them
            rows[(op, *(row[column] for column in COLUMNS[op]))] += int(row["calls"])
    return rows


@pytest.mark.parametrize("case", CASES)
def test_the_rows_are_the_layers_that_transformers_builds(tool, observed, tmp_path, case):
    file, events = observed[case]
    words = [
        "db",
        "import",
        file,
        "dtype=bf16",
        "--target=gfx942",
        "--for=servers",
        "--db",
        tmp_path,
    ]
    if "does not recognize this architecture" in events:
        assert CASES[case]["model_type"] in tool.error(*words, status=2)
        return
    assert isinstance(events, list), events
    report = tool.json(*words, "--tokens=16,300")
    batch, prompt = Expected(events, 16), Expected(events, 300)
    assert dict(rows_in(tmp_path)) == dict(batch.rows + prompt.rows)
    said = json.dumps(report["unserved"])
    causes = batch.causes | prompt.causes
    assert [cause for cause in causes if cause not in said] == []
    assert causes or all("tower" in row["because"] for row in report["unserved"])
