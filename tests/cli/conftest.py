"""A private copy of the test op, which a test may edit, build and tune."""

import csv
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Project:
    tool: object
    folder: Path

    @property
    def manifest(self):
        return self.folder / "templates/scale/op.toml"

    @property
    def template(self):
        return self.folder / "templates/scale/apply.h"

    @property
    def table(self):
        return self.folder / "tuning_db/scale/gfx942.csv"

    @property
    def package(self):
        return self.folder / "out.pkg"

    @property
    def work(self):
        return self.folder / "work"

    @property
    def sources(self):
        return ["--templates", self.folder / "templates", "--db", self.folder / "tuning_db"]

    def build(self, *words, targets=("gfx942",), **options):
        where = ["--work-dir", self.work, "-o", self.package]
        return self.tool("build", *self.sources, *where, *words, "--target", *targets, **options)

    def plan_error(self):
        return self.tool.error("plan", *self.sources, "--target", "gfx942", "-o", self.work)

    def replace(self, path, old, new):
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new, 1))


@pytest.fixture
def project(tool, root, tmp_path):
    folder = tmp_path / "my kérnels $HOME"
    shutil.copytree(root / "tests/fixtures", folder)
    return Project(tool, folder)


@pytest.fixture(scope="session")
def scale_pkg(build_dir):
    return build_dir / "tests/scale.pkg"


@pytest.fixture(scope="session")
def stand_in(build_dir):
    """The environment in which the tool finds the stand-in HIP."""
    return {"LD_LIBRARY_PATH": build_dir / "tests/rocm6"}


@pytest.fixture(scope="session")
def references(build_dir):
    return ["--references", build_dir / "tests/references"]


class Importer:
    """Writes files into a folder, imports them there, and reads back the tables."""

    def __init__(self, tool, folder):
        self.tool = tool
        self.folder = folder
        self.db = folder / "tuning_db"

    def write(self, name, contents):
        if isinstance(contents, dict):
            contents = json.dumps(contents, indent=2)
        data = contents if isinstance(contents, bytes) else contents.encode()
        (self.folder / name).write_bytes(data)
        return name

    def __call__(self, name, contents, *words, target="gfx942", caller="servers"):
        words = [*words, "--target", target] if target else words
        words = [*words, "--for", caller] if caller else words
        return self.tool.json("db", "import", self.write(name, contents), *words, cwd=self.folder)

    def error(self, name, contents, *words, status=1):
        file = self.write(name, contents)
        return self.tool.error("db", "import", file, *words, status=status, cwd=self.folder)

    def rows(self, op="gemm", target="gfx942"):
        with (self.db / op / f"{target}.csv").open() as file:
            return list(csv.DictReader(file))

    def shapes(self, op="gemm", target="gfx942"):
        return {(int(r["m"]), int(r["n"]), int(r["k"])) for r in self.rows(op, target)}

    def weights(self, op="gemm"):
        return {(n, k) for _, n, k in self.shapes(op)}

    def snapshot(self):
        return {file: file.read_bytes() for file in self.db.glob("*/*")}


@pytest.fixture
def imports(tool, tmp_path):
    return Importer(tool, tmp_path)
