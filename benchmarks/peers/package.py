"""The C ABI of libpyhip_aot.so, over PyTorch tensors."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

import torch

MAX_FIELDS = 64


class _Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 1020))


class _DeviceOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("max_cus", ctypes.c_int32),
        ("force_general", ctypes.c_int32),
        ("max_workspace_bytes", ctypes.c_uint64),
        ("banned", ctypes.c_void_p),
        ("banned_count", ctypes.c_size_t),
    )


class _Selection(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.c_char_p),
        ("config", ctypes.c_char_p),
        ("source", ctypes.c_char_p),
        ("workspace_bytes", ctypes.c_uint64),
        ("match", ctypes.c_int),
        ("reserved", ctypes.c_uint64 * 4),
        ("internal", ctypes.c_int64 * (MAX_FIELDS + 16)),
    )


def _call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    error = _Error()
    if getattr(library, f"pyhip_aot_{function}")(*arguments, ctypes.byref(error)) != 0:
        raise RuntimeError(error.message.decode())


class Kernel:
    """What the package selects for one problem, with a dirty workspace of its own."""

    def __init__(self, library: ctypes.CDLL, selection: _Selection) -> None:
        self._library = library
        self._selection = selection
        self._workspace = torch.full(
            (selection.workspace_bytes,), 0xFF, dtype=torch.uint8, device="cuda"
        )
        self.config: str = selection.config.decode()
        self.match: str = ("exact", "nearest", "general", "named")[selection.match]

    def __call__(self, tensors: Sequence[torch.Tensor]) -> None:
        _call(
            self._library,
            "launch",
            ctypes.byref(self._selection),
            (ctypes.c_void_p * len(tensors))(*(tensor.data_ptr() for tensor in tensors)),
            ctypes.c_size_t(len(tensors)),
            ctypes.c_void_p(self._workspace.data_ptr()),
            ctypes.c_uint64(self._workspace.numel()),
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
        )


class Package:
    """A package bound to PyTorch's current device, until the process ends."""

    def __init__(self, library: Path, path: Path, max_cus: int = 0) -> None:
        torch.cuda.synchronize()  # makes PyTorch's context the current one
        self._library = ctypes.CDLL(str(library.resolve()))
        self._device = ctypes.c_void_p()
        package = ctypes.c_void_p()
        _call(self._library, "open", bytes(path), ctypes.byref(package))
        options = _DeviceOptions(ctypes.sizeof(_DeviceOptions), max_cus, 0, 2**64 - 1, None, 0)
        _call(
            self._library,
            "device_open",
            package,
            f"cuda:{torch.cuda.current_device()}".encode(),
            ctypes.byref(options),
            ctypes.byref(self._device),
        )
        self._library.pyhip_aot_close(package)

    def select(self, op: str, problem: str) -> Kernel:
        handle = ctypes.c_void_p()
        values = (ctypes.c_int64 * MAX_FIELDS)()
        selection = _Selection()
        _call(self._library, "find_op", self._device, op.encode(), ctypes.byref(handle))
        _call(self._library, "problem_init", handle, values, problem.encode())
        _call(self._library, "select", handle, values, ctypes.byref(selection))
        return Kernel(self._library, selection)
