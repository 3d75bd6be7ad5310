"""A work folder gives the package that an empty one would, whatever has happened to its files."""

import os
import re
import shutil

import pytest

LONG_AGO = (1e9, 1e9)


def compiled(result):
    return set(re.findall(r"\] \S+ (scale_apply_\w+)", result.stderr))


def assert_as_from_nothing(project, *words, **options):
    project.build(*words, **options)
    kept = project.package.read_bytes()
    shutil.rmtree(project.work)
    project.build(**options)
    assert kept == project.package.read_bytes()


@pytest.fixture
def project(project):
    project.table.unlink()
    return project


@pytest.mark.parametrize("target", ["gfx942", "sim-gfx942"])
def test_a_source_with_other_contents_and_an_old_date(project, target):
    project.build(targets=[target])
    before = project.package.read_bytes()
    project.replace(project.template, "thread_id() ^ 1", "thread_id() ^ 2")
    os.utime(project.template, LONG_AGO)
    assert_as_from_nothing(project, targets=[target])
    assert project.package.read_bytes() != before


def test_a_source_that_is_only_touched_or_moved_compiles_nothing(project, tmp_path):
    project.build()
    project.template.touch()
    assert not compiled(project.build())
    project.folder = shutil.move(project.folder, tmp_path / "moved")
    assert not compiled(project.build())


@pytest.mark.parametrize("launcher", ["", "ccache"])
@pytest.mark.parametrize("place", ["prelude/types.h", "scale/prelude/prelude.h"])
def test_a_header_that_appears_before_a_stock_one(project, place, launcher, tmp_path):
    if launcher and not shutil.which(launcher):
        pytest.skip("there is no ccache")
    words, env = ["--launcher", launcher], {"CCACHE_DIR": tmp_path / "cache"}
    project.build(*words, env=env)
    override = project.folder / "templates" / place
    override.parent.mkdir()
    override.write_text('#error "overridden"\n')
    os.utime(override, LONG_AGO)
    assert "overridden" in project.build(*words, env=env, status=1).stderr
    override.unlink()
    project.build(*words, env=env)


def test_a_source_that_is_saved_while_it_compiles(project, tmp_path):
    saver = tmp_path / "saver"
    edit = 'grep -q "id() ^ 1" "$FILE" && sed -i "s/id() ^ 1/id() ^ 2/" "$FILE"'
    saver.write_text(f'#!/bin/sh\n"$@" || exit 1\n{edit}\nexit 0\n')
    saver.chmod(0o755)
    assert_as_from_nothing(project, "-j1", "--launcher", saver, env={"FILE": project.template})
    assert "thread_id() ^ 2" in project.template.read_text()


def test_a_failed_build_keeps_the_kernels_that_it_made(project):
    failer = project.folder.parent / "failer"
    failer.write_text('#!/bin/sh\ncase "$*" in *"$BAD"*) exit 1;; esac\nexec "$@"\n')
    failer.chmod(0o755)
    first = compiled(project.build("-j2", "--launcher", failer, env={"BAD": "l64"}, status=1))
    again = compiled(project.build("--launcher", failer, env={"BAD": "nothing"}))
    assert len(first) == 2
    assert again == {"scale_apply_l64_sound"}


@pytest.mark.parametrize(
    "pattern",
    [
        "*.hsaco",
        "*.cpp",
        "*.d",
        "target.pkg",
        "*.index",
        "*.json",
        "build.ninja",
        "ledger",
        "*.hpp",
    ],
)
def test_a_damaged_file_of_the_work_folder_is_made_again(project, pattern):
    project.build()
    right = project.package.read_bytes()
    files = list(project.work.rglob(pattern))
    assert files
    for size in (0, 20):
        for file in files:
            os.truncate(file, size)
        project.build()
        assert project.package.read_bytes() == right
        assert all(file.stat().st_size > size for file in files)


def test_a_folder_whose_name_is_not_utf_8(project, tmp_path):
    project.folder = shutil.move(project.folder, tmp_path / os.fsdecode(b"lat\xe9"))
    project.build(errors="replace")
    assert project.package.stat().st_size > 0
