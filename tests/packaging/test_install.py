"""Builds and runs a user's project against each form in which the product ships."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

DOUBLED = "2 4 6 8\n"
# What a runtime-only build may find on its PATH.
HOST_PROGRAMS = [
    "ar",
    "as",
    "c++",
    "cc",
    "cmake",
    "flatc",
    "git",
    "ld",
    "ninja",
    "ranlib",
    "sh",
    "uname",
    "sed",
    "basename",
]


def run(*words, status=0, cwd=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    result = subprocess.run(
        list(map(str, words)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=cwd,
        env={**inherited, **{name: str(value) for name, value in environment.items()}},
    )
    assert result.returncode == status, result.stdout
    return result.stdout


class Consumer:
    def __init__(self, root, build_dir, folder):
        self.source = shutil.copytree(root / "tests/packaging/consumer", folder / "my app")
        self.package = shutil.copy(build_dir / "tests/scale.pkg", self.source)
        self.build = folder / "build"

    def configure(self, status=0, environment=None, **settings):
        flags = [f"-D{name}={value}" for name, value in settings.items()]
        where = ["-S", self.source, "-B", self.build]
        return run("cmake", "-GNinja", *where, *flags, status=status, **(environment or {}))

    def make(self, **environment):
        return run("cmake", "--build", self.build, "-j2", **environment)

    def check_programs(self, simulator_folder):
        for program in ("with_static", "with_shared"):
            assert (
                run(self.build / program, self.package, LD_LIBRARY_PATH=simulator_folder) == DOUBLED
            )
        assert run(self.build / "embedded", LD_LIBRARY_PATH=simulator_folder) == DOUBLED


@pytest.fixture
def consumer(root, build_dir, tmp_path):
    return Consumer(root, build_dir, tmp_path)


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    """An install that has since been moved."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build_dir, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def check_stock_gemm(prefix, folder):
    """Needs the tool, the stock package, the simulator and the reference."""
    tool, package = prefix / "bin/pyhip-aot", prefix / "share/pyhip_aot/sim.pkg"
    target = re.search(r"sim-(gfx\w+)", run(tool, "info", package))[1]
    run(
        tool, "test", package, "--device", f"sim:{target}", "gemm", "m=3", "n=8", "k=32", cwd=folder
    )


def test_the_install_points_nowhere_else(prefix, root, build_dir):
    for path in prefix.rglob("*"):
        assert path.resolve().is_relative_to(prefix)
        if path.suffix in (".cmake", ".pc"):
            assert not re.search(
                f"{re.escape(str(root))}/|{re.escape(str(build_dir))}/|/usr/lib", path.read_text()
            )
    for binary in ("bin/pyhip-aot", "bin/generate", "lib/libpyhip_aot.so"):
        assert re.search(r"path: \[\$ORIGIN[./lib]*\]", run("readelf", "-d", prefix / binary))


def test_the_shared_library_exports_the_c_abi_alone(prefix):
    header = "".join(
        (prefix / "include/pyhip_aot" / h).read_text() for h in ("pyhip_aot.h", "weights.h")
    )
    exported = run("nm", "-D", "--defined-only", "-j", prefix / "lib/libpyhip_aot.so").split()
    assert set(exported) == set(re.findall(r"PYHIP_AOT_API [\w *]+\s(pyhip_aot_\w+)\(", header))


def test_the_installed_tool_finds_its_files(prefix, tmp_path):
    check_stock_gemm(prefix, tmp_path)
    plan = ["plan", "--target", "gfx942", "--op", "gemm", "-o", "work"]
    run(prefix / "bin/pyhip-aot", *plan, cwd=tmp_path)
    assert (tmp_path / "work/gfx942/templates.0").resolve() == prefix / "share/pyhip_aot/templates"
    assert (tmp_path / "work/include/pyhip_aot/ops/gemm.hpp").exists()


def test_find_package_from_c_alone_and_an_embedded_file_that_changes(prefix, consumer):
    consumer.configure(CMAKE_PREFIX_PATH=prefix, COMPONENTS="tools;kernels")
    consumer.make()
    consumer.check_programs(prefix / "lib")
    assert run(consumer.build / "with_shared", consumer.package) == DOUBLED

    subset = ["subset", consumer.package, "--target", "gfx1100", "-o", consumer.build / "cut.pkg"]
    run(prefix / "bin/pyhip-aot", *subset)
    (consumer.build / "cut.pkg").replace(consumer.package)
    consumer.make()
    output = run(consumer.build / "embedded", status=1, LD_LIBRARY_PATH=prefix / "lib")
    assert "(it has gfx1100)" in output


