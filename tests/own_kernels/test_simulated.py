"""Plain HIP and CUDA kernels in the simulator. Each is an op from x to y, in templates/."""

import shutil
from pathlib import Path

import numpy as np
import pytest

TARGETS = ["gfx942", "sm_90a"]

MANIFEST = """format = 1
dims.n = {{}}
tensors.x = {{ dtype = "'f32'", shape = ["{elements}"] }}
tensors.y = {{ dtype = "'f32'", shape = ["{elements}"], access = "inout" }}
variants.all.steps = [{{ kernel = "all", grid = {grid} }}]
general = [{{ variant = "all" }}]

[kernels.all]
source = "{op}/k.hip"
symbol = "{symbol}"
hip_headers = {hip_headers}
threads = "{threads}"
shared_bytes = {shared_bytes}
arguments = ["x y n"]
"""
USUAL = {"elements": "n", "grid": [1], "symbol": "k", "threads": 256, "shared_bytes": 0}
OPS = {
    "reduce": {"grid": [3]},
    "transpose": {"elements": "3 * n * 37", "grid": [3, "cdiv(n, 16)", 3]},
    "compact": {"threads": "wave_size", "symbol": "_ZN4mine7compactILi1EEEvPKfPfi"},
    "histogram": {"grid": ["cdiv(n, 256)"], "shared_bytes": 64},
    "half_axpy": {"grid": ["cdiv(n, 512)"]},
    "lockstep": {"threads": 32, "shared_bytes": 128},
    "planted": {"threads": 128, "shared_bytes": 256},
}


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain") / "templates"
    shutil.copytree(Path(__file__).with_name("templates"), folder)
    for op, keys in OPS.items():
        includes = "#include" in (folder / op / "k.hip").read_text()
        text = MANIFEST.format(op=op, hip_headers=str(includes).lower(), **USUAL | keys)
        (folder / op / "op.toml").write_text(text)
    return folder


@pytest.fixture(scope="module")
def package(tool, templates):
    targets = [f"sim-{target}" for target in TARGETS]
    words = ["--templates", templates, "--target", *targets, "-o", "plain.pkg"]
    assert "leaves out" not in tool("build", *words, cwd=templates.parent).stderr
    return templates.with_name("plain.pkg")


@pytest.fixture(params=TARGETS)
def target(request):
    return request.param


@pytest.fixture
def run(tool, package, target, tmp_path):
    def launch(op, x, n=None, status=0):
        np.save(tmp_path / "x.npy", x.astype(np.float32).ravel())
        np.save(tmp_path / "y.npy", np.zeros(x.size, np.float32))
        files = ["--in", "x=x.npy", "y=y.npy", "--out", "y=out.npy"]
        words = [package, "--device", f"sim:{target}", op, f"n={n or x.size}", *files]
        result = tool("run", *words, cwd=tmp_path, status=status)
        return result.stderr if status else np.load(tmp_path / "out.npy").ravel()

    return launch


def integers(*shape):
    return np.random.default_rng(1).integers(-20, 20, shape)


def test_a_reduction(run):
    x = integers(5000)
    assert run("reduce", x)[0] == x.sum()


def test_a_transposition_on_a_grid_of_three_axes(run):
    x = integers(3, 21, 37)
    assert np.array_equal(run("transpose", x, n=21), x.transpose(0, 2, 1).ravel())


def test_lanes_that_part_meet_again(run):
    x = integers(333)
    assert np.array_equal(np.trim_zeros(run("compact", x), "b"), x[x > 0])


def test_atomics_on_dynamic_shared_memory(run):
    x = integers(700)
    assert list(run("histogram", x)[:17]) == [*np.bincount(np.minimum(abs(x), 15)), 700]


def test_halves_round_at_each_operation_and_threads_may_return_early(run):
    x = np.random.default_rng(1).normal(size=600).astype(np.float32)
    pairs = x.astype(np.float16).reshape(-1, 2, 2)[:, ::-1].reshape(-1, 2)
    fused = (pairs.astype(np.float64) ** 2 + float(np.float16(0.1))).astype(np.float16)
    first, second = (fused * pairs).astype(np.float64).T
    expected = np.stack([np.tanh(first), 1 / np.sqrt(abs(second) + 1)], 1)
    np.testing.assert_allclose(run("half_axpy", x), expected.ravel(), rtol=1e-6)


def test_only_amds_lanes_are_in_lockstep(run, target):
    x = integers(32)
    if target == "gfx942":
        assert run("lockstep", x)[0] == x.sum()
    else:
        assert "LDS race" in run("lockstep", x, status=1)


FAULTS = {
    1: "read of unwritten LDS",
    2: "thread 127 (wave W, lane L): out-of-bounds read of 4 bytes at byte 512 of 'x'",
    3: "divergent barrier: this thread has ended, and thread",
    4: "a barrier is missing",
    5: "out-of-bounds write of 4 bytes at byte 512 of 'y', which has 512 bytes",
    6: "out-of-bounds LDS access of 4 bytes at byte 512 of a __shared__ variable of 512",
    7: "of 'x', which is an input",
    8: "at byte 256 of the dynamic shared memory, whose shared_bytes is 256",
    9: "out-of-bounds index of a 'float[128]' at k.hip:21",
    10: "division by zero of a 'int' at k.hip:22",
    11: "LDS race: atomic update of byte",
    12: "misaligned access to a 'const float4'",
    13: "misaligned access to a 'HIP_vector_type<float, 4>' at k.hip:29",
    14: "out-of-bounds write of 16 bytes at byte 512 of 'y'",
    15: "divergent shuffle: this lane is at a shuffle or vote on line 32 whose mask names lane 16",
}


