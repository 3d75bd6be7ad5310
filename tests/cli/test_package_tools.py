"""subset, merge and diff. None of them may need a compiler, so they run with an empty PATH."""

import functools

import pytest

HEADER = "rows,cols,sign,cus,variant,lanes,source,us,device,digest\n"
STAGED = "4,2048,plus,304,staged,64,model,,,\n"
MINUS = "100,512,minus,304,any,128,model,,,\n"
FEW_CUS = "100,512,plus,80,wide,512,model,,,\n"
WIDE = "100,512,plus,304,wide,256,reported,3.5,A test device,\n"
RETUNED = "100,512,plus,304,any,128,model,,,\n"


@pytest.fixture
def bare(tool):
    return functools.partial(tool, env={"PATH": ""})


@pytest.fixture
def build_rows(project):
    def build(name, *rows, targets=("gfx942",)):
        project.table.write_text(HEADER + "".join(rows))
        project.build(targets=targets)
        return project.package.rename(project.folder / name)

    return build


def changes(tool, before, after):
    found = tool.json("diff", before, after)["changes"]
    return {(c["kind"], c["change"], c["name"]): (c["before"], c["after"]) for c in found}


def config_for(tool, package, problem, *flags):
    selected = tool.json("select", package, "--target", "gfx942", "scale", *problem.split(), *flags)
    return selected["config"], selected["match"]


def test_targets_built_apart_merge_into_the_bytes_of_one_build(bare, project, scale_pkg, tmp_path):
    shards = []
    for target in ("sim-gfx942", "gfx1100", "gfx942"):
        project.build(targets=[target])
        shards.append(project.package.rename(tmp_path / f"{target}.pkg"))
        bare("subset", scale_pkg, "--target", target, "-o", tmp_path / "cut.pkg")
        assert (tmp_path / "cut.pkg").read_bytes() == shards[-1].read_bytes()
    bare("merge", *shards, "-o", tmp_path / "all.pkg")
    assert (tmp_path / "all.pkg").read_bytes() == scale_pkg.read_bytes()


def test_a_stock_package_survives_being_taken_apart(tool, bare, kernels_pkg, tmp_path):
    target = tool.json("info", kernels_pkg)["targets"][0]
    whole, joined = tmp_path / "whole.pkg", tmp_path / "joined.pkg"
    bare("subset", kernels_pkg, "--target", target, "-o", whole)
    ops = tool.json("info", whole)["ops"]
    for op in ops:
        bare("subset", whole, "--op", op, "-o", tmp_path / op)
        assert tool.json("info", tmp_path / op)["ops"] == [op]
    # With the whole among them, every section is joined row by row and compressed again.
    bare("merge", *(tmp_path / op for op in ops), whole, "-o", joined)
    assert joined.read_bytes() == whole.read_bytes()


def test_rows_built_apart_merge_into_the_bytes_of_one_build(bare, build_rows):
    whole = build_rows("whole.pkg", STAGED, MINUS, FEW_CUS, WIDE)
    first, second = build_rows("1.pkg", STAGED, FEW_CUS), build_rows("2.pkg", STAGED, MINUS, WIDE)
    bare("merge", first, second, "-o", first.with_name("12.pkg"))
    bare("merge", second, first, "-o", first.with_name("21.pkg"))
    bare("diff", "--check", first.with_name("12.pkg"), first.with_name("21.pkg"))
    assert first.with_name("12.pkg").read_bytes() == whole.read_bytes()


def test_merged_simulator_rows_run(tool, bare, build_rows, references):
    shards = [
        build_rows(f"{i}.pkg", row, targets=["sim-gfx942"]) for i, row in enumerate([STAGED, MINUS])
    ]
    merged = shards[0].with_name("merged.pkg")
    bare("merge", *shards, "-o", merged)
    tool("verify", merged)
    assert tool.json("info", merged)["sections"][0]["rows"] == 2
    tool("test", merged, "--device", "sim:gfx942", *references)


