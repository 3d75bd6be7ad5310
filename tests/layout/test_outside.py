"""The algebra against tensor-layouts, an outside implementation of CuTe's."""

import ast
import json
import random
import subprocess

import pytest

outside = pytest.importorskip("tensor_layouts")
CASES = 60


def spell(value):
    if isinstance(value, int):
        return str(value)
    if isinstance(value, tuple):
        return f"by_mode({','.join(map(spell, value))})"
    return f"{value.shape}:{value.stride}"


def some_layout(draw, rank=None, gaps=(1, 1, 1, 2)):
    """One that reaches no offset twice, with its sizes in any order."""
    rank = rank or draw.choice([1, 2, 2, 3])
    modes = [
        [draw.choice([2, 2, 2, 3, 4]) for _ in range(draw.choice([1, 1, 2]))] for _ in range(rank)
    ]
    leaves = [(i, j) for i, mode in enumerate(modes) for j in range(len(mode))]
    strides, below = [list(mode) for mode in modes], 1
    for i, j in draw.sample(leaves, len(leaves)):
        strides[i][j] = below * draw.choice(gaps)
        below = strides[i][j] * modes[i][j]

    def nested(parts):
        parts = [nested(part) if isinstance(part, list) else part for part in parts]
        return parts[0] if len(parts) == 1 else tuple(parts)

    return outside.Layout(nested(modes), nested(strides))


def dense(draw, rank):
    return some_layout(draw, rank, gaps=(1,))


def matrix(draw):
    return outside.Layout((24, 48), draw.choice([(1, 24), (48, 1), (2, 64)]))


def leaf(draw):
    return outside.Layout(draw.choice([2, 3, 4]), draw.choice([1, 2]))


def large(draw):
    return outside.Layout((4, (6, 8), 48), draw.choice([(1, (8, 64), 512), (96, (1, 6), 1000)]))


OPERANDS = {
    "coalesce": lambda d: [some_layout(d)],
    "compose": lambda d: [large(d), d.choice([some_layout(d, 2), (leaf(d), leaf(d))])],
    "complement": lambda d: [some_layout(d), d.choice([1, 100, 4096])],
    "right_inverse": lambda d: [some_layout(d)],
    "left_inverse": lambda d: [some_layout(d)],
    "logical_divide": lambda d: [matrix(d), d.choice([some_layout(d, 1), (leaf(d), leaf(d))])],
    "zipped_divide": lambda d: [matrix(d), (leaf(d), leaf(d))],
    "logical_product": lambda d: [some_layout(d, 2), dense(d, 2)],
    "zipped_product": lambda d: [dense(d, 2), (leaf(d), leaf(d))],
    "blocked_product": lambda d: [dense(d, 2), dense(d, 2)],
    "raked_product": lambda d: [dense(d, 2), dense(d, 2)],
}


def modes_of(layout):
    """Two layouts are alike if their modes are the same functions."""
    if outside.rank(layout) < 2:
        return [outside.coalesce(layout)]
    return [outside.coalesce(outside.mode(layout, i)) for i in range(outside.rank(layout))]


@pytest.mark.parametrize("operation", OPERANDS)
def test_an_operation_gives_the_same_layout(tool, operation):
    draw, compared = random.Random(operation), 0
    for _ in range(CASES):
        operands = OPERANDS[operation](draw)
        text = f"{operation}({', '.join(map(spell, operands))})"
        command = [tool.path, "layout", text, "--format", "json"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            assert result.stderr.startswith("compose: "), text
            continue
        ours = outside.Layout(
            *map(ast.literal_eval, json.loads(result.stdout)["layout"].split(":"))
        )
        assert modes_of(ours) == modes_of(getattr(outside, operation)(*operands)), text
        compared += 1
    assert compared >= CASES // 2


@pytest.mark.parametrize("swizzle", [(1, 4, 3), (2, 4, 3), (3, 4, 3), (3, 3, 3), (2, 0, 5)])
def test_a_swizzled_layout_has_the_same_offsets(tool, swizzle):
    layout = outside.Layout((16, (8, 16)), (128, (16, 1)))
    theirs = outside.compose(outside.Swizzle(*swizzle), layout)
    ours = tool.json("layout", spell(layout), "--swizzle", ",".join(map(str, swizzle)))["offsets"]
    assert [entry["offset"] for entry in ours] == [theirs(i) for i in range(outside.size(layout))]
