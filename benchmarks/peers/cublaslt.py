"""cuBLASLt's own candidates for c = a * b^T, through the library that PyTorch ships."""

import ctypes
import functools
from collections.abc import Sequence

import torch

from .timing import Launch, Tensors

MOST_CANDIDATES = 16
WORKSPACE_BYTES = 128 << 20

_DATA_TYPES = {torch.float32: 0, torch.float16: 2, torch.bfloat16: 14}
_COMPUTE_32F = 68
_DESC_TRANSA = 3
_OP_T = 1
_PREF_MAX_WORKSPACE_BYTES = 1


class _Heuristic(ctypes.Structure):
    _fields_ = (
        ("algorithm", ctypes.c_uint64 * 8),
        ("workspace_bytes", ctypes.c_size_t),
        ("state", ctypes.c_int),
        ("waves", ctypes.c_float),
        ("reserved", ctypes.c_int * 4),
    )


class CublasLt:
    def __init__(self) -> None:
        major = torch.version.cuda.split(".")[0]
        self._library = ctypes.CDLL(f"libcublasLt.so.{major}")
        self._handle = self._create("")
        self._workspace = torch.empty(WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")
        self._preference = self._create("MatmulPreference")
        limit = ctypes.c_uint64(WORKSPACE_BYTES)
        self._set("MatmulPreference", self._preference, _PREF_MAX_WORKSPACE_BYTES, limit)
        self.version = int(self._library.cublasLtGetVersion())

    def candidates(self, m: int, n: int, k: int, dtype: torch.dtype) -> list[Launch]:
        """Each takes dense a and b."""
        # cuBLASLt is column-major, so it computes c^T = b * a^T.
        operation = self._create("MatmulDesc", _COMPUTE_32F, _DATA_TYPES[torch.float32])
        self._set("MatmulDesc", operation, _DESC_TRANSA, ctypes.c_int32(_OP_T))
        b, a, c = (self._layout(*shape, dtype) for shape in ((k, n), (k, m), (n, m)))
        found = (_Heuristic * MOST_CANDIDATES)()
        count = ctypes.c_int()
        self._call(
            "MatmulAlgoGetHeuristic",
            self._handle,
            operation,
            *(b, a, c, c),
            self._preference,
            MOST_CANDIDATES,
            found,
            ctypes.byref(count),
        )
        return [
            functools.partial(self._launch, operation, (a, b, c), heuristic)
            for heuristic in found[: count.value]
            if heuristic.state == 0
        ]

    def _launch(
        self,
        operation: ctypes.c_void_p,
        layouts: Sequence[ctypes.c_void_p],
        heuristic: _Heuristic,
        inputs: Tensors,
    ) -> torch.Tensor:
        result = inputs["a"].new_empty(len(inputs["a"]), len(inputs["b"]))
        tensors = (inputs["a"], inputs["b"], result)
        a, b, c = zip((ctypes.c_void_p(t.data_ptr()) for t in tensors), layouts, strict=True)
        alpha, beta = ctypes.c_float(1), ctypes.c_float(0)
        self._call(
            "Matmul",
            self._handle,
            operation,
            *(ctypes.byref(alpha), *b, *a),
            *(ctypes.byref(beta), *c, *c),
            heuristic.algorithm,
            ctypes.c_void_p(self._workspace.data_ptr()),
            ctypes.c_size_t(WORKSPACE_BYTES),
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
        )
        return result

    def _layout(self, rows: int, columns: int, dtype: torch.dtype) -> ctypes.c_void_p:
        sizes = (ctypes.c_int64(size) for size in (rows, columns, rows))
        return self._create("MatrixLayout", _DATA_TYPES[dtype], *sizes)

    def _create(self, kind: str, *arguments: object) -> ctypes.c_void_p:
        created = ctypes.c_void_p()
        self._call(f"{kind}Create", ctypes.byref(created), *arguments)
        return created

    def _set(
        self, kind: str, on: ctypes.c_void_p, name: int, value: ctypes.c_int32 | ctypes.c_uint64
    ) -> None:
        size = ctypes.c_size_t(ctypes.sizeof(value))
        self._call(f"{kind}SetAttribute", on, name, ctypes.byref(value), size)

    def _call(self, function: str, *arguments: object) -> None:
        status = getattr(self._library, f"cublasLt{function}")(*arguments)
        if status != 0:
            raise RuntimeError(f"cublasLt{function} failed with status {status}")
