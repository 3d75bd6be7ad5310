"""The commands that read or run a package, and programs linked with the library."""

import json
import os
import shutil
import subprocess
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest


def test_bad_usage_exits_with_2_and_bad_data_with_1(tool, kernels_pkg, sim_pkg):
    select = ["select", kernels_pkg, "--target", "gfx942"]
    for words in (
        [],
        ["frobnicate"],
        ["info"],
        ["info", kernels_pkg, "--format=xml"],
        [*select, "m=1"],
        [*select, "gemm", "m"],
    ):
        assert tool.error(*words, status=2)
    two_ops = ["test", sim_pkg, "--op", "gemm", "softmax"]
    assert "separate several ops with commas" in tool.error(*two_ops, status=2)
    assert "k=33 is not a multiple of 32" in tool.error(*select, "gemm_mxfp4", "m=1", "n=1", "k=33")
    assert "no op conv" in tool.error(*select, "conv", "m=1")
    assert "no op conv" in tool.error("describe", kernels_pkg, "conv")
    assert "-DPYHIP_AOT_TARGETS=gfx1151" in tool.error("list", kernels_pkg, "--target", "gfx1151")


def test_verify_finds_damage_that_opening_does_not(tool, kernels_pkg, tmp_path):
    damaged = tmp_path / "damaged.pkg"
    contents = bytearray(kernels_pkg.read_bytes())
    contents[-200] ^= 0x10
    damaged.write_bytes(contents)
    tool("info", damaged)
    assert "fails its checksum; copy or build it again" in tool.error("verify", damaged)
    damaged.write_bytes(contents[:-1])
    assert "truncated" in tool.error("info", damaged)


def test_describe_list_and_select_agree(tool, kernels_pkg):
    described = tool.json("describe", kernels_pkg, "gemm_mxfp4")
    assert [t["tensor"] for t in described["tensors"]] == [
        "a",
        "b",
        "b_scale",
        "c",
        "bias",
        "a_scale",
    ]
    paths = {row["target"]: row["path"] for row in described["paths"]}
    assert "FP4 MFMA" in paths["gfx950"] and "decoded to bf16" in paths["gfx942"]
    assert [f["field"] for f in described["fields"] if f["kind"] == "dim"] == ["m", "n", "k"]
    chosen = tool.json(
        "select",
        kernels_pkg,
        "--target",
        "gfx950:sramecc+:xnack-",
        "gemm_mxfp4",
        "m=64",
        "n=7168",
        "k=2048",
    )
    assert (chosen["match"], chosen["source"]) == ("exact", "reported")
    assert chosen["workspace_bytes"] == 64 * 2048 // 2 + 64 * 2048 // 32
    listed = {k["kernel"]: k for k in tool.json("list", kernels_pkg, "--target", "gfx950")}
    assert listed[chosen["kernel"]]["threads"] == 256
    assert listed[chosen["kernel"]]["registers"] > 0


def test_a_deep_split_is_no_answer_for_a_huge_m(tool, kernels_pkg):
    chosen = tool.json(
        "select", kernels_pkg, "--target=gfx950", "gemm_mxfp4", f"m={2**20} n=2112 k=7168"
    )
    assert chosen["match"] == "general" and "split" not in chosen["config"]


def test_explain_says_why_each_row_lost(tool, scale_pkg):
    words = ["select", scale_pkg, "--target=gfx942", "scale", "rows=90 cols=768", "--explain"]
    outcomes = [(c["row"], c["outcome"]) for c in tool.json(*words)["considered"]]
    assert outcomes == [
        ("rows=100 cols=512 cus=304", "chosen"),
        ("rows=100 cols=512 cus=80", "lanes=512 does not divide cols=768"),
    ]


