"""Tables and manifests: what is read, and what is refused with its file, line and reason."""

import re

import pytest

HEADER = "rows,cols,sign,cus,variant,lanes,source,us,device,digest\n"


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("1,300,plus,304,wide,256,model,,,", "lanes=256 does not divide cols=300"),
        ("1,2048,plus,304,wide,2048,model,,,", "2048 threads, and the limit is 1024"),
        ("1,64,plus,304,any,96,model,,,", "lanes=96 is not one of 64, 128"),
        ("1,64,plus,304,tall,64,model,,,", "no variant tall on gfx942"),
        ("1,64,up,304,any,64,model,,,", "sign=up is not one of plus, minus"),
        (",64,plus,304,any,64,model,,,", "rows is not given"),
        ("1,64,plus,304,,64,model,,,", "sets lanes but names no variant"),
        ("1,64,plus,304,any,64,measured,,,", "a measured row needs its us and device"),
        ("1,64,plus,304,any,64,model,5,,", "a model row has no time"),
        ("1,64,plus,304,any,64,model,,,,,9", "12 cells, but the header has 10"),
        ("7,64,,,any,128,,,,", "line 2 already has the key rows=7 cols=64 sign=plus cus=304"),
    ],
)
def test_a_row_that_cannot_be_right_is_refused(project, row, reason):
    project.table.write_text(f"{HEADER}7,64,plus,304,any,64,model,,,\n\n{row}\n")
    assert re.search(rf"gfx942\.csv:4: .*{re.escape(reason)}", project.plan_error())
    assert not (project.work / "gfx942/plan.json").exists()


def test_an_unknown_parameter_is_refused(project):
    project.table.write_text(
        "rows,cols,variant,lanes,habit,warps\n1,64,any,64,hangs,\n2,64,any,64,,4\n"
    )
    first, second = project.plan_error().splitlines()
    assert "gfx942.csv:3: unknown parameter warps=4" in first
    assert "gfx942.csv:2: unknown parameter habit=hangs: variant any has lanes" in second


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (
            "16,2112,7168,split_k,16,64,256,1,4,1,29",
            r"split_k=29 is more than the 28 K steps",
        ),
        ("64,3072,4096,tiled,128,256,2048,2,2,2,", r"needs \d+ bytes of LDS.*gfx950 has 163840"),
        ("64,3072,1000,,,,,,,,", "k=1000 is not a multiple of 32"),
    ],
)
def test_stock_ops_refuse_impossible_rows(tool, tmp_path, row, reason):
    table = tmp_path / "gemm_mxfp4/gfx950.csv"
    table.parent.mkdir()
    table.write_text(
        f"m,n,k,variant,block_m,block_n,block_k,waves_m,waves_n,stages,split_k\n{row}\n"
    )
    message = tool.error(
        "plan", "--db", tmp_path, "--target=gfx950", "--op=gemm_mxfp4", "-o", tmp_path / "work"
    )
    assert re.search(rf"gfx950\.csv:2: .*{reason}", message)


SAVED_FORMS = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "european": lambda text: ("sep=;\n" + text.replace(",", ";").replace("3.5", "3,5")).encode(),
    "titled and gappy": lambda text: (
        "Our shapes, v2\n\n" + text.replace("\n", ",,\n,,,\n")
    ).encode(),
    "shouted and spaced": lambda text: text.upper().replace(",", " , ").encode(),
    "floats": lambda text: text.replace("512,", "512.0,").encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_as_people_save_it_plans_like_the_clean_one(project, form):
    def index():
        project.tool("plan", *project.sources, "--target=gfx942", "-o", project.work)
        return (project.work / "gfx942/scale.index").read_bytes()

    clean = index()
    project.table.write_bytes(SAVED_FORMS[form](project.table.read_text()))
    assert index() == clean


def test_a_manifest_may_have_a_comment_in_a_windows_code_page(project):
    project.manifest.write_bytes(b"# M\xfcller\n" + project.manifest.read_bytes())
    assert project.tool.json("db", "check", *project.sources)["rows"] == 4


