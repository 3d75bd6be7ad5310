"""What large builds rest on: kept plans, shards, compiler launchers and the same bytes anywhere."""

import os
import re
import shutil
import socket
import subprocess
import time

import pytest


def compiled(result):
    return set(re.findall(r"\] \S+ (scale_apply_\w+)", result.stderr))


def built_afresh(project, *words, **options):
    shutil.rmtree(project.work, ignore_errors=True)
    project.build(*words, **options)
    return project.package.read_bytes()


def move(project, folder):
    project.folder = shutil.move(project.folder, folder)
    for file in project.folder.rglob("*"):
        os.utime(file, (1e9, 1e9), follow_symlinks=False)


def test_a_kept_plan_never_outlives_what_it_came_from(project):
    def config(problem):
        return project.tool.json("select", project.package, "--target=gfx942", "scale", problem)[
            "config"
        ]

    project.table.write_text("rows,cols\n8,1024\n")
    project.build()
    choices = project.work / "gfx942/scale.choices"
    choices.unlink()  # planning would write it again
    assert "Entering directory" not in project.build().stderr
    assert not choices.exists()
    first_choice = config("rows=8 cols=1024")

    # Of the same size and time, so that only the contents tell.
    times = (project.table.stat().st_atime_ns, project.table.stat().st_mtime_ns)
    project.table.write_text("rows,cols\n8,1000\n")
    os.utime(project.table, ns=times)
    project.replace(project.manifest, '"cols == 1000"', '"cols == 9999"')
    project.build()
    assert "wide" not in config("rows=8 cols=1000")

    project.table.write_text("rows,cols\n8,1024\n")
    project.build()
    assert config("rows=8 cols=1024") == first_choice
    variant = first_choice.split(".")[1]
    text = project.manifest.read_text()
    project.manifest.write_text(re.sub(rf'(variants\.|"){variant}\b', r"\1renamed", text))
    project.build()
    assert config("rows=8 cols=1024") == first_choice.replace(variant, "renamed")
    assert project.package.read_bytes() == built_afresh(project)


def test_a_kept_plan_follows_shared_bases_and_other_ops_kernels(project):
    templates = project.manifest.parent.parent
    shutil.copytree(project.manifest.parent, templates / "other")
    (templates / "shared.toml").write_text("[bases.wide]\nparameters = { lanes = [256] }\n")
    project.replace(project.manifest, "format = 1", 'format = 1\nbases_from = "shared.toml"')
    project.replace(project.manifest, 'kernel = "apply"', 'kernel = "other.apply"')
    words = ["plan", *project.sources, "--op=scale", "--target=gfx942", "-o", project.work]
    project.tool(*words)
    project.replace(templates / "other/op.toml", '"4 * lanes"', '"4 * lanes + 12340000"')
    assert "shared" in project.tool.error(*words)
    project.replace(templates / "other/op.toml", " + 12340000", "")
    project.tool(*words)
    (templates / "shared.toml").write_text("[basis]\n")
    assert "unknown key basis" in project.tool.error(*words)


def test_a_damaged_earlier_package_is_not_reused(project):
    right = built_afresh(project)
    earlier = project.work / "gfx942/target.pkg"
    earlier.write_bytes(right[:-100] + bytes(100))
    project.tool("pack", project.work / "gfx942/plan.json", "-o", earlier)
    assert earlier.read_bytes() == right


def test_shards_share_the_kernels_and_merge_into_the_bytes_of_one_build(project, tmp_path):
    with project.table.open("a") as table:
        table.write("9,1024,plus,304,wide,1024,model,,,\n8,1024,plus,304,,,model,,,\n")
    shards, kernels = [], []
    for number in (1, 2, 3):
        project.build("--shard", f"{number}/3")
        shards.append(project.package.rename(tmp_path / f"{number}.pkg"))
        kernels.append({kernel["kernel"] for kernel in project.tool.json("list", shards[-1])})
    general = set.intersection(*kernels)
    assert len(general) == 2
    assert sorted(len(own - general) for own in kernels) == [1, 1, 1]
    project.tool("merge", *reversed(shards), "-o", tmp_path / "merged.pkg")
    project.build()
    assert (tmp_path / "merged.pkg").read_bytes() == project.package.read_bytes()

    one, two, three = shards
    part = ["-o", tmp_path / "part.pkg"]
    assert "missing shard 2 of 3" in project.tool.error("merge", one, three, three, *part)
    assert "missing shard 1, 3 of 3" in project.tool.error("merge", two, *part)
    assert not (tmp_path / "part.pkg").exists()
    project.tool("merge", one, three, "--partial", *part)
    assert "--shard 1,3/3" in project.tool("info", tmp_path / "part.pkg").stdout
    project.tool("merge", two, tmp_path / "part.pkg", "-o", tmp_path / "in_stages.pkg")
    assert (tmp_path / "in_stages.pkg").read_bytes() == project.package.read_bytes()
    project.build("--shard", "2/2")
    message = project.tool.error("merge", one, project.package, *part)
    assert "cut in 3 shards, and the other in 2" in message


