"""Has each format's library pack a matrix and unpack it:  pack_checkpoints.py FOLDER

It runs in a Python with PyTorch, compressed-tensors, AutoAWQ and AutoGPTQ, and writes a .npz for
each case.
"""

import importlib.util
import sys
import types
from pathlib import Path

import numpy as np
import torch

N, K, GROUP = 64, 512, 128


def without_init(package):
    """These two packages import every model class, which today's transformers no longer has."""
    module = types.ModuleType(package)
    module.__path__ = list(importlib.util.find_spec(package).submodule_search_locations)
    sys.modules[package] = module


def terms(weight, g_idx):
    """A scale and a zero for each group. GPTQ's first format cannot store a zero of 0."""
    groups = weight[:, g_idx.argsort(stable=True)].unflatten(1, (int(g_idx.max()) + 1, -1))
    low, high = groups.amin(2), groups.amax(2)
    scales = ((high - low) / 13).half().float()
    return scales, (-low / scales).round() + 1


def awq(linear):
    from awq.modules.linear.gemm import WQLinear_GEMM
    from awq.utils.packing_utils import dequantize_gemm

    scales, zeros = terms(linear.weight.data, torch.arange(linear.in_features) // GROUP)
    layer = WQLinear_GEMM.from_linear(linear, 4, GROUP, scales=scales.T, zeros=zeros.T).cpu()
    weights = dequantize_gemm(layer.qweight, layer.qzeros, layer.scales.float(), 4, GROUP)
    return {
        "codes": layer.qweight,
        "zeros": layer.qzeros,
        "scales": layer.scales,
        "weights": weights.T,
    }


def gptq(linear, g_idx, group=GROUP):
    from auto_gptq.nn_modules.qlinear.qlinear_cuda import QuantLinear

    layer = QuantLinear(4, group, linear.in_features, linear.out_features, False)
    layer.pack(linear, *terms(linear.weight.data, g_idx), g_idx.int())
    packed = {"codes": layer.qweight, "zeros": layer.qzeros, "scales": layer.scales}
    return packed | {"g_idx": layer.g_idx, "weights": layer(torch.eye(linear.in_features)).T}


def pack_quantized(linear, symmetric):
    from compressed_tensors.compressors.pack_quantized import PackedQuantizationCompressor
    from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
    from compressed_tensors.quantization.utils import calculate_qparams

    arguments = QuantizationArgs(num_bits=4, group_size=GROUP, symmetric=symmetric)
    scheme = QuantizationScheme(targets=["Linear"], weights=arguments)
    groups = linear.weight.data.unflatten(1, (-1, GROUP))
    scales, zeros = calculate_qparams(groups.amin(2), groups.amax(2), arguments)
    state = {
        "weight": linear.weight.data,
        "weight_scale": scales.half().float(),
        "weight_zero_point": zeros,
    }
    packed = PackedQuantizationCompressor.compress(state, scheme)
    found = {"codes": packed["weight_packed"], "scales": packed["weight_scale"]}
    if not symmetric:
        found["zeros"] = packed["weight_zero_point"]
    return found | {"weights": PackedQuantizationCompressor.decompress(packed, scheme)["weight"]}


def main():
    for package in ("awq", "auto_gptq"):
        without_init(package)
    torch.manual_seed(0)
    linear = torch.nn.Linear(K, N, bias=False)
    linear.weight.data = torch.randn(N, K) + torch.rand(N, 1)
    cases = {
        "awq": awq(linear),
        "gptq": gptq(linear, torch.arange(K) // GROUP),
        "gptq.desc_act": gptq(linear, torch.randperm(K) // GROUP),
        "gptq.channel": gptq(linear, torch.zeros(K, dtype=torch.long), -1),
        "pack-quantized": pack_quantized(linear, True),
        "pack-quantized.asymmetric": pack_quantized(linear, False),
    }
    for name, tensors in cases.items():
        arrays = {key: value.contiguous().numpy() for key, value in tensors.items()}
        np.savez(Path(sys.argv[1], f"{name}.npz"), original=linear.weight.data.numpy(), **arrays)


if __name__ == "__main__":
    main()
