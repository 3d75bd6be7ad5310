"""Judges the tuner, the cost model and nearest-row selection on shapes that are in no table.

Run it on the GPU that the package's rows were measured on:  python3 benchmarks/held_out.py
With --predict it needs no GPU, and judges selection alone, by the cost model's times.
"""

import argparse
import csv
import json
import random
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Problem = tuple[str, str]  # the op, and its fields
Times = dict[tuple[str, str, str], float]  # by op, fields and configuration

OPS = ("gemm", "gemm_mxfp4", "gemm", "gemm_fp8", "gemm", "gemm_mxfp4")  # drawn in turn


class Tool:
    def __init__(self, program: Path) -> None:
        self._program = program

    def __call__(self, *words: object) -> Any:
        command = [str(word) for word in (self._program, *words, "--format", "json")]
        return json.loads(subprocess.check_output(command))


def draw_shapes(seed: int, count: int, target: str) -> Iterator[Problem]:
    """m runs from 1 to 4096, and n and k over layers' usual sizes."""
    generator = random.Random(seed)
    fp8 = "e4m3fnuz" if target == "gfx942" else "e4m3fn"
    for index in range(count):
        m = round(2 ** generator.uniform(0, 12))
        n, k = (64 * round(2 ** generator.uniform(3, 8)) for _ in range(2))
        op = OPS[index % len(OPS)]
        if op == "gemm_fp8":
            yield op, f"m={m} n={n} k={k + k % 128} dtype={fp8} scaling=block"
        else:
            yield op, f"m={m} n={n} k={k}" + (" dtype=bf16" if op == "gemm" else "")


def write_tables(db: Path, target: str, rows: dict[Problem, dict[str, object]]) -> None:
    for op in {op for op, _ in rows}:
        records = [
            dict(word.split("=") for word in fields.split()) | choice
            for (row_op, fields), choice in rows.items()
            if row_op == op
        ]
        (db / op).mkdir(parents=True, exist_ok=True)
        with (db / op / f"{target}.csv").open("w") as file:
            writer = csv.DictWriter(file, list({key: None for row in records for key in row}))
            writer.writeheader()
            writer.writerows(records)


def read_times(journal: Path) -> Times:
    times: Times = {}
    with journal.open() as file:
        for row in csv.DictReader(file):
            op, fields = key_of(*row["problem"].split(" ", 1))
            if row["outcome"] == "passed":
                times[op, fields, row["config"]] = float(row["us"])
    return times


def key_of(op: str, fields: str) -> Problem:
    """The tool spells a problem out with every option's default."""
    drawn = ("m", "n", "k", "dtype", "scaling")
    return op, " ".join(word for word in fields.split() if word.split("=")[0] in drawn)


def print_summary(name: str, shares: Sequence[float]) -> None:
    mean = statistics.geometric_mean(shares)
    close, low = sum(share >= 0.97 for share in shares), sum(share < 0.7 for share in shares)
    print(
        f"{name}: {mean:.1%} of the best in the geometric mean, {min(shares):.1%} at worst; "
        f"of {len(shares)}, {close} within 3% and {low} under 70%"
    )


def judge_by_model(tool: Tool, db: Path, target: str, selected: dict[Problem, Any]) -> None:
    best: dict[Problem, float] = {}
    for candidate in tool("tune", "--db", db, "--target", target, "--dry-run", "--candidates", 1):
        best.setdefault(key_of(candidate["op"], candidate["problem"]), candidate["predicted_us"])
    shares = [
        best[problem] / row["predicted_us"]
        for problem, selection in selected.items()
        for row in selection["considered"]
        if row["outcome"] == "chosen"
    ]
    print_summary("selection, as predicted", shares)


def judge_on_gpu(tool: Tool, db: Path, target: str, selected: dict[Problem, Any]) -> None:
    tune = ["tune", "--db", db, "--work-dir", db.parent, "--retune"]
    ranked = tool(*tune, "--dry-run")
    by_model = {key_of(c["op"], c["problem"]): c["config"] for c in reversed(ranked)}
    tuned = {key_of(row["op"], row["problem"]): row for row in tool(*tune)["results"]}

    # A row's present choice always takes part, so this times the package's selection with the rest.
    choices = {
        problem: {"variant": s["variant"]} | dict(word.split("=") for word in s["parameters"])
        for problem, s in selected.items()
    }
    write_tables(db, target, choices)
    report = tool(*tune, "--exhaustive")
    times = read_times(Path(report["candidates"]))

    shares: dict[str, list[float]] = {"tune": [], "cost model": [], "selection": []}
    print(report["device"], "\n\n| op | problem | best, µs |", " | ".join(shares), "| match |")
    for problem, selection in selected.items():
        best = min(us for key, us in times.items() if key[:2] == problem)
        picks = (tuned[problem]["config"], by_model[problem], selection["config"])
        for values, config in zip(shares.values(), picks, strict=True):
            values.append(best / times[(*problem, config)])
        cells = [f"{best:.2f}", *(f"{values[-1]:.0%}" for values in shares.values())]
        print("|", " | ".join([*problem, *cells, selection["match"]]), "|")
    for name, values in shares.items():
        print_summary(name, values)
    seconds = [row["seconds"] for row in tuned.values()]
    print(f"exhaustive: {len(times) / len(selected):.0f} candidates a shape")
    print(f"tune: {statistics.mean(seconds):.1f} s a shape, {max(seconds):.1f} s at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default=Path("build/bin/pyhip-aot"))
    parser.add_argument("--package", type=Path, default=Path("build/kernels.pkg"))
    parser.add_argument("--work-dir", type=Path, default=Path("build/held_out"))
    parser.add_argument("--target", default="sm_90a")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shapes", type=int, default=36)
    parser.add_argument("--predict", action="store_true")
    arguments = parser.parse_args()
    tool, target, db = Tool(arguments.tool), arguments.target, arguments.work_dir / "tuning_db"
    selected = {
        problem: tool("select", arguments.package, "--target", target, *problem, "--explain")
        for problem in draw_shapes(arguments.seed, arguments.shapes, target)
    }
    selected = {problem: s for problem, s in selected.items() if s["match"] != "exact"}
    write_tables(db, target, {problem: {} for problem in selected})
    (judge_by_model if arguments.predict else judge_on_gpu)(tool, db, target, selected)


if __name__ == "__main__":
    main()
