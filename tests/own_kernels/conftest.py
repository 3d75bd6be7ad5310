"""An op, axpy, whose one kernel a test may give as a source, as assembly or as ready code."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent

# There is a hole after n, and the parameters end off an 8-byte boundary.
SOURCE = """
extern "C" __global__ void __launch_bounds__(256)
    my_axpy(const float* __restrict__ x, int n, float* y, long long step, float a) {
  const long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i * step];
}
"""

MANIFEST = """format = 1
dims = { n = {}, step = { default = 1 } }
scalars = { a = 1.0 }
general = [{ variant = "all" }]

[tensors]
x = { dtype = "'f32'", shape = ["n * step"] }
y = { dtype = "'f32'", shape = ["n"], access = "inout" }

[variants.all]
steps = [{ kernel = "all", grid = ["cdiv(n, 128)"] }]

[kernels.all]
source = "axpy/axpy.hip"
symbol = "my_axpy"
threads = 128
shared_bytes = 48
arguments = { x = "const f32*", n = "i32", y = "f32*", step = "i64", a = "f32" }
"""


@dataclass
class Axpy:
    tool: object
    folder: Path

    @property
    def op(self):
        return self.folder / "templates/axpy"

    @property
    def package(self):
        return self.folder / "out.pkg"

    def edit(self, name, old, new):
        text = (self.op / name).read_text()
        assert old in text
        (self.op / name).write_text(text.replace(old, new, 1))

    def use_code(self, file):
        shutil.copy(file, self.op / file.name)
        self.edit("op.toml", 'source = "axpy/axpy.hip"', f'code = "axpy/{file.name}"')

    def build(self, *words, target="gfx942", **options):
        where = ["--templates", "templates", "-o", self.package]
        return self.tool("build", *where, "--target", target, *words, cwd=self.folder, **options)

    def error(self, *words, **options):
        return self.build(*words, status=1, **options).stderr

    def compiler(self):
        return self.tool.json("info", self.package)["sections"][0]["compiler"]

    def packed_code(self):
        self.tool("extract", self.package, "-o", self.folder / "code")
        return next((self.folder / "code").glob("*/axpy/*")).read_bytes()


@pytest.fixture
def axpy(tool, tmp_path):
    project = Axpy(tool, tmp_path / "my kérnels $HOME")
    project.op.mkdir(parents=True)
    (project.op / "axpy.hip").write_text(SOURCE)
    (project.op / "op.toml").write_text(MANIFEST)
    return project


@pytest.fixture(scope="session")
def axpy_source():
    return SOURCE


@pytest.fixture(scope="session")
def launch(root, build_dir, tmp_path_factory):
    """Launches a package's axpy through the runtime, and gives what the driver was handed."""
    folder = tmp_path_factory.mktemp("launch")
    program = folder / "launch_axpy"
    library = build_dir / "lib/libpyhip_aot.a"
    sources = ["-I", root / "include", HERE / "launch_axpy.cpp", library]
    subprocess.run(["c++", "-std=c++17", *sources, "-lzstd", "-ldl", "-o", program], check=True)
    for stand_in in ("rocm6/libamdhip64.so.6", "cuda/libcuda.so.1"):
        behind = ["-Wl,--no-as-needed", build_dir / "tests" / stand_in]
        output = ["-o", folder / Path(stand_in).name]
        subprocess.run(
            ["cc", "-shared", "-fPIC", HERE / "recorder.c", *behind, *output], check=True
        )

    def run(package, target="gfx942", problem="n=300 step=70000 a=2.5"):
        is_amd = target.startswith("gfx")
        driver = folder / ("libamdhip64.so.6" if is_amd else "libcuda.so.1")
        return subprocess.run(
            [program, package, "hip:0" if is_amd else "cuda:0", problem],
            env={
                "LD_PRELOAD": str(driver),
                "STAND_IN_DEVICES": target.removesuffix("a") if not is_amd else target,
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        ).stdout

    return run


@pytest.fixture(scope="session")
def sound_launch():
    return "grid=3 block=128 shared=48 x=0x10000 n=300 y=0x20000 step=70000 a=2.5\n"
