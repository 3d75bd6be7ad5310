"""The ops of a model's layer other than its products, called by tensor name on numpy arrays."""

import mmap

import numerics
import numpy as np
from problems import MAP_NORESERVE
from simulated import LaunchError

ATTENTION_OPS = ["attention", "paged_attention", "mla_decode", "qsa_attention", "qsa_indexer"]
SMALL_OPS = [
    *("rms_norm", "layer_norm", "softmax", "act_mul", "topk_softmax", "topk_sigmoid"),
    *("rope_cache", "conv_pointwise", "conv_depthwise"),
]


def stored(values, dtype="bf16"):
    if dtype == "f32":
        return np.array(values, np.float32)
    return (numerics.to_fp8 if "e4m3" in dtype else numerics.to_bits)(values, dtype)


def real(bits, dtype="bf16"):
    if dtype == "f32":
        return bits.astype(np.float64)
    return numerics.fp8_values(dtype)[bits] if "e4m3" in dtype else numerics.from_bits(bits, dtype)


def normal(*shape, dtype="bf16", seed=0, deviation=1):
    return stored(np.random.default_rng([seed, *shape]).normal(0, deviation, shape), dtype)


def blank(*shape, dtype="bf16"):
    return stored(np.full(shape, np.nan), dtype)


def starts(lengths):
    return np.cumsum([0, *lengths], dtype=np.int32)


def spread(array, stride):
    """A copy whose first axis has this stride, in elements. Only touched pages take memory."""
    span = ((len(array) - 1) * stride + array[0].size) * array.itemsize
    memory = mmap.mmap(-1, span, flags=mmap.MAP_PRIVATE | MAP_NORESERVE)
    strides = (stride * array.itemsize, *array.strides[1:])
    view = np.ndarray(array.shape, array.dtype, memory, 0, strides)
    view[...] = array
    return view


def assert_attended(o, expected, dtype="bf16", label=""):
    """`expected` is a result and its formula with every term made positive."""
    (exact, terms), found = expected, real(o, dtype)
    unit, limit, least = (2**-8, 6e-3, 2.0**-126) if dtype == "bf16" else (2**-11, 1e-3, 2**-14)
    error = np.abs(found - exact)
    assert (error <= unit * np.abs(exact) + 2 * unit * terms + least).all(), label
    assert np.linalg.norm(error) <= limit * np.linalg.norm(exact), label


def attend(q, k, v, visible, scale=None, sinks=None):
    """One sequence in float64: (o, its terms), and lse. `visible` is [query, key]."""
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    scores = np.einsum("ihc,jhc->ihj", q, k) * (q.shape[2] ** -0.5 if scale is None else scale)
    scores = np.where(visible[:, None, :], scores, -np.inf)
    lse = np.logaddexp.reduce(scores, axis=2, initial=-np.inf)
    if sinks is not None:
        lse = np.logaddexp(lse, sinks)
    weights = np.exp(scores - np.where(np.isfinite(lse), lse, 0)[..., None])
    return np.stack([np.einsum("ihj,jhc->ihc", weights, x) for x in (v, np.abs(v))]), lse


class Op:
    def __init__(self, device, name, tensor_names, configs):
        self._device, self._name = device, name
        self._tensor_names, self._configs = tensor_names, configs

    def run(self, tensors, config=None, dirt=0xFF, **fields):
        assert set(tensors) <= set(self._tensor_names)
        listed = [tensors.get(name) for name in self._tensor_names]
        return self._device.launch(self._name, listed, config, dirt, **fields)

    def configs_for(self, **fields):
        """Every configuration that takes the problem. The general one always does."""
        found = [config for config in self._configs if self._fits(config, fields)]
        assert any("general" in config for config in found)
        return found

    def _fits(self, config, fields):
        try:
            self._device.select(self._name, config, **fields)
        except LaunchError as error:
            if "cannot run" not in str(error):
                raise
            return False
        return True
