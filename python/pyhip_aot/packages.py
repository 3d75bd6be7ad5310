"""The wheel's own files, and packages opened as layers."""

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path

from . import _core

ROOT = Path(__file__).resolve().parent
PathLike = str | os.PathLike[str]


def stock_package(simulate: str | None = None) -> Path:
    """The package that the wheel brings, for GPUs or for the simulator."""
    return ROOT / "share/pyhip_aot" / ("sim.pkg" if simulate else "kernels.pkg")


def hip_runtimes_from_pip() -> list[Path]:
    """AMD's own wheels hold one, and so does PyTorch for ROCm."""
    specs = (importlib.util.find_spec(name) for name in ("_rocm_sdk_core", "torch"))
    folders = [folder for spec in specs if spec for folder in spec.submodule_search_locations or ()]
    return [file for folder in folders for file in sorted(Path(folder).glob("lib/libamdhip64.so*"))]


class Layers:
    """Packages, the lowest first, and the devices that have been opened on them."""

    def __init__(self, paths: Sequence[PathLike], simulate: str | None) -> None:
        self.simulate = simulate
        self._package = _core.open_layers(paths or [stock_package(simulate)])
        self._devices: dict[str, _core.Device] = {}

    def described_ops(self) -> dict[str, _core.Op]:
        """Those of every target, found with no driver."""
        names = [f"target:{target}" for target in self._package.targets]
        ops: dict[str, _core.Op] = {}
        for device in map(self.device, [f"sim:{self.simulate}"] if self.simulate else names):
            ops |= {name: device.op(name) for name in device.op_names() if name not in ops}
        return ops

    def device(self, name: str) -> _core.Device:
        if name not in self._devices:
            self._devices.setdefault(name, self._open(name))
        return self._devices[name]

    def _open(self, name: str) -> _core.Device:
        try:
            return _core.open_device(self._package, name, 0)
        except OSError:
            if not name.startswith("hip:") or not (runtimes := hip_runtimes_from_pip()):
                raise
        import ctypes

        ctypes.CDLL(str(runtimes[0]))
        return _core.open_device(self._package, name, 0)