class TestRun:
    @pytest.fixture
    def files(self, tmp_path):
        random = np.random.default_rng(1)
        np.save(tmp_path / "a.npy", random.integers(-3, 4, (5, 67)).astype(np.float16))
        np.save(
            tmp_path / "b.npy", np.asfortranarray(random.integers(-3, 4, (131, 67)).astype(">f2"))
        )
        return [
            "--in",
            f"a={tmp_path}/a.npy",
            f"b={tmp_path}/b.npy",
            "--out",
            f"c={tmp_path}/c.npy",
        ]

    @pytest.mark.parametrize(
        "given", [[], ["m=5", "lda=2147483711", "ldc=1073741831", "alignment=2"]]
    )
    def test_it_infers_the_problem_from_its_inputs(self, tool, sim_pkg, files, tmp_path, given):
        report = tool.json("run", sim_pkg, "gemm", *given, *files)
        assert report["problem"].startswith(
            "m=5 n=131 k=67 batch=1 dtype=fp16 out_dtype=same bias=0"
        )
        a, b, c = (np.load(tmp_path / f"{name}.npy") for name in "abc")
        assert c.dtype == np.float16
        np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32).T)

    @pytest.mark.parametrize("bias_shape", [(7,), (3, 7)])
    def test_an_input_with_no_batch_axis_is_shared(self, tool, sim_pkg, tmp_path, bias_shape):
        random = np.random.default_rng(2)
        shapes = {"a": (3, 9, 5), "b": (9, 7), "bias": bias_shape}
        a, b, bias = (random.integers(-3, 4, shape).astype(np.float16) for shape in shapes.values())
        for name, array in zip(shapes, (a, b, bias), strict=True):
            np.save(tmp_path / f"{name}.npy", array)
        files = ["--in", "a=a.npy", "b=b.npy", "bias=bias.npy", "--out", "c=c.npy"]
        tool("run", sim_pkg, "gemm", "a_layout=km", "b_layout=kn", *files, cwd=tmp_path)
        expected = a.transpose(0, 2, 1) @ b + bias.reshape(-1, 1, 7)
        np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), expected)

    @pytest.mark.parametrize(
        ("scaling", "shape"), [("tensor", (1,)), ("row", (1,)), ("block", (1, 2))]
    )
    def test_one_ops_outputs_are_the_next_ones_inputs(
        self, tool, sim_pkg, tmp_path, scaling, shape
    ):
        np.save(tmp_path / "x.npy", np.full((1, 256), 3.5, np.float32))
        run = ["run", sim_pkg, "--device=sim:gfx950"]
        tool(
            *run,
            "quantize",
            f"scaling={scaling}",
            "--in",
            "x=x.npy",
            "--out",
            "y=y.npy",
            "scale=s.npy",
            cwd=tmp_path,
        )
        assert np.load(tmp_path / "s.npy").shape == shape
        inputs = ["--in", "a=y.npy", "b=y.npy", "a_scale=s.npy", "b_scale=s.npy"]
        tool(
            *run,
            "gemm_fp8",
            f"scaling={scaling}",
            "out_dtype=f32",
            *inputs,
            "--out",
            "c=c.npy",
            cwd=tmp_path,
        )
        assert np.load(tmp_path / "c.npy").tolist() == [[256 * 3.5**2]]

    def test_it_names_the_input_that_is_wrong(self, tool, sim_pkg, files, tmp_path):
        run = ["run", sim_pkg, "gemm"]
        assert "has shape [5, 67], but a must be [1, 6, 67]" in tool.error(*run, "m=6", *files)
        assert "holds float16, but a is bf16, which travels as uint16" in tool.error(
            *run, "dtype=bf16", *files
        )
        assert "needs its input b" in tool.error(*run, "n=3", *files[:2], status=2)
        (tmp_path / "b.npy").write_bytes((tmp_path / "b.npy").read_bytes()[:-2])
        assert "b.npy: it is truncated" in tool.error(*run, *files)
        assert not (tmp_path / "c.npy").exists()


def test_test_tries_every_configuration(tool, scale_pkg, references):
    report = tool.json("test", scale_pkg, "--device=sim:gfx942", *references)
    held = {c["config"] for c in tool.json("list", scale_pkg, "--configs", "--target=sim-gfx942")}
    assert {r["config"] for r in report["results"]} == held
    assert report["failed"] == 0
    assert "has no reference" in tool.error("test", scale_pkg, "--device=sim:gfx942")


def test_a_report_survives_bad_kernels_and_names_those_to_ban(project, stand_in, references):
    habits = {"skips_tail": "wrong", "overruns": "wrong", "crashes": "faulted", "hangs": "hung"}
    rows = [f"{rows},1000,risky,{habit}" for rows, habit in enumerate(habits, start=5)]
    project.table.write_text("\n".join(["rows,cols,variant,habit", *rows]))
    project.build()
    file = project.folder / "report.json"
    project.tool(
        "test",
        project.package,
        *references,
        "--timeout=1",
        "--report",
        file,
        env=stand_in,
        status=1,
    )
    report = json.loads(file.read_text())
    assert (report["device_name"], report["driver"]) == ("Stand-in GPU", "HIP 6.3")
    assert set(report["ban"]) == {f"scale_apply_l64_{habit}" for habit in habits}
    outcomes = {(r["config"].split(".")[-1], r["outcome"]) for r in report["results"]}
    assert outcomes == {*habits.items(), ("l64", "passed"), ("l256", "passed")}


def test_bench_times_on_a_gpu_and_never_on_the_simulator(tool, scale_pkg, stand_in, references):
    problem = ["scale", "rows=100 cols=512 ldx=8192"]
    (result,) = tool.json("bench", scale_pkg, *references, *problem, env=stand_in)["results"]
    assert result["us"] == pytest.approx(10)  # by the stand-in's clock
    assert result["gbps"] == pytest.approx(100 * 512 * 8 / 10e3)
    assert "no timings" in tool.error("bench", scale_pkg, "--device=sim:gfx942", *problem)


