"""A tiny Llama checkpoint, written with NumPy alone."""

import json
import struct

import numpy as np

CONFIG = {
    "model_type": "llama",
    "torch_dtype": "bfloat16",
    "vocab_size": 50,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "max_position_embeddings": 100,
}


def llama_tensors():
    rng = np.random.default_rng(0)
    shapes = {f"self_attn.{name}_proj": (64, 64) for name in "qkvo"}
    shapes |= {"mlp.gate_proj": (96, 64), "mlp.up_proj": (96, 64), "mlp.down_proj": (64, 96)}
    shapes |= {"input_layernorm": (64,), "post_attention_layernorm": (64,)}
    shapes = {f"model.layers.0.{name}": shape for name, shape in shapes.items()}
    shapes |= {"model.embed_tokens": (50, 64), "model.norm": (64,), "lm_head": (50, 64)}
    return {
        f"{name}.weight": rng.normal(len(shape) == 1, 0.2, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def safetensors_bytes(tensors):
    header, data = {}, b""
    for name, tensor in tensors.items():
        header[name] = {
            "dtype": {"float32": "F32", "int8": "I8"}[tensor.dtype.name],
            "shape": tensor.shape,
            "data_offsets": [len(data), len(data) + tensor.nbytes],
        }
        data += tensor.tobytes()
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def write_llama(folder, tensors=None, **keys):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | keys))
    (folder / "model.safetensors").write_bytes(safetensors_bytes(tensors or llama_tensors()))
    return folder
