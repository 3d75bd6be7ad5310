"""What gets built, what gets rebuilt, and what is refused on the way."""

import json
import os
import re
import shutil
import subprocess

import pytest
from targets import AMD_TARGETS, NVIDIA_TARGETS


def compiled(result):
    return set(re.findall(r"\] (\S+ \w+_apply_\w+)", result.stderr))


def test_a_new_row_compiles_its_new_kernel_and_no_other(project):
    assert len(compiled(project.build())) == 4
    assert compiled(project.build()) == set()
    with project.table.open("a") as table:
        table.write("9,1024,plus,304,wide,1024,model,,,\n8,1024,plus,304,wide,256,model,,,\n")
    assert compiled(project.build()) == {"gfx942 scale_apply_l1024_sound"}
    chosen = project.tool.json(
        "select", project.package, "--target=gfx942", "scale", "rows=8 cols=1024"
    )
    assert (chosen["kernel"], chosen["match"]) == ("scale_apply_l256_sound", "exact")


@pytest.mark.parametrize("target", ["gfx942", "sim-gfx942", "sm_90a"])
def test_a_changed_template_rebuilds_only_its_users(request, project, target):
    if target == "sm_90a":
        request.getfixturevalue("nvcc")
    other = project.folder / "templates/other"
    shutil.copytree(project.manifest.parent, other)
    project.replace(other / "op.toml", "scale/apply.h", "other/apply.h")
    everything = compiled(project.build(targets=[target]))
    project.replace(other / "apply.h", "thread_id() ^ 1", "thread_id() ^ 2")
    rebuilt = compiled(project.build(targets=[target]))
    assert rebuilt == {name for name in everything if "other_" in name} != everything


def test_one_target_is_rebuilt_and_the_others_stay(project):
    targets = ["gfx942", "gfx1100"]
    project.build(targets=targets)
    project.replace(project.template, "thread_id() ^ 1", "thread_id() ^ 2")
    rebuilt = compiled(project.build("--only", "gfx1100", targets=targets))
    assert {name.split()[0] for name in rebuilt} == {"gfx1100"}
    assert project.tool.json("info", project.package)["targets"] == ["gfx1100", "gfx942"]


def test_only_keeps_what_the_package_holds_whatever_the_work_folder_does(project):
    def sections():
        info = project.tool.json("info", project.package)
        return {(s["target"], s["op"]): s["source_digest"] for s in info["sections"]}

    project.table.unlink()
    shutil.copytree(project.manifest.parent, project.folder / "templates/other")
    project.build(targets=["gfx942", "gfx1100"])
    before = sections()
    shutil.rmtree(project.work / "gfx1100")
    project.replace(project.template, "// Each thread", "// Every thread")
    project.build("--only", "gfx942", "--op", "scale")
    assert sections().keys() == before.keys()
    assert [place for place in before if sections()[place] != before[place]] == [
        ("gfx942", "scale")
    ]


def test_a_cap_under_the_general_kernels_keeps_those_alone(project):
    assert "keeps the 2 kernels of its general entries" in project.build("--max-kernels=1").stderr
    assert project.tool.json("info", project.package)["kernels"] == 2


def test_the_same_inputs_give_the_same_bytes_in_any_folder_and_row_order(project, tmp_path):
    project.build("-j1")
    first = project.package.read_bytes()
    project.folder = shutil.move(project.folder, tmp_path / "elsewhere")
    shutil.rmtree(project.work)
    header, *rows = project.table.read_text().splitlines()
    project.table.write_text("\n".join([header, *reversed(rows)]))
    project.build("-j2")
    assert project.package.read_bytes() == first


def test_without_nvcc_the_nvidia_targets_are_skipped_in_one_line(project):
    targets = ["gfx942", "sm_90a", "sm_100a"]
    result = project.build("--nvcc=none", "--skip-nvidia-without-nvcc", targets=targets)
    notes = [line for line in result.stderr.splitlines() if "sm_" in line]
    assert notes == ["skipping sm_90a, sm_100a: nvcc 12.3 or later was not found"]
    assert project.tool.json("info", project.package)["targets"] == ["gfx942"]
    assert "--nvcc" in project.build("--nvcc=none", targets=targets, status=1).stderr


def test_jobs_follow_the_affinity_mask(project, tmp_path):
    spy = tmp_path / "ninja"
    spy.write_text('#!/bin/sh\necho "ninja was given $*" >&2\nexit 1\n')
    spy.chmod(0o755)
    one_cpu = {min(os.sched_getaffinity(0))}
    result = project.build(
        status=1,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        preexec_fn=lambda: os.sched_setaffinity(0, one_cpu),
    )
    assert re.search(r"ninja was given -j 1$", result.stderr, re.MULTILINE)


def test_a_failed_build_leaves_the_old_package(project):
    project.build()
    before = project.package.read_bytes()
    project.replace(project.template, "barrier();", "barier();")
    assert "barier" in project.build(status=1).stderr
    assert project.package.read_bytes() == before


def test_cmake_builds_the_chosen_targets_and_ops(root, tmp_path):
    def configure(*settings):
        command = [
            "cmake",
            "-S",
            root,
            "-B",
            tmp_path,
            "-GNinja",
            "-DPYHIP_AOT_TESTS=OFF",
            *settings,
        ]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert "gfx9000 is not a target" in configure("-DPYHIP_AOT_TARGETS=gfx9000").stderr
    assert configure("-DPYHIP_AOT_TARGETS=gfx950,gfx1100", "-DPYHIP_AOT_OPS=gemm").returncode == 0
    commands = subprocess.check_output(
        ["ninja", "-C", tmp_path, "-t", "commands", "kernels-gfx950"], text=True
    )
    assert re.search(
        r"--target gfx950 gfx1100 .* --op gemm .*--only gfx950$", commands.splitlines()[-1]
    )


