"""`tune`, through the stand-in HIP. By its clock, 256 lanes take 10 us, 128 take 20, other sound
kernels 30, and every unsound one 1."""

import csv
import json
import os
import re
import signal
import subprocess
import time

import pytest


class Tuning:
    def __init__(self, project, stand_in, references):
        self.project = project
        self.env = stand_in
        self.words = ["tune", *project.sources, "--work-dir", project.work, *references]

    def want(self, *rows):
        self.project.table.write_text("\n".join(["rows,cols,calls", *rows]))

    def __call__(self, *words, launch_us=0, **options):
        env = {**self.env, "STAND_IN_LAUNCH_US": launch_us}
        return self.project.tool.json(*self.words, *words, env=env, **options)

    def start(self, *words, launch_us=0):
        env = {**os.environ, **self.env, "STAND_IN_LAUNCH_US": str(launch_us)}
        command = [self.project.tool.path, *self.words, *words, "--format=json"]
        return subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def rows(self):
        with self.project.table.open() as file:
            return list(csv.DictReader(file))

    def journal(self):
        with (self.project.work / "candidates.csv").open() as file:
            return list(csv.DictReader(file))


@pytest.fixture
def tune(project, stand_in, references):
    return Tuning(project, stand_in, references)


def keep_habits(project, *habits):
    text = re.sub(r"habit = \[.*?\]", f"habit = {json.dumps(habits)}", project.manifest.read_text())
    project.manifest.write_text(text)


def overrate_the_cost_of_sound_kernels(project, ns):
    text = project.manifest.read_text().replace("work = {", f"work = {{ overhead_ns = {ns},")
    project.manifest.write_text(text)


def test_the_winner_replaces_the_row_and_is_not_measured_twice(tune, project):
    project.table.write_text("rows,cols,cus,variant,lanes,note\n3,512,304,any,64,mine\n5,64,80,,,")
    assert tune()["measured"] == 2
    columns = ("rows", "cus", "lanes", "source", "us", "device", "note")
    assert [tuple(row[c] for c in columns) for row in tune.rows()] == [
        ("3", "304", "256", "measured", "10", "Stand-in GPU", "mine"),
        ("5", "80", "", "model", "", "", ""),
        ("5", "304", "128", "measured", "20", "Stand-in GPU", ""),
    ]
    before = project.table.read_text()
    assert (tune()["already_up_to_date"], project.table.read_text()) == (2, before)
    assert tune("--retune")["measured"] == 2

    project.build()
    chosen = project.tool.json(
        "select", project.package, "--target=gfx942", "scale", "rows=3 cols=512"
    )
    assert (chosen["kernel"], chosen["source"]) == ("scale_apply_l256_sound", "measured")


def test_the_fastest_candidates_are_broken_and_none_wins(tune):
    tune.want()
    (result,) = tune("scale", "rows=40 cols=1000", "--timeout=2")["results"]
    assert (result["config"], result["us"], result["rejected"]) == ("scale.any.l128", 20, 6)
    rejected = {r["config"].split(".")[-1]: r for r in tune.journal() if r["outcome"] != "passed"}
    assert {habit: row["outcome"] for habit, row in rejected.items()} == {
        "skips_tail": "wrong",
        "spoils_a_row": "wrong",
        "overruns": "wrong",
        "crashes": "faulted",
        "hangs": "hung",
        "is_broken": "faulted",
    }
    assert rejected["is_broken"]["detail"] == "it does not compile"
    assert [row["variant"] for row in tune.rows()] == ["any"]


def test_a_lucky_heat_does_not_keep_the_fastest_out_of_the_final(tune, project):
    tune.want()
    tune("scale", "rows=3 cols=512")
    journal = project.work / "candidates.csv"
    lucky, heats = re.subn(r"(\.l128,.*),20\.000,", r"\1,2.000,", journal.read_text())
    assert heats == 1
    journal.write_text(lucky)
    tune.want()
    (result,) = tune("scale", "rows=3 cols=512")["results"]
    assert (result["config"], result["us"]) == ("scale.wide.l256", 10)


def test_a_long_hang_does_not_use_up_the_time_of_the_candidates_after_it(tune, project):
    keep_habits(project, "hangs")
    overrate_the_cost_of_sound_kernels(project, 1000)
    project.table.write_text("rows,cols,variant,lanes\n4,1000,any,64\n")
    (result,) = tune("--timeout=7.1")["results"]
    assert [row["outcome"] for row in tune.journal()[:3]] == ["passed", "hung", "passed"]
    assert result["us"] == 20


def test_the_general_entry_stands_in_when_every_favourite_is_broken(tune, project):
    keep_habits(project, "skips_tail")
    overrate_the_cost_of_sound_kernels(project, 1000000)
    tune.want("4,1000,")
    (result,) = tune()["results"]
    assert (result["config"], result["rejected"]) == ("scale.any.l64", 1)


