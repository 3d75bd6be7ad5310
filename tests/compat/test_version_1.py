"""What the first release made and accepted. Every later one must pass with `v1/` left as it is."""

import os
import subprocess
from pathlib import Path

V1 = Path(__file__).parent / "v1"
SELECTIONS = {
    ("rows=4 cols=2048", 304): ("scale.filled.l256", "exact", "model", 256),
    ("rows=100 cols=512 sign=minus", 304): ("scale.any.l128", "exact", "reported", 0),
    ("rows=100 cols=512", 80): ("scale.any.l64", "exact", "measured", 0),
    ("rows=99999 cols=3", 304): ("scale.any.l64", "general", None, 0),
}


def check_selections(tool, package, target):
    for (problem, cus), expected in SELECTIONS.items():
        chosen = tool.json("select", package, "--target", target, "--cus", cus, "scale", problem)
        keys = ("config", "match", "source", "workspace_bytes")
        assert tuple(chosen[key] for key in keys) == expected


def test_the_package_verifies_selects_and_can_be_cut(tool, tmp_path):
    assert tool.json("info", V1 / "scale.pkg")["format_version"] == 1
    assert tool.json("verify", V1 / "scale.pkg")["kernels"] == 6
    for target in ("gfx942", "sm_90a"):
        check_selections(tool, V1 / "scale.pkg", target)
    tool("merge", V1 / "scale.pkg", V1 / "scale.pkg", "-o", tmp_path / "again.pkg")
    check_selections(tool, tmp_path / "again.pkg", "gfx942")


def test_the_manifest_and_table_build_and_run(tool, build_dir, tmp_path):
    package = tmp_path / "new.pkg"
    sources = ["--templates", V1 / "templates", "--db", V1 / "tuning_db"]
    tool("build", *sources, "--target", "sim-gfx942", "-o", package)
    check_selections(tool, package, "sim-gfx942")
    references = ["--references", build_dir / "tests/references"]
    assert tool.json("test", package, "--device", "sim:gfx942", *references)["passed"] >= 4


def test_the_c_program_runs_with_todays_library(build_dir):
    result = subprocess.run(
        [build_dir / "bin/version_1_program", V1 / "scale.pkg"],
        env={**os.environ, "LD_LIBRARY_PATH": str(build_dir / "tests/rocm6")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.stdout.startswith("0 failures"), result.stdout + result.stderr
