"""Times a package beside its peers, and writes results.md, results.json and ratios.png."""

import argparse
import sys
import time
from pathlib import Path

from .bench import Settings
from .report import Report, Table
from .suites import SUITES, survey
from .worker import Worker


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("--package", type=Path, default=Path("build/kernels.pkg"))
    add("--decoder", type=Path, default=Path("build/bin/decoder"))
    add("--generate", type=Path, default=Path("build/bin/generate"))
    add("--out", type=Path, default=Path("build/peers"), help="the folder for the results")
    add("--suite", action="extend", nargs="+", choices=SUITES, help="all, unless given")
    add("--seed", type=int, default=0, help="by which the survey draws its problems")
    add("--max-autotune", action="store_true", help="also try that mode on moe and decoder")
    add("--tflops", type=float, default=800, help="the roofline's matrix rate")
    add("--tbps", type=float, default=3.0, help="the roofline's memory rate")
    add("--simulate", metavar="TARGET", help="check shrunken problems on the CPU, and time nothing")
    return parser.parse_args()


def run_suite(worker: Worker, name: str, report: Report, arguments: argparse.Namespace) -> None:
    suite = SUITES[name]
    table = Table(name, suite.op, suite.axes)
    report.tables.append(table)
    problems = survey.draw(arguments.seed) if name == "survey" else suite.problems
    for problem in suite.shrunken if arguments.simulate else problems:
        label, start = ", ".join(map(str, problem)), time.monotonic()
        table.results[label] = worker.run(name, problem)
        report.save(arguments.out)
        print(f"{name} {label}: done in {time.monotonic() - start:.1f} s", file=sys.stderr)
    print(table.markdown(), end="\n\n", flush=True)
    try:
        report.plot(arguments.out / "ratios.png")
    except ImportError as error:
        print(f"no plot: {error}", file=sys.stderr)


def main() -> int:
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    worker = Worker(Settings(*(getattr(arguments, name) for name in Settings._fields)))
    report = Report(worker.title)
    try:
        for name in arguments.suite or SUITES:
            run_suite(worker, name, report, arguments)
    finally:
        worker.stop()
    print(report.summary())
    return 1 if report.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
