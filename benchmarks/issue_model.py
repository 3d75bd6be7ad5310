"""Holds `pyhip-aot isa` against the times that AITER publishes for its assembly GEMMs.

    python3 -m benchmarks.issue_model AITER_CHECKOUT

A time is the estimated cycles at a sustained clock, and a fixed time for each tile. Those two are
fitted to every other kernel of a GPU and type, and the error is that of the kernels held back.
"""

import argparse
import csv
import functools
import itertools
import json
import math
import re
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# By target and CUs: the GPU, and its memory's bytes a microsecond.
GPUS = {
    ("gfx942", 80): ("MI308X", 5.3e6),
    ("gfx942", 304): ("MI300X", 5.3e6),
    ("gfx950", 256): ("MI355X", 8e6),
}
VALUE_BYTES = {"bf16": 2, "fp8": 1, "I8": 1, "f4": 0.5}


class Row(NamedTuple):
    kernel: str
    microseconds: float
    tiles: int  # of the busiest CU
    cycles: float
    matrix_cycles: float


@functools.cache
def estimate(tool: Path, code: Path) -> Any:
    done = subprocess.run([tool, "isa", code, "--format=json"], capture_output=True, text=True)
    return json.loads(done.stdout)["kernels"][0]


def timed_rows(tool: Path, aiter: Path) -> Iterator[tuple[tuple[str, str], Row]]:
    """Those that their main loop bounds: with a long, whole k, and not waiting for memory."""
    for table in sorted((aiter / "aiter/configs").rglob("*gemm*.csv")):
        for row in csv.DictReader(table.read_text().splitlines()):
            named = re.fullmatch(
                r"_ZN5aiter\d+((\w+?)gemm\w*_(\d+)x(\d+))E", row.get("kernelName") or ""
            )
            if not named or int(row["splitK"]) > 1 or int(row["K"]) < 4096:
                continue
            m, n, k, cus = (int(row[name]) for name in ("M", "N", "K", "cu_num"))
            gpu, memory_rate = GPUS[row["gfx"], cus]
            if ((m + n) * k * VALUE_BYTES[named[2]] + 2 * m * n) / memory_rate > float(
                row["us"]
            ) / 4:
                continue
            loop = estimate(tool, code_objects(aiter, row["gfx"])[named[1].lower()])
            tile_m, tile_n = int(named[3]), int(named[4])
            tiles = math.ceil(math.ceil(m / tile_m) * math.ceil(n / tile_n) / cus)
            turns = tiles * 2 * tile_m * tile_n * k / loop["turn_flops"] / loop["occupancy"]
            cycles = turns * loop["estimated_cycles"]
            matrix_cycles = cycles * loop["matrix_percent"] / 100
            yield (gpu, named[2]), Row(named[1], float(row["us"]), tiles, cycles, matrix_cycles)


@functools.cache
def code_objects(aiter: Path, target: str) -> dict[str, Path]:
    return {path.stem.lower(): path for path in (aiter / "hsa" / target).glob("*gemm*/*.co")}


def errors(rows: Sequence[Row], megahertz: int, tile_microseconds: int) -> list[float]:
    """The median one of each kernel."""
    by_kernel = defaultdict(list)
    for row in rows:
        predicted = row.cycles / megahertz + row.tiles * tile_microseconds
        by_kernel[row.kernel].append(predicted / row.microseconds - 1)
    return [abs(statistics.median(each)) for each in by_kernel.values()]


def held_back_errors(rows: Sequence[Row]) -> tuple[tuple[int, int], list[float]]:
    held_back = sorted({row.kernel for row in rows})[1::2]
    fitted = [row for row in rows if row.kernel not in held_back]
    best = min(
        itertools.product(range(2400, 950, -50), range(13)),
        key=lambda constants: statistics.mean(errors(fitted, *constants)),
    )
    return best, errors([row for row in rows if row.kernel in held_back], *best)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aiter", type=Path)
    parser.add_argument("--tool", type=Path, default=Path("build/bin/pyhip-aot"))
    arguments = parser.parse_args()
    groups = defaultdict(list)
    for group, row in timed_rows(arguments.tool, arguments.aiter):
        groups[group].append(row)
    print("| GPU | type | clock, MHz | µs a tile | kernels held back | median error | worst |")
    print("|---" * 7 + "|")
    modelled, naive = [], []
    for group, rows in sorted(groups.items()):
        best, found = held_back_errors(rows)
        modelled += found
        naive += held_back_errors([row._replace(cycles=row.matrix_cycles) for row in rows])[1]
        if found:
            cells = [
                *group,
                *best,
                len(found),
                f"{statistics.median(found):.0%}",
                f"{max(found):.0%}",
            ]
            print("|", " | ".join(map(str, cells)), "|")
    print(f"\nThe median error of all {len(modelled)} is {statistics.median(modelled):.1%}.")
    print(f"By their matrix cycles alone it is {statistics.median(naive):.1%}.")


if __name__ == "__main__":
    main()
