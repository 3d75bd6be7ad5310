"""Runs the programs that the wheel holds."""

import os
import sys
import sysconfig
from pathlib import Path

from .packages import ROOT, hip_runtimes_from_pip


def path_of(program: str) -> Path:
    return ROOT / "bin" / program


def environment() -> dict[str, str]:
    """With this Python's Jinja2 and Ninja, and after the system's ROCm one that pip installed."""
    rocm = [runtime.parent for runtime in hip_runtimes_from_pip()[:1]]
    variables = {"PYHIP_AOT_PYTHON": sys.executable, **os.environ}
    more = {
        "PATH": [Path(sysconfig.get_path("scripts")), *(folder / "llvm/bin" for folder in rocm)],
        "LD_LIBRARY_PATH": rocm,
    }
    for name, folders in more.items():
        if parts := [str(part) for part in (variables.get(name), *folders) if part]:
            variables[name] = os.pathsep.join(parts)
    return variables


def tool() -> None:
    """The pyhip-aot command."""
    os.execve(path_of("pyhip-aot"), ["pyhip-aot", *sys.argv[1:]], environment())