def test_a_project_builds_and_embeds_its_own_package(prefix, consumer, root, tmp_path):
    fixtures = shutil.copytree(root / "tests/fixtures", tmp_path / "fixtures")
    consumer.configure(CMAKE_PREFIX_PATH=prefix, FIXTURES=fixtures)
    consumer.make()
    assert run(consumer.build / "typed") == DOUBLED
    assert "Linking" not in consumer.make()

    manifest = fixtures / "templates/scale/op.toml"
    manifest.write_text(manifest.read_text().replace("factor = 2", "factor = 3"))
    consumer.make()
    (consumer.build / "own.pkg").unlink()
    assert run(consumer.build / "typed") == "3 6 9 12\n"


@pytest.mark.parametrize("module", ["pyhip_aot", "pyhip_aot-static"])
def test_pkg_config(prefix, consumer, tmp_path, module):
    flags = run(
        "pkg-config", "--cflags", "--libs", module, PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    run("cc", consumer.source / "scale.c", *shlex.split(flags), "-o", tmp_path / "app")
    assert run(tmp_path / "app", consumer.package, LD_LIBRARY_PATH=prefix / "lib") == DOUBLED
    assert ("libpyhip_aot.so" in run("readelf", "-d", tmp_path / "app")) == (module == "pyhip_aot")


@pytest.mark.parametrize("generator", ["TGZ", "DEB"])
def test_an_archive_unpacks_to_a_working_product(build_dir, consumer, tmp_path, generator):
    if generator == "DEB" and not shutil.which("dpkg-shlibdeps"):
        pytest.skip("a .deb needs Debian's dpkg-dev")
    run("cpack", "-G", generator, "--config", build_dir / "CPackConfig.cmake", "-B", tmp_path)
    unpacked = tmp_path / "unpacked"
    unpacked.mkdir()
    if generator == "DEB":
        (archive,) = tmp_path.glob("pyhip-aot_*.deb")
        assert "libzstd1" in run("dpkg-deb", "--field", archive, "Depends")
        run("dpkg-deb", "--extract", archive, unpacked)
    else:
        run("tar", "-xf", *tmp_path.glob("pyhip-aot-*.tar.gz"), "-C", unpacked)
    (prefix,) = unpacked.iterdir()
    check_stock_gemm(prefix, tmp_path)
    consumer.configure(CMAKE_PREFIX_PATH=prefix)
    consumer.make()
    consumer.check_programs(prefix / "lib")


@pytest.fixture(scope="module")
def repository(root, tmp_path_factory):
    """The URL of a git repository with the sources as they are now."""
    folder = tmp_path_factory.mktemp("repository") / "pyhip-aot"
    left_out = shutil.ignore_patterns(".*", "__pycache__", "build-*")
    shutil.copytree(
        root,
        folder,
        ignore=lambda at, names: left_out(at, names) | ({"build"} if at == str(root) else set()),
    )
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "-m", "Sources")
    return folder.as_uri()


def test_a_subproject_builds_only_what_its_parent_uses(repository, consumer, root):
    def planned():
        return run("ninja", "-C", consumer.build, "-t", "commands", "all")

    consumer.configure(REPOSITORY=repository)
    assert "c_api.cpp" in planned()
    assert not re.search(r"tools/|simulator/|kernels\.pkg|sim\.pkg", planned())
    consumer.configure(FIXTURES=root / "tests/fixtures")
    assert "bin/pyhip-aot build" in planned()
    assert "kernels.pkg" not in planned()
    consumer.configure(PYHIP_AOT_STOCK="ON")
    assert "kernels.pkg" in planned()


def test_a_fetched_runtime_builds_and_installs_with_no_python_or_gpu_compiler(
    repository, consumer, root, build_dir, tmp_path
):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in HOST_PROGRAMS:
        (programs / name).symlink_to(shutil.which(name))
    consumer.configure(
        environment={"PATH": programs},
        REPOSITORY=repository,
        PYHIP_AOT_RUNTIME_ONLY="ON",
        PYHIP_AOT_INSTALL="ON",
        CMAKE_DISABLE_FIND_PACKAGE_Boost="ON",
    )
    consumer.make(PATH=programs)
    consumer.check_programs(build_dir / "lib")

    prefix = tmp_path / "runtime"
    run("cmake", "--install", consumer.build, "--prefix", prefix)
    second = Consumer(root, build_dir, tmp_path / "second")
    second.configure(CMAKE_PREFIX_PATH=prefix)
    second.make()
    second.check_programs(build_dir / "lib")
    assert "needs the pyhip-aot program" in second.configure(status=1, FIXTURES=tmp_path)
    assert "tools is not installed" in second.configure(status=1, COMPONENTS="tools")
