"""GPU kernels compiled ahead of time.

pyhip_aot.torch.load() gives a package's ops for PyTorch, and load() for any array with DLPack.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._core import version as __version__
from .packages import stock_package

if TYPE_CHECKING:
    from .arrays import load
    from .recording import record
    from .sources import module

__all__ = ["__version__", "load", "module", "record", "stock_package"]

# These import PyTorch, or other things that take time.
_FUNCTIONS = {"load": "arrays", "module": "sources", "record": "recording"}
_MODULES = ("aiter", "flash_attn", "nn", "torch", "transformers")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name in _FUNCTIONS:
        return getattr(importlib.import_module(f".{_FUNCTIONS[name]}", __name__), name)
    raise AttributeError(f"pyhip_aot has no {name}")
