"""Kernels that are not templates: a user's source, assembly, and other compilers' code objects."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

CLANG = shutil.which("clang++-22") or "clang++"

# As a compiler that knows nothing of pyhip-aot would be given it.
FOREIGN = """
extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 256))) void
my_axpy(const float* __restrict__ x, int n, float* y, long long step, float a%s) {
  const int i = __builtin_amdgcn_workgroup_id_x() * 128 + __builtin_amdgcn_workitem_id_x();
  if (i < n) y[i] += a * x[i * step];
}
"""


def compile_for_amd(output, *flags, more_parameters=""):
    hip = ["-xhip", "--cuda-device-only", "-nogpuinc", "-nogpulib", "-O2"]
    source = output.with_suffix(".hip")
    source.write_text(FOREIGN % more_parameters)
    subprocess.run([CLANG, *hip, *flags, source, "-o", output], check=True)
    return output


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """The same kernel in each kind of file."""
    folder = tmp_path_factory.mktemp("made")
    one = ["--offload-arch=gfx942"]
    two = ["--offload-arch=gfx90a", "--offload-arch=gfx942", "-c"]
    compile_for_amd(folder / "bare.co", *one, "-c", "--no-gpu-bundle-output")
    compile_for_amd(folder / "axpy.s", *one, "-S")
    compile_for_amd(folder / "zstd.hsaco", *two, "--offload-compress")
    plain = compile_for_amd(folder / "plain.hsaco", *two).read_bytes()
    packed = zlib.compress(plain)
    header = struct.pack("<4sHHII8x", b"CCOB", 2, 0, 24 + len(packed), len(plain))
    (folder / "zlib.hsaco").write_bytes(header + packed)
    assert (folder / "zstd.hsaco").read_bytes().startswith(b"CCOB")
    return folder


class TestSources:
    @pytest.mark.parametrize("target", ["gfx942", "sm_90a"])
    def test_each_parameter_reaches_the_driver(self, axpy, launch, sound_launch, target, request):
        if target == "sm_90a":
            request.getfixturevalue("nvcc")
        axpy.build(target=target)
        size = "bytes=36\n" if target == "gfx942" else ""
        assert launch(axpy.package, target) == "symbol=my_axpy\n" + size + sound_launch
        assert axpy.tool.json("verify", axpy.package)["kernels"] == 1

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            ('n = "i32"', 'n = "i64"', "does not match argument n (8 bytes at offset 8)"),
            ('step = "i64", a = "f32"', 'step = "i32"', "is given only 4 bytes"),
            (', a = "f32"', "", "parameter 5 (4 bytes at offset 32) has no argument"),
            ("threads = 128", "threads = 512", "at most 256 threads, but the plan's have 512"),
            ('"axpy/axpy.hip"', '"axpy/gone.hip"', "there is no axpy/gone.hip under"),
            ('symbol = "my_axpy"', "", "`source` and `symbol`"),
        ],
    )
    def test_a_manifest_that_misstates_the_kernel_is_refused(self, axpy, old, new, message):
        axpy.edit("op.toml", old, new)
        assert message in axpy.error()

    def test_a_struct_is_given_as_its_fields(self, axpy, launch, sound_launch):
        fields = "const float* x; int n; float* y; long long step; float a;"
        kernel = 'extern "C" __global__ void my_axpy(P p) { p.y[threadIdx.x] = p.a; }'
        (axpy.op / "axpy.hip").write_text(f"struct P {{ {fields} }};\n{kernel}\n")
        axpy.build()
        assert launch(axpy.package).endswith("bytes=40\n" + sound_launch)

    def test_a_tensor_map_may_lie_among_cuda_parameters(self, axpy, nvcc):
        axpy.edit("axpy.hip", "extern", "struct alignas(64) Map { char bytes[128]; };\nextern")
        axpy.edit("axpy.hip", "int n,", "const __grid_constant__ Map map, int n,")
        axpy.edit("op.toml", 'n = "i32"', 'map = "tensor_map", n = "i32"')
        binding = 'base = "x", element_bytes = 4, shape = ["n"], stride_bytes = [], box = [32]'
        axpy.edit("op.toml", "grid =", f"arguments.map = {{ {binding} }}, grid =")
        axpy.build(target="sm_90a")

    def test_a_float_taken_for_an_int_does_not_compile(self, axpy):
        axpy.edit("axpy.hip", "int n", "float n")
        assert "parameter 2 of my_axpy is not the i32" in axpy.error()

    def test_hips_headers_go_through_hipcc(self, axpy, launch, sound_launch):
        axpy.edit("axpy.hip", "extern", "#include <hip/hip_runtime.h>\nextern")
        axpy.edit("axpy.hip", "a * x", "tanhf(a) * x")
        axpy.edit("op.toml", "threads =", "hip_headers = true\nthreads =")
        assert "name it with --hipcc" in axpy.error("--hipcc=none", target="gfx90a")
        if not shutil.which("hipcc"):
            pytest.skip("there is no hipcc")
        axpy.build(target="gfx90a")
        assert axpy.compiler().startswith("hipcc")
        assert launch(axpy.package, "gfx90a").endswith(sound_launch)

    def test_assembly_sees_its_constants_and_is_rebuilt(self, axpy, made, launch, sound_launch):
        check = '.if CONFIG_THREADS != 128\n.error "other threads"\n.endif\n'
        (axpy.op / "axpy.s").write_text(check + (made / "axpy.s").read_text())
        axpy.edit("op.toml", "axpy.hip", "axpy.s")
        axpy.build()
        assert launch(axpy.package).endswith(sound_launch)
        axpy.edit("axpy.s", "!= 128", "!= 64")
        assert "other threads" in axpy.error()
        assert "is AMDGPU assembly" in axpy.error(target="sm_90a")

    def test_assembly_follows_what_it_includes(self, axpy, made):
        (axpy.op / "axpy.s").write_text('.include "axpy/body.inc"\n')
        shutil.copy(made / "axpy.s", axpy.op / "body.inc")
        axpy.edit("op.toml", "axpy.hip", "axpy.s")
        axpy.build()
        (axpy.op / "body.inc").write_text('.error "changed"\n')
        os.utime(axpy.op / "body.inc", (1e9, 1e9))
        assert "changed" in axpy.error()

    def test_assembly_that_lists_no_arguments_is_refused(self, axpy, made):
        text, count = re.subn(r"\.args:\n(      .*\n)+ +", "", (made / "axpy.s").read_text())
        assert count == 1
        (axpy.op / "axpy.s").write_text(text)
        axpy.edit("op.toml", "axpy.hip", "axpy.s")
        assert "has no .args" in axpy.error()


class TestReadyCode:
    @pytest.mark.parametrize("name", ["bare.co", "plain.hsaco", "zstd.hsaco", "zlib.hsaco"])
    def test_the_driver_gets_its_targets_bare_code(self, axpy, made, launch, sound_launch, name):
        axpy.use_code(made / name)
        axpy.build("--clang=none")
        code = axpy.packed_code()
        assert code.startswith(b"\x7fELF") and b"gfx942" in code and b"gfx90a" not in code
        assert launch(axpy.package).endswith(sound_launch)

    def test_code_that_is_replaced_by_an_older_file_is_packed_again(self, axpy, made):
        axpy.use_code(made / "bare.co")
        axpy.build()
        code = compile_for_amd(
            axpy.op / "bare.co", "--offload-arch=gfx942", "-O0", "-c", "--no-gpu-bundle-output"
        )
        os.utime(code, (1e9, 1e9))
        axpy.build()
        assert axpy.packed_code() == code.read_bytes() != (made / "bare.co").read_bytes()

    def test_code_that_disagrees_is_refused(self, axpy, made):
        axpy.use_code(made / "zstd.hsaco")
        assert "no code for gfx950 (it has gfx90a, gfx942)" in axpy.error(target="gfx950")
        axpy.edit("op.toml", 'y = "f32*", step = "i64"', 'step = "i64", y = "f32*"')
        assert "is a pointer, but argument step is a value" in axpy.error()
        axpy.edit("op.toml", '"my_axpy"', '"axpy"')
        assert "no symbol axpy (its kernels are my_axpy)" in axpy.error()
        code = (made / "zstd.hsaco").read_bytes()
        (axpy.op / "zstd.hsaco").write_bytes(code[:32] + bytes(len(code) - 32))
        assert "compressed bundle is damaged" in axpy.error()
        shutil.copy(made / "bare.co", axpy.op / "zstd.hsaco")
        axpy.edit("op.toml", '"axpy"', '"my_axpy"')
        assert "its target is gfx942, but the plan's is gfx950" in axpy.error(target="gfx950")


# Folders that each hold a release of Triton.
TRITONS = [path for path in os.environ.get("PYHIP_AOT_TEST_TRITONS", "").split(":") if path]
needs_triton = pytest.mark.skip("set PYHIP_AOT_TEST_TRITONS to folders that hold Triton")
TRITON_JSON = {
    "name": "my_axpy",
    "target": {"warp_size": 64},
    "num_warps": 2,
    "shared": 48,
    "profile_scratch_size": 0,
}
TRITON_IR = (
    "  tt.func public @my_axpy(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, "
    '%n: i32 {tt.divisibility = 4 : i32} loc("n"(#loc)), %y: !tt.ptr<f32>, %step: i64, %a: f32) {\n'
)


class TestAdopt:
    @pytest.fixture
    def adopt(self, axpy):
        shutil.rmtree(axpy.op)
        return lambda *words, **options: axpy.tool(
            "adopt", "--op=axpy", *words, cwd=axpy.folder, **options
        )

    @pytest.mark.parametrize("target", ["gfx942", "sm_90a"])
    def test_tritons_files_leave_only_shapes_and_the_grid(
        self, axpy, adopt, axpy_source, launch, sound_launch, target, request
    ):
        scratch = ", char* global_scratch, char* profile_scratch"
        code = axpy.folder / "my_axpy.bin"
        metadata = TRITON_JSON
        if target == "gfx942":
            compile_for_amd(code, "--offload-arch=gfx942", "-c", more_parameters=scratch)
        else:
            source = code.with_suffix(".cu")
            source.write_text(axpy_source.replace("float a", "float a" + scratch))
            command = [request.getfixturevalue("nvcc"), "-cubin", "-arch=sm_90a", source.name]
            subprocess.run([*command, "-o", code.name], cwd=axpy.folder, check=True)
            metadata = {**metadata, "target": {"warp_size": 32}, "num_warps": 4}
        code.with_suffix(".json").write_text(json.dumps(metadata))
        code.with_suffix(".ttir").write_text(TRITON_IR)
        adopt(code)
        assert re.search(r"op.toml:\d+: .*TODO", axpy.error(target=target))
        for meaning in ('"n * step"', '"n"', '"cdiv(n, 128)"'):
            axpy.edit("op.toml", '"TODO"', meaning)
        axpy.build("--nvcc=none", "--clang=none", "--skip-nvidia-without-nvcc", target=target)
        assert launch(axpy.package, target).endswith(sound_launch)
        assert "multiple of 4" in launch(axpy.package, target, "n=3 step=1")
        assert "alignment >= 16" in launch(axpy.package, target, "n=4 step=1 alignment=4")

        assert "exists, and would be lost" in adopt(code, status=1).stderr
        code.with_suffix(".json").write_text(json.dumps({**metadata, "name": "other"}))
        assert 'describes "other"' in adopt(code, status=1).stderr

    @pytest.mark.parametrize("keeps_ir", [True, False])
    @pytest.mark.parametrize("triton", TRITONS or [pytest.param("", marks=needs_triton)])
    def test_real_triton_code_for_gfx942(self, axpy, adopt, launch, triton, keeps_ir, tmp_path):
        linker = shutil.which("ld.lld-22") or "ld.lld"
        environment = {
            "PYTHONPATH": triton,
            "TRITON_CACHE_DIR": tmp_path,
            "TRITON_HIP_LLD_PATH": linker,
        }
        script = [sys.executable, "-B", Path(__file__).with_name("triton_axpy.py"), "gfx942"]
        code = Path(
            subprocess.check_output(script, env=os.environ | environment, text=True).strip()
        )
        if not keeps_ir:
            code.with_suffix(".ttir").unlink()
        adopt(code)
        draft = (axpy.op / "op.toml").read_text()
        assert 'global_scratch = "null"' in draft
        assert draft.count('shape = ["TODO"]') == 2
        n, step, *_ = re.findall(r"^(\w+) = \{(?: multiple_of = 16 )?\}", draft, re.MULTILINE)
        draft = draft.replace('dtype = "TODO"', "dtype = \"'f32'\"").replace('"TODO"', f'"{n}"')
        (axpy.op / "op.toml").write_text(draft)
        axpy.build()
        rest = f"{step}=32" if keeps_ir else f"{step}=32 at_32=0"
        assert "multiple of 16" in launch(axpy.package, problem=f"{n}=24 {rest}")
        assert "alignment >= 16" in launch(axpy.package, problem=f"{n}=32 {rest} alignment=4")
        assert "x=0x10000 n=32 y=0x20000 step=32" in launch(axpy.package, problem=f"{n}=32 {rest}")
        if not keeps_ir:
            assert "over its limit" in launch(axpy.package, problem=f"{n}={2**29} {rest}")

    def test_a_bundle_gives_a_kernel_for_each_target(self, axpy, adopt, made):
        adopt(made / "zstd.hsaco")
        draft = (axpy.op / "op.toml").read_text()
        assert re.findall(r"\[variants\.(\w+)\]", draft) == ["gfx90a", "gfx942"]
        assert 'threads = "TODO"  # at most 256' in draft

    def test_assembly_with_padding_and_no_target_in_its_metadata(self, axpy, adopt, made):
        text = re.sub(r"amdhsa.target:.*\n", "", (made / "axpy.s").read_text())
        text, count = re.subn(r"- \.offset: +8\n", "- .name: _pad0\n        .offset: 8\n", text)
        assert count == 1
        code = axpy.folder / "padded.co"
        assemble = ["-xassembler", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nostdlib"]
        subprocess.run([CLANG, *assemble, "-", "-o", code], input=text, text=True, check=True)
        adopt(code)
        draft = (axpy.op / "op.toml").read_text()
        assert "pad0 = { zeros = 4 }" in draft
        draft = draft.replace('dtype = "TODO"', "dtype = \"'f32'\"").replace('"TODO"', "64")
        (axpy.op / "op.toml").write_text(draft)
        axpy.build()

    def test_other_files_are_refused_and_nothing_is_written(self, axpy, adopt, made):
        assert "not a 64-bit" in adopt(made / "axpy.s", status=1).stderr
        assert "holds no GPU kernel" in adopt("/bin/true", status=1).stderr
        assert "no file has a kernel k" in adopt(made / "bare.co", "--symbol=k", status=1).stderr
        assert not axpy.op.exists()


@pytest.fixture(params=["gfx942", "sm_90a"])
def rtc(request):
    """A target, and the environment in which the tool finds its runtime's compiler."""
    environment = {}
    if request.param == "sm_90a":
        # The nvcc on the PATH may be a script that calls the toolkit's.
        dry_run = [request.getfixturevalue("nvcc"), "--dryrun", "-E", "-x", "cu", os.devnull]
        settings = subprocess.check_output(dry_run, stderr=subprocess.STDOUT, text=True)
        toolkit = Path(re.search(r"_HERE_=(.+)", settings)[1]).parent
        if not (toolkit / "lib64/libnvrtc.so").exists():
            pytest.skip("there is no NVRTC")
        environment["CUDA_HOME"] = toolkit
    elif folder := os.environ.get("PYHIP_AOT_TEST_HIP"):
        environment["ROCM_PATH"] = Path(folder).parent
    else:
        pytest.skip("needs PYHIP_AOT_TEST_HIP set to the folder of a libamdhip64")
    return request.param, environment


