"""Holds `generate` against transformers:  judge_generate.py GENERATE PKG FOLDER CASE@DEVICE...

It saves each small model in FOLDER, unless it is there, and prints JSON. For each case that has the
errors of our logits and of transformers' own 16-bit ones, as shares of the f32 logits' norm.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from small_models import CASES

# With steps of 48 tokens, prompts share a step, span steps and cross a page.
PROMPT_LENGTHS, CHUNK, NEW_TOKENS = (5, 62, 1), 48, 6
EIGHT_BITS = {"FP8", "FP8_DYNAMIC", "fp8_blocks", "W8A8"}
TOWER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "image_size": 28,
    "patch_size": 14,
}


def new_model(keys, has_tower):
    config = transformers.AutoConfig.for_model(**json.loads(json.dumps(keys)))
    if has_tower:
        config = transformers.Gemma3Config(
            text_config=config, vision_config=TOWER, mm_tokens_per_image=4, image_token_index=999
        )
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1 or name.endswith("bias"):
            is_gain = name.endswith(".weight") and not keys["model_type"].startswith("gemma")
            tensor.normal_(int(is_gain), 2 if name.endswith("sinks") else 0.2)
        else:
            tensor.normal_(0, tensor.shape[-1] ** -0.5)
    return model


def save(case, folder):
    """FOLDER/plain has the same weights unquantised."""
    keys, how = CASES[case]
    torch.manual_seed(0)
    model = new_model(keys, how.get("has_tower")).to(getattr(torch, how.get("dtype", "bfloat16")))
    model.generation_config.repetition_penalty = how.get("repetition_penalty")
    model.save_pretrained(folder, max_shard_size=how.get("shard_bytes", "1GB"))
    if "format" not in how:
        return
    from quantisers import quantised

    stored, plain, scheme = quantised(load_file(folder / "model.safetensors"), how["format"])
    config = json.loads((folder / "config.json").read_text())
    for place, tensors, more in [
        (folder / "plain", plain, {}),
        (folder, stored, {"quantization_config": scheme}),
    ]:
        place.mkdir(exist_ok=True)
        own = {name: tensor.detach().clone().contiguous() for name, tensor in tensors.items()}
        save_file(own, place / "model.safetensors", {"format": "pt"})
        (place / "config.json").write_text(json.dumps(config | more))


def through_eight_bits(x, is_int8):
    scale = x.float().abs().amax(-1, keepdim=True) / (127 if is_int8 else 448)
    codes = (x / scale).round() if is_int8 else (x / scale).to(torch.float8_e4m3fn).float()
    return (codes * scale).to(x.dtype)


def quantise_activations(model, is_int8):
    def hook(_, inputs):
        return (through_eight_bits(inputs[0], is_int8), *inputs[1:])

    for name, module in model.named_modules():
        if ".layers." in name and (
            isinstance(module, torch.nn.Linear) or name.endswith(".experts")
        ):
            module.register_forward_pre_hook(hook)


@torch.no_grad()
def their_logits(folder, dtype, prompts, continuations, format_name=None):
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=dtype, attn_implementation="eager", experts_implementation="eager"
    )
    if format_name in EIGHT_BITS:
        quantise_activations(model, format_name == "W8A8")
    each = [
        model(torch.tensor([prompt + more[:-1]])).logits[0, -len(more) :]
        for prompt, more in zip(prompts, continuations, strict=True)
    ]
    return torch.stack(each, dim=1).float()


def greedy_choices(logits, prompts, continuations, penalty):
    """What transformers' own penalty makes of our logits."""
    penalise = transformers.RepetitionPenaltyLogitsProcessor(penalty)
    return [
        [
            int(penalise(torch.tensor([prompt + more[:step]]), logits[step, [row]]).argmax())
            for step in range(len(more))
        ]
        for row, (prompt, more) in enumerate(zip(prompts, continuations, strict=True))
    ]


def judge(command, case, folder):
    how = CASES[case][1]
    if not folder.exists():
        save(case, folder)
    random = np.random.default_rng(0)
    prompts = [random.integers(3, 40, length).tolist() for length in PROMPT_LENGTHS]
    words = [f"--ids={','.join(map(str, prompt))}" for prompt in prompts]
    words += [f"--max-tokens={NEW_TOKENS}", f"--chunk={CHUNK}", "--ignore-eos", "--format=json"]
    done = subprocess.run(
        [*command, *words, "--logits", folder / "logits.npy"], capture_output=True, text=True
    )
    if done.returncode != 0:
        return {"fault": done.stderr}
    ids = json.loads(done.stdout)["ids"]
    ours = torch.from_numpy(np.load(folder / "logits.npy"))
    plain = folder / "plain" if "format" in how else folder
    exact = their_logits(plain, torch.float32, prompts, ids)
    narrow = torch.float16 if how.get("dtype") == "float16" else torch.bfloat16
    theirs = their_logits(plain, narrow, prompts, ids, how.get("format"))

    def errors(logits):
        return sorted(((logits - exact).norm(dim=-1) / exact.norm(dim=-1)).flatten().tolist())

    choices = greedy_choices(ours, prompts, ids, how.get("repetition_penalty", 1.0))
    return {"ours": errors(ours), "theirs": errors(theirs), "ids": ids, "choices": choices}


def main():
    generate, package, folder, *runs = sys.argv[1:]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    results = {}
    for run in runs:
        case, device = run.split("@")
        own = Path(folder, case)
        results[run] = judge([generate, own, package, "--device", device], case, own)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