def test_a_conflicting_row_is_named_and_may_be_overridden(tool, bare, build_rows, tmp_path):
    old, new = build_rows("old.pkg", STAGED, WIDE), build_rows("new.pkg", RETUNED)
    out = tmp_path / "out.pkg"
    message = bare("merge", old, new, "-o", out, status=1).stderr
    for phrase in ("rows=100 cols=512 sign=plus cus=304", "scale.wide.l256", "scale.any.l128"):
        assert phrase in message
    assert not out.exists()
    bare("merge", old, new, "--override", "-o", out)
    assert config_for(tool, out, "rows=100 cols=512") == ("scale.any.l128", "exact")
    assert config_for(tool, out, "rows=4 cols=2048") == ("scale.staged.l64", "exact")
    bare("merge", new, old, "--override", "-o", out)
    assert "scale_apply_l128_sound" not in tool("list", out).stdout


def test_kernels_from_other_templates_are_never_mixed(tool, bare, project, build_rows, tmp_path):
    old, out = build_rows("old.pkg", STAGED), tmp_path / "out.pkg"
    project.replace(project.template, "factor * load_shared", "factor * factor * load_shared")
    new = build_rows("new.pkg", WIDE)
    assert "scale_apply_l256_sound differs" in bare("merge", old, new, "-o", out, status=1).stderr
    assert "the later alone" in bare("merge", old, new, "--override", "-o", out).stderr
    assert out.read_bytes() == new.read_bytes()
    assert "digest=" in changes(tool, old, new)["kernel", "changed", "scale_apply_l64_sound"][1]


def test_a_subset_by_shapes_selects_as_the_whole_did(tool, bare, scale_pkg, tmp_path):
    shapes, out = tmp_path / "shapes.txt", tmp_path / "out.pkg"
    shapes.write_text("scale rows=101 cols=1024\n")
    bare("subset", scale_pkg, "--target", "gfx942", "--shapes", shapes, "-o", out)
    tool("verify", out)
    for cus in (80, 304):
        kept = config_for(tool, out, "rows=101 cols=1024", "--cus", cus)
        assert kept == config_for(tool, scale_pkg, "rows=101 cols=1024", "--cus", cus)
        assert kept[1] == "nearest"
    assert config_for(tool, out, "rows=4 cols=2048") == ("scale.any.l64", "general")
    assert "scale_apply_l128_sound" not in tool("list", out).stdout


@pytest.mark.parametrize(
    ("text", "phrase"), [("scale rows=1 colz=2\n", "colz"), ("shear rows=1\n", "shear")]
)
def test_bad_shapes_are_refused(bare, scale_pkg, tmp_path, text, phrase):
    shapes = tmp_path / "shapes.txt"
    shapes.write_text(text)
    message = bare("subset", scale_pkg, "--shapes", shapes, "-o", tmp_path / "o", status=1).stderr
    assert phrase in message
    assert "shapes.txt" in message
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize("command", ["subset", "merge"])
def test_damage_is_not_passed_on(bare, scale_pkg, tmp_path, command):
    contents = bytearray(scale_pkg.read_bytes())
    contents[-200] ^= 0x10
    (tmp_path / "bad.pkg").write_bytes(contents)
    assert "damaged" in bare(command, tmp_path / "bad.pkg", "-o", tmp_path / "o", status=1).stderr


def test_diff_names_rows_kernels_and_sections(tool, build_rows):
    old = build_rows("old.pkg", FEW_CUS, WIDE)
    new = build_rows("new.pkg", RETUNED, STAGED, targets=["gfx942", "gfx1100"])
    found = changes(tool, old, new)
    assert found["row", "changed", "rows=100 cols=512 sign=plus cus=304"] == (
        "config=scale.wide.l256 source=reported",
        "config=scale.any.l128 source=model",
    )
    assert set(found) == {
        ("section", "added", ""),
        ("section", "changed", ""),
        ("row", "changed", "rows=100 cols=512 sign=plus cus=304"),
        ("row", "removed", "rows=100 cols=512 sign=plus cus=80"),
        ("row", "added", "rows=4 cols=2048 sign=plus cus=304"),
        ("kernel", "removed", "scale_apply_l512_sound"),
        ("kernel", "added", "scale_apply_l128_sound"),
    }
    assert "registers=" in found["kernel", "added", "scale_apply_l128_sound"][1]
    tool("diff", "--check", old, new, status=1)
    assert tool.json("diff", "--check", old, old)["changes"] == []
