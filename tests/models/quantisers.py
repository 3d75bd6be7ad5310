"""Quantises a saved model's tensors with each format's own library."""

import sys
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).resolve().parents[1] / "kernels"))
import pack_checkpoints

LEFT_ALONE = ["lm_head", r"re:.*\.gate$"]


class CompressedTensors:
    def __init__(self, preset):
        from compressed_tensors.compressors import BaseCompressor
        from compressed_tensors.quantization import preset_name_to_scheme

        self.scheme = preset_name_to_scheme(preset, ["Linear"])
        layout = {
            "W4A1": "pack-quantized",
            "W8A8": "int-quantized",
            "NVFP": "nvfp4-pack-quantized",
            "MXFP": "mxfp4-pack-quantized",
        }.get(preset[:4], "float-quantized")
        self.compressor = BaseCompressor.get_value_from_registry(layout)
        self.config = {
            "quant_method": "compressed-tensors",
            "format": layout,
            "ignore": LEFT_ALONE,
            "config_groups": {"group_0": self.scheme.model_dump(mode="json")},
        }

    def pack(self, weight):
        """The module's tensors, and the weights that they stand for."""
        from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

        how, state = self.scheme.weights, {"weight": weight}
        if how.strategy == "block":
            padded = torch.nn.functional.pad(weight, (0, 0, 0, -len(weight) % 128))
            groups = (
                padded.unflatten(1, (-1, 128)).unflatten(0, (-1, 128)).transpose(1, 2).flatten(2)
            )
        elif how.strategy == "tensor":
            groups = weight.view(1, -1)
        else:
            groups = weight.unflatten(1, (-1, how.group_size or weight.shape[1]))
        if how.strategy == "tensor_group":
            state["weight_global_scale"] = generate_gparam(weight.min(), weight.max())
        scales, zeros = calculate_qparams(
            groups.amin(-1), groups.amax(-1), how, state.get("weight_global_scale")
        )
        state |= {"weight_scale": scales.bfloat16().float(), "weight_zero_point": zeros}
        packed = self.compressor.compress(state, self.scheme)
        weights = self.compressor.decompress(packed, self.scheme)["weight"]
        if self.scheme.input_activations and not self.scheme.input_activations.dynamic:
            packed["input_scale"] = torch.tensor([0.02])
        return packed, weights


class Renamed(CompressedTensors):
    """Formats whose tensors are those of compressed-tensors, under other names."""

    def __init__(self, preset, config, rename):
        super().__init__(preset)
        self.config, self.rename = config, rename

    def pack(self, weight):
        packed, weights = super().pack(weight)
        return self.rename(packed), weights


class Packed:
    def __init__(self, method):
        pack_checkpoints.without_init({"awq": "awq", "gptq": "auto_gptq"}[method])
        self.config = {"quant_method": method, "bits": 4, "group_size": pack_checkpoints.GROUP}
        if method == "gptq":
            self.config |= {"desc_act": True, "sym": False, "group_size": 32}

    def pack(self, weight):
        linear = torch.nn.Linear(*weight.shape[::-1], bias=False)
        linear.weight.data = weight
        if self.config["quant_method"] == "awq":
            found = pack_checkpoints.awq(linear)
        else:
            # Modules of one input share an order, as they share their statistics.
            order = torch.randperm(weight.shape[1], generator=torch.Generator().manual_seed(0))
            found = pack_checkpoints.gptq(linear, order // 32, 32)
            found["bias"] = torch.zeros(len(weight), dtype=torch.half)
        weights = found.pop("weights")
        names = {"codes": "qweight", "zeros": "qzeros"}
        return {names.get(name, name): tensor for name, tensor in found.items()}, weights


def quantiser(name):
    if name in ("awq", "gptq"):
        return Packed(name)
    if name == "fp8_blocks":
        return Renamed(
            "FP8_BLOCK",
            {"quant_method": "fp8", "weight_block_size": [128, 128]},
            lambda t: {"weight": t["weight"], "weight_scale_inv": t["weight_scale"]},
        )
    if name == "modelopt":
        return Renamed(
            "NVFP4A16",
            {"quant_method": "modelopt", "quant_algo": "NVFP4"},
            lambda t: {
                "weight": t["weight_packed"],
                "weight_scale": t["weight_scale"],
                "weight_scale_2": 1 / t["weight_global_scale"][0],
                "input_scale": torch.tensor(0.01),
            },
        )
    return CompressedTensors(name)


def gpt_oss_experts(tensors):
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    stored, plain = dict(tensors), dict(tensors)
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, k, n = stored.pop(name).shape
        blocks = torch.randint(0, 256, (experts, n, k // 32, 16), dtype=torch.uint8)
        scales = torch.randint(120, 123, blocks.shape[:3], dtype=torch.uint8)
        stored |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
        plain[name] = convert_moe_packed_tensors(blocks, scales)
    config = {"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn"]}
    return stored, plain, config


def quantised(tensors, format_name):
    """The tensors as the format stores them, what they stand for, and its quantization_config."""
    if format_name == "gpt_oss":
        return gpt_oss_experts(tensors)
    own = quantiser(format_name)
    stored, plain = dict(tensors), dict(tensors)
    for name, tensor in tensors.items():
        if ".layers." in name and tensor.ndim == 2 and not name.endswith(".gate.weight"):
            packed, plain[name] = own.pack(stored.pop(name).float())
            stored |= {name.removesuffix("weight") + key: value for key, value in packed.items()}
    return stored, plain, own.config
