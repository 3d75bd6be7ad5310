"""A package's kernels, called on PyTorch tensors with no dispatcher in between."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from pyhip_aot import _core
from pyhip_aot.eager import DTYPES
from pyhip_aot.manifest import Manifest


class Kernel:
    """What the package selects for one problem, with a dirty workspace of its own."""

    def __init__(self, name: str, op: _core.Op, fields: Mapping[str, object], device: str) -> None:
        self._manifest = Manifest(name, op)
        self._selection = op.select(fields)
        self._layouts = self._manifest.layouts(fields)
        self._output = self._manifest.outputs[0].name
        self._workspace = torch.full(
            (self._selection.workspace_bytes,), 0xFF, dtype=torch.uint8, device=device
        )
        self.config: str = self._selection.config
        self.match: str = ("exact", "nearest", "general", "named")[self._selection.match]

    def __call__(self, tensors: Sequence[torch.Tensor | None]) -> None:
        """On all the op's tensors, in the manifest's order."""
        addresses = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
        stream = torch.cuda.current_stream().cuda_stream if self._workspace.is_cuda else 0
        self._selection.launch(addresses, self._workspace.data_ptr(), stream)

    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """On tensors by their names."""
        self([tensors.get(name) for name in self._manifest.tensors])

    def result_of(self, inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
        """The op's first output, from dense inputs by their names."""
        for name, tensor in inputs.items():
            layout = self._layouts[name]
            wanted = (DTYPES[layout.dtype], math.prod(layout.shape), True)
            if (tensor.dtype, tensor.numel(), tensor.is_contiguous()) != wanted:
                raise ValueError(f"{name} is not a dense {layout.dtype} tensor of {layout.shape}")
        layout = self._layouts[self._output]
        result = self._workspace.new_empty(layout.shape, dtype=DTYPES[layout.dtype])
        self.launch({**inputs, self._output: result})
        return result

    @property
    def output_bytes(self) -> int:
        layout = self._layouts[self._output]
        return int(math.prod(layout.shape) * DTYPES[layout.dtype].itemsize)


class Package:
    """Bound to PyTorch's current GPU, or to a target's simulator, until the process ends."""

    def __init__(self, path: Path, max_cus: int = 0, simulate: str | None = None) -> None:
        if simulate:
            self.device, self.device_name = "cpu", f"sim:{simulate}"
        else:
            torch.cuda.synchronize()  # makes PyTorch's context the current one
            self.device, self.device_name = "cuda", f"cuda:{torch.cuda.current_device()}"
        self._opened = _core.open_device(_core.open_layers([path]), self.device_name, max_cus)

    def select(self, op: str, problem: str) -> Kernel:
        if op not in self._opened.op_names():
            raise LookupError(f"the package has no op {op}; build them all with `./run all`")
        fields = dict(word.split("=") for word in problem.split())
        return Kernel(op, self._opened.op(op), fields, self.device)
