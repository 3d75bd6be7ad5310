"""A package's ops on any array that has DLPack, such as NumPy's or CuPy's."""

import sys
from collections.abc import Callable
from typing import Any

from . import _core
from .manifest import Access, Manifest, python_name
from .ops import Ops
from .packages import Layers, PathLike
from .problems import ProblemReader, Source, View
from .signatures import Signature

# By DLPack's type code and bits: our name, and the array libraries'.
DTYPES = {
    (0, 8): ("i8", "int8"),
    (0, 32): ("i32", "int32"),
    (0, 64): ("i64", "int64"),
    (1, 8): ("u8", "uint8"),
    (2, 16): ("fp16", "float16"),
    (2, 32): ("f32", "float32"),
    (4, 16): ("bf16", "bfloat16"),
    (10, 8): ("e4m3fn", "float8_e4m3fn"),
    (11, 8): ("e4m3fnuz", "float8_e4m3fnuz"),
}
CPU, DRIVERS = 1, {2: "cuda", 10: "hip"}  # DLPack's device types


def _empty_like(array: Any, shape: list[int], dtype: str) -> Any:
    if hasattr(array, "__array_namespace__"):
        library = array.__array_namespace__()
    else:
        library = sys.modules[type(array).__module__.partition(".")[0]]
    theirs = dict(DTYPES.values())[dtype]
    if not hasattr(library, theirs):
        raise TypeError(f"{library.__name__} has no {theirs}, so pass the output in")
    # On the library's current device, which is checked to be the arrays'.
    return library.empty(tuple(shape), dtype=getattr(library, theirs))


class ArrayOp:
    def __init__(self, manifest: Manifest, layers: Layers) -> None:
        self._manifest, self._layers = manifest, layers
        self.signature = Signature(manifest)
        self._reader = ProblemReader(manifest)

    def _describe(self, name: str, array: Any, devices: set[tuple[int, int]]) -> View:
        spec = self._manifest.tensors.get(name)
        is_read = spec is not None and spec.access == Access.IN
        title = f"{self._manifest.name}: {name}"
        try:
            found = (_core.describe_array if is_read else _core.describe_writable_array)(array)
        except TypeError:
            raise TypeError(
                f"{title} is no {'' if is_read else 'writable '}array with DLPack"
            ) from None
        address, dtype, shape, strides, device = found
        devices.add(device)
        if len(devices) > 1:
            raise ValueError(f"{title} is on another device than the arrays before it")
        return View(
            DTYPES.get(dtype, [str(getattr(array, "dtype", dtype))])[0], shape, strides, address
        )

    def _device_name(self, kind: int, number: int) -> str:
        if self._layers.simulate and kind == CPU:
            return f"sim:{self._layers.simulate}"
        if not self._layers.simulate and kind in DRIVERS:
            return f"{DRIVERS[kind]}:{number}"
        raise ValueError(f"{self._manifest.name} takes GPU arrays, or CPU ones with simulate=")

    def run(self, named: dict[str, Any], stream: int) -> Any:
        arrays, fields, wanted = self.signature.sorted_out(named)
        devices: set[tuple[int, int]] = set()
        views = {name: self._describe(name, array, devices) for name, array in arrays.items()}
        problem = self._reader.read(views, fields, wanted)
        if not arrays:
            raise TypeError(f"{self._manifest.name} needs an array to say where it runs")
        device = self._layers.device(self._device_name(*min(devices)))
        selection = device.op(self._manifest.name).select(problem.fields)
        first = next(iter(arrays.values()))
        for name, (dtype, sizes) in problem.results.items():
            shape = [views[s.tensor].shape[s.axis] if isinstance(s, Source) else s for s in sizes]
            arrays[name] = _empty_like(first, shape, dtype)
            views[name] = self._describe(name, arrays[name], devices)
        workspace = _empty_like(first, [selection.workspace_bytes], "u8")
        addresses = [views[name].address if name in views else 0 for name in self._manifest.tensors]
        selection.launch(addresses, self._describe("", workspace, devices).address, stream)
        results = tuple(arrays[spec.name] for spec in self._manifest.outputs if spec.name in arrays)
        return results[0] if len(results) == 1 else results or None


def _function(op: ArrayOp) -> Callable[..., Any]:
    def call(*values: Any, stream: int = 0, **keywords: Any) -> Any:
        return op.run(op.signature.named(values, keywords), stream)

    op.signature.dress(call)
    return call


def load(*packages: PathLike, simulate: str | None = None) -> Ops:
    """The ops of the packages (layers, the lowest first), or else of the stock one.

    Each also takes `stream`, the handle of the arrays' current stream. With simulate="gfx950" they
    take CPU arrays, and run in that target's simulator.
    """
    layers, ops = Layers(packages, simulate), Ops()
    for name, op in layers.described_ops().items():
        setattr(ops, python_name(name), _function(ArrayOp(Manifest(name, op), layers)))
    return ops
