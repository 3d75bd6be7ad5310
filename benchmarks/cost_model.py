"""Holds the cost model against the times in AITER's tuned GEMM tables, and refits its constants.

    python3 -m benchmarks.cost_model AITER_CHECKOUT [--fit]

A row's prediction is that of our best candidate, so this shows how well the model knows the GPU,
and not how fast our kernels are. Half of the weights' shapes are fitted, and half held back.
"""

import argparse
import csv
import json
import math
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import tomllib

TEMPLATES = Path(__file__).parents[1] / "templates"
CONSTANTS = (
    "cache_gbps",
    "round_trip_ns",
    "launch_ns",
    "tile_ns",
    "sustained_matrix_percent",
    "sustained_memory_percent",
)
FITTED_ROWS, HELD_BACK_ROWS = 25, 400  # of each GPU and type


class Row(NamedTuple):
    op: str
    problem: tuple[tuple[str, str], ...]
    cus: int
    microseconds: float


def kind_of(table: Path, target: str) -> tuple[str, dict[str, str]] | None:
    fp8 = {"dtype": "e4m3fnuz" if target == "gfx942" else "e4m3fn"}
    kinds: dict[str, tuple[str, dict[str, str]]] = {
        "a4w4": ("gemm_mxfp4", {"a_format": "mxfp4"}),
        "a8w8_blockscale": ("gemm_fp8", fp8 | {"scaling": "block"}),
        "a8w8": ("gemm_fp8", fp8 | {"scaling": "row"}),
        "bf16": ("gemm", {}),
    }
    return next((kind for word, kind in kinds.items() if word in table.name), None)


def timed_rows(aiter: Path, target: str) -> Iterator[tuple[str, bool, Row]]:
    """Each with its GPU and type, and whether it is held back."""
    for table in sorted((aiter / "aiter/configs").rglob("*tuned_gemm*.csv")):
        if (kind := kind_of(table, target)) is None:
            continue
        op, options = kind
        for row in csv.DictReader(table.read_text().splitlines()):
            if row.get("gfx") != target or not 0 < float(row["us"]) < math.inf:
                continue
            if op == "gemm_mxfp4" and int(row["K"]) % 32:
                continue
            problem = {name.lower(): row[name] for name in "MNK"} | options
            group = f"{row['cu_num']} CUs, {op} {options.get('scaling', '')}".strip()
            is_held_back = zlib.crc32(f"{row['N']} {row['K']}".encode()) % 2 == 1
            timed = Row(op, tuple(problem.items()), int(row["cu_num"]), float(row["us"]))
            yield group, is_held_back, timed


class Model:
    """The tool, on a copy of the templates in which one target's constants can be changed."""

    def __init__(self, tool: Path, target: str, folder: Path) -> None:
        self.tool, self.target, self.folder = tool, target, folder
        shutil.copytree(TEMPLATES, folder / "templates")
        self.targets = (TEMPLATES / "prelude/targets.toml").read_text()
        facts = tomllib.loads(self.targets)[target]["facts"]
        self.constants: dict[str, int] = {name: facts[name] for name in CONSTANTS}

    def ratios(self, rows: Sequence[Row], constants: dict[str, int]) -> list[float]:
        """Of predicted to published times."""
        head, name, own = self.targets.partition(f"[{self.target}]")
        for constant, value in constants.items():
            own = re.sub(rf"{constant} = \d+", f"{constant} = {value}", own, count=1)
        (self.folder / "templates/prelude/targets.toml").write_text(head + name + own)
        groups = defaultdict(list)
        for row in rows:
            groups[row.op, row.cus].append(row)
        return [ratio for group in groups.values() for ratio in self._ratios(group)]

    def _ratios(self, rows: Sequence[Row]) -> list[float]:
        names = [name for name, _ in rows[0].problem]
        table = self.folder / "db" / rows[0].op / f"{self.target}.csv"
        table.parent.mkdir(parents=True, exist_ok=True)
        keys = [tuple(value for _, value in row.problem) for row in rows]
        table.write_text("\n".join(map(",".join, [names, *set(keys)])))
        command = [self.tool, "tune", "--dry-run", "--format=json", "--candidates=1"]
        command += [f"--op={rows[0].op}", f"--target={self.target}", f"--cus={rows[0].cus}"]
        command += [f"--db={self.folder / 'db'}", f"--templates={self.folder / 'templates'}"]
        best: dict[tuple[str, ...], float] = defaultdict(lambda: math.inf)
        for candidate in json.loads(subprocess.check_output(list(map(str, command)))):
            fields = dict(word.split("=") for word in candidate["problem"].split())
            key = tuple(fields[name] for name in names)
            best[key] = min(best[key], candidate["predicted_us"])
        return [best[key] / row.microseconds for key, row in zip(keys, rows, strict=True)]

    def fit(self, rows: Sequence[Row]) -> None:
        """Moves one constant at a time, by ever smaller factors, while that helps."""

        def loss(constants: dict[str, int]) -> float:
            return statistics.mean(abs(math.log(ratio)) for ratio in self.ratios(rows, constants))

        least = loss(self.constants)
        for step in (1.4, 1.2, 1.1, 1.05):
            for name in CONSTANTS:
                for factor in (step, 1 / step):
                    while (value := round(self.constants[name] * factor)) <= limit_of(name):
                        tried = self.constants | {name: value}
                        if (found := loss(tried)) > least - 0.001:
                            break
                        least, self.constants = found, tried


def limit_of(constant: str) -> float:
    return 100 if constant.endswith("percent") else math.inf


def sample(rows: Sequence[Row], count: int) -> list[Row]:
    return random.Random(0).sample(rows, min(count, len(rows)))


def print_errors(title: str, ratios: Sequence[float]) -> None:
    errors = sorted(abs(ratio - 1) for ratio in ratios)
    cells = [f"{statistics.geometric_mean(ratios):.2f}", f"{statistics.median(errors):.0%}"]
    print(
        "|",
        " | ".join([title, str(len(ratios)), *cells, f"{errors[len(errors) * 9 // 10]:.0%}"]),
        "|",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aiter", type=Path)
    parser.add_argument("--fit", action="store_true", help="and print facts for targets.toml")
    parser.add_argument("--target", nargs="+", default=["gfx942", "gfx950"])
    parser.add_argument("--tool", type=Path, default=Path("build/bin/pyhip-aot"))
    arguments = parser.parse_args()
    for target in arguments.target:
        fitted: dict[str, list[Row]] = defaultdict(list)
        held_back: dict[str, list[Row]] = defaultdict(list)
        for group, is_held_back, row in timed_rows(arguments.aiter, target):
            (held_back if is_held_back else fitted)[group].append(row)
        with tempfile.TemporaryDirectory() as folder:
            model = Model(arguments.tool, target, Path(folder))
            if arguments.fit:
                model.fit([row for rows in fitted.values() for row in sample(rows, FITTED_ROWS)])
            print(target, model.constants)
            print("| rows held back | count | predicted / published | median error | nine in ten |")
            everything = []
            for group, rows in sorted(held_back.items()):
                ratios = model.ratios(sample(rows, HELD_BACK_ROWS), model.constants)
                print_errors(group, ratios)
                everything += ratios
            print_errors("all", everything)


if __name__ == "__main__":
    main()
