"""python3 -m benchmarks.scale BUILD WORK [--op row_norm|gemm] [--kernels N...]

Prints the table in docs/scale.md. Every kernel is really compiled, once: WORK keeps them.
It needs GNU time.
"""

import argparse
import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .tables import ROWS_A_KERNEL, TABLES

TARGET = "gfx942"
ROUNDS = 3
BUNDLES_SAMPLED = 100


@dataclass(frozen=True, order=True)
class Cost:
    cpu: float  # seconds, of a command and all that it runs
    wall: float
    megabytes: float  # of its largest process

    def __str__(self) -> str:
        return f"{self.cpu:.2f} s ({self.wall:.2f} s wall, {self.megabytes:.0f} MB)"


def cost_of(*words: object) -> Cost:
    command = ["/usr/bin/time", "-f", "%U %S %e %M", *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit((result.stdout + result.stderr)[-2000:])
    user, system, wall, kilobytes = map(float, result.stderr.split()[-4:])
    return Cost(user + system, wall, kilobytes / 1000)


class Project:
    def __init__(self, build: Path, folder: Path, op: str) -> None:
        self.programs, self.folder, self.op = build / "bin", folder, op
        self.tool = self.programs / "pyhip-aot"
        self.package = folder / "out.pkg"
        self.target_folder = folder / "out.pkg.build" / TARGET
        self.sources: list[object] = ["--db", folder / "db", "--target", TARGET, "--op", op]
        self.sources += ["--templates", Path(__file__).resolve().parent / "templates"]

    def write_table(self, kernels: int) -> None:
        table = self.folder / "db" / self.op / f"{TARGET}.csv"
        table.parent.mkdir(parents=True, exist_ok=True)
        table.write_text(TABLES[self.op].text(kernels))

    def objects(self) -> list[Path]:
        plan = json.loads((self.target_folder / "plan.json").read_text())
        return [self.target_folder / kernel["object"] for kernel in plan["ops"][0]["kernels"]]

    def compile(self) -> float:
        """Compiles what is missing, and gives a kernel's mean CPU time over all runs so far."""
        cost_of(self.tool, "plan", *self.sources, "-o", self.target_folder.parent)
        ledger = self.folder / "compiled.json"
        seconds, count = json.loads(ledger.read_text()) if ledger.exists() else (0, 0)
        missing = sum(not file.exists() for file in self.objects())
        cost = cost_of("ninja", "-C", self.target_folder, "-j1", "objects")
        if missing > 0:
            seconds, count = seconds + cost.cpu, count + missing
            ledger.write_text(json.dumps([seconds, count]))
        return float(seconds / count)

    def build(self) -> Cost:
        return cost_of(self.tool, "build", *self.sources, "-o", self.package)

    def plan_afresh(self) -> Cost:
        shutil.rmtree(self.folder / "fresh", ignore_errors=True)
        return cost_of(self.tool, "plan", *self.sources, "-o", self.folder / "fresh")

    def pack_afresh(self) -> Cost:
        output = self.folder / "fresh.pkg"
        output.unlink(missing_ok=True)
        return cost_of(self.tool, "pack", self.target_folder / "plan.json", "-o", output)

    def add_a_kernel(self, kernels: int) -> Cost:
        """Rebuilds for rows whose kernel is compiled already, so that its compile is left out."""
        self.write_table(kernels - 1)
        self.build()
        self.write_table(kernels)
        return self.build()

    def compressed_bundle_bytes(self) -> float:
        """What the kernels would weigh with --offload-compress, from an even sample."""
        objects = self.objects()
        sample = objects[:: max(1, len(objects) // BUNDLES_SAMPLED)]
        bare, packed = self.folder / "bare", self.folder / "packed"
        bundler = [shutil.which("clang-offload-bundler-22") or "clang-offload-bundler", "--type=o"]
        device = f"hipv4-amdgcn-amd-amdhsa--{TARGET}"
        both = [f"--targets=host-x86_64-unknown-linux-gnu,{device}", "--input=/dev/null"]
        total = 0
        for file in sample:
            cost_of(
                *bundler, "--unbundle", f"--targets={device}", f"--input={file}", f"--output={bare}"
            )
            cost_of(*bundler, "--compress", *both, f"--input={bare}", f"--output={packed}")
            total += packed.stat().st_size
        return total * len(objects) / len(sample)

    def reading_costs(self) -> dict[str, str]:
        lines = subprocess.check_output([self.programs / "package_benchmark", self.package])
        return dict(line.split(": ") for line in lines.decode().splitlines())


def measure(project: Project, kernels: int) -> dict[str, str]:
    project.write_table(kernels)
    compile_seconds = project.compile() * len(project.objects())
    plan, pack = project.plan_afresh(), project.pack_afresh()
    new_row = min(project.add_a_kernel(kernels) for _ in range(ROUNDS))
    nothing = min(project.build() for _ in range(ROUNDS))
    package_bytes, bundle_bytes = project.package.stat().st_size, project.compressed_bundle_bytes()
    return {
        "rows": f"{kernels * ROWS_A_KERNEL:,}",
        "compile": f"{compile_seconds:.0f} s",
        "plan and generate": str(plan),
        "pack": str(pack),
        "those three, of compile": f"{(plan.cpu + pack.cpu) / compile_seconds:.1%}",
        "nothing to do": str(nothing),
        "one new kernel, less its compile": str(new_row),
        "package": f"{package_bytes / 1e6:.2f} MB",
        "compressed bundles": f"{bundle_bytes / 1e6:.2f} MB ({bundle_bytes / package_bytes:.1f}x)",
        **project.reading_costs(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--op", choices=TABLES, default="row_norm")
    parser.add_argument("--kernels", type=int, nargs="+", default=[1000, 10000])
    options = parser.parse_args()
    project = Project(options.build.resolve(), options.work.resolve() / options.op, options.op)
    columns = [measure(project, kernels) for kernels in options.kernels]
    print("| kernels |", *(f"{kernels:,} |" for kernels in options.kernels))
    print("| --- " * (len(columns) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]} |" for column in columns))


if __name__ == "__main__":
    main()
