"""What each page takes its reader to have, by the heading under which a command first needs it.

A page starts in a folder that looks like a built checkout, with a model's config.json and a
checkpoint, and with the stand-in HIP for a GPU.
"""

import json
import os
import re
import shutil
import subprocess

import pytest
from checkpoints import write_llama
from pages import ROOT, shown_file

SCENES = {}
READ_ONLY = (".ci", "CMakePresets.json", "benchmarks", "build_rules", "examples", "run", "tests")


class Stage:
    def __init__(self, page, home, build_dir, work):
        self.page, self.home, self.build_dir, self.work = page, home, build_dir, work
        cache = (build_dir / "CMakeCache.txt").read_text()
        self.environment = os.environ | {
            "HOME": str(home),
            "XDG_CACHE_HOME": str(home / ".cache"),
            "PATH": f"{build_dir / 'bin'}:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": str(build_dir / "tests/rocm6"),
            "PYTHONDONTWRITEBYTECODE": "1",
            # With another launcher, the kernels in `work` would all be compiled again.
            "PYHIP_AOT_LAUNCHER": re.search(r"PYHIP_AOT_LAUNCHER:\w+=(.*)", cache)[1],
        }
        self.enter("checkout")
        for name in READ_ONLY:
            (self.folder / name).symlink_to(ROOT / name)
        (self.folder / "build").mkdir()  # so that what is written there stays here
        for entry in build_dir.iterdir():
            if not re.match(r"_CPack|pyhip-aot[-_]", entry.name):
                (self.folder / "build" / entry.name).symlink_to(entry)
        config = json.loads((ROOT / "examples/decoder/configs/llama.json").read_text())
        for_eight_ranks = {"num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 64}
        self.write("config.json", json.dumps(config | for_eight_ranks | {"intermediate_size": 512}))
        write_llama(self.folder / "model")

    def enter(self, name):
        self.folder = self.home / name
        self.folder.mkdir()

    def run(self, line, **environment):
        result = subprocess.run(
            ["bash", "-c", line],
            cwd=self.folder,
            env=self.environment | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == 0, f"{line}\n{result.stdout}"
        return result.stdout

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def write_shown(self, *names):
        for name in names:
            self.write(name, shown_file(self.page, name))

    def share_work(self, name):
        """Makes `name` the work folder that has the stock kernels already compiled."""
        (self.folder / name).parent.mkdir(exist_ok=True)
        if not (self.folder / name).exists():
            (self.folder / name).symlink_to(self.work)

    def keep_only(self, op):
        """Puts an install with this one op on the PATH, for commands that take every op."""
        prefix = self.home / "small"
        data = "share/pyhip_aot"
        shutil.copytree(self.build_dir / data, prefix / data)
        for manifest in (prefix / data).glob("templates/*/op.toml"):
            if manifest.parent.name != op:
                manifest.unlink()
                shutil.rmtree(
                    prefix / data / "tuning_db" / manifest.parent.name, ignore_errors=True
                )
        (prefix / "lib").symlink_to(self.build_dir / "lib")
        (prefix / "bin").mkdir()
        shutil.copy(self.build_dir / "bin/pyhip-aot", prefix / "bin")
        self.environment["PATH"] = f"{prefix / 'bin'}:{self.environment['PATH']}"


def scene(page, heading):
    return lambda prepare: SCENES.setdefault((page, heading), prepare)


@scene("adding-an-op.md", "From an empty folder")
def own_kernel(stage):
    stage.enter("project")
    stage.write_shown(
        "templates/axpy/axpy.hip", "templates/axpy/op.toml", "tuning_db/axpy/gfx942.csv"
    )


@scene("adding-an-op.md", "A reference")
def reference(stage):
    stage.write_shown("templates/axpy/reference.cpp")
    (stage.folder / "PREFIX").symlink_to(ROOT)


@scene("adding-an-op.md", "Adopting a code object")
def tritons_cache(stage):
    nvcc = shutil.which("nvcc", path=os.environ["PATH"] + ":/usr/local/cuda/bin")
    if nvcc is None:
        pytest.skip("the page's other commands have passed, and there is no nvcc to make a cubin")
    stage.write("softmax.cu", 'extern "C" __global__ void softmax(float* x, int n) { x[n] = 0; }')
    cache = "~/.triton/cache/HASH"
    stage.run(f"mkdir -p {cache} && {nvcc} -cubin -arch=sm_90a softmax.cu -o {cache}/softmax.cubin")
    stage.write("fill.sed", """s/dtype = "TODO"/dtype = "'f32'"/; s/"TODO"/64/g""")
    stage.environment["EDITOR"] = "sed -i -f fill.sed"


@scene("deploying.md", "A first program")
def first_program(stage):
    stage.enter("app")
    stage.write_shown("tuning_db/gemm/gfx942.csv", "CMakeLists.txt", "main.cpp")
    stage.share_work("build/mine.build")


@scene("deploying.md", "Cutting, joining and comparing packages")
def packages(stage):
    stage.folder = stage.home / "checkout"
    stage.run("cp build/kernels.pkg .")
    for name, target in [("gfx942", "gfx942"), ("gfx950", "gfx950"), ("old", "gfx942")]:
        stage.run(f"pyhip-aot subset kernels.pkg --target {target} -o {name}.pkg")
    stage.run("pyhip-aot subset old.pkg --op gemm -o new.pkg")


@scene("deploying.md", "Layers")
def new_rows(stage):
    stage.write("my_tables/gemm/gfx942.csv", "m,n,k\n16,64,128\n")


@scene("scale.md", "Several machines")
def other_shards(stage):
    stage.keep_only("softmax")
    for shard in (1, *range(3, 9)):
        stage.share_work(f"shard-{shard}.pkg.build")
        stage.run(f"pyhip-aot build --target gfx942 gfx950 --shard {shard}/8 -o shard-{shard}.pkg")


@scene("simulator.md", "The simulator")
def one_op(stage):
    stage.keep_only("softmax")


@scene("tuning.md", "One report from a GPU")
def report_from_a_gpu(stage):
    stage.write("report.json", json.dumps({"pyhip_aot": "0.1.0", "target": "gfx942", "ban": []}))