def test_cmake_passes_the_compiler_choices_on(tool, root, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(choices LANGUAGES NONE)
        include("{root}/build_rules/AddPackage.cmake")
        add_executable(pyhip_aot::tool IMPORTED)
        set_target_properties(pyhip_aot::tool PROPERTIES IMPORTED_LOCATION "{tool.path}")
        pyhip_aot_add_package(own TARGETS gfx942 COMPILER rtc HIPCC /own/hipcc)
        pyhip_aot_add_package(plain TARGETS gfx942)
    """)
    settings = ["-DPYHIP_AOT_HIPCC=/usual/hipcc", "-DPYHIP_AOT_LAUNCHER=ccache"]
    subprocess.check_output(["cmake", "-S", tmp_path, "-B", tmp_path / "b", "-GNinja", *settings])

    def command(package):
        listing = ["ninja", "-C", tmp_path / "b", "-t", "commands", package]
        return subprocess.check_output(listing, text=True).strip()

    assert command("own").endswith("--hipcc /own/hipcc --compiler rtc --launcher ccache")
    assert command("plain").endswith("plain.pkg --hipcc /usual/hipcc --launcher ccache")


def test_the_stock_package_holds_every_target(tool, kernels_pkg, nvcc_path, is_quick):
    wanted = {"gfx942", "gfx950"}
    if not is_quick:
        wanted = {*AMD_TARGETS, *(NVIDIA_TARGETS if nvcc_path else [])}
    info = tool.json("info", kernels_pkg)
    assert set(info["targets"]) == wanted
    assert {"gemm", "gemm_mxfp4"} <= set(info["ops"])
    assert tool.json("verify", kernels_pkg)["kernels"] == info["kernels"]


def test_the_offload_bundler_reads_what_extract_writes(tool, kernels_pkg, tmp_path):
    tool("extract", kernels_pkg, "--target", "gfx950", "--op", "gemm_mxfp4", "-o", tmp_path)
    bundle = sorted(tmp_path.glob("gfx950/gemm_mxfp4/*.hsaco"))[0]
    bundler = [
        shutil.which("clang-offload-bundler-22") or "clang-offload-bundler",
        "--type=o",
        f"--input={bundle}",
    ]
    listed = subprocess.check_output([*bundler, "--list"], text=True).split()
    (entry,) = [name for name in listed if name.endswith("amdgcn-amd-amdhsa--gfx950")]
    subprocess.check_call(
        [*bundler, "--unbundle", f"--targets={entry}", f"--output={tmp_path / 'bare'}"]
    )
    bare = (tmp_path / "bare").read_bytes()
    assert bare.startswith(b"\x7fELF") and bundle.stem.encode() in bare


class TestGuardsAgainstABadLaunch:
    @pytest.fixture(params=["gfx942", "sim-gfx942", "sm_90a"])
    def plan(self, request, project):
        if request.param == "sm_90a":
            request.getfixturevalue("nvcc")
        project.table.unlink()
        project.build(targets=[request.param])
        return project.work / request.param / "plan.json"

    def test_pack_refuses_code_that_disagrees_with_the_plan(self, tool, plan):
        sound = plan.read_text()

        def refusal(change):
            document = json.loads(sound)
            change(document, document["ops"][0]["kernels"])
            plan.write_text(json.dumps(document))
            message = tool.error("pack", plan, "-o", plan.with_name("bad.pkg"))
            assert not plan.with_name("bad.pkg").exists()
            return message

        assert "but the plan's is gfx90a" in refusal(lambda d, _: d.update(name="gfx90a"))
        assert "argument size is 56 bytes, but the plan's is 64" in refusal(
            lambda _, k: k[0].update(argument_bytes=64)
        )
        assert re.search(
            r"LDS .* but the plan's is 12",
            refusal(lambda _, k: k[0].update(static_shared_bytes=12)),
        )
        assert "block size is 256 threads, but the plan's is 32" in refusal(
            lambda _, k: k[0].update(threads=32)
        )

        image = plan.parent / json.loads(sound)["ops"][0]["kernels"][0]["image"]
        code = image.read_bytes()
        image.write_bytes(code.replace(b"scale_apply_l256", b"scale_apply_x256"))
        assert "has no symbol scale_apply_l256_sound" in refusal(lambda *_: None)
        image.write_bytes(code[: len(code) // 2])
        assert "truncated" in refusal(lambda *_: None)

    def test_pack_refuses_a_bundle_whose_label_lies(self, project):
        project.build()
        image = next(project.work.glob("gfx942/scale/*.hsaco"))
        image.write_bytes(image.read_bytes().replace(b"--gfx942", b"--gfx950", 1))
        message = project.tool.error(
            "pack", project.work / "gfx942/plan.json", "-o", project.package
        )
        assert "its bundle says target gfx950, but holds code for gfx942" in message

    def test_shared_memory_that_the_manifest_misstates_does_not_compile(self, project):
        project.replace(project.manifest, '"4 * lanes"', '"8 * lanes"')
        assert "shared_bytes that the manifest gives" in project.build(status=1).stderr

    def test_arguments_laid_out_otherwise_do_not_compile(self, project):
        with project.template.open("a") as template:
            template.write("#pragma pack(push, 1)\n")
        assert "argument ldx is not at the plan's offset" in project.build(status=1).stderr