@pytest.mark.parametrize(("folder", "driver"), [("rocm6", "HIP 6.3"), ("rocm5", "HIP 5.7")])
def test_devices_reads_both_layouts_of_hip_properties(tool, build_dir, folder, driver):
    if Path("/opt/rocm").exists():
        pytest.skip("a real HIP would be found first")
    env = {
        "LD_LIBRARY_PATH": build_dir / "tests" / folder,
        "STAND_IN_DEVICES": "gfx90a:xnack- gfx1201",
    }
    devices = {d["device"]: d for d in tool.json("devices", env=env)}
    assert (devices["hip:0"]["target"], devices["hip:1"]["target"]) == ("gfx90a:xnack-", "gfx1201")
    assert (devices["hip:0"]["cus"], devices["hip:0"]["driver"]) == (304, driver)
    assert "sim:gfx950" in devices


def test_a_missing_driver_names_the_remedy(tool, kernels_pkg):
    if Path("/opt/rocm").exists() or find_library("amdhip64"):
        pytest.skip("HIP is installed")
    message = tool.error("test", kernels_pkg, "--device=hip:0", env={"LD_LIBRARY_PATH": ""})
    assert "cannot load libamdhip64.so; install ROCm" in message


def test_the_real_hip_has_our_symbols_and_says_when_it_has_no_device(tool, kernels_pkg, root):
    folder = os.environ.get("PYHIP_AOT_TEST_HIP")
    if not folder or Path("/dev/kfd").exists():
        pytest.skip("needs no AMD GPU, and PYHIP_AOT_TEST_HIP set to the folder of a libamdhip64")
    message = tool.error("test", kernels_pkg, "--device=hip:0", env={"LD_LIBRARY_PATH": folder})
    assert "there is no hip:0: HIP finds 0 devices (hipErrorNoDevice)" in message

    exported = subprocess.check_output(
        ["nm", "-D", "--defined-only", f"{folder}/libamdhip64.so.6"], text=True
    )
    sources = (root / "runtime/drivers/hip_driver.cpp").read_text() + (
        root / "tools/check/workbench.cpp"
    ).read_text()
    used = {word for word in sources.split('"') if word[:3] == "hip" and word[3:4].isupper()}
    assert len(used) > 25
    assert used <= {line.split()[-1].split("@")[0] for line in exported.splitlines()}


def test_a_c_program_gets_exact_results_from_both_ops(build_dir, sim_pkg):
    output = subprocess.check_output([build_dir / "bin/both_ops", sim_pkg, "sim:gfx942"], text=True)
    assert output.count("right: gemm ") == output.count("right: gemm_mxfp4 ") == 2


def test_the_c_program_on_an_nvidia_gpu(tool, build_dir, kernels_pkg):
    if not any(device["device"] == "cuda:0" for device in tool.json("devices")):
        pytest.skip("there is no NVIDIA GPU")
    output = subprocess.check_output([build_dir / "bin/both_ops", kernels_pkg, "cuda:0"], text=True)
    assert output.count("right: ") == 33


def test_many_processes_start_with_no_path_no_home_and_nothing_to_write(
    build_dir, sim_pkg, tmp_path
):
    shutil.copy(sim_pkg, tmp_path)
    tmp_path.chmod(0o555)
    command = [build_dir / "bin/example_gemm", "sim.pkg", "sim:gfx950"]
    running = [
        subprocess.Popen(command, cwd=tmp_path, env={}, stdout=subprocess.PIPE, text=True)
        for _ in range(8)
    ]
    assert all(process.communicate()[0].endswith("c[15][63] = 128\n") for process in running)
    assert [path.name for path in tmp_path.iterdir()] == ["sim.pkg"]


def test_the_library_is_small_and_starts_nothing(build_dir):
    if "CMAKE_BUILD_TYPE:STRING=Release" not in (build_dir / "CMakeCache.txt").read_text():
        pytest.skip("sizes mean little without optimisation")
    code_bytes = int(
        subprocess.check_output(["size", build_dir / "bin/both_ops"], text=True).split()[6]
    )
    assert code_bytes < 200_000
    symbols = subprocess.check_output(["nm", build_dir / "lib/libpyhip_aot.a"], text=True)
    assert "_GLOBAL__sub_I" not in symbols  # a constructor that would run before main
    called = {line.split()[-1] for line in symbols.splitlines() if " U " in line}
    assert "dlopen" in called
    assert not called & {"abort", "exit", "fork", "system", "posix_spawn", "getenv"}