RTC_ALONE = ["--compiler=rtc", "--clang=none", "--nvcc=none", "--hipcc=none"]


class TestRuntimeCompilers:
    def test_a_source_builds_and_a_broken_header_gives_the_log(
        self, axpy, rtc, launch, sound_launch
    ):
        target, environment = rtc
        runtime = "hip/hip_runtime.h" if target == "gfx942" else "cuda_runtime.h"
        (axpy.op / "factor.h").write_text(f"#include <{runtime}>\n#define FACTOR tanhf(a)\n")
        axpy.edit("axpy.hip", "extern", '#include "factor.h"\nextern')
        axpy.edit("axpy.hip", "a * x", "FACTOR * x")
        axpy.edit("op.toml", "threads =", "hip_headers = true\nthreads =")
        axpy.build(*RTC_ALONE, target=target, env=environment)
        assert re.match(r"(hip|NV)RTC \d", axpy.compiler())
        assert launch(axpy.package, target).endswith(sound_launch)
        axpy.edit("factor.h", "tanhf", "misspelt")
        log = axpy.error(*RTC_ALONE, target=target, env=environment)
        assert re.search(r"axpy.hip.*error.*misspelt", log)

    def test_a_kernel_of_each_stock_op_builds(self, tool, rtc, tmp_path):
        target, environment = rtc
        where = ["--target", target, "--db", tmp_path, "-o", tmp_path]
        tool("plan", *RTC_ALONE, *where, env=environment)
        folder = tmp_path / target
        ops = json.loads((folder / "plan.json").read_text())["ops"]
        kernels = [max(op["kernels"], key=lambda k: k["argument_bytes"]) for op in ops]
        subprocess.run(["ninja", "-C", folder, *(k["object"] for k in kernels)], check=True)
        assert len(kernels) > 20
        for kernel in kernels:
            assert kernel["name"].encode() in (folder / kernel["object"]).read_bytes()


def test_the_example_selects_its_rows(build_dir):
    program = build_dir / "bin/example_own_kernel"
    package = build_dir / "examples/own_kernel/row_norm.pkg"
    output = subprocess.check_output([program, package, "target:gfx942"], text=True)
    assert re.findall(r"row_norm_rows_b(\d+)", output) == ["1024", "64", "256"]
