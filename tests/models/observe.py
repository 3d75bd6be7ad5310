"""Builds models on PyTorch's meta device, runs each once, and prints what its layers did.

    python observe.py config.json...

The result is JSON: for each file, a list of [kind, facts, count]. What a shape cannot tell, such as
the form of a norm or of routing, is found by giving the real module a few numbers.
"""

import copy
import json
import re
import sys
import traceback
from collections import Counter
from pathlib import Path

import torch
import torch.nn.functional as F
import transformers
from transformers.initialization import no_init_weights
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.pytorch_utils import Conv1D

TOKENS = 7
# Projections of one input, which servers join into one product.
JOINED = [
    ("q_proj", "k_proj", "v_proj", "query", "key", "value"),
    ("gate_proj", "up_proj", "w1", "w3"),
    ("in_proj_qkv", "in_proj_z"),
    ("in_proj_a", "in_proj_b"),
]
OTHER_MIXERS = re.compile("Mamba|DeltaNet|ShortConv")
ACTIVATIONS = {
    "relu": F.relu,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "relu2": lambda x: F.relu(x) ** 2,
}
events = []
rotation = {}  # of the attention that is about to run


def record(kind, **facts):
    events.append(json.dumps([kind, facts], sort_keys=True))


def close(a, b):
    return torch.allclose(a.float(), b.float(), atol=2e-5)


def real_copy(module):
    """With random matrices and biases, and every other weight 1."""
    real = copy.deepcopy(module).to_empty(device="cpu").float()
    for part in real.modules():
        part._forward_hooks.clear()
    for name, tensor in [*real.named_parameters(), *real.named_buffers()]:
        if tensor.ndim == 2 and "Norm" not in type(module).__name__:
            tensor.normal_(std=tensor.shape[1] ** -0.5)
        else:
            tensor.normal_(std=0.1) if "bias" in name else tensor.fill_(1)
    return real


