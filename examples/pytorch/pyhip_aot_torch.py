"""Registers every op of a package with torch.library. Nothing here names an op.

    ops = pyhip_aot_torch.register("kernels.pkg")
    c = ops.gemm(a, b)

An op takes its input tensors in the manifest's order, then any dimension, option or scalar by
keyword, and returns its outputs. What the tensors show need not be given.
"""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from pyhip_aot_abi import UNSET, Access, Field, Kind, Layout, Library, Op, PathLike, TensorSpec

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
BEST_ALIGNMENT = 16

Fields = dict[str, Any]  # while a graph is traced, dimensions may be symbolic
Tensors = Mapping[str, torch.Tensor]


class TorchOp:
    def __init__(self, name: str, described: Op, op_on: Callable[[torch.device], Op]) -> None:
        self._name = name
        self._op = described
        self._op_on = op_on
        self._inputs = [spec for spec in described.tensors if spec.access != Access.OUT]
        self._outputs = [spec for spec in described.tensors if spec.access == Access.OUT]
        self._dims = {field.name: field for field in described.fields if field.kind == Kind.DIM}
        self._options = {field.name for field in described.fields if field.kind == Kind.OPTION}
        self._known_axes: dict[frozenset[Any], dict[str, list[str | None]]] = {}

    def register(self, namespace: str) -> None:
        mutated = [spec.name for spec in self._inputs if spec.access == Access.IN_OUT]
        custom = torch.library.custom_op(
            f"{namespace}::{self._name}", self._run, mutates_args=mutated, schema=self._schema()
        )
        custom.register_fake(self._trace)

    def _schema(self) -> str:
        parameters: list[str] = []
        is_trailing = True
        for spec in reversed(self._inputs):
            may_lack = spec.optional or spec.conditional
            is_trailing &= may_lack
            written = f"({spec.name}!)" if spec.access == Access.IN_OUT else ""
            parameters.insert(
                0, f"Tensor{written}{'?' * may_lack} {spec.name}{'=None' * is_trailing}"
            )
        keywords = [
            f"{_schema_type(field)}? {field.name}=None"
            for field in self._op.fields
            if field.kind in (Kind.DIM, Kind.OPTION, Kind.SCALAR)
            and all(field.name != spec.name for spec in self._inputs)
        ]
        results = ", ".join(["Tensor"] * len(self._outputs))
        return f"({', '.join([*parameters, '*', *keywords])}) -> ({results})"

    def _run(self, *given: torch.Tensor | None, **keywords: Any) -> Any:
        tensors = self._named(given)
        device = self._device_of(tensors)
        op = self._op_on(device)
        fields = self._infer_fields(tensors, keywords)
        fields |= self._memory_fields(tensors)
        layouts = op.layouts(fields)
        for spec in self._inputs:
            self._check(spec, tensors.get(spec.name), layouts[spec.name])
        selection = op.select(fields)

        outputs = self._allocate(fields, device, lambda name, axis: layouts[name].shape[axis])
        tensors |= outputs
        addresses = [tensors[s.name].data_ptr() if s.name in tensors else 0 for s in op.tensors]
        # PyTorch's allocator orders this by stream, and gives a captured graph its own copy.
        workspace = torch.empty(selection.workspace_bytes, dtype=torch.uint8, device=device)
        with torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext():
            stream = torch.cuda.current_stream().cuda_stream if device.type == "cuda" else 0
            op.launch(selection, addresses, workspace.data_ptr(), stream)
        return _result(outputs)

    def _trace(self, *given: torch.Tensor | None, **keywords: Any) -> Any:
        tensors = self._named(given)
        fields = self._infer_fields(tensors, keywords)
        axes = self._dims_of_axes(fields)

        def extent(name: str, axis: int) -> Any:
            dim = axes[name][axis]
            if dim is not None and dim in fields:
                return fields[dim]
            return self._computed_extent(fields, name, axis)

        return _result(self._allocate(fields, self._device_of(tensors), extent))

    def _named(self, given: tuple[torch.Tensor | None, ...]) -> dict[str, torch.Tensor]:
        pairs = zip(self._inputs, given, strict=False)
        return {spec.name: tensor for spec, tensor in pairs if tensor is not None}

    def _device_of(self, tensors: Tensors) -> torch.device:
        devices = {tensor.device for tensor in tensors.values()}
        if len(devices) != 1:
            where = ", ".join(f"{name} on {tensor.device}" for name, tensor in tensors.items())
            raise ValueError(f"{self._name} needs its tensors on one device, and has {where}")
        return devices.pop()

    def _infer_fields(self, tensors: Tensors, keywords: Fields) -> Fields:
        """The first tensor to show a field sets it; `_check` holds the others to that."""
        fields = {name: value for name, value in keywords.items() if value is not None}
        for spec in self._inputs:
            if spec.name in self._options:
                fields[spec.name] = int(spec.name in tensors)
            if spec.name in tensors and spec.dtype_text in self._options:
                dtype = tensors[spec.name].dtype
                fields.setdefault(spec.dtype_text, DTYPE_NAMES.get(dtype, dtype))
        axes = self._dims_of_axes(fields)
        for name, tensor in tensors.items():
            for dim, size in zip(reversed(axes[name]), reversed(tensor.shape), strict=False):
                if dim is not None:
                    fields.setdefault(dim, size)
        return fields

    def _memory_fields(self, tensors: Tensors) -> Fields:
        fields = {"alignment": BEST_ALIGNMENT}
        for spec in self._inputs:
            tensor = tensors.get(spec.name)
            if tensor is None or tensor.numel() == 0:
                continue
            address = tensor.data_ptr()
            fields["alignment"] = min(fields["alignment"], address & -address)
            for axis in range(-min(tensor.dim(), len(spec.stride_fields)), 0):
                field = spec.stride_fields[axis]
                if field is not None and tensor.shape[axis] > 1:
                    fields[field] = tensor.stride(axis)
            if len(spec.stride_fields) > max(tensor.dim(), 2) and spec.stride_fields[0] is not None:
                fields[spec.stride_fields[0]] = 0  # the batch shares it
        return fields

    def _options_of(self, fields: Fields) -> Fields:
        return {name: value for name, value in fields.items() if name in self._options}

    def _dims_of_axes(self, fields: Fields) -> dict[str, list[str | None]]:
        """For each axis, the dimension that it simply is under these options, if any."""
        options = self._options_of(fields)
        key = frozenset(options.items())
        if key not in self._known_axes:
            small = {dim: 2 + index for index, dim in enumerate(self._dims)}
            large = {dim: 2**30 + index for index, dim in enumerate(self._dims)}
            dim_with = {(small[dim], large[dim]): dim for dim in self._dims}
            low, high = self._op.layouts(options | small), self._op.layouts(options | large)
            self._known_axes[key] = {
                name: [dim_with.get(p) for p in zip(low[name].shape, high[name].shape, strict=True)]
                for name in low
            }
        return self._known_axes[key]

    def _computed_extent(self, fields: Fields, name: str, axis: int) -> int:
        """Fixes only the dimensions that the extent needs, so that the others stay symbolic."""
        options = self._options_of(fields)
        stand_ins = {dim: 1024 for dim in self._dims if dim in fields}

        def extent(dims: Fields) -> int:
            return self._op.layouts(options | dims)[name].shape[axis]

        def matters(dim: str) -> bool:
            # Left out, a dimension makes the extent unknown, unless it has a default.
            others = {other: size for other, size in stand_ins.items() if other != dim}
            return len({extent(stand_ins), extent(others), extent(others | {dim: 2**30})}) > 1

        needed = {dim: int(fields[dim]) for dim in stand_ins if matters(dim)}
        if (size := extent(stand_ins | needed)) == UNSET:
            raise ValueError(f"{self._name}: the inputs do not fix {name}'s shape; give its sizes")
        return size

    def _allocate(
        self, fields: Fields, device: torch.device, extent: Callable[[str, int], Any]
    ) -> dict[str, torch.Tensor]:
        layouts = self._op.layouts(self._options_of(fields))
        outputs = {}
        for spec in self._outputs:
            dims = self._dims_of_axes(fields)[spec.name]
            shape = [extent(spec.name, axis) for axis in range(len(dims))]
            # An axis such as the batch, which no input has, is left out of the output too.
            if dims[0] is not None and dims[0] not in fields and self._dims[dims[0]].default == "1":
                shape.pop(0)
            dtype = DTYPES[layouts[spec.name].dtype]
            outputs[spec.name] = torch.empty(shape, dtype=dtype, device=device)
        return outputs

    def _check(self, spec: TensorSpec, tensor: torch.Tensor | None, layout: Layout) -> None:
        title = f"{self._name}: tensor {spec.name}"
        if tensor is None:
            if layout.present and not spec.optional:
                raise ValueError(f"{title} is None, but this problem needs it")
            return
        if not layout.present:
            raise ValueError(f"{title} has no part in this problem; leave it out")
        if tensor.dtype != DTYPES[layout.dtype]:
            raise TypeError(f"{title} is {tensor.dtype}, but must be {DTYPES[layout.dtype]}")
        if UNSET in layout.shape:
            return  # selection names the dimension that is missing
        omitted = len(layout.shape) - tensor.dim()
        outer = tuple(layout.shape[i] if layout.strides[i] == 0 else 1 for i in range(omitted))
        if outer + tuple(tensor.shape) != layout.shape:
            raise ValueError(f"{title} has shape {tuple(tensor.shape)}, but needs {layout.shape}")
        needed = layout.strides[omitted:]
        for size, stride, wanted in zip(tensor.shape, tensor.stride(), needed, strict=True):
            if size > 1 and stride != wanted and tensor.numel() > 0:
                raise ValueError(
                    f"{title} has strides {tensor.stride()}, which the op cannot take; "
                    "pass its .contiguous()"
                )


