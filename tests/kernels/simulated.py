"""A simulated device through the C ABI, so that a test chooses its own pointers and strides."""

import ctypes
from ctypes import byref, c_char, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np

MAX_FIELDS = 64


class LaunchError(Exception):
    pass


class Error(ctypes.Structure):
    _fields_ = (("status", c_int), ("message", c_char * 1020))


class Selection(ctypes.Structure):
    _fields_ = (
        ("kernel", c_char_p),
        ("config", c_char_p),
        ("source", c_char_p),
        ("workspace_bytes", c_uint64),
        ("match", c_int),
        ("reserved", c_uint64 * 4),
        ("internal", c_int64 * (MAX_FIELDS + 16)),
    )


class Device:
    def __init__(self, library, package, target):
        self._library = library
        self._handle = c_void_p()
        opened = c_void_p()
        self._call("open", bytes(package), byref(opened))
        self._call("device_open", opened, f"sim:{target}".encode(), None, byref(self._handle))
        library.pyhip_aot_close(opened)

    def close(self):
        self._library.pyhip_aot_device_close(self._handle)

    def select(self, op, config=None, **fields):
        handle, problem, selection = c_void_p(), (c_int64 * MAX_FIELDS)(), Selection()
        text = " ".join(f"{name}={value}" for name, value in fields.items())
        self._call("find_op", self._handle, op.encode(), byref(handle))
        self._call("problem_init", handle, problem, text.encode())
        if config is None:
            self._call("select", handle, problem, byref(selection))
        else:
            self._call("select_config", handle, problem, config.encode(), byref(selection))
        return selection

    def run(self, op, tensors, config=None, dirt=0xFF, **fields):
        """Launches on numpy views, with their own strides and alignment and a dirty workspace."""
        for name, tensor in tensors.items():
            if tensor.size > 0:
                fields[f"ld{name}"] = tensor.strides[0] // tensor.itemsize
        return self.launch(op, list(tensors.values()), config, dirt, **fields)

    def launch(self, op, tensors, config=None, dirt=0xFF, **fields):
        """The same on a list in the op's order. None is absent, and `fields` has any strides."""
        addresses = [0 if tensor is None else tensor.ctypes.data for tensor in tensors]
        alignment = min(16, *(address & -address for address in addresses if address))
        selection = self.select(op, config, alignment=alignment, **fields)
        workspace = np.full(selection.workspace_bytes + 16, dirt, np.uint8)
        self._call(
            "launch",
            byref(selection),
            (c_void_p * len(addresses))(*addresses),
            c_size_t(len(addresses)),
            c_void_p(-(-workspace.ctypes.data // 16) * 16),
            c_uint64(selection.workspace_bytes),
            None,
        )
        return selection

    def _call(self, name, *arguments):
        error = Error()
        if getattr(self._library, f"pyhip_aot_{name}")(*arguments, byref(error)) != 0:
            raise LaunchError(error.message.decode())