def on_norm(module, inputs, _):
    shape = inputs[0].shape
    weight = getattr(module, "weight", None)
    result = real_copy(module)(
        torch.ones(1 if weight is None or weight.ndim == 1 else shape[-2], shape[-1])
    )
    form = {0: "layer", 1: "rms", 2: "gemma"}[round(result.mean().item())]
    if weight is not None and weight.ndim > 1:
        return record("norm_for_each_head")
    return record("norm", form=form, rows=shape[:-1].numel() // TOKENS, cols=shape[-1])


def on_router(module, inputs, _):
    biases = [torch.zeros(bias.shape) for bias in inputs[1:]]
    outputs = real_copy(module)(torch.randn(64, inputs[0].shape[-1]), *biases)
    if len(outputs) == 2:  # Llama 4's gives a score for every expert, and 0 for those not chosen
        outputs = (outputs[1], *outputs[0].topk(module.top_k))
    logits, weights, ids = outputs
    logits = logits.log() if (logits >= 0).all() else logits
    weights = weights / getattr(module, "routed_scaling_factor", 1)
    forms = {
        "softmax": logits.softmax(-1).gather(1, ids),
        "sigmoid": logits.sigmoid().gather(1, ids),
    }
    if not torch.equal(ids.sort().values, logits.topk(ids.shape[1]).indices.sort().values):
        del forms["softmax"]
    forms |= {f"{name}, renormalised": w / w.sum(-1, keepdim=True) for name, w in forms.items()}
    record(
        "routing",
        form=next((name for name, w in forms.items() if close(w, weights)), "other"),
        experts=logits.shape[1],
        topk=ids.shape[1],
        groups=getattr(module, "num_group", None) or 1,
        topk_groups=getattr(module, "topk_group", None) or 1,
    )
    module.chosen[0] = ids.shape[1]


def activation_of(module):
    names = ("act_fn", "act", "activation_fn", "activation", "intermediate_act_fn")
    function = next((getattr(module, name) for name in names if hasattr(module, name)), None)
    if function is None:
        return "swiglu" if hasattr(module, "limit") else "silu"
    if isinstance(function, torch.nn.Module) and list(function.parameters()):
        return type(function).__name__.lower().removesuffix("activation")
    x = torch.linspace(-4, 4, 33)
    return next(name for name, known in ACTIVATIONS.items() if close(known(x), function(x)))


def watch_experts(module, chosen):
    def forward(x, *_, **__):
        count, hidden = module.down_proj.shape[0], x.shape[-1]
        record(
            "experts",
            experts=count,
            topk=chosen[0],
            hidden=hidden,
            inter=module.down_proj.numel() // count // hidden,
            gated=int(hasattr(module, "gate_up_proj")),
            activation=activation_of(module),
        )
        return x

    module.forward = forward


def watch_rotation(function):
    def rotate(q, *others, **named):
        tensors = [t for t in (*others, *named.values()) if torch.is_tensor(t)]
        table = torch.ones(1, 1, tensors[-1].shape[-1])
        tables = [table * (1 + 1j)] if tensors[-1].is_complex() else [table, table]

        def turned(x):
            result = function(*[x.view(1, 1, 1, -1)] * (1 + len(tensors) - len(tables)), *tables)
            return (result[0] if isinstance(result, tuple) else result).flatten()

        # A turn changes the channels that it reaches, and mixes channel 0 with its partner.
        ones = torch.ones(q.shape[-1])
        first = F.one_hot(torch.tensor(0), q.shape[-1]).float()
        rotation["rotary_dim"] = (turned(ones) != ones).sum().item()
        rotation["style"] = "pairs" if turned(first)[1] != 0 else "halves"
        return function(q, *others, **named)

    rotate.is_watched = True
    return rotate


def attend(module, q, k, v, mask, **named):
    types = getattr(module.config, "layer_types", None)
    is_chunked = bool(types) and types[module.layer_idx] == "chunked_attention"
    record(
        "attention",
        heads=q.shape[1],
        kv_heads=k.shape[1],
        d=q.shape[-1],
        dv=v.shape[-1],
        window=0 if is_chunked else getattr(mask, "window", named.get("sliding_window")) or 0,
        causal=int(module.is_causal),
        latent=getattr(module, "kv_lora_rank", 0),
        shares_cache=getattr(module, "is_kv_shared_layer", False),
        chunk=module.config.attention_chunk_size if is_chunked else 0,
        oddity="sparse" if hasattr(module, "indexer") else "",
        **rotation,
    )
    rotation.clear()
    return q.new_empty(1, TOKENS, q.shape[1], v.shape[-1]), None


def make_mask(local_size=None, **_):
    mask = torch.empty(1, 1, TOKENS, TOKENS, device="meta")
    mask.window = local_size
    return mask


def run_once_for_each_kind(layers, config):
    """The meta device is slow, so a layer like an earlier one repeats what that one did."""
    done = {}

    def wrap(layer, number, forward):
        types = getattr(config, "layer_types", None)
        settings = [
            (name, value)
            for part in layer.modules()
            for name, value in vars(part).items()
            if isinstance(value, int | str | None) and "idx" not in name and name != "layer_number"
        ]
        kind = repr((layer, settings, types and types[number]))

        def run(*arguments, **named):
            if kind not in done:
                start = len(events)
                done[kind] = forward(*arguments, **named), events[start:]
            else:
                events.extend(done[kind][1])
            return done[kind][0]

        return run

    for number, layer in enumerate(layers):
        layer.forward = wrap(layer, number, layer.forward)


def matrix_of(module):
    if isinstance(module, Conv1D):
        return module.weight.shape[::-1]
    is_router = type(module).__name__.endswith("Router") and hasattr(module, "weight")
    return module.weight.shape if is_router or isinstance(module, torch.nn.Linear) else None


def record_products(parent):
    joined = {}
    for name, child in parent.named_children():
        if (shape := matrix_of(child)) is not None:
            group = next((names for names in JOINED if name in names), name)
            joined.setdefault(group, []).append((name, *shape, getattr(child, "bias", None)))
    for parts in joined.values():
        name, _, k, bias = parts[0]
        n = sum(part[1] for part in parts)
        record("product", name=name, n=n, k=k, bias=int(bias is not None))
        # An MLP's first product, which is twice as wide as its last takes if there is a gate.
        if re.fullmatch(
            "gate_proj|(gate_)?up_proj|w1|fc1|c_fc|fc_in|dense_h_to_4h|input_linear", name
        ):
            widths = {
                shape[1]
                for child in parent.children()
                if (shape := matrix_of(child)) and shape[0] == k
            }
            gated = n // 2 in widths and n not in widths
            record(
                "mlp",
                n=n,
                k=k,
                bias=int(bias is not None),
                gated=gated,
                activation=activation_of(parent),
            )
        elif type(parent).__name__.endswith("Intermediate"):
            record("mlp", n=n, k=k, bias=1, gated=False, activation=activation_of(parent))


def build(file):
    config = transformers.AutoConfig.from_pretrained(file).get_text_config()
    is_encoder = config.model_type in ("bert", "roberta")
    has_head = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not is_encoder
    auto = transformers.AutoModelForCausalLM if has_head else transformers.AutoModel
    with torch.device("meta"), no_init_weights():
        model = auto.from_config(config, attn_implementation="watched", dtype=torch.float32)
    if is_encoder:
        model.pooler = None
    elif not has_head:  # the model with the vision tower has it
        record("product", name="lm_head", n=config.vocab_size, k=config.hidden_size, bias=0)
    return model.eval()


def observe(file):
    events.clear()
    model = build(file)
    source = sys.modules[type(model).__module__]
    for name, function in list(vars(source).items()):
        if name.startswith("apply_rotary") and not hasattr(function, "is_watched"):
            setattr(source, name, watch_rotation(function))
    source.create_recurrent_attention_mask = lambda **_: None  # it looks at values
    chosen = [0]
    for module in model.modules():
        name = type(module).__name__
        record_products(module)
        if "Norm" in name:
            module.register_forward_hook(on_norm)
        elif name.endswith("Router"):
            module.chosen = chosen
            module.register_forward_hook(on_router)
        elif name.endswith("Experts"):
            watch_experts(module, chosen)
        elif name.endswith("Indexer"):
            module.forward = lambda *_, **__: torch.zeros(
                1, TOKENS, 1, dtype=torch.long, device="meta"
            )
        elif getattr(module, "rope_type", None) in ("longrope", "dynamic"):
            module.rope_type = "default"  # those look at the positions' values
        elif OTHER_MIXERS.search(name) and not isinstance(module, GradientCheckpointingLayer):
            record("other_mixer")
            module.forward = lambda hidden_states, *_, **__: hidden_states
    layers = [m for m in model.modules() if isinstance(m, GradientCheckpointingLayer)]
    run_once_for_each_kind(layers, model.config)
    ids = torch.ones(1, TOKENS, dtype=torch.long, device="meta")
    model(ids, attention_mask=ids, use_cache=False)
    return [[*json.loads(event), count] for event, count in Counter(events).items()]


def main():
    transformers.logging.set_verbosity_error()
    transformers.AttentionInterface.register("watched", attend)
    transformers.AttentionMaskInterface.register("watched", make_mask)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    results = {}
    for file in sys.argv[1:]:
        try:
            results[file] = observe(Path(file))
        except Exception:  # so that one model's failure is its own test's
            results[file] = traceback.format_exc(limit=-3)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
