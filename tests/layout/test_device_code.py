"""Layouts, schedules and the TMA library, as the kernels' compilers see them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TEMPLATES = HERE.parent.parent / "templates"
MISTAKES = {
    "Layout({4, 8}, 1)": "the shape and the stride nest differently",
    "compose({{4, 3}, {3, 1}}, Layout(3, 3))": "a stride does not divide an outer size",
    "Fragment(4, 4, row_major({32, 2}))": "a fragment reaches outside its tile",
}


def compile_with(command, source):
    command = [*command, "-std=c++20", f"-I{TEMPLATES}", source]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def blackwell(nvcc, tmp_path):
    """nvcc for a target that has TMA and no wgmma."""
    codes = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True, check=True)
    if "sm_100" not in codes.stdout:
        pytest.skip("this nvcc has no sm_100a")
    target = ["--generate-code=arch=compute_100a,code=sm_100a", "-DPYHIP_AOT_NVIDIA"]
    outputs = ["--keep", f"--keep-dir={tmp_path}", "-o", tmp_path / "out"]
    return [nvcc, "-cubin", *target, "-DPYHIP_AOT_HAS_TMA", *outputs]


@pytest.fixture(params=["clang", "nvcc"])
def compiler(request):
    if request.param == "nvcc":
        return request.getfixturevalue("blackwell")
    clang = shutil.which("clang++-22") or pytest.skip("there is no clang 22")
    device = ["-xhip", "--offload-arch=gfx942", "--cuda-device-only", "-nogpuinc", "-nogpulib"]
    return [clang, *device, "-fsyntax-only", "-DPYHIP_AOT_AMD"]


def test_the_compiler_names_the_cause_of_a_mistake(compiler, tmp_path):
    source = tmp_path / "mistakes.cu"
    lines = [f"constexpr auto mistake_{i} = {text};" for i, text in enumerate(MISTAKES)]
    head = ['#include "prelude/layout/fragment.h"', "using namespace pyhip_aot::device;"]
    source.write_text("\n".join(head + lines))
    result = compile_with(compiler, source)
    assert result.returncode != 0
    assert [cause for cause in MISTAKES.values() if cause not in result.stderr] == []
    assert len(result.stderr.splitlines()) < 25 * len(MISTAKES)


def test_the_guides_examples_compile(blackwell, root, tmp_path):
    examples = re.findall(r"```cpp\n(.*?)```", (root / "docs/layouts.md").read_text(), re.DOTALL)
    assert len(examples) >= 2
    (tmp_path / "guide.cu").write_text("".join(examples))
    result = compile_with(blackwell, tmp_path / "guide.cu")
    assert result.returncode == 0, result.stderr


def test_each_cause_is_on_the_line_that_a_compiler_quotes():
    headers = "".join(path.read_text() for path in TEMPLATES.rglob("*.h"))
    calls = re.findall(r"(?<!void )layout_error\((?!\)).*", headers)
    assert len(calls) > 20
    assert [call for call in calls if not call.endswith('");')] == []


def test_the_ring_and_tma_need_no_wgmma(blackwell, tmp_path):
    result = compile_with(blackwell, HERE / "ring.cu")
    assert (result.returncode, result.stderr) == (0, "")
    ptx = (tmp_path / "ring.ptx").read_text()
    for instruction in (
        "shared::cluster.global.tile",
        "global.shared::cta.tile",
        "mbarrier.try_wait",
    ):
        assert instruction in ptx
    every_header = tmp_path / "headers.cu"
    headers = sorted(TEMPLATES.glob("common/tma/*.h"))
    every_header.write_text("".join(f'#include "common/tma/{path.name}"\n' for path in headers))
    result = compile_with(blackwell, every_header)
    assert (result.returncode, result.stderr) == (0, "")


def test_wgmma_is_refused_where_there_is_none(blackwell):
    result = compile_with([*blackwell, "-x", "cu"], TEMPLATES / "common/hopper/main_loop.h")
    assert "this target has no wgmma" in result.stderr


def test_hopper_kernels_do_no_lane_arithmetic():
    # A row's cluster has no fragments: its lanes gather the warps' results.
    headers = [*TEMPLATES.glob("*/hopper*.h"), *TEMPLATES.glob("common/hopper/*.h")]
    headers += [*TEMPLATES.glob("*/blackwell*.h"), *TEMPLATES.glob("common/blackwell/*.h")]
    headers += [*TEMPLATES.glob("*/tma_*.h"), *TEMPLATES.glob("attention/warp_*.h")]
    headers += [path for path in TEMPLATES.glob("common/tma/*.h") if path.name != "row_cluster.h"]
    assert len(headers) > 30
    arithmetic = re.compile(r"lane_id\(\) *(/|%|>>|&[^&])")
    assert [str(path) for path in headers if arithmetic.search(path.read_text())] == []


# gemm_fp8 has tiles whose products are scaled in each step, and tiles whose products are not.
def test_another_schedule_needs_no_other_gemm(tool, tmp_path):
    folder = tmp_path / "templates" / "gemm_fp8"
    shutil.copytree(TEMPLATES / "gemm_fp8", folder)
    shutil.copy(HERE / "read_ahead.h", folder)
    stock = (folder / "portable.h").read_text()
    changed, kernels = re.subn(r"((?:Tiled|General)Gemm<Config, \w+)>", r"\1, ReadAhead>", stock)
    assert kernels == 2
    (folder / "portable.h").write_text('#include "gemm_fp8/read_ahead.h"\n' + changed)
    package = tmp_path / "ahead.pkg"
    sources = ("--templates", folder.parent, "--db", tmp_path)
    tool("build", *sources, "--target", "sim-gfx1201", "--op", "gemm_fp8", "-o", package)
    assert "read_ahead.h" in "".join(path.read_text() for path in tmp_path.rglob("*.d"))
    for scaling in ("row", "block"):
        problem = ("gemm_fp8", "m=70", "n=136", "k=384", f"scaling={scaling}")
        tool("test", package, "--device", "sim:gfx1201", *problem)
