"""GEMM problems with their data, and the configurations that run them."""

import csv
import mmap
import re
from dataclasses import dataclass
from pathlib import Path

import numerics
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
OPS = [("gemm", "bf16"), ("gemm", "fp16"), ("gemm_mxfp4", "bf16")]
MAP_NORESERVE = 0x4000


@dataclass
class Gemm:
    op: str
    dtype: str
    tensors: dict

    @classmethod
    def random(cls, op, dtype, m, n, k, exact=True):
        """With `exact`, every f32 sum is exact in any order, so one lost term shows."""
        rng = np.random.default_rng([m, n, k])

        def values(rows):
            drawn = rng.integers(-7, 8, (rows, k)) if exact else rng.normal(size=(rows, k))
            return numerics.to_bits(drawn, dtype)

        tensors = {"a": values(m)}
        if op == "gemm":
            tensors["b"] = values(n)
        else:
            tensors["b"] = rng.integers(0, 256, (n, k // 2), np.uint8)
            tensors["b_scale"] = rng.integers(126, 129, (n, k // 32), np.uint8)
            if exact:  # so that a's blocks have different scales too
                powers = np.repeat(2.0 ** rng.integers(-1, 2, (m, k // 32)), 32, axis=1)
                tensors["a"] = numerics.to_bits(
                    numerics.from_bits(tensors["a"], dtype) * powers, dtype
                )
        tensors["c"] = np.empty((m, n), np.uint16)
        return cls(op, dtype, tensors)

    def lay_out(self, name, stride, offset=0, across_4gib=False):
        """Moves a tensor to rows `stride` elements apart. Only touched pages take memory."""
        old = self.tensors[name]
        span = (len(old) * stride + offset) * old.itemsize
        memory = mmap.mmap(-1, span + across_4gib * 2**33, flags=mmap.MAP_PRIVATE | MAP_NORESERVE)
        start = offset * old.itemsize
        if across_4gib:
            base = np.frombuffer(memory, np.uint8).ctypes.data
            start = -base % 2**32 + 2**32 - span // 32 * 16
        view = np.ndarray(
            old.shape, old.dtype, memory, start, (stride * old.itemsize, old.itemsize)
        )
        view[...] = old
        self.tensors[name] = view

    def pad(self, aligned):
        for name, tensor in self.tensors.items():
            width = tensor.shape[1]
            if aligned:
                self.lay_out(name, width // 16 * 16 + 32)
            else:
                self.lay_out(name, width + 2 | 1, offset=1)
        return self

    def operands(self):
        a, b = self.tensors["a"], self.tensors["b"]
        if self.op == "gemm":
            return numerics.from_bits(a, self.dtype), numerics.from_bits(b, self.dtype)
        return numerics.quantised(a), numerics.decode_mxfp4(b, self.tensors["b_scale"])

    def run(self, device, config=None, dirt=0xFF):
        (m, k), n = self.tensors["a"].shape, len(self.tensors["b"])
        self.tensors["c"][...] = 0xFFFF
        options = {"dtype": self.dtype} if self.op == "gemm" else {}
        return device.run(self.op, self.tensors, config, dirt, m=m, n=n, k=k, **options)

    def result(self):
        return numerics.from_bits(self.tensors["c"], self.dtype)

    def assert_exact(self, label=""):
        exact = numerics.product(*self.operands())
        rounded = numerics.from_bits(numerics.to_bits(exact, self.dtype), self.dtype)
        np.testing.assert_array_equal(self.result(), rounded, err_msg=label)

    def assert_close(self):
        numerics.assert_close(self.result(), *self.operands(), self.dtype)


@dataclass(frozen=True)
class Config:
    """A label such as gemm.split_k.bf16.mk.nk.bm32.bn64.bk128.a16.wm2.wn2.s1.ac0.sk8."""

    label: str

    @property
    def variant(self):
        return self.label.split(".")[1]

    @property
    def splits(self):
        return self._parameter("sk") if self.variant == "split_k" else 1

    def k_near(self, k):
        """A depth that leaves no split empty, and ends inside a step if there are several."""
        step = self._parameter("bk")
        whole = self.splits * step
        if self.label.startswith("gemm_mxfp4.ping_pong"):
            return -(-k // step) * step  # it takes no other
        return k if self.splits == 1 else -(-k // whole) * whole - (32 if step > 32 else 0)

    def _parameter(self, short_name):
        return int(re.search(rf"\.{short_name}(\d+)", self.label)[1])


def one_of_each_variant(configs):
    return {c.variant: c for c in sorted(configs, key=lambda config: -config.splits)}.values()


def table_rows(op, target):
    with (ROOT / "tuning_db" / op / f"{target}.csv").open() as table:
        return list(csv.DictReader(table))
