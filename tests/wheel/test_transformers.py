"""accelerate() and record(), on the small models that judge `generate`."""

import copy

import pytest
import torch
import transformers
from judge_generate import new_model
from plain import error_of
from small_models import CASES

import pyhip_aot

FAMILIES = "llama mistral qwen2 qwen3 gemma3 mixtral qwen3_moe gpt_oss deepseek_v3"


def small(case):
    model = new_model(CASES[case][0], has_tower=False).bfloat16().eval()
    model.set_attn_implementation("eager")
    model.set_experts_implementation("eager")
    return model


def padded_batch():
    mask = (torch.arange(13) >= torch.tensor([[0], [8]])).long()
    return torch.randint(3, 333, mask.shape) * mask, mask


@torch.no_grad()
def logits_of(model, ids, mask, cache):
    """Of the real tokens, through a prompt and two steps."""
    positions, found = (mask.cumsum(1) - 1).clamp(min=0), []
    for start, end in ((0, 11), (11, 12), (12, 13)):
        given = {"attention_mask": mask[:, :end], "position_ids": positions[:, start:end]}
        found.append(model(ids[:, start:end], **given, cache=cache).logits)
    return torch.cat(found, 1)[mask.bool()]


@pytest.mark.parametrize("case", FAMILIES.split())
def test_a_family_keeps_its_logits_in_a_padded_batch(ops, case):
    model, batch = small(case), padded_batch()
    exact, own = (
        logits_of(m, *batch, transformers.DynamicCache(config=m.config))
        for m in (copy.deepcopy(model).float(), model)
    )
    report = pyhip_aot.transformers.accelerate(model)
    assert {
        kind for kind, _ in report.left_alone if "Router" not in kind and "Embedding" not in kind
    } == set()
    calls = []
    pyhip_aot.eager.listeners.append(calls.append)
    ours = logits_of(model, *batch, transformers.DynamicCache(config=model.config))
    pyhip_aot.eager.listeners.clear()
    assert {"gemm", "rms_norm", "attention"} <= {call.split()[0] for call in calls}
    # By the median token, since a router's near tie may fall either way.
    errors = [((found - exact).norm(dim=1) / exact.norm(dim=1)).median() for found in (ours, own)]
    assert errors[0] < 1.3 * errors[1]


@pytest.mark.parametrize("cache", [None, "static"])
def test_generate_draws_what_the_plain_model_finds_likeliest(ops, cache):
    model, (ids, mask) = small("llama"), padded_batch()
    exact = copy.deepcopy(model).float()
    pyhip_aot.transformers.accelerate(model)
    settings = {"max_new_tokens": 10, "eos_token_id": None, "cache_implementation": cache}
    with torch.device("cpu"):  # as the default
        tokens = model.generate(ids, attention_mask=mask, **settings)
    whole = torch.nn.functional.pad(mask, (0, 10), value=1)
    logits = exact(
        tokens, attention_mask=whole, position_ids=(whole.cumsum(1) - 1).clamp(min=0)
    ).logits[:, 12:-1]
    assert (logits.amax(2) - logits.gather(2, tokens[:, 13:, None])[..., 0]).max() < 0.1


def test_decode_steps_are_replayed(gpu, ops, monkeypatch):
    model, (ids, mask), calls = small("qwen3"), padded_batch(), []
    pyhip_aot.transformers.accelerate(model)
    monkeypatch.setattr(
        model.lm_head, "forward", lambda x, own=model.lm_head.forward: calls.append(x) or own(x)
    )
    settings = {"attention_mask": mask, "max_new_tokens": 20, "eos_token_id": None}
    with torch.device("cpu"):  # as the default
        replayed = model.generate(ids, **settings)
        assert len(calls) == 3
        stepped = model.generate(
            ids, **settings, cache_implementation="static", disable_compile=True
        )
    assert torch.equal(replayed, stepped)


def test_what_no_op_does_is_left_alone_with_the_reason(ops):
    model = small("llama")
    model.model.layers[0].mlp.act_fn = torch.nn.Tanh()
    model.lm_head.float()
    report = str(pyhip_aot.transformers.accelerate(model))
    assert "left 1 LlamaMLP alone: no op has its activation" in report
    assert "left 1 Linear alone: its weights are torch.float32" in report


def test_a_mask_with_a_hole_is_obeyed(ops):
    model, (ids, mask) = small("llama"), padded_batch()
    mask[0, 3:6] = 0
    expected = logits_of(copy.deepcopy(model).float(), ids, mask, transformers.DynamicCache())
    pyhip_aot.transformers.accelerate(model)
    assert error_of(logits_of(model, ids, mask, transformers.DynamicCache()), expected) < 0.02


@pytest.mark.parametrize("is_accelerated", [False, True])
def test_a_model_with_no_weights_logs_shapes_that_build_exactly(
    ops, tool, is_accelerated, tmp_path
):
    config = transformers.AutoConfig.for_model(
        "olmo2", num_hidden_layers=1, hidden_size=1536, num_attention_heads=12
    )
    log, package = tmp_path / "shapes.log", tmp_path / "model.pkg"
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
        if is_accelerated:
            pyhip_aot.transformers.accelerate(model)
        with pyhip_aot.record(log), torch.no_grad():
            model(torch.zeros(2, 50, dtype=torch.long))
    lines = [line.split() for line in log.read_text().splitlines()]
    assert any({"gemm", "m=100", "n=1536", "k=11008"} <= set(line) for line in lines)
    assert any({"attention", "seqlen_q=50", "heads=12", "causal=1"} <= set(line) for line in lines)
    if is_accelerated:
        tool("build", log, "--target", "gfx942", "-o", package)
        tool("coverage", package, log, "--require", "exact")
