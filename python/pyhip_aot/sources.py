"""Compiles a HIP, CUDA or assembly source once, and launches its kernels with tensors.

A kernel becomes an op of its own, so `pyhip-aot build` caches it by content and checks each
parameter against the compiled code.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from . import _core, programs
from .eager import device_name
from .packages import Layers, PathLike

POINTER = "u8*"
AXES = ("grid_x", "grid_y", "grid_z")
INTEGER_BITS = {"i32": 32, "i64": 64}


def _source_parameters(text: str, symbol: str) -> list[str] | None:
    text = re.sub(r"//.*|/\*[\s\S]*?\*/", " ", text)
    if not (found := re.search(rf"__global__[^;{{]*?\b{re.escape(symbol)}\s*\(([^)]*)\)", text)):
        return None
    kinds = {
        r"\*": POINTER,
        r"\bfloat\b": "f32",
        r"\b(long|size_t|u?int64_t)\b": "i64",
        r"\b(int|unsigned|u?int32_t)\b": "i32",
    }
    types = []
    for parameter in (each for each in found[1].split(",") if each.strip() not in ("", "void")):
        kind = next(
            (kind for pattern, kind in kinds.items() if re.search(pattern, parameter)), None
        )
        if kind is None:
            raise TypeError(
                f"{symbol} has `{parameter.strip()}`, and not a pointer, int, long or float"
            )
        types.append(kind)
    return types


def _assembly_parameters(text: str, symbol: str, arguments: Sequence[Any]) -> list[str] | None:
    """The metadata tells no float from an integer, so the call does."""
    kernels = re.split(r"\n  - (?=\.)", text.partition("amdhsa.kernels:")[2])
    own = next(
        (k for k in kernels if re.search(rf"\.symbol:\s+'?{re.escape(symbol)}\.kd", k)), None
    )
    if own is None:
        return None
    types: list[str] = []
    for entry in re.split(r"\n\s+- ", own):
        if re.search(r"\.value_kind:\s+global_buffer", entry):
            types.append(POINTER)
        elif re.search(r"\.value_kind:\s+by_value", entry):
            is_real = len(types) < len(arguments) and isinstance(arguments[len(types)], float)
            types.append(
                "i64" if re.search(r"\.size:\s+8\b", entry) else "f32" if is_real else "i32"
            )
    return types


def _link_to(source: Path) -> str:
    """Through its folder, where its headers are, if a manifest can spell its name."""
    is_plain = re.fullmatch(r"[\w.-]+", source.name, re.ASCII)
    return f"folder/{source.name}" if is_plain else f"source{source.suffix}"


def _manifest(
    source: Path, symbol: str, threads: int, shared_bytes: int, types: Sequence[str]
) -> str:
    """A tensor is its storage's bytes from its first on. A dimension cannot be negative, so an
    integer comes as its high half, biased, and its low one."""
    pointers, reals, integers = (
        [f"p{i}" for i, kind in enumerate(types) if kind in kinds]
        for kinds in ([POINTER], ["f32"], INTEGER_BITS)
    )
    dims = [*AXES, *(f"{name}_bytes" for name in pointers)]
    dims += [f"{name}_{half}" for name in integers for half in ("high", "low")]
    storage = """dtype = "'u8'", access = "inout", optional = true"""
    tensors = [f'{name} = {{ {storage}, shape = ["{name}_bytes"] }}' for name in pointers]
    uses_headers = bool(re.search(r"#\s*include\s*<hip/", source.read_text(errors="replace")))
    arguments = ", ".join(f'p{i} = "{kind}"' for i, kind in enumerate(types))
    tables = {
        "dims": [f"{name} = {{ max = {2**48} }}" for name in dims],
        "let": [f'{name} = "({name}_high - {2**31}) * {2**32} + {name}_low"' for name in integers],
        "scalars": [f"{name} = 0.0" for name in reals],
        "tensors": tensors,
        "kernels.own": [
            f"source = {json.dumps(f'launch/{_link_to(source)}')}",
            f"symbol = {json.dumps(symbol)}",
            f"threads = {threads}",
            f"shared_bytes = {shared_bytes}",
            f"hip_headers = {json.dumps(uses_headers)}",
            f"arguments = {{ {arguments} }}",
        ],
        "variants.own": [f'steps = [{{ kernel = "own", grid = {json.dumps(AXES)} }}]'],
    }
    lines = [line for name, table in tables.items() for line in (f"[{name}]", *table)]
    return "\n".join(["format = 1", 'summary = "a launch of one kernel"', *lines, ""])


def _build(source: Path, manifest: str, target: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pyhip-aot/modules")
    folder = cache / hashlib.sha256(os.fsencode(f"{source}\n{target}\n{manifest}")).hexdigest()[:24]
    op = folder / "templates/launch"
    if not op.exists():
        # Other processes may do the same at once, so it appears whole.
        draft = folder / f"draft-{os.getpid()}"
        draft.mkdir(parents=True)
        (draft / "op.toml").write_text(manifest, encoding="utf-8")
        (draft / "folder").symlink_to(source.parent)
        (draft / f"source{source.suffix}").symlink_to(source)
        op.parent.mkdir(exist_ok=True)
        (folder / "tables").mkdir(exist_ok=True)
        try:
            draft.rename(op)
        except OSError:
            if not op.exists():
                raise
    command = [programs.path_of("pyhip-aot"), "build", "--templates", op.parent, "--target", target]
    command += ["--db", folder / "tables", "-o", folder / "own.pkg"]
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=programs.environment()
    )
    if done.returncode != 0:
        raise RuntimeError(f"{source} could not be built:\n{done.stdout}{done.stderr}")
    return folder / "own.pkg"


def _check_arguments(symbol: str, types: Sequence[str], arguments: Sequence[Any]) -> None:
    if len(types) != len(arguments):
        raise TypeError(f"{symbol} takes {len(types)} arguments, and is given {len(arguments)}")
    classes: dict[str, tuple[type, ...]] = {POINTER: (Tensor, type(None)), "f32": (float, int)}
    for number, (kind, value) in enumerate(zip(types, arguments, strict=True), 1):
        if not isinstance(value, classes.get(kind, int)):
            wanted = "a tensor" if kind == POINTER else kind
            raise TypeError(f"{symbol}'s argument {number} is {wanted}, not {type(value).__name__}")


def _fields_of(name: str, kind: str, value: Any) -> dict[str, object]:
    if kind == "f32":
        return {name: float(value)}
    if kind == POINTER:
        skipped = 0 if value is None else value.storage_offset() * value.itemsize
        return {f"{name}_bytes": 0 if value is None else value.untyped_storage().nbytes() - skipped}
    half = 2 ** (INTEGER_BITS[kind] - 1)
    if not -half <= value < 2 * half:
        raise ValueError(f"{value} does not fit in {INTEGER_BITS[kind]} bits")
    high, low = divmod((value + half) % (2 * half) - half, 2**32)  # an unsigned one keeps its bits
    return {f"{name}_high": high + 2**31, f"{name}_low": low}


class Module:
    """Each kernel of the source is a method: kernel(grid, block, *arguments, shared_bytes=0)."""

    def __init__(self, source: Path, simulate: str | None) -> None:
        self._source, self._simulate = source, simulate
        self._text = source.read_text(errors="replace")
        self._ops: dict[object, tuple[list[str], _core.Op]] = {}

    def __getattr__(self, symbol: str) -> Callable[..., None]:
        if symbol.startswith("__") or self._types(symbol, ()) is None:
            raise AttributeError(f"{self._source} has no kernel {symbol}")
        kernel = vars(self)[symbol] = functools.partial(self._launch, symbol)
        return kernel

    def _types(self, symbol: str, arguments: Sequence[Any]) -> list[str] | None:
        if self._source.suffix == ".s":
            return _assembly_parameters(self._text, symbol, arguments)
        return _source_parameters(self._text, symbol)

    def _op(
        self,
        symbol: str,
        threads: int,
        shared_bytes: int,
        device: torch.device,
        arguments: Sequence[Any],
    ) -> tuple[list[str], _core.Op]:
        key = (symbol, threads, shared_bytes, device, *map(type, arguments))
        if key not in self._ops:
            types = self._types(symbol, arguments) or []
            _check_arguments(symbol, types, arguments)
            stock = Layers((), self._simulate)
            name = device_name(stock, device)
            package = _build(
                self._source,
                _manifest(self._source, symbol, threads, shared_bytes, types),
                stock.device(name).target,
            )
            self._ops[key] = types, Layers([package], self._simulate).device(name).op("launch")
        return self._ops[key]

    def _launch(
        self,
        symbol: str,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        *arguments: Any,
        shared_bytes: int = 0,
    ) -> None:
        blocks = [grid] if isinstance(grid, int) else list(grid)
        threads, *others = [block] if isinstance(block, int) else block
        if len(blocks) > len(AXES) or any(size != 1 for size in others):
            raise ValueError("a grid has up to three axes, and a block one")
        devices = {value.device for value in arguments if isinstance(value, Tensor)}
        if len(devices) != 1:
            raise ValueError(f"{symbol} needs tensors on one device")
        device = devices.pop()
        types, op = self._op(symbol, int(threads), int(shared_bytes), device, arguments)
        fields: dict[str, object] = dict(zip(AXES, [*blocks, 1, 1], strict=False))
        for i, (kind, value) in enumerate(zip(types, arguments, strict=True)):
            fields |= _fields_of(f"p{i}", kind, value)
        tensors = (value for kind, value in zip(types, arguments, strict=True) if kind == POINTER)
        addresses = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
        fields["alignment"] = 1
        stream = torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0
        op.select(fields).launch(addresses, 0, stream)


def module(source: PathLike, simulate: str | None = None) -> Module:
    """With simulate="gfx942" the kernels take CPU tensors, and run in that target's simulator."""
    return Module(Path(source).resolve(), simulate)