def test_a_row_stays_as_it_was_when_no_candidate_passes(tune, project):
    project.manifest.write_text(project.manifest.read_text().replace("'sound'", "'skips_tail'"))
    tune.want("4,70,", "4,64,")
    report = tune(status=1)
    assert (report["measured"], report["failed"]) == (1, 1)
    assert [row["source"] for row in tune.rows()] == ["measured", "model"]


def test_the_most_called_shapes_come_first(tune):
    tune.want("1,64,5", "2,64,", "3,64,900", "4,64,20")
    assert [r["problem"].split()[0] for r in tune()["results"]] == [
        f"rows={rows}" for rows in (3, 4, 1, 2)
    ]


def slow_the_reference_of_128_values(tune, root, seconds):
    project = tune.project
    reference = project.folder / "scale.so"
    source = project.folder / "templates/scale/reference.cpp"
    wait = f"if (x_.size() == 128) sleep({seconds});"
    project.replace(source, "#include", "#include <unistd.h>\n#include")
    project.replace(source, "for (float& x", f"{wait}\nfor (float& x")
    include = root / "include"
    subprocess.check_call(
        ["c++", "-std=c++20", "-shared", "-fPIC", "-I", include, source, "-o", reference]
    )
    tune.words[-1] = reference


def test_a_slow_reference_does_not_use_up_the_time_of_the_candidates(tune, project, root):
    project.table.write_text("rows,cols,variant,lanes\n2,64,any,64\n")
    slow_the_reference_of_128_values(tune, root, seconds=8)
    (result,) = tune()["results"]
    assert result["tried"] > 1 and result["us"] < 30


def test_the_budget_covers_the_reference(tune, root):
    tune.want("1,64,9", "2,64,1")
    tune("scale", "rows=3 cols=64")  # builds the candidates
    slow_the_reference_of_128_values(tune, root, seconds=600)
    start = time.monotonic()
    report = tune("--budget=3s")
    assert time.monotonic() - start < 60
    assert report["left_for_lack_of_time"] >= 1 and report["failed"] == 0
    assert tune.rows()[1]["source"] == "model"


def test_a_killed_tuner_loses_nothing_and_wedges_nothing(tune, project):
    keep_habits(project, "hangs")
    project.table.write_text("rows,cols,variant,lanes,calls\n1,64,,,9\n2,1000,any,64,1\n")
    with tune.start("--timeout=600") as tuner:
        next(line for line in tuner.stderr if line.startswith("[1/2] scale"))
        while not any("cols=1000" in row["problem"] for row in tune.journal()):
            assert tuner.poll() is None
            time.sleep(0.02)
        tuner.send_signal(signal.SIGKILL)
    finished = tune.rows()[0]
    assert [row["source"] for row in tune.rows()] == ["measured", "model"]
    with (project.work / "candidates.csv").open("a") as journal:
        journal.write("Stand-in GPU (304 CUs),scale ro")

    report = tune("--timeout=1", timeout=120)
    assert (report["already_up_to_date"], report["measured"]) == (1, 1)
    assert tune.rows()[0] == finished
    tried = [(row["problem"], row["config"]) for row in tune.journal()]
    assert len(tried) == len(set(tried))


def test_two_tuners_on_one_table_share_the_work_and_lose_no_row(tune):
    tune.want(*(f"{rows},64," for rows in range(1, 9)))
    tuners = [tune.start(launch_us=20) for _ in range(2)]
    reports = [json.loads(tuner.communicate(timeout=300)[0]) for tuner in tuners]
    assert [tuner.returncode for tuner in tuners] == [0, 0]
    assert [row["source"] for row in tune.rows()] == ["measured"] * 8
    assert sum(report["measured"] for report in reports) == 8


def test_a_row_whose_variant_was_renamed_is_tuned_afresh(tune, project):
    project.table.write_text("rows,cols,variant,lanes\n1,64,old_name,64\n")
    tune()
    assert [(row["variant"], row["source"]) for row in tune.rows()] == [("any", "measured")]


def test_max_kernels_moves_rows_to_timed_runners_up(tune, project):
    tune.want("1,64,", "1,256,")
    before = project.table.read_text()
    assert "raise --max-kernels" in project.tool.error(*tune.words, "--max-kernels=1", env=tune.env)
    assert project.table.read_text() == before
    notes = project.tool(*tune.words, "--max-kernels=2", env=tune.env).stderr
    assert "2 kernels for 2 rows" in notes and "33.3% at worst" in notes
    assert [(r["lanes"], r["source"], r["us"]) for r in tune.rows()] == [
        ("64", "measured", "30"),
        ("256", "measured", "10"),
    ]


