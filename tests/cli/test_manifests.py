"""What a manifest leaves unsaid, and the tool works out."""

import json
import math
import re

import numpy as np


def planned_kernels(project):
    project.tool("plan", *project.sources, "--target=gfx942", "-o", project.work)
    return json.loads((project.work / "gfx942/plan.json").read_text())["ops"][0]


def test_arguments_take_the_types_of_their_names(project):
    spelt_out = planned_kernels(project)["argument_lists"]
    text = project.manifest.read_text()
    table = text[text.index("[kernels.apply.arguments]") : text.index("[variants.any]")]
    project.replace(
        project.manifest, table, 'arguments = ["x y rows ldx ldy cols factor sign blocks"]\n'
    )
    assert planned_kernels(project)["argument_lists"] == spelt_out


def test_shared_memory_is_read_from_the_code(project):
    project.replace(project.manifest, 'shared_bytes = "4 * lanes"\n', "")
    project.build()
    kernels = project.tool.json("list", project.package)
    assert {k["lds_bytes"] / k["threads"] for k in kernels} == {4}


def test_show_says_where_each_part_came_from(tool, root):
    shown = tool("show", "attention", "wgmma").stdout
    origins = re.findall(r"^(\S+) = .* # (\S+):(\d+)$", shown, re.MULTILINE)
    assert {"attention/hopper.toml", "common/attention/hopper.toml"} <= {o[1] for o in origins}
    for key, file, line in origins:
        if key.startswith("parameters."):
            source = (root / "templates" / file).read_text().splitlines()[int(line) - 1]
            assert key.removeprefix("parameters.") in source
    assert "has no variant wgmmma" in tool.error("show", "attention", "wgmmma")


def test_general_kernels_are_chosen_where_none_are_listed(project):
    text = project.manifest.read_text()
    text = text[: text.index("[variants.risky]")]
    project.manifest.write_text(
        text.replace("tests =", 'common = ["rows=1,900 cols=4096"]\ntests =')
    )
    project.table.unlink()
    project.build()
    for problem in ("rows=1 cols=4096", "rows=7 cols=3 alignment=4"):
        chosen = project.tool.json("select", project.package, "--target=gfx942", "scale", problem)
        assert chosen["match"] == "general"


def test_a_row_is_exact_whatever_a_dimension_that_is_not_keyed(project):
    def match(problem):
        words = ["select", project.package, "--target=gfx942", "scale", problem]
        return project.tool.json(*words)["match"]

    project.replace(project.manifest, "rows = {}", "rows = { keyed = false }")
    project.table.write_text(
        "rows,cols,variant\n" + "".join(f"{n},{n},any\n" for n in range(1, 40))
    )
    project.build()
    assert {match(f"rows=1000000 cols={cols}") for cols in (1, 17, 39)} == {"exact"}
    assert match("rows=39 cols=40") == "nearest"


def test_a_scalar_can_default_to_an_inverse_root(project, tmp_path):
    project.replace(project.manifest, "factor = 2", 'factor = { inverse_root_of = "cols" }')
    project.build(targets=["sim-gfx942"])
    x, y = tmp_path / "x.npy", tmp_path / "y.npy"
    for cols in (1, 3, 16, 72, 128, 192, 257, 1024):
        np.save(x, np.ones((1, cols), np.float32))
        project.tool("run", project.package, "scale", "--in", f"x={x}", "--out", f"y={y}")
        assert np.load(y)[0, 0] == np.float32(1 / math.sqrt(cols))


def test_a_rule_that_a_dimensions_default_breaks_leaves_the_general_kernels(project):
    project.replace(project.manifest, "[dims]\n", "[dims]\nspan = { default = 0 }\n")
    text = project.manifest.read_text()
    project.manifest.write_text(re.sub("tests = .*", 'requires = ["span > 0"]', text))
    project.table.unlink()
    project.build()
    words = ["select", project.package, "--target=gfx942", "scale", "rows=7 cols=3 span=1"]
    assert project.tool.json(*words)["match"] == "general"
