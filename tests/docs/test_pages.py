"""Runs every command that the README and the docs show, as typed and in order: the lines of each
```sh block, and those after "$ " in a block that also shows their output.
"""

import re
import shutil
import sys

import pytest
from pages import BLOCK, PAGES, ROOT, commands_of
from scenes import SCENES, Stage

COMMANDS = {page: commands for page in PAGES if (commands := commands_of(page))}

# The commands that cannot run here: a pattern, the reason, and what runs in their place.
EXCUSED = [
    (
        r"(\./run.*)",
        "it builds the project and runs these tests",
        r"./run --help 2>&1 | grep -E '^\1  '",
    ),
    (
        r"(\.ci/\w+)",
        "it takes as long as these tests, or runs them",
        r"test -x \1 && bash -n \1",
    ),
    (
        r"(cmake|ctest)( --build)? --preset (\w+).*",
        "it builds the project again",
        r"""\1\2 --list-presets | grep '"\3"'""",
    ),
    (
        r"(build/bin/unit_tests .*)",
        "it takes a minute, and is already among the unit tests",
        r"\1 --list-test-names-only | grep parser",
    ),
    (
        r"tests/fuzz/run(?: \d+ (\w+))?",
        "it takes tens of minutes",
        r"""bash -n tests/fuzz/run && grep '"\1' tests/fuzz/targets.cpp""",
    ),
    (
        r"python3 (-m benchmarks\..*|examples/decoder/check.py .*)",
        "it takes tens of minutes, or needs PyTorch and a real GPU",
        rf"{sys.executable} tests/docs/parse_only.py \1 | grep ^parsed",
    ),
    (
        r"python -m pyhip_aot (generate .*)",
        "it needs the wheel, transformers and a real checkpoint",
        rf"{sys.executable} -B tests/docs/parse_only.py -m pyhip_aot \1 | grep ^parsed",
    ),
    (
        r"pip (?:install|wheel) \..*?(?:cmake\.define\.(\w+)=.*)?",
        "it builds the project again; tests/wheel builds a wheel from this build",
        rf"grep -q 'set(\1' {ROOT}/CMakeLists.txt {ROOT}/python/CMakeLists.txt",
    ),
    (
        r"(pyhip-aot tune( --budget \w+| gemm .*)?)",
        "it compiles a hundred kernels a row, and the stand-in HIP computes none of them",
        r"\1 --dry-run",
    ),
    (
        r"(pyhip-aot (?:test model.pkg|report) .*)",
        "the stand-in HIP computes none of the kernels",
        r"STAND_IN_DEVICES= \1 2>&1 | grep 'has GPU code alone'",
    ),
    (
        r"compute-sanitizer --tool \w+ (pyhip-aot .*)",
        "it needs an NVIDIA GPU",
        r"STAND_IN_DEVICES= \1 2>&1 | grep 'has GPU code alone'",
    ),
]

# What a command must print, where a status of 0 would say too little.
PRINTS = {"build/app": "gave 0x4300", "pyhip-aot select axpy.pkg": "axpy_plain_b1024"}


def in_place_of(command):
    for pattern, _, other in EXCUSED:
        if match := re.fullmatch(pattern, command.words):
            return match.expand(other)
    return command.line


@pytest.fixture(scope="module")
def work(build_dir, tmp_path_factory):
    """One work folder for every page, which starts with the stock packages' kernels."""
    folder = tmp_path_factory.mktemp("work")
    for part in (
        "kernels.build/gfx942",
        "kernels.build/gfx950",
        "sim.build/sim-gfx942",
        "sim.build/sim-gfx950",
    ):
        if (build_dir / part).exists():
            shutil.copytree(build_dir / part, folder / part.split("/")[1], symlinks=True)
    return folder


@pytest.mark.parametrize("page", COMMANDS)
def test_a_pages_commands_run(page, build_dir, work, tmp_path):
    stage = Stage(page, tmp_path, build_dir, work)
    heading = None
    for command in COMMANDS[page]:
        if command.heading != heading and (page, command.heading) in SCENES:
            SCENES[page, command.heading](stage)
        heading = command.heading
        if package := re.match(r"pyhip-aot build (?!--templates).*-o (\S+)", command.line):
            stage.share_work(f"{package[1]}.build")
        output = stage.run(in_place_of(command))
        for shown in command.output.split("...\n"):
            assert shown in output, command.line
        for start, text in PRINTS.items():
            assert text in output or not command.line.startswith(start), output


def test_no_excuse_or_scene_outlives_its_command():
    shown = [(page, command) for page, commands in COMMANDS.items() for command in commands]
    assert set(SCENES) <= {(page, command.heading) for page, command in shown}
    for pattern in [excuse[0] for excuse in EXCUSED] + [f"{start}.*" for start in PRINTS]:
        assert any(re.fullmatch(pattern, command.words) for _, command in shown), pattern


def test_no_command_hides_in_another_kind_of_block():
    for page, path in PAGES.items():
        for language, text in BLOCK.findall(path.read_text()):
            assert language not in ("bash", "shell", "console"), page
            assert language or not re.search(r"^(\./|pyhip-aot |cmake )", text, re.M), page


def test_commands_within_sentences_have_real_names_and_flags(tool):
    prose = " ".join(BLOCK.sub("", path.read_text()) for path in PAGES.values())
    spans = set(re.findall(r"`pyhip-aot ((?:db )?[a-z]+)([^`]*)`", " ".join(prose.split())))
    assert len(spans) > 5
    for name, rest in spans:
        usage = tool(*name.split(), "--help").stdout
        assert f"pyhip-aot {name}" in usage
        assert set(re.findall(r"--[\w-]+", rest)) <= set(re.findall(r"--[\w-]+", usage)), (
            name + rest
        )
