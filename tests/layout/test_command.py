"""`pyhip-aot layout`: its pictures, its bank conflicts and its errors."""

import re
import shlex

import pytest

MATRIX = "((4,8),2):((16,1),8)"


def test_the_guide_shows_what_the_command_prints(tool, root):
    guide = (root / "docs" / "layouts.md").read_text()
    examples = re.findall(r"^\$ pyhip-aot (.*)\n((?:(?!```).*\n)*)", guide, re.MULTILINE)
    assert len(examples) >= 2
    for command, shown in examples:
        printed = tool(*shlex.split(command)).stdout
        assert all(part in printed for part in shown.split("...\n")), command


def test_a_picture_names_each_elements_thread(tool):
    printed = tool("layout", "(2,4)", "--fragment", "((2,2),2):((1,0),4)").stdout
    assert re.search(r"0 \| T0V0\+ +\. T0V1\+ +\.\n1 \| T1V0\+ +\. T1V1\+ +\.", printed)


@pytest.mark.parametrize(
    ("target", "words", "expected"),
    [
        ("sm_90a", ["(32,32):(32,1)"], (32, 32 * 31)),
        ("sm_90a", ["(32,32):(33,1)"], (32, 0)),
        ("sm_90a", ["(32,32):(32,1)", "--swizzle", "5,0,5"], (32, 0)),
        ("sm_90a", ["32:0"], (1, 0)),
        ("sm_90a", ["32:2"], (1, 1)),
        ("sm_90a", ["64:2"], (2, 2)),
        ("gfx942", ["64:2"], (1, 2)),
        ("gfx942", ["32:2", "--bytes", 8], (1, 2)),
        ("gfx950", ["32:2", "--bytes", 8], (1, 1)),
        ("gfx950", ["32:2", "--bytes", 8, "--write"], (1, 2)),
        ("sm_90a", ["(8,8):(64,1)", "--fragment", MATRIX, "--bytes", 2, "--vector", 2], (1, 7)),
    ],
)
def test_bank_conflicts(tool, target, words, expected):
    (row,) = tool.json("layout", *words, "--target", target)["banks"]
    assert (row["instructions"], row["conflicts"]) == expected


def test_only_the_elements_in_conflict_are_marked(tool):
    printed = tool("layout", "(3,2):(16,1)", "--target", "sm_90a").stdout
    assert printed.endswith("0 | X X\n1 | o o\n2 | X X\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([" "], "expected a number or '(' at character 2"),
        (["(4,8"], "expected ',' or ')' at character 5"),
        (["4:1 5"], "expected the end at character 5"),
        (["(4,8):1"], "the shape and the stride nest differently, in (4,8):1"),
        (["(4,0)"], "a size is less than 1"),
        (["4:-1"], "a stride is negative"),
        (["(65536,65536)"], "2^31 or more"),
        (["99999999999999999999"], "below 2^31"),
        ([f"({'2,' * 16}2)"], "room for 16 sizes"),
        (["(" * 5000], "over 32 deep"),
        (["invert(4)"], "no operation 'invert'; there are column_major"),
        (["compose(4)"], "compose takes 2 arguments, not 1"),
        (["zipped_divide((4,4), 2)"], "argument 2 of zipped_divide must be a by_mode"),
        (["by_mode(2)"], "is no layout"),
        (["mode((4,4), 2)"], "no mode of that number"),
        (["coalesce(compose((4,3):(3,1), 3:3))"], "outer size, in compose((4,3):(3,1), 3:3)\n"),
        (["compose((2,2):(1,10), (2,2):(1,1))"], "the inner modes overlap"),
        (["complement((2,2):(1,1), 8)"], "the modes overlap"),
        (["8", "--swizzle", "3,0,2"], "shift is less than its bits"),
        (["(4,4)", "--fragment", MATRIX], "reaches outside its tile"),
        (["(4,4)", "--fragment", "16"], "needs two modes"),
        (["(4,4)", "--target", "sm_90a", "--vector", 2], "not neighbours in memory"),
        (["(4,4)", "--target", "sm_90a", "--bytes", 3], "1, 2, 4, 8 or 16 bytes"),
        (["(4,4)", "--target", "sm_90a", "--vector", 0], "1, 2, 4, 8 or 16 bytes"),
        (["(4,4)", "--target", "gfx1"], "no target 'gfx1'"),
        (["(512,512)", "--target", "sm_90a"], "at most 65536 elements"),
    ],
)
def test_bad_input_names_its_cause(tool, words, message):
    assert message in tool.error("layout", *words)