def test_each_planted_mistake_is_named(run, target):
    x = np.arange(128)
    assert np.array_equal(run("planted", x), x[::-1])
    last_lane = "wave 1, lane 63" if target == "gfx942" else "wave 3, lane 31"
    for bug, message in FAULTS.items():
        x[0] = bug
        if bug != 15 or target == "sm_90a":
            assert message.replace("wave W, lane L", last_lane) in run("planted", x, status=1), bug


@pytest.mark.parametrize(("gpu", "compiler"), [("gfx90a", "hipcc"), ("sm_90a", "nvcc")])
def test_the_vendors_compilers_take_the_same_sources(tool, templates, is_quick, gpu, compiler):
    if is_quick or not shutil.which(compiler):
        pytest.skip(f"needs {compiler}, and a full run")
    tool("build", "--templates", templates, "--target", gpu, "-o", "gpu.pkg", cwd=templates.parent)


class TestLeftOut:
    FAST = """
[variants.fast]
steps = [{ kernel = "fast", grid = ["cdiv(n, 128)"] }]

[kernels.fast]
like = "all"
source = "axpy/fast.hip"
"""

    @pytest.fixture
    def with_fast(self, axpy, axpy_source):
        def add(statement):
            (axpy.op / "fast.hip").write_text(axpy_source.replace("if (", f"{statement}; if ("))

        axpy.edit("op.toml", "general = [", 'general = [{ variant = "fast", when = "n > 9" }, ')
        with (axpy.op / "op.toml").open("a") as manifest:
            manifest.write(self.FAST)
        (axpy.folder / "tuning_db/axpy").mkdir(parents=True)
        (axpy.folder / "tuning_db/axpy/gfx942.csv").write_text("n,variant\n512,fast\n")
        return add

    @staticmethod
    def chosen(axpy):
        words = [axpy.package, "--target", "sim-gfx942", "axpy", "n=512"]
        return axpy.tool.json("select", *words)["kernel"]

    @pytest.mark.parametrize(
        ("statement", "cause"),
        [
            ('asm volatile("s_nop 0")', "inline assembly cannot be simulated: axpy/fast.hip:5"),
            ('asm("v_mov_b32 %0, 0" : "=v"(a))', "inline assembly cannot be simulated"),
            ("n = __builtin_amdgcn_ds_swizzle(n, 1)", "'__builtin_amdgcn_ds_swizzle'"),
        ],
    )
    def test_a_variant_is_left_out_until_it_is_mended(self, axpy, with_fast, statement, cause):
        with_fast(statement)
        for _ in range(2):
            note = axpy.build("gfx942", target="sim-gfx942").stderr
            assert "sim-gfx942 leaves out variant fast of axpy: " in note and cause in note
        assert self.chosen(axpy) == "axpy_all"
        with_fast("__builtin_amdgcn_s_barrier()")
        assert "leaves out" not in axpy.build(target="sim-gfx942").stderr
        assert self.chosen(axpy) == "axpy_fast"

    def test_an_op_with_no_other_variant_is_left_out(self, axpy, templates):
        (axpy.op / "axpy.s").touch()
        axpy.edit("op.toml", "axpy.hip", "axpy.s")
        error = axpy.error(target="sim-gfx942")
        assert "axpy/axpy.s is assembly" in error and "no op is left for sim-gfx942" in error
        shutil.copytree(templates / "lockstep", axpy.op.with_name("lockstep"))
        assert "sim-gfx942 leaves out axpy," in axpy.build(target="sim-gfx942").stderr
        assert axpy.tool.json("info", axpy.package)["ops"] == ["lockstep"]


def test_a_manifest_that_misstates_the_parameters_is_refused(axpy):
    axpy.edit("op.toml", ', a = "f32"', "")
    assert "parameter 5 (4 bytes at offset 32) has no argument" in axpy.error(target="sim-gfx942")


@pytest.fixture
def run_axpy(axpy):
    def launch(target, status=0):
        axpy.build(target=f"sim-{target}")
        np.save(axpy.folder / "x.npy", np.arange(128, dtype=np.float32) % 7)
        files = ["--in", "x=x.npy", "y=x.npy", "--out", "y=y.npy"]
        words = [axpy.package, "axpy", "n=128", *files]
        result = axpy.tool("run", *words, cwd=axpy.folder, status=status)
        return result.stderr if status else np.load(axpy.folder / "y.npy")

    return launch


def test_a_kernel_that_overlaps_the_previous_one_must_wait(axpy, run_axpy):
    axpy.edit("op.toml", "grid =", "overlaps_previous = true, grid =")
    assert "missing wait" in run_axpy("sm_90a", status=1)
    axpy.edit("axpy.hip", "if (", "cudaGridDependencySynchronize(); if (")
    assert np.array_equal(run_axpy("sm_90a"), np.arange(128) % 7 * 2)


def test_an_mfma_builtin(axpy, run_axpy):
    product = """
      _Float16 __attribute__((ext_vector_type(4))) values = (_Float16)x[i];
      float __attribute__((ext_vector_type(4))) sums = 0;
      y[i] = __builtin_amdgcn_mfma_f32_16x16x16f16(values, values, sums, 0, 0, 0)[1];"""
    axpy.edit("axpy.hip", "if (i < n) y[i] += a * x[i * step];", product)
    # Lane l holds four values of row l % 16, and gets column l % 16 of rows 4 * (l / 16) on.
    rows = (np.arange(128) % 7).reshape(2, 4, 16).transpose(0, 2, 1)
    expected = 4 * (rows @ rows.transpose(0, 2, 1))[:, 1::4]
    assert np.array_equal(run_axpy("gfx942"), expected.ravel())
