"""Problems of any op of the GEMM family, with any options, and what they must give."""

import itertools

import numerics
import numpy as np
from simulated import LaunchError

TENSORS = {
    "gemm": ["a", "b", "c", "bias"],
    "gemm_mxfp4": ["a", "b", "b_scale", "c", "bias", "a_scale"],
    "gemm_fp8": ["a", "b", "a_scale", "b_scale", "c", "bias"],
    "gemm_mxfp8": ["a", "b", "a_scale", "b_scale", "c", "bias"],
    "gemm_nvfp4": ["a", "b", "a_scale", "b_scale", "alpha", "c", "bias"],
}


def fp8_of(target):
    return "e4m3fnuz" if target == "gfx942" else "e4m3fn"


def kinds(op, target):
    """The options that choose among kernels."""
    choices = {
        "gemm": {"dtype": ["bf16", "fp16"], "a_layout": ["mk", "km"], "b_layout": ["nk", "kn"]},
        "gemm_mxfp4": {"a_format": ["bf16", "mxfp4", "unquantised"]},
        "gemm_fp8": {"dtype": [fp8_of(target)], "scaling": ["tensor", "row", "block"]},
        "gemm_mxfp8": {"a_format": ["mxfp8"]},
        "gemm_nvfp4": {"a_format": ["nvfp4", "unquantised"]},
    }[op]
    return [
        dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())
    ]


def fits(device, op, config, **fields):
    try:
        device.select(op, config.label, **fields)
    except LaunchError:
        return False
    return True


class Product:
    """`plain` holds the tensors in their plain layouts, to be changed at will before `run`.

    With `exact`, every f32 sum is exact in any order, so one lost term shows.
    """

    def __init__(self, op, m, n, k, exact=True, **options):
        self.op, self.sizes, self.options = op, {"m": m, "n": n, "k": k}, options
        self._rng, self._exact = np.random.default_rng([n, k]), exact
        self.dtype = options.get("dtype", "bf16")
        usual = self.dtype if op == "gemm" else "bf16"
        self.out_dtype = options.get("out_dtype", usual)
        self.bias_dtype = usual if op == "gemm" else self.out_dtype
        self.plain = self._operand("b", n) | self._operand("a", m)
        if op == "gemm_nvfp4":
            self.plain["alpha"] = np.array([0.25], np.float32)
        if options.get("bias"):
            self.plain["bias"] = stored(self._values(n), self.bias_dtype)

    def _values(self, *shape):
        return self._rng.integers(-3, 4, shape) if self._exact else self._rng.normal(size=shape)

    def _operand(self, name, rows):
        k, rng = self.sizes["k"], self._rng
        usual = "bf16" if self.op == "gemm_mxfp4" else "nvfp4"
        is_wide = name == "a" and self.options.get("a_format", usual) in ("bf16", "unquantised")
        if self.op == "gemm" or (self.op != "gemm_fp8" and is_wide):
            return {name: numerics.to_bits(self._values(rows, k), self.dtype)}
        if self.op == "gemm_fp8":
            blocks = (rows if name == "a" else -(-rows // 128), -(-k // 128))
            shape = {"tensor": (1, 1), "row": (rows, 1), "block": blocks}[self.options["scaling"]]
            table = numerics.to_fp8(np.arange(-48, 49) / 16, self.dtype)
            codes = table[np.clip(16 * self._values(rows, k), -48, 48).astype(int) + 48]
            return {
                name: codes,
                f"{name}_scale": rng.choice([0.75, 1.25], shape).astype(np.float32),
            }
        if self.op == "gemm_mxfp8":
            scales = rng.integers(126, 129, (rows, k // 32), np.uint8)
            return {name: numerics.to_fp8(self._values(rows, k), "e4m3fn"), f"{name}_scale": scales}
        block, scales = (
            (32, [126, 127, 128]) if self.op == "gemm_mxfp4" else (16, [0x30, 0x38, 0x3C])
        )
        if self.options.get("a_format") == "unquantised" and block == 16:
            scales[-1] |= 0x80  # decoded weights may have a scale with a sign
        return {
            name: rng.integers(0, 256, (rows, k // 2), np.uint8),
            f"{name}_scale": rng.choice(scales, (rows, k // block)).astype(np.uint8),
        }

    def decoded(self, name):
        codes, scales = self.plain[name], self.plain.get(f"{name}_scale")
        if self.op == "gemm_fp8":
            if self.options["scaling"] == "block":
                scales = np.repeat(scales, 128, axis=1)[:, : codes.shape[1]]
                scales = scales if name == "a" else np.repeat(scales, 128, axis=0)[: len(codes)]
            return numerics.fp8_values(self.dtype)[codes] * scales
        if self.op == "gemm_mxfp8":
            return numerics.fp8_values("e4m3fn")[codes] * numerics.scale_values(scales)
        if self.op == "gemm_nvfp4":
            if name == "b":
                return numerics.decode_nvfp4(codes, scales) * self.plain["alpha"]
            if scales is not None:
                return numerics.decode_nvfp4(codes, scales)
            return numerics.from_bits(codes, "bf16")
        if scales is not None:
            return numerics.decode_mxfp4(codes, scales)
        if self.op == "gemm_mxfp4" and self.options.get("a_format", "bf16") == "bf16":
            return numerics.quantised(codes)
        return numerics.from_bits(codes, self.dtype)

    def laid_out(self, name):
        tensor, options = self.plain.get(name), self.options
        layout = options.get(f"{name}_layout")
        if layout in ("km", "kn"):
            return tensor.T.copy()
        if layout == "shuffled":
            return numerics.shuffled_weights(tensor)
        if name.endswith("_scale") and tensor is not None and "scale_layout" in options:
            return numerics.shuffled_scales(tensor, options["scale_layout"])
        return tensor

    def run(self, device, config=None, dirt=0xFF):
        c = stored(np.full((self.sizes["m"], self.sizes["n"]), np.nan), self.out_dtype)
        tensors = [c if name == "c" else self.laid_out(name) for name in TENSORS[self.op]]
        self.selection = device.launch(self.op, tensors, config, dirt, **self.sizes, **self.options)
        return loaded(c, self.out_dtype)

    def sums(self):
        sums = numerics.product(self.decoded("a"), self.decoded("b"))
        return sums + loaded(self.plain["bias"], self.bias_dtype) if "bias" in self.plain else sums

    def rounded(self, values):
        return loaded(stored(values, self.out_dtype), self.out_dtype)

    def assert_exact(self, device, config=None):
        result = self.run(device, config)
        np.testing.assert_array_equal(result, self.rounded(self.sums()), f"{config} {self.options}")
        return result


def stored(values, dtype):
    return np.asarray(values, np.float32) if dtype == "f32" else numerics.to_bits(values, dtype)


def loaded(tensor, dtype):
    return tensor.astype(np.float64) if dtype == "f32" else numerics.from_bits(tensor, dtype)
