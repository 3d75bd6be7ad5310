"""A linear layer with quantised weights."""

import torch
from torch import Tensor

from .ops import Ops
from .torch import current, fp8_dtype

FORMATS = ("int8", "fp8", "int4", "mxfp4", "nvfp4")
NVFP4_RANGE = 448 * 6


def _int4(weight: Tensor, group: int) -> dict[str, Tensor]:
    """Each group's range, widened to take in 0, in 15 steps."""
    if weight.shape[1] % group != 0:
        raise ValueError(f"groups of {group} do not divide {weight.shape[1]} input features")
    groups = weight.float().unflatten(1, (-1, group))
    low, high = groups.amin(2).clamp(max=0), groups.amax(2).clamp(min=0)
    scale = ((high - low) / 15).clamp(min=torch.finfo(weight.dtype).tiny).to(weight.dtype)
    zero = (-low / scale).round().clamp(max=15)
    codes = (groups / scale[..., None] + zero[..., None]).round().clamp(0, 15).byte().flatten(1)
    return {"weight": codes[:, 0::2] | codes[:, 1::2] << 4, "scale": scale, "zero": zero.byte()}


class Linear(torch.nn.Module):  # type: ignore[misc]
    """torch.nn.Linear for inference, quantised.

    int8 and fp8 are W8A8, with a scale for each output feature and each token. int4, mxfp4 and
    nvfp4 keep 16-bit activations; the last two need bf16.
    """

    weight: Tensor
    scale: Tensor
    zero: Tensor
    alpha: Tensor
    bias: Tensor | None

    def __init__(
        self, linear: torch.nn.Linear, format: str, group: int = 128, ops: Ops | None = None
    ) -> None:
        super().__init__()
        if format not in FORMATS:
            raise ValueError(f"{format} is not one of {', '.join(FORMATS)}")
        self.format, self.group = format, group
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self._ops = ops or current()
        weight = linear.weight.detach()
        if format.endswith("fp4") and weight.dtype != torch.bfloat16:
            raise TypeError(f"{format} needs a bfloat16 layer, and this one is {weight.dtype}")
        self._codes = format
        if format == "fp8":
            self._codes = str(fp8_dtype(self._ops, weight.device)).removeprefix("torch.float8_")
        for name, tensor in self._quantised(weight).items():
            self.register_buffer(name, tensor)
        self.register_buffer("bias", None if linear.bias is None else linear.bias.detach())

    def _quantised(self, weight: Tensor) -> dict[str, Tensor]:
        quantize = self._ops.quantize
        if self.format == "int4":
            return _int4(weight, self.group)
        if self.format == "nvfp4":
            largest = weight.abs().max().float().clamp(min=1e-30).reshape(1)
            codes, scale = quantize(weight, NVFP4_RANGE / largest, format="nvfp4")
            return {"weight": codes, "scale": scale, "alpha": largest / NVFP4_RANGE}
        codes, scale = quantize(
            weight, format=self._codes, scaling="row" if self.format != "mxfp4" else None
        )
        return {"weight": codes, "scale": scale}

    def forward(self, x: Tensor) -> Tensor:
        ops, bias = self._ops, self.bias
        y: Tensor
        if self.format == "int4":
            y = ops.gemm_int4(x, self.weight, self.scale, self.zero, bias, group=self.group)
        elif self.format == "mxfp4":
            y = ops.gemm_mxfp4(x, self.weight, self.scale, bias, a_format="unquantised")
        elif self.format == "nvfp4":
            y = ops.gemm_nvfp4(x, self.weight, None, self.scale, self.alpha, bias)
        else:
            codes, scale = ops.quantize(x, format=self._codes, scaling="row")
            product = ops.gemm_int8 if self.format == "int8" else ops.gemm_fp8
            out_dtype = {torch.float16: "fp16", torch.float32: "f32"}.get(x.dtype, "bf16")
            y = product(
                codes, self.weight, scale, self.scale, bias, scaling="row", out_dtype=out_dtype
            )
        return y

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, {self.format}"
