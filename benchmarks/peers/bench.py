"""What a suite is, and what it works with."""

import functools
import importlib.util
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .cublaslt import CublasLt
from .package import Package
from .report import Result
from .timing import ROUNDS

Problem = tuple[int | str, ...]


class Settings(NamedTuple):
    package: Path
    decoder: Path
    generate: Path
    simulate: str | None
    max_autotune: bool
    tflops: float
    tbps: float


class Suite(NamedTuple):
    op: str
    axes: str
    run: Callable[..., Result]  # takes a Bench, then a problem's values
    problems: Sequence[Problem]
    shrunken: Sequence[Problem]  # for the simulator
    seconds: int = 60  # after which a problem is taken to hang


class Unavailable(Exception):
    """A peer that cannot be tried beside the simulator."""


class Bench:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.on_gpu = settings.simulate is None
        self.package = Package(settings.package, simulate=settings.simulate)
        self.device = self.package.device
        self.rounds = ROUNDS
        self.left_out: frozenset[str] = frozenset()  # peers
        if self.on_gpu:
            torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
        else:
            os.environ["TRITON_INTERPRET"] = "1"

    def title(self) -> str:
        if not self.on_gpu:
            return f"Checks alone, on {self.package.device_name}, PyTorch {torch.__version__}"
        import triton

        return (
            f"{torch.cuda.get_device_name()}, cuBLASLt {self.cublaslt.version}, "
            f"cuDNN {torch.backends.cudnn.version()}, Triton {triton.__version__}, "
            f"PyTorch {torch.__version__}" + ", --max-autotune" * self.settings.max_autotune
        )

    @functools.cached_property
    def cublaslt(self) -> CublasLt:
        self.require_gpu()
        return CublasLt()

    def require_gpu(self) -> None:
        if not self.on_gpu:
            raise Unavailable("it needs a GPU")

    def normal(
        self, *shape: int, deviation: float = 1, dtype: torch.dtype = torch.bfloat16
    ) -> torch.Tensor:
        return torch.randn(shape, device=self.device).mul_(deviation).to(dtype)

    def uniform(self, *shape: int) -> torch.Tensor:
        return torch.rand(shape, device=self.device)

    def integers(self, *values: int) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.int32, device=self.device)

    def compiled(self, function: Callable[..., Any], max_autotune: bool = False) -> list[Any]:
        """The function under each mode of torch.compile that is to be tried."""
        compile_with = functools.partial(torch.compile, function, fullgraph=True, dynamic=False)
        if not self.on_gpu:
            return [compile_with(backend="eager")]
        modes = ["default"]
        if max_autotune or self.settings.max_autotune:
            modes.append("max-autotune-no-cudagraphs")
        return [compile_with(mode=mode) for mode in modes]

    def for_triton(self, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        if self.on_gpu:
            return inputs
        if importlib.util.find_spec("triton") is None:
            raise Unavailable("it needs Triton")
        # Triton's interpreter has no arithmetic on bf16.
        return {name: t.half() if t.dtype == torch.bfloat16 else t for name, t in inputs.items()}