def _schema_type(field: Field) -> str:
    if field.kind == Kind.OPTION:
        return "int" if field.default.lstrip("-").isdigit() else "str"
    return "SymInt" if field.kind == Kind.DIM else "float"


def _result(outputs: Tensors) -> Any:
    results = tuple(outputs.values())
    return results[0] if len(results) == 1 else results or None


def register(
    *packages: PathLike,
    library: PathLike = "libpyhip_aot.so.1",
    simulate: str | None = None,
    namespace: str = "pyhip_aot",
) -> Any:
    """Registers the ops of the packages (layers, the lowest first), and returns their namespace.

    With `simulate="gfx950"` they take CPU tensors, and run on that target's simulator.
    """
    runtime = Library(library)

    @functools.cache
    def ops_on(device: torch.device) -> dict[str, Op]:
        if device.type != ("cpu" if simulate else "cuda"):
            raise ValueError(
                f"the tensors are on {device}; the ops take GPU tensors, "
                "or CPU tensors if registered with simulate="
            )
        driver = "hip" if torch.version.hip else "cuda"
        name = f"sim:{simulate}" if simulate else f"{driver}:{device.index}"
        return runtime.open_ops(packages, name)

    def op_on(name: str, device: torch.device) -> Op:
        return ops_on(device)[name]

    first = torch.device("cpu") if simulate else torch.device("cuda", torch.cuda.current_device())
    for name, op in ops_on(first).items():
        TorchOp(name, op, functools.partial(op_on, name)).register(namespace)
    return getattr(torch.ops, namespace)
