"""The plug-in, under vLLM's own layers, models and attention metadata, on CPU tensors."""

import contextlib
import os
import subprocess
import sys
from unittest import mock

import plain
import pytest
import torch
from judge_generate import new_model
from plain import error_of, i32, normal
from small_models import CASES

import pyhip_aot

SETTINGS = {"PYHIP_AOT_VLLM": "1", "PYHIP_AOT_VLLM_SIMULATE": "gfx950"}
os.environ.update(SETTINGS, VLLM_TARGET_DEVICE="cpu", VLLM_NO_USAGE_STATS="1")
PAGE, PAGES = 16, torch.tensor([[3, 1], [2, 5], [4, 6]], dtype=torch.int32)


@pytest.fixture(scope="module", autouse=True)
def models_in_this_process():
    import vllm.v1.worker.cpu.shm  # noqa: F401 (as its CPU worker does)
    from vllm import ModelRegistry

    # Or else vLLM imports each in a process of its own, to inspect it.
    for family in ("Gemma3", "Llama", "Mixtral", "Qwen2", "Qwen3Moe"):
        name = f"{family}ForCausalLM"
        ModelRegistry.register_model(name, ModelRegistry.models[name].load_model_cls())


@contextlib.contextmanager
def configured(folder, **arguments):
    from vllm.config import set_current_vllm_config
    from vllm.distributed import parallel_state
    from vllm.engine.arg_utils import EngineArgs

    settings = {"skip_tokenizer_init": True, "enforce_eager": True, "block_size": PAGE}
    settings["compilation_config"] = {"custom_ops": ["none"]}  # PyPI's are for CUDA
    engine = EngineArgs(str(folder), dtype="bfloat16", **settings, **arguments)
    # The CPU platform's check asks for triton-cpu, which only an engine's sampler would use.
    with mock.patch("vllm.triton_utils.HAS_TRITON", True):
        config = engine.create_engine_config()
    with set_current_vllm_config(config):
        config.kernel_config.ir_op_priority.set_default()
        parallel_state.init_distributed_environment(1, 0, f"file://{folder}/group", 0, "gloo")
        parallel_state.initialize_model_parallel()
        try:
            yield config
        finally:
            parallel_state.destroy_model_parallel()
            parallel_state.destroy_distributed_environment()


def saved(case, folder):
    torch.manual_seed(0)
    model = new_model(CASES[case][0], has_tower=False).bfloat16().eval()
    model.save_pretrained(folder)
    return model


def give_caches(config):
    from vllm.model_executor.layers.attention import Attention

    context = config.compilation_config.static_forward_context
    layers = {name: layer for name, layer in context.items() if isinstance(layer, Attention)}
    for layer in layers.values():
        shape = (7, PAGE, layer.num_kv_heads, 2 * layer.head_size)
        layer.kv_cache = torch.full(shape, 127).to(layer.kv_cache_torch_dtype).transpose(1, 2)
    return layers