@pytest.mark.parametrize(
    ("words", "status", "reason"),
    [
        (["--device=sim:gfx942"], 1, "the simulator yields no timings"),
        (["--budget=soon"], 2, "not a time such as 90s"),
        (["--target=gfx950"], 2, "is gfx942, not gfx950"),
        (["scale", "rows=4 cols=64 ldx=1024"], 2, "ldx is not part of a table's key"),
        (["scale", "rows=0 cols=64"], 1, "nothing to time"),
        (["gemm"], 1, "no rows for gfx942 to tune"),
    ],
)
def test_a_refusal_leaves_the_table_alone(tune, project, words, status, reason):
    before = project.table.read_text()
    assert reason in project.tool.error(*tune.words, *words, env=tune.env, status=status)
    assert project.table.read_text() == before


def test_a_logged_view_is_tuned_by_its_shape(tune, project):
    log = project.folder / "calls.log"
    log.write_text("scale rows=8 cols=64 ldx=1024 ldy=1024 target=gfx942\n")
    tune.want()
    project.tool("db", "import", log, *project.sources)
    assert [r["problem"] for r in tune()["results"]] == ["rows=8 cols=64 sign=plus"]


@pytest.fixture
def candidates(tool, tmp_path):
    """Lists what tune would try for a stock op, with the tables in tmp_path."""
    return lambda target, *words: tool.json(
        "tune", "--db", tmp_path, "--dry-run", "--target", target, *words
    )


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "sm_90a"])
def test_the_default_search_includes_split_k(candidates, target):
    listed = candidates(target, "gemm", "m=1 n=128 k=2880")
    splits = [re.search(r"\.sk(\d+)", candidate["config"]) for candidate in listed]
    assert any(split and int(split[1]) > 1 for split in splits)


def test_the_cost_model_prunes_the_search(candidates):
    words = ["gfx942", "gemm", "m=64 n=4096 k=4096"]
    few, everything = candidates(*words, "--candidates=4"), candidates(*words, "--exhaustive")
    assert 4 <= len(few) <= 5 < len(everything)
    assert min(everything, key=lambda candidate: candidate["predicted_us"]) in few


def test_the_search_has_short_tiles_for_an_m_just_past_a_tile(candidates):
    configs = [c["config"] for c in candidates("sm_90a", "gemm", "m=130 n=2432 k=1472")]
    assert any("persistent.bm64.bn64" in config for config in configs)


@pytest.mark.parametrize(
    ("op", "problem", "winner"),
    [
        ("gemm", "m=567 n=640 k=11328", "wgmma_swapped.bm128.bn128.bk64.s4.sk4"),
        ("gemm", "m=52 n=2560 k=1216", "wgmma_persistent.bm64.bn48.bk128.s7.cm1.cn1"),
        ("gemm_mxfp4", "m=16 n=2112 k=7168", "wgmma_prepared.bm16.bn64.bk128.s8.sk7"),
        ("gemm_mxfp4", "m=16 n=3072 k=1536", "wgmma_fused.bm16.bn64.s4.sk4.q4"),
    ],
)
def test_the_default_search_holds_what_won_on_an_h100(candidates, op, problem, winner):
    configs = [candidate["config"] for candidate in candidates("sm_90a", op, problem)]
    assert f"{op}.{winner}" in configs
    assert all(".wgmma_" in config for config in configs[:-1])  # the last may be a general entry


@pytest.mark.parametrize(("split_k", "clusters"), [(3, 39), (4, 30), (6, 17), (7, 15), (8, 15)])
def test_the_model_knows_how_many_clusters_an_h100_holds(candidates, split_k, clusters):
    def predicted_us(tiles):
        config = f"gemm_mxfp4.wgmma_fused.bm16.bn64.s8.sk{split_k}.q8"
        listed = candidates("sm_90a", "gemm_mxfp4", f"m=16 n={64 * tiles} k=4096", "--exhaustive")
        return next(c["predicted_us"] for c in listed if c["config"] == config)

    fewer, full, over = (predicted_us(tiles) for tiles in (clusters - 1, clusters, clusters + 1))
    assert full < 1.1 * fewer
    assert over > 1.5 * full


def test_a_kernel_that_leaves_room_for_fewer_waves_is_predicted_slower(tune, project):
    def staged_us():
        listed = tune("--dry-run", "--exhaustive", "--target=gfx942", "scale", "rows=9728 cols=8")
        return next(c["predicted_us"] for c in listed if c["variant"] == "staged")

    tune.want()
    roomy = staged_us()
    text = project.manifest.read_text().replace("work = {", "work = { waves_per_cu = 1,")
    project.manifest.write_text(text)
    assert staged_us() > 3 * roomy


def test_a_listed_candidate_can_be_written_as_a_row(candidates, tmp_path):
    words = ["gfx942", "softmax", "rows=9 cols=64"]
    last = candidates(*words)[-1]
    row = dict(word.split("=") for word in f"{last['problem']} {last['parameters']}".split())
    row["variant"] = last["variant"]
    (tmp_path / "softmax").mkdir()
    (tmp_path / "softmax/gfx942.csv").write_text(f"{','.join(row)}\n{','.join(row.values())}\n")
    assert candidates(*words)[0]["config"] == last["config"]
