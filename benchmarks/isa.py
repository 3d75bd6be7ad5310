"""Reads AMD kernels' machine code. As a program, counts the instructions of the main loops that
table rows use:  python3 -m benchmarks.isa [--package PKG]
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MATRIX = re.compile(r"v_(mfma|wmma)")
# An instruction counts as the first of these that it matches.
CLASSES = {
    "matrix": MATRIX.pattern,
    "global loads": "(buffer|global|flat)_load",
    "LDS reads": "ds_read",
    "LDS writes": "ds_write",
    "other vector": "v_|ds_",
    "waits": "s_waitcnt|s_nop",
    "barriers": "s_barrier",
    "scalar": "",
}


@dataclass
class Kernel:
    name: str
    notes: str
    code: dict[int, str]  # by address

    def main_loop(self) -> list[str]:
        """All that the backward branches around matrix instructions span."""
        ends = [end for span in self._product_loops() for end in span]
        return self._between(min(ends), max(ends)) if ends else []

    def innermost_loop(self) -> list[str]:
        """The shortest of those spans, for a kernel that runs one product after another."""
        return self._between(*min(self._product_loops(), key=lambda span: span[1] - span[0]))

    def usual_path(self) -> list[str]:
        """The innermost loop, less the branches that neither multiply nor load a tile."""
        first, last = min(self._product_loops(), key=lambda span: span[1] - span[0])
        path: list[str] = []
        resume = first
        for address, text in self.code.items():
            if not resume <= address <= last:
                continue
            path.append(text)
            if re.match("s_c?branch", text) and (words := int(text.split()[1])) < 2**15:
                skipped = self._between(address + 4, address + 4 * words)
                if not any(MATRIX.match(each) or "load_dwordx4" in each for each in skipped):
                    resume = address + 4 + 4 * words
        return path

    def _between(self, first: int, last: int) -> list[str]:
        return [text for address, text in self.code.items() if first <= address <= last]

    def _product_loops(self) -> Iterator[tuple[int, int]]:
        products = [address for address, text in self.code.items() if MATRIX.match(text)]
        for address, text in self.code.items():
            if re.match("s_c?branch", text) and (words := int(text.split()[1])) >= 2**15:
                start = address + 4 + 4 * (words - 2**16)
                if any(start <= product <= address for product in products):
                    yield start, address


def find_llvm(tool: str) -> str:
    names = [f"llvm-{tool}-{version}" for version in (23, 22, 21, 20)] + [f"llvm-{tool}"]
    program = next((path for name in names if (path := shutil.which(name))), None)
    if program is None:
        raise FileNotFoundError(f"llvm-{tool} is not installed")
    return program


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def read_kernel(bundle: Path) -> Kernel:
    contents = bundle.read_bytes()
    elf = bundle.with_suffix(".elf")
    elf.write_bytes(contents[contents.index(b"\x7fELF") :])
    listing = output_of(find_llvm("objdump"), "-d", elf)
    lines = re.findall(r"^\t(.*?)\s*// ([0-9A-F]+):", listing, re.MULTILINE)
    notes = output_of(find_llvm("readelf"), "--notes", elf)
    return Kernel(bundle.stem, notes, {int(address, 16): text for text, address in lines})


def count_classes(loop: list[str]) -> list[int]:
    kinds = [
        next(name for name, start in CLASSES.items() if re.match(start, text)) for text in loop
    ]
    return [kinds.count(name) for name in CLASSES]


def print_table(tool: Path, package: Path, target: str, folder: Path) -> None:
    def listed(*words: str) -> Any:
        return json.loads(
            output_of(tool, "list", package, "--target", target, "--format", "json", *words)
        )

    in_rows = {
        name for config in listed("--configs") if config["rows"] for name in config["kernels"]
    }
    print(f"\n| {target} | registers | occupancy |", " | ".join(CLASSES), "|")
    print("|---" * (3 + len(CLASSES)) + "|")
    for entry in listed():
        name, op = entry["kernel"], entry["op"]
        if op.startswith("gemm") and name in in_rows and "fp16" not in name:
            loop = read_kernel(folder / target / op / f"{name}.hsaco").main_loop()
            cells = [f"`{name}`", entry["registers"], entry["occupancy"], *count_classes(loop)]
            if loop:
                print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default=Path("build/bin/pyhip-aot"))
    parser.add_argument("--package", type=Path, default=Path("build/kernels.pkg"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for target in ("gfx942", "gfx950"):
            output_of(
                arguments.tool, "extract", arguments.package, "--target", target, "-o", folder
            )
            print_table(arguments.tool, arguments.package, target, Path(folder))


if __name__ == "__main__":
    main()
