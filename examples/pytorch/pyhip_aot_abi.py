"""The C ABI of pyhip-aot through ctypes. pyhip_aot.h says what each call does."""

import ctypes
import os
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

MAX_FIELDS = 64
MAX_RANK = 6
UNSET = -(2**63)

PathLike = str | os.PathLike[str]


class Kind(IntEnum):
    DIM = 0
    OPTION = 1
    STRIDE = 2
    ALIGNMENT = 3
    SCALAR = 4


class Access(IntEnum):
    IN = 0
    OUT = 1
    IN_OUT = 2


class Failure(RuntimeError):
    """A call that the runtime refused, with its cause and remedy."""


class _Error(ctypes.Structure):
    _fields_ = (("status", c_int32), ("message", c_char * 1020))


class _DeviceOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("max_cus", c_int32),
        ("force_general", c_int32),
        ("max_workspace_bytes", c_uint64),
        ("banned", c_void_p),
        ("banned_count", c_size_t),
    )


class _FieldInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("default_text", c_char_p),
        ("kind", c_int32),
        ("reserved", c_uint64 * 8),
    )


class _TensorInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype_text", c_char_p),
        ("access", c_int32),
        ("optional", c_int32),
        ("conditional", c_int32),
        ("rank", c_int32),
        ("stride_fields", c_int32 * MAX_RANK),
        ("reserved", c_uint64 * 8),
    )


class _Layout(ctypes.Structure):
    _fields_ = (
        ("dtype", c_char_p),
        ("present", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
        ("reserved", c_uint64 * 8),
    )


class Selection(ctypes.Structure):
    _fields_ = (
        ("kernel", c_char_p),
        ("config", c_char_p),
        ("source", c_char_p),
        ("workspace_bytes", c_uint64),
        ("match", c_int32),
        ("reserved", c_uint64 * 4),
        ("internal", c_int64 * (MAX_FIELDS + 16)),
    )


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    default: str


@dataclass(frozen=True)
class TensorSpec:
    name: str
    dtype_text: str
    access: Access
    optional: bool
    conditional: bool
    stride_fields: tuple[str | None, ...]  # one an axis


@dataclass(frozen=True)
class Layout:
    dtype: str
    present: bool
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Library:
    def __init__(self, path: PathLike) -> None:
        self.c = ctypes.CDLL(os.fspath(path))
        self.c.pyhip_aot_op_name.restype = c_char_p

    def call(self, name: str, *arguments: object) -> None:
        error = _Error()
        if getattr(self.c, f"pyhip_aot_{name}")(*arguments, byref(error)) != 0:
            raise Failure(error.message.decode(errors="replace"))

    def make(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle

    def open_ops(
        self, packages: Sequence[PathLike], device_name: str, max_cus: int = 0
    ) -> dict[str, "Op"]:
        """Every op of the layers, the lowest first. The device stays open for good."""
        options = _DeviceOptions(ctypes.sizeof(_DeviceOptions), max_cus, 0, 2**64 - 1, None, 0)
        opened: list[c_void_p] = []
        try:
            opened.extend(self.make("open", os.fsencode(path)) for path in packages)
            layers = (c_void_p * len(opened))(*opened)
            opened.append(self.make("open_layers", layers, c_size_t(len(layers))))
            device = self.make("device_open", opened[-1], device_name.encode(), byref(options))
        finally:
            for package in opened:
                self.c.pyhip_aot_close(package)
        ops: dict[str, Op] = {}
        while name := self.c.pyhip_aot_op_name(device, c_size_t(len(ops))):
            ops[name.decode()] = Op(self, self.make("find_op", device, name))
        return ops


class Op:
    def __init__(self, library: Library, handle: c_void_p) -> None:
        self._library = library
        self._handle = handle
        self.fields = [
            Field(info.name.decode(), Kind(info.kind), info.default_text.decode())
            for info in self._describe_all(library.c.pyhip_aot_describe_field, _FieldInfo)
        ]
        self.tensors = [
            TensorSpec(
                info.name.decode(),
                info.dtype_text.decode(),
                Access(info.access),
                bool(info.optional),
                bool(info.conditional),
                tuple(
                    self.fields[index].name if index >= 0 else None
                    for index in info.stride_fields[: info.rank]
                ),
            )
            for info in self._describe_all(library.c.pyhip_aot_describe_tensor, _TensorInfo)
        ]

    def _describe_all(self, describe: Any, record: type[ctypes.Structure]) -> list[Any]:
        found: list[Any] = []
        while describe(self._handle, c_size_t(len(found)), byref(info := record())):
            found.append(info)
        return found

    def _problem(self, fields: Mapping[str, object]) -> ctypes.Array[c_int64]:
        problem = (c_int64 * MAX_FIELDS)()
        self._library.call("problem_init", self._handle, problem, None)
        for name, value in fields.items():
            text = str(value).encode()
            self._library.call("problem_set_text", self._handle, problem, name.encode(), text)
        return problem

    def layouts(self, fields: Mapping[str, object]) -> dict[str, Layout]:
        """What the problem expects of each tensor; UNSET where the fields do not say."""
        records = (_Layout * len(self.tensors))()
        problem = self._problem(fields)
        self._library.call("tensor_layouts", self._handle, problem, records, c_size_t(len(records)))
        return {
            spec.name: Layout(
                record.dtype.decode(),
                bool(record.present),
                tuple(record.shape[: len(spec.stride_fields)]),
                tuple(record.strides[: len(spec.stride_fields)]),
            )
            for spec, record in zip(self.tensors, records, strict=True)
        }

    def select(self, fields: Mapping[str, object]) -> Selection:
        selection = Selection()
        self._library.call("select", self._handle, self._problem(fields), byref(selection))
        return selection

    def launch(
        self, selection: Selection, addresses: Sequence[int], workspace: int, stream: int
    ) -> None:
        self._library.call(
            "launch",
            byref(selection),
            (c_void_p * len(addresses))(*addresses),
            c_size_t(len(addresses)),
            c_void_p(workspace),
            c_uint64(selection.workspace_bytes),
            c_void_p(stream),
        )
