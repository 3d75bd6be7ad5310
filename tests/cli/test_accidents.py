"""Kills, full disks, and text that tries to be more than text."""

import csv
import fcntl
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest


@pytest.fixture(params=["kill", "full"])
def survives(request, project, build_dir):
    """Runs a command whose write of `file` goes wrong, and then runs it again."""

    def check(file, *words, env=None):
        before = file.read_bytes()
        faulty = {
            "LD_PRELOAD": build_dir / "tests/failing_disk.so",
            "FAILING_DISK": request.param,
            "FAILING_DISK_FILE": str(file),
            **(env or {}),
        }
        if request.param == "kill":
            project.tool(*words, env=faulty, status=-signal.SIGKILL)
        else:
            assert "No space left on device" in project.tool.error(*words, env=faulty)
            assert not list(file.parent.glob("*.tmp"))
        assert file.read_bytes() == before
        project.tool(*words, env=env)
        assert file.read_bytes() != before

    return check


def test_pack_and_build_leave_the_old_package_whole(project, survives, scale_pkg):
    project.table.unlink()
    project.build()
    build = ["build", *project.sources, "--work-dir", project.work, "--target", "gfx942"]
    for words in (["pack", project.work / "gfx942/plan.json"], build, ["merge", scale_pkg]):
        project.package.write_bytes(b"the old package")
        survives(project.package, *words, "-o", project.package)
        project.tool("verify", project.package)


def test_import_leaves_the_old_table_whole(project, survives, tmp_path):
    log = tmp_path / "misses.log"
    log.write_text("scale rows=5 cols=6 target=gfx942 cus=304\n")
    survives(project.table, "db", "import", log, *project.sources)


def test_tune_leaves_the_old_table_whole(project, survives, stand_in, references):
    project.table.write_text("rows,cols\n1,7\n")
    words = ["tune", *project.sources, "--work-dir", project.work, *references]
    survives(project.table, *words, env=stand_in)


def test_a_report_that_cannot_be_written_is_a_failure(tool, scale_pkg):
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(
            [tool.path, "list", scale_pkg], stdout=full, stderr=subprocess.PIPE, check=False
        )
    assert result.returncode == 1
    assert b"No space left on device" in result.stderr


def test_a_killed_build_stops_its_compilers_and_holds_the_lock_until_they_have(project, tmp_path):
    def wait_for(name):
        deadline = time.monotonic() + 60
        while not (tmp_path / name).exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    ninja = tmp_path / "ninja"
    ninja.write_text(
        f"#!/bin/sh\ncd '{tmp_path}'\ntrap 'touch told' TERM\ntouch started\n"
        "for _ in $(seq 3000); do [ -e released ] || sleep 0.02; done\n"
    )
    ninja.chmod(0o755)
    words = ["build", *project.sources, "--work-dir", project.work, "-o", project.package]
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with subprocess.Popen([project.tool.path, *words, "--target=gfx942"], env=env) as build:
        wait_for("started")
        build.kill()
    wait_for("told")
    folder = os.open(project.work, os.O_RDONLY)
    with pytest.raises(BlockingIOError):
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    (tmp_path / "released").touch()
    fcntl.flock(folder, fcntl.LOCK_EX)
    os.close(folder)


HOSTILE = ["a;touch${IFS}made", "$(touch made)", "a\nbuild made: phony", "../made", 'a");int made;']


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("rows = {}", "rows = {}\nNAME = {}"),
        ('"minus"]', '"minus", NAME]'),
        ("factor = 2", "factor = 2\nNAME = 2"),
        ('["ldx"]', "[NAME]"),
        ("[variants.staged]", "[variants.NAME]"),
        ("[kernels.apply]", "[kernels.NAME]"),
        ('blocks = "i32"', 'NAME = "i32"'),
        ('y = "f32*"', "y = NAME"),
        ('"scale/apply.h"', "NAME"),
        ('"scale::Apply"', "NAME"),
        ('template = "scale::Apply"', "symbol = NAME"),
        ("lanes = [64, 128]", "lanes = [64, NAME]"),
        ("format = 1", "format = 1\ninclude = [NAME]"),
    ],
)
def test_a_name_in_a_manifest_is_a_name_or_is_refused(project, old, new):
    sound = project.manifest.read_text()
    assert old in sound
    for name in HOSTILE:
        quoted = '"' + name.replace('"', '\\"').replace("\n", "\\n") + '"'
        project.manifest.write_text(sound.replace(old, new.replace("NAME", quoted), 1))
        assert "op.toml" in project.plan_error()
    assert not (project.work / "gfx942").exists()


def test_a_name_in_a_table_or_of_a_folder_is_a_name_or_is_refused(project):
    for name in HOSTILE:
        for row in ([1, 64, name, "any", 64], [1, 64, "", name, 64], [1, 64, "", "any", name]):
            with project.table.open("w") as table:
                csv.writer(table).writerows([["rows", "cols", "sign", "variant", "lanes"], row])
            assert "gfx942.csv:2" in project.plan_error()
    project.manifest.parent.rename(project.manifest.parent.with_name(HOSTILE[0]))
    assert "cannot name an op" in project.plan_error()


def test_free_text_stays_text_in_headers_and_spreadsheets(project, root, tmp_path):
    project.replace(
        project.manifest, 'summary = "y =', 'summary = "\\n#error it escaped \\\\" # "y ='
    )
    formulas = ["=1+1", "+cmd|' /c calc'!A0", "-2+3", "@SUM(A1)", 'a",=1', "a;=1"]
    with project.table.open("w") as table:
        rows = [[i + 1, 64, text, text] for i, text in enumerate(formulas)]
        csv.writer(table).writerows([["rows", "cols", "device", "note"], *rows])
    project.tool("plan", *project.sources, "--target=gfx942", "-o", project.work)
    header = project.work / "include/pyhip_aot/ops/scale.hpp"
    text = subprocess.check_output(["c++", "-E", "-P", "-I", root / "include", header], text=True)
    assert "struct Scale {" in text

    project.tool("db", "fill", *project.sources)
    for written in (
        project.table.read_text(),
        project.tool(
            "db", "query", *project.sources[2:], *project.sources[:2], "--format=csv"
        ).stdout,
    ):
        rows = list(csv.DictReader(written.splitlines()))
        assert [row["note"].removeprefix("'") for row in rows] == formulas
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
