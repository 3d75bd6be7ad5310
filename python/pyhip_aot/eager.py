"""Launches an op on PyTorch tensors. A call like an earlier one only allocates and launches."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _core
from .manifest import Access, Kind, Manifest, Sizes
from .packages import Layers
from .problems import Problem, ProblemReader, Source, StrideError, View
from .signatures import Signature

DTYPES = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "f32": torch.float32,
    "e4m3fn": torch.float8_e4m3fn,
    "e4m3fnuz": torch.float8_e4m3fnuz,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i32": torch.int32,
    "i64": torch.int64,
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

# Each is told of every call, as "OP key=value...".
listeners: list[Callable[[str], None]] = []

MOST_LAUNCHES = 4096  # that an op remembers

if not hasattr(Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"pyhip_aot needs PyTorch 2.10 or later, and this is {torch.__version__}")
PYTORCH = _core.TensorLibrary(Tensor)


def device_name(layers: Layers, device: torch.device) -> str:
    if layers.simulate and device.type == "cpu":
        return f"sim:{layers.simulate}"
    if not layers.simulate and device.type == "cuda":
        return f"{'hip' if torch.version.hip else 'cuda'}:{device.index}"
    takes = (
        "CPU tensors" if layers.simulate else "GPU tensors, or CPU ones if loaded with simulate="
    )
    raise ValueError(f"the tensors are on {device}, and these ops take {takes}")


class TorchOp:
    def __init__(self, manifest: Manifest, layers: Layers) -> None:
        self.manifest, self.layers = manifest, layers
        self.signature = Signature(manifest)
        self._reader = ProblemReader(manifest)
        self.launches: dict[bytes | None, Launch] = {}  # by the forms of their calls

    def launch_for(self, values: tuple[Any, ...], keywords: dict[str, Any]) -> "Launch":
        form = PYTORCH.form_of(values, keywords)
        launch = self.launches.get(form) or Launch(self, self.signature.named(values, keywords))
        if len(self.launches) >= MOST_LAUNCHES:
            self.launches.clear()
        if form is not None:
            self.launches[form] = launch
        return launch

    def read(
        self, named: Mapping[str, Any], view_of: Callable[[Tensor], View]
    ) -> tuple[Problem, set[str], torch.device]:
        """Also gives the inputs that must be copied to dense ones, and the tensors' device."""
        tensors, fields, wanted = self.signature.sorted_out(named)
        for name, tensor in tensors.items():
            if not isinstance(tensor, Tensor):
                raise TypeError(
                    f"{self.manifest.name}: {name} is a {type(tensor).__name__}, not a tensor"
                )
        views = {name: view_of(tensor) for name, tensor in tensors.items()}
        copied: set[str] = set()
        while True:
            try:
                return self._reader.read(views, fields, wanted), copied, self._device_of(tensors)
            except StrideError as error:
                name = error.tensor
                if name in copied or self.manifest.tensors[name].access != Access.IN:
                    raise
                copied.add(name)
                dtype, shape, *_ = views[name]
                views[name] = View(dtype, shape, dense_strides(shape))

    def _device_of(self, tensors: Mapping[str, Tensor]) -> torch.device:
        devices = {tensor.device for tensor in tensors.values()}
        if len(devices) != 1:
            where = ", ".join(f"{name} on {tensor.device}" for name, tensor in tensors.items())
            raise ValueError(
                f"{self.manifest.name} needs tensors on one device, and has {where or 'none'}"
            )
        return devices.pop()

    def refuse_gradient(self, name: str) -> None:
        raise RuntimeError(
            f"{self.manifest.name}: {name} needs a gradient, and the op has none; "
            "call it under torch.no_grad()"
        )


def dense_strides(shape: Sequence[int]) -> Sizes:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def dtype_name(tensor: Tensor) -> str:
    return DTYPE_NAMES.get(tensor.dtype, str(tensor.dtype))


def shape_of(sizes: list[Source | int], tensors: Mapping[str, Tensor]) -> tuple[int, ...]:
    return tuple(tensors[s.tensor].shape[s.axis] if isinstance(s, Source) else s for s in sizes)


def _view_of(tensor: Tensor) -> View:
    return View(dtype_name(tensor), tuple(tensor.shape), tensor.stride(), tensor.data_ptr())


def _preparation(
    op: TorchOp, tensors: Mapping[str, Tensor], copied: set[str]
) -> Callable[[list[Tensor]], None] | None:
    needs_gradient = [name for name, tensor in tensors.items() if tensor.requires_grad]
    dense = [i for i, name in enumerate(tensors) if name in copied]
    written = [i for i, name in enumerate(tensors) if op.manifest.tensors[name].access != Access.IN]

    def prepare(given: list[Tensor]) -> None:
        if needs_gradient and torch.is_grad_enabled():
            op.refuse_gradient(needs_gradient[0])
        for i in dense:
            given[i] = given[i].clone(memory_format=torch.contiguous_format)
        if written:
            torch.autograd.graph.increment_version([given[i] for i in written])

    return prepare if needs_gradient or dense or written else None


class Launch(_core.Launch):
    """For calls of the form of `named`, which bring their tensors in its order."""

    def __init__(self, op: TorchOp, named: Mapping[str, Any]) -> None:
        manifest, own_names = op.manifest, op.signature.tensors
        problem, copied, device = op.read(named, _view_of)
        tensors = {own_names[name]: value for name, value in named.items() if name in own_names}
        new = [(shape_of(sizes, tensors), dtype) for dtype, sizes in problem.results.values()]
        selection = None
        if device.type != "meta":
            opened = op.layers.device(device_name(op.layers, device))
            selection = opened.op(manifest.name).select(problem.fields)
        if selection and selection.workspace_bytes:
            # PyTorch's allocator orders this by stream, and gives a captured graph its own.
            new.append(((selection.workspace_bytes,), "u8"))
        names = [*tensors, *problem.results]
        self.results = [spec.name for spec in manifest.outputs if spec.name in names]
        keys = [key.name for key in manifest.of_kind(Kind.DIM, Kind.OPTION)]
        words = [f"{key}={problem.fields[key]}" for key in keys if key in problem.fields]
        super().__init__(
            PYTORCH,
            selection,
            _preparation(op, tensors, copied),
            allocators=[_allocator(shape, DTYPES[dtype], device) for shape, dtype in new],
            order=[names.index(name) if name in names else -1 for name in manifest.tensors],
            returned=[names.index(name) for name in self.results],
            listeners=listeners,
            line=" ".join([manifest.name, *words]),
        )


def _allocator(shape: Sizes, dtype: torch.dtype, device: torch.device) -> Callable[[], Tensor]:
    anywhere = functools.partial(torch.empty, shape, dtype=dtype, device=device)
    if device.type != "cuda":
        return anywhere
    # Inductor's own, which spares the microsecond of parsing but knows only the current device.
    here, current = torch._C._dynamo.guards._empty_strided_cuda, torch._C._cuda_getDevice
    strides, index = dense_strides([max(size, 1) for size in shape]), device.index
    return lambda: here(shape, strides, dtype) if current() == index else anywhere()
