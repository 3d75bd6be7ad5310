"""Writes the compilation database that clang-tidy reads:  tidy_database.py BUILD OUTPUT

It holds the host sources, and for device code one generated source for each kernel template.
"""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

Entry = dict[str, str | list[str]]

# Between them, these reach every branch of the prelude.
DEVICE_TARGETS = (
    "gfx950",
    "gfx1100",
    "sim-gfx942",
    "sim-sm_90a",
    "sm_90a",
    "sim-sm_100a",
    "sm_100a",
)
# A template is read on the first target that has it. One of each of these ops is read on all.
OPS_READ_ON_EVERY_TARGET = ("gemm", "gemm_fp8", "attention")


def host_entries(build: Path) -> Iterator[Entry]:
    seen = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source in seen or (source.is_relative_to(build) and source.parent.name != "Unity"):
            continue
        seen.add(source)
        # clang cannot use GCC's precompiled headers or parameters, and warns of its stable_sort.
        command = re.sub(r" -Winvalid-pch -include \S+| --param=\S+", "", entry["command"])
        command = command.replace("=nanobind-backend", "=nanobind_backend")  # no subtraction
        yield {
            "directory": entry["directory"],
            "file": str(source),
            "arguments": [*shlex.split(command), "-Wno-deprecated-declarations"],
        }


def cuda_toolkit(nvcc: str) -> Path:
    """Asks nvcc where it is, since the one on the PATH may be a script that calls it."""
    command = [nvcc, "--dryrun", "-E", "-x", "cu", "/dev/null"]
    settings = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return Path(re.findall(r"_HERE_=(.+)", settings)[0]).parent


def device_entries(plan_file: Path, read: set[str]) -> Iterator[Entry]:
    plan = json.loads(plan_file.read_text())
    recipe = plan["recipes"]["compile"]
    flags = recipe["flags"]
    if plan["toolchain"] == "nvidia":
        toolkit = cuda_toolkit(recipe["compiler"])
        flags = [flag for flag in flags if flag.startswith(("-D", "-std"))]
        flags += ["-xcuda", "--cuda-device-only", f"--cuda-gpu-arch={plan['name']}"]
        flags += [f"--cuda-path={toolkit}", "-nocudalib", "-Wno-unknown-cuda-version"]
    includes = [f"-I{folder}" for folder in plan["templates"]]
    sources: dict[str, str] = {}
    for op in plan["ops"]:
        own = {kernel["cpp_name"]: kernel["source"] for kernel in op["kernels"]}
        # The newest instructions' headers include the most.
        sample = max(own, key=lambda name: re.search("Wgmma|Tcgen05", name) is not None)
        always = {sample} if op["name"] in OPS_READ_ON_EVERY_TARGET else set()
        sources |= {name: own[name] for name in (own.keys() - read) | always}
    read.update(sources)
    for source in sources.values():
        path = str(plan_file.parent / source)
        yield {
            "directory": str(plan_file.parent),
            "file": path,
            "arguments": ["clang++", *flags, *includes, path],
        }


def main() -> None:
    build, output = (Path(word).resolve() for word in sys.argv[1:])
    entries = list(host_entries(build))
    if (build / "wheel/build").exists():
        entries += host_entries(build / "wheel/build")
    read: set[str] = set()
    for target in DEVICE_TARGETS:
        for plan_file in build.glob(f"*.build/{target}/plan.json"):
            entries += device_entries(plan_file, read)
    output.mkdir(parents=True, exist_ok=True)
    (output / "compile_commands.json").write_text(json.dumps(entries, indent=1))


if __name__ == "__main__":
    main()
