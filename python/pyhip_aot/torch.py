"""A package's ops as functions on PyTorch tensors. Nothing here names an op.

ops = pyhip_aot.torch.load()
y = ops.gemm(x, weight, bias)
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._C import _len_torch_dispatch_stack
from torch.compiler import is_compiling

from .dispatched import DispatchedOp, call_dispatched
from .eager import PYTORCH, TorchOp, device_name
from .manifest import Manifest, python_name
from .ops import Ops
from .packages import Layers, PathLike

_layers: dict[Ops, Layers] = {}  # in the order of their last load()


def _function(op: TorchOp, namespace: str) -> Callable[..., Any]:
    dispatched = DispatchedOp(op, namespace)
    allocating, writing = dispatched.allocating, dispatched.writing
    known, form_of = op.launches.get, PYTORCH.form_of

    def call(*values: Any, **keywords: Any) -> Any:
        is_eager = not is_compiling() and not _len_torch_dispatch_stack()
        if is_eager and (launch := known(form_of(values, keywords))):
            return launch.run(values, keywords)
        named = op.signature.named(values, keywords)
        if is_eager and not any(map(PYTORCH.is_wrapper, named.values())):
            return op.launch_for(values, keywords).run(values, keywords)
        return call_dispatched(op, allocating, writing, named)

    op.signature.dress(call)
    vars(call)["default"] = allocating
    return call


@functools.cache
def _load(packages: tuple[tuple[Path, int], ...], simulate: str | None) -> Ops:
    layers, ops = Layers([path for path, _ in packages], simulate), Ops()
    namespace = f"pyhip_aot_{len(_layers) + 1}" if _layers else "pyhip_aot"
    _layers[ops] = layers
    for name, op in layers.described_ops().items():
        setattr(ops, python_name(name), _function(TorchOp(Manifest(name, op), layers), namespace))
    return ops


def load(*packages: PathLike, simulate: str | None = None) -> Ops:
    """The ops of the packages (layers, the lowest first), or else of the stock one.

    With simulate="gfx950" they take CPU tensors, and run in that target's simulator.
    """
    ops = _load(
        tuple((Path(path).resolve(), Path(path).stat().st_mtime_ns) for path in packages), simulate
    )
    _layers[ops] = _layers.pop(ops)
    return ops


def current() -> Ops:
    """Those of the last load(), or else the stock ones."""
    return next(reversed(_layers)) if _layers else load()


def fp8_dtype(ops: Ops, device: torch.device) -> torch.dtype:
    """The kind of FP8 that the device's kernels take."""
    layers = _layers[ops]
    try:
        layers.device(device_name(layers, device)).op("gemm_fp8").select(
            {"m": 1, "n": 16, "k": 16, "dtype": "e4m3fn"}
        )
    except ValueError:
        return torch.float8_e4m3fnuz
    return torch.float8_e4m3fn
