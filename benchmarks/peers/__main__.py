"""python3 -m benchmarks.peers: prints a Markdown table for each suite."""

import argparse
import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
import triton

from . import contest
from .cublaslt import CublasLt
from .package import Package
from .suites import SUITES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.peers", description=__doc__)
    parser.add_argument("--package", type=Path, default=Path("build/kernels.pkg"))
    parser.add_argument("--library", type=Path, default=Path("build/lib/libpyhip_aot.so"))
    parser.add_argument("--suite", action="append", choices=SUITES, help="all, unless given")
    parser.add_argument("--tflops", type=float, default=800, help="the roofline's matrix rate")
    parser.add_argument("--tbps", type=float, default=3.0, help="the roofline's memory rate")
    return parser.parse_args()


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_table(results: Sequence[contest.Result], tflops: float, tbps: float) -> None:
    """A ratio is the peer's time over ours."""
    peers = list(results[0].peers)
    heads = [head for peer in peers for head in (f"{peer}, µs", "ratio")]
    heads = ["m, n, k", "ours, µs", *heads, "of roofline", "match", "configuration"]
    print_row(heads)
    print_row("---" for _ in heads)
    for result in results:
        ours = result.microseconds
        floor = max(2 * math.prod(result.shape) / tflops, result.least_bytes / tbps) / 1e6
        cells = [", ".join(map(str, result.shape)), f"{ours:.2f}"]
        for peer in peers:
            cells += [f"{result.peers[peer]:.2f}", f"{result.peers[peer] / ours:.2f}"]
        print_row([*cells, f"{floor / ours:.0%}", result.match, f"`{result.config}`"])
    means = []
    for peer in peers:
        ratios = [result.peers[peer] / result.microseconds for result in results]
        means += ["", f"**{statistics.geometric_mean(ratios):.2f}**"]
    print_row(["geometric mean", "", *means, "", "", ""])


def main() -> None:
    arguments = parse_arguments()
    torch.manual_seed(0)
    package = Package(arguments.library, arguments.package)
    cublaslt = CublasLt()
    print(
        f"{torch.cuda.get_device_name()}, cuBLASLt {cublaslt.version}, "
        f"Triton {triton.__version__}, PyTorch {torch.__version__}"
    )
    for name in arguments.suite or SUITES:
        suite = SUITES[name]
        print(f"\n### {name}: `{suite.op}`\n")
        results = [contest.run(package, cublaslt, suite, shape) for shape in suite.shapes]
        print_table(results, arguments.tflops, arguments.tbps)


if __name__ == "__main__":
    main()
