"""Reads AMD kernels' machine code."""

import functools
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MATRIX = re.compile(r"v_(mfma|wmma)")


@dataclass
class Kernel:
    name: str
    elf: Path
    code: dict[int, str]  # by address

    @functools.cached_property
    def notes(self) -> str:
        return output_of(find_llvm("readelf"), "--notes", self.elf)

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


@functools.cache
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
    return Kernel(bundle.stem, elf, {int(address, 16): text for text, address in lines})