def test_shards_of_different_tables_are_not_merged(project, tmp_path):
    project.build("--shard", "1/2")
    first = project.package.rename(tmp_path / "1.pkg")
    with project.table.open("a") as table:
        table.write("9,1024,plus,304,wide,256,model,,,\n")
    project.build("--shard", "2/2")
    message = project.tool.error("merge", first, project.package, "-o", tmp_path / "all.pkg")
    assert "shards of different tables" in message


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2", "1/", "a/b"])
def test_a_shard_that_cannot_be_is_bad_usage(project, shard):
    assert "is not I/N" in project.build("--shard", shard, status=2).stderr


@pytest.mark.parametrize("target", ["gfx942", "sim-gfx942", "sm_90a"])
def test_any_folder_time_or_launcher_gives_the_same_bytes_and_ccache_hits(
    request, project, target, tmp_path
):
    if not shutil.which("ccache"):
        pytest.skip("there is no ccache")
    if target == "sm_90a":
        request.getfixturevalue("nvcc")
    env = {"CCACHE_DIR": tmp_path / "cache"}

    def cache(*words):
        text = subprocess.check_output(["ccache", "-d", env["CCACHE_DIR"], *words], text=True)
        return dict(line.split("\t") for line in text.splitlines() if "\t" in line)

    project.table.unlink()
    plain = built_afresh(project, "-j1", targets=[target])
    move(project, tmp_path / "second")
    assert built_afresh(project, "-j2", "--launcher=ccache", targets=[target], env=env) == plain
    move(project, tmp_path / "third")
    cache("--zero-stats")
    assert built_afresh(project, "--launcher=ccache", targets=[target], env=env) == plain
    counts = cache("--print-stats")
    assert (counts["preprocessed_cache_hit"], counts["cache_miss"]) == ("2", "0")
    assert not compiled(project.build("--launcher=ccache", targets=[target], env=env))


@pytest.fixture
def distccd(tmp_path):
    """The environment of a client of one server on loopback, which may run only clang."""
    if not shutil.which("distccd") or not shutil.which("clang++-22"):
        pytest.skip("there is no distccd, or no clang++-22")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    allowed, log = tmp_path / "allowed", tmp_path / "distccd.log"
    allowed.write_text(shutil.which("clang++-22") + "\n")
    command = ["distccd", "--daemon", "--no-detach", "--log-stderr", "--log-level=info", "-j2"]
    command += ["--listen=127.0.0.1", "--allow=127.0.0.1", f"--port={port}"]
    with allowed.open() as commands, log.open("w") as output:
        # As root it becomes another user, who cannot reach the list by its path.
        env = {"PATH": os.environ["PATH"], "DISTCC_CMDLIST": "/dev/stdin"}
        server = subprocess.Popen(command, stdin=commands, stderr=output, env=env)
    try:
        while "daemon started" not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.02)
        hosts = f"127.0.0.1:{port}"
        yield {"DISTCC_HOSTS": hosts, "DISTCC_FALLBACK": 0, "DISTCC_DIR": tmp_path}, log
    finally:
        server.terminate()
        server.wait()


@pytest.mark.parametrize("launcher", ["distcc", "ccache"])
def test_distcc_compiles_every_kernel_remotely_to_the_same_bytes(
    project, distccd, launcher, tmp_path
):
    if not shutil.which(launcher):
        pytest.skip(f"there is no {launcher}")
    env, log = distccd
    env |= {"CCACHE_PREFIX": "distcc", "CCACHE_DIR": tmp_path / "cache"}
    project.table.unlink()
    words = ["--clang=clang++-22", "-j1"]
    plain = built_afresh(project, *words)
    assert built_afresh(project, *words, "--launcher", launcher, env=env) == plain
    assert log.read_text().count("COMPILE_OK") == 2


def test_info_shows_what_a_package_was_made_with(project):
    def provenance():
        project.build()
        return project.tool.json("info", project.package)["sections"][0]

    project.table.unlink()
    before = provenance()
    assert re.fullmatch(r"clang \d+\.\d+\.\d+", before["compiler"])
    assert "--offload-arch=gfx942" in before["flags"]
    shown = project.tool("info", project.package).stdout
    assert all(before[key] in shown for key in ("compiler", "flags", "source_digest"))
    project.replace(project.template, "// Each thread", "// Every thread")
    assert provenance()["source_digest"] != before["source_digest"]