def test_a_wanted_shape_is_filled_by_the_model_and_others_still_run(tool, tmp_path):
    table = tmp_path / "gemm/gfx942.csv"
    table.parent.mkdir()
    table.write_text("m,n,k,dtype\n8,128,2880,bf16\n8,128,2880,fp16\n")
    package = tmp_path / "small.pkg"
    tool("build", "--db", tmp_path, "--op=gemm", "--target=sim-gfx942", "-o", package)

    def select(problem):
        return tool.json("select", package, "--target=sim-gfx942", "gemm", problem)

    chosen = [select(f"m=8 n=128 k=2880 dtype={dtype}") for dtype in ("bf16", "fp16")]
    assert [(c["match"], c["source"]) for c in chosen] == [("exact", "model")] * 2
    assert "bf16" in chosen[0]["kernel"] and "fp16" in chosen[1]["kernel"]
    assert select("m=300 n=70 k=9")["match"] == "general"
    assert tool.json("test", package, "gemm", "m=300 n=70 k=9")["passed"] == 2


def test_a_baked_dimension_is_required_of_later_problems(project):
    project.replace(project.manifest, '["lanes", "habit"]', '["lanes", "habit", "fixed_cols"]')
    text = project.manifest.read_text().replace(
        "let = { ", 'let = { fixed_cols = "lanes == 512 ? cols : 0", '
    )
    project.manifest.write_text(text)
    project.build()

    def select(cols):
        return project.tool.json(
            "select",
            project.package,
            "--target=gfx942",
            "--cus=80",
            "scale",
            f"rows=100 cols={cols}",
            "--explain",
        )

    assert select(512)["kernel"] == "scale_apply_l512_sound_fc512"
    assert (
        select(1024)["considered"][0]["outcome"]
        == "it is built for fixed_cols=512, not fixed_cols=1024"
    )


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("format = 1", "format = 2", r":2: manifest format 2 is newer"),
        ("threads =", "thread =", r":\d+: unknown key thread "),
        ('"4 * lanes"', '"4 * lane"', r":\d+: the name lane means nothing here"),
        ('"4 * lanes"', '"4 * rows"', r":\d+: the name rows means nothing here"),
        ('x = "const f32*"', 'x = "f32*"', "tensor x is an input"),
        ('"scale::Apply"', '"Apply; int x"', "use only letters"),
        ('"scale/apply.h"', '"../../etc/passwd"', "must be relative"),
        ('["plus", "minus"]', '["plus", "a\\"); b"]', "is not a name"),
        ('kernel = "apply"', 'kernel = "aply"', "there is no kernel aply"),
        ('variant = "any"', 'variant = "staged"', r"no \[\[general\]\] entry takes every problem"),
        ("[dims]", "[dims", r":7: "),
        ("[dims]", "[dims]é", r":7: "),
    ],
)
def test_a_bad_manifest_is_refused(project, old, new, reason):
    project.replace(project.manifest, old, new)
    assert re.search(rf"op\.toml.*{reason}", project.plan_error())


def test_extends_joins_lists_and_tables_where_like_replaces_them(project):
    base = """
[bases.careful]
requires = [{ that = "cols != 64", otherwise = "the base refuses 64" }]
parameters = { spare = [7] }

[variants.joined]
extends = ["careful", "any"]
requires = [{ that = "cols != 128", otherwise = "the variant refuses 128" }]
parameters = { lanes = [256] }

[variants.replaced]
like = "joined"
requires = []
"""
    project.manifest.write_text(project.manifest.read_text() + base)
    rows = ["1,64,joined,256,7", "1,128,joined,256,7", "1,9,joined,64,7", "2,64,replaced,256,7"]
    project.table.write_text("\n".join(["rows,cols,variant,lanes,spare", *rows]))
    reasons = [line.split(": ", 1)[1] for line in project.plan_error().splitlines()]
    assert reasons == [
        "the base refuses 64",
        "the variant refuses 128",
        "lanes=64 is not one of 256",
    ]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("[variants.any]", '[variants.any]\nextends = "nothing"', "neither a base nor an entry"),
        ("format = 1", 'format = 1\nbases_from = "common/none.toml"', "no templates folder has"),
        (
            "[dims]",
            '[paths]\ngfx1 = "MFMA"\n[dims]',
            "gfx1 is not a target, a family or a capability",
        ),
        ("[variants.any]", '[variants.any]\nneeds = ["tiles"]', "this needs the name tiles"),
    ],
)
def test_a_name_that_leads_nowhere_is_refused(project, old, new, reason):
    project.replace(project.manifest, old, new)
    assert reason in project.plan_error()
