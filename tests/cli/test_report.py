"""`report` on the stand-in HIP, and what `db import` and `build` make of its file."""

import csv
import getpass
import json
import socket
import sys

import pytest

TABLE = "rows,cols,variant,lanes,habit,note\n3,512,any,64,,mine\n5,1000,risky,,skips_tail,\n"
WRONG = "scale_apply_l64_skips_tail"


@pytest.fixture
def report(project, stand_in, references):
    project.table.write_text(TABLE)
    project.build()
    # In the place of a Python with PyTorch.
    peers = project.folder / "peers"
    times = json.dumps({"scale rows=3 cols=512": {"A peer": 45.0}})
    peers.write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        f"if sys.argv[1].endswith('time_peers.py'): open(sys.argv[2], 'w').write({times!r})\n"
        "else: os.execv(sys.executable, [sys.executable, *sys.argv[1:]])\n"
    )
    peers.chmod(0o755)
    file = project.folder / "report.json"
    words = [*project.sources, "--work-dir", project.work, *references, "--timeout=1"]
    project.tool(
        "report", project.package, "-o", file, "--python", peers, *words, env=stand_in, status=1
    )
    return file


def take(project, file, *words):
    return project.tool.json("db", "import", file, *project.sources, *words)


def kernels(project):
    return {kernel["kernel"] for kernel in project.tool.json("list", project.package)}


def test_a_report_checks_compares_and_tunes_and_its_import_steers_the_build(project, report):
    found = json.loads(report.read_text())
    assert found["ban"] == [WRONG]
    assert [(row["us"], row["peer_us"]) for row in found["peers"]] == [(pytest.approx(30), 45)]
    assert project.table.read_text() == TABLE
    for private in (str(project.folder), socket.gethostname(), f"/{getpass.getuser()}/"):
        assert private not in report.read_text()

    assert take(project, report, "--dry-run")["newly_banned"] == 1
    assert project.table.read_text() == TABLE
    assert take(project, report)["newly_banned"] == 1
    rows = list(csv.DictReader(project.table.read_text().splitlines()))
    assert [(row["source"], row["device"], row["note"]) for row in rows] == [
        ("measured", "Stand-in GPU", "mine"),
        ("measured", "Stand-in GPU", ""),
    ]
    assert rows[0]["lanes"] == "256"
    imported = project.table.read_text()
    assert (take(project, report)["newly_banned"], project.table.read_text()) == (0, imported)

    assert WRONG in kernels(project)
    project.table.write_text(TABLE)  # even a row that names it
    project.build()
    assert WRONG not in kernels(project)

    broken = found | {"tuned": [found["tuned"][0] | {"parameters": "lanes=7"}]}
    for text, message in (
        (broken, "lanes=7"),
        (found | {"ban": 3}, "not as `pyhip-aot report` wrote"),
    ):
        report.write_text(json.dumps(text))
        assert message in project.tool.error("db", "import", report, *project.sources)
    assert project.table.read_text() == TABLE


def test_a_list_of_bans_is_read_as_people_save_it(project):
    project.table.write_text(TABLE)
    bans = project.table.parents[1] / "banned.txt"
    bans.write_bytes(f"\ufeff# Ours\r\n\r\nGFX942,\t{WRONG}  # since May\r\n".encode())
    project.build()
    assert WRONG not in kernels(project)
    bans.write_text(f"\n{WRONG}\n")
    assert "banned.txt:2: a line is a target" in project.tool.error(
        "plan", "--target=gfx942", "-o", project.work, *project.sources
    )