def step(config, layers, spans):
    """A forward context in which sequence i brings the tokens of spans[i]."""
    from vllm.forward_context import set_forward_context
    from vllm.v1.attention.backend import CommonAttentionMetadata

    starts = i32(0, *map(len, spans)).cumsum(0).int()
    slots = torch.tensor(
        [PAGES[i, t // PAGE] * PAGE + t % PAGE for i, s in enumerate(spans) for t in s]
    ).long()
    lengths = i32(*(span.stop for span in spans))
    common = CommonAttentionMetadata(
        starts,
        starts,
        lengths,
        len(spans),
        len(slots),
        max(map(len, spans)),
        int(lengths.max()),
        PAGES,
        slots,
    )
    metadata = {
        name: layer.attn_backend.get_builder_cls()(None, [name], config, "cpu").build(0, common)
        for name, layer in layers.items()
    }
    return set_forward_context(
        metadata, config, len(slots), slot_mapping=dict.fromkeys(layers, slots)
    )


# Prompts; then a decode, the rest of a prompt and a new one together; then decodes.
STEPS = [
    (range(18), range(5)),
    (range(18, 19), range(5, 21), range(2)),
    (range(19, 20), range(21, 22), range(2, 3)),
]


def by_steps(sequences):
    return [
        torch.cat([own[span] for own, span in zip(sequences, spans, strict=False)])
        for spans in STEPS
    ]


@pytest.mark.parametrize(
    ("case", "others"),
    [
        ("llama", "rms_norm"),
        ("qwen2", "rms_norm"),
        ("gemma3", ""),
        ("qwen3_moe", "rms_norm moe"),
        ("mixtral", "rms_norm moe"),
    ],
)
@torch.no_grad()
def test_vllms_model_gives_the_logits_of_transformers(case, others, tmp_path):
    from vllm.model_executor.model_loader import get_model

    theirs, prompts = saved(case, tmp_path), [torch.randint(3, 333, (n,)) for n in (20, 22, 3)]
    own = torch.cat(by_steps([theirs(p[None]).logits[0] for p in prompts]))
    exact = torch.cat(by_steps([theirs.float()(p[None]).logits[0] for p in prompts]))
    found, calls = [], []
    with configured(tmp_path) as config:
        model = get_model(vllm_config=config)
        layers = give_caches(config)
        pyhip_aot.eager.listeners[:] = [calls.append]
        for spans, ids in zip(STEPS, by_steps(prompts), strict=True):
            with step(config, layers, spans):
                positions = torch.tensor([t for span in spans for t in span])
                found.append(model.compute_logits(model(ids, positions)))
    ran = {"gemm", "rope_cache", "paged_attention", *others.split()}
    assert {call.split()[0] for call in calls} == ran
    errors = [
        ((t - exact).norm(dim=1) / exact.norm(dim=1)).median() for t in (torch.cat(found), own)
    ]
    assert errors[0] < 1.3 * errors[1]


@pytest.mark.parametrize("cache", ["auto", "fp8"])
def test_attention_with_a_window_a_cap_sinks_and_slopes(cache, tmp_path):
    from vllm.model_executor.layers.attention import Attention
    from vllm.utils.torch_utils import set_default_torch_dtype

    saved("llama", tmp_path)
    sinks, slopes = normal(4), torch.rand(4) / 4
    q, k, v = ([plain.integers(n, heads, 32) for n in (20, 22, 3)] for heads in (4, 2, 2))
    with (
        configured(tmp_path, kv_cache_dtype=cache) as config,
        set_default_torch_dtype(torch.bfloat16),
    ):
        settings = {"logits_soft_cap": 3.0, "per_layer_sliding_window": 9, "sinks": sinks}
        layer = Attention(
            4, 32, 0.1, 2, slopes.tolist(), cache_config=config.cache_config, prefix="0", **settings
        )
        layer._k_scale.fill_(0.5)
        layer._v_scale.fill_(0.25)
        layers, found = give_caches(config), []
        for spans, *inputs in zip(STEPS, *map(by_steps, (q, k, v)), strict=True):
            with step(config, layers, spans):
                found.append(layer(*inputs))
    formula = {"window": 9, "scale": 0.1, "softcap": 3, "sinks": sinks, "slopes": slopes}
    expected = by_steps([plain.attention(*each, **formula) for each in zip(q, k, v, strict=True)])
    assert error_of(torch.cat(found), torch.cat(expected).flatten(1)) < 6e-3


def test_the_layers_compile_whole(tmp_path):
    from vllm.model_executor.model_loader import get_model

    saved("qwen3_moe", tmp_path)  # whose first layer is dense
    with configured(tmp_path) as config, torch.no_grad():
        layer, x = get_model(vllm_config=config).model.layers[0], normal(5, 128)

        def half(x):
            return layer.mlp(layer.post_attention_layernorm(x, x)[0])

        assert torch.equal(
            torch.compile(half, fullgraph=True, dynamic=True, backend="aot_eager")(x), half(x)
        )


def test_it_is_off_by_default():
    script = """
import importlib.metadata, sys
(entry,) = importlib.metadata.entry_points(group="vllm.general_plugins", name="pyhip_aot")
entry.load()()
assert not {"vllm", "torch"} & set(sys.modules)
"""
    unset = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    subprocess.run([sys.executable, "-c", script], env=unset, check=True)
