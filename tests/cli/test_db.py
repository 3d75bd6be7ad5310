"""`db query`, `db check` and `db fill`, and --max-kernels."""

import csv
import io
import re

import pytest

GEMM_TABLE = """m,n,k,dtype,variant,source,us,device
1,1000,2000,bf16,tiled,measured,4,A GPU
64,1000,2000,fp16,tiled,reported,8,A GPU
65,1000,2000,bf16,,,,
"""


class TestQuery:
    @pytest.fixture
    def query(self, tool, tmp_path):
        tables = {
            "gemm/gfx942": GEMM_TABLE,
            "gemm/gfx950": "m,n,k\n2,64,64\n",
            "gemm_mxfp4/gfx942": "m,n,k\n3,64,64\n",
        }
        for name, text in tables.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / f"{name}.csv").write_text(text)
        return ["db", "query", "--db", tmp_path]

    @pytest.mark.parametrize(
        ("filters", "found"),
        [
            ([], [1, 64, 65, 2, 3]),
            (["m=1..64", "--op=gemm"], [1, 64, 2]),
            (["m=64..", "dtype=bf16"], [65]),
            (["m=..1,3"], [1, 3]),
            (["--target=gfx950"], [2]),
            (["gemm_mxfp4"], [3]),
            (["--source=measured,reported"], [1, 64]),
            (["us=5..9"], [64]),
            (["m=7"], []),
        ],
    )
    def test_filters(self, tool, query, filters, found):
        assert [row["m"] for row in tool.json(*query, *filters)] == found

    def test_rates_follow_from_the_time_in_every_format(self, tool, query):
        (row,) = tool.json(*query, "m=64")
        assert row["tflops"] == pytest.approx(2 * 64 * 1000 * 2000 / 8e6)
        assert row["gbps"] == pytest.approx(2 * (64 * 3000 + 1000 * 2000) / 8e3)
        (line,) = csv.DictReader(io.StringIO(tool(*query, "m=64", "--format=csv").stdout))
        assert (float(line["tflops"]), float(line["gbps"])) == (row["tflops"], row["gbps"])
        assert line["gbps"] in tool(*query, "m=64").stdout
        assert tool.json(*query, "m=65")[0]["tflops"] is None

    @pytest.mark.parametrize(
        ("word", "reason"),
        [
            ("m=64..1", "not a range"),
            ("tokens=1", "no column tokens"),
            ("m", "not a filter"),
            ("--source=guessed", "measured, reported or model"),
        ],
    )
    def test_a_bad_filter_is_refused(self, tool, query, word, reason):
        assert reason in tool.error(*query, word, status=2)


def check(project, *words, **options):
    where = ["--work-dir", project.work]
    return project.tool.json("db", "check", *project.sources, *where, *words, **options)


def lines_of(messages):
    return [int(re.search(r"\.csv:(\d+): ", message)[1]) for message in messages]


class TestCheck:
    def test_one_run_finds_every_fault_with_its_line(self, project):
        assert check(project)["faults"] == []
        project.table.write_text(
            "rows,cols,sign,variant,lanes,source\n"
            "1,300,plus,wide,256,\n"
            "2,64,plus,any,64,\n"
            "2,64,plus,any,128,\n"
            "\n"
            "3,64,plus.,any,64,\n"
            "4,64,plus,any,64,measured\n"
        )
        project.table.with_name("mi300.csv").write_text("rows,cols\n")
        stray, *faults = check(project, status=1)["faults"][::-1]
        assert "mi300.csv" in stray
        assert lines_of(faults[::-1]) == [2, 4, 6, 7]
        assert "sign=plus. is not one of plus, minus" in faults[1]

    def test_a_timing_that_cannot_be_checked_is_not_called_fresh(self, tool, tmp_path):
        (tmp_path / "gemm").mkdir()
        (tmp_path / "gemm/gfx942.csv").write_text(GEMM_TABLE)
        words = ["db", "check", "--db", tmp_path, "--clang=none", "--work-dir", tmp_path / "work"]
        assert "0 stale timings, 1 timing not checked" in tool(*words).stdout
        assert tool.json(*words, "--strict", status=1)["unchecked_timings"] == 1

    def test_the_stock_tables_are_named_when_they_stand_in(self, tool, tmp_path):
        words = ["db", "check", "--op=act_mul", "--target=gfx942", "--no-compile"]
        assert "the stock tables in" in tool(*words, cwd=tmp_path).stderr
        (tmp_path / "tuning_db").symlink_to("unmounted")
        assert "which is not there" in tool.error(*words, cwd=tmp_path)

    def test_a_renamed_variant_is_a_fault(self, project):
        project.replace(project.manifest, "[variants.staged]", "[variants.cleared]")
        (fault,) = check(project, status=1)["faults"]
        assert "gfx942.csv:2: " in fault and "no variant staged" in fault

    def test_a_timing_is_stale_only_when_its_kernels_code_changes(
        self, project, stand_in, references
    ):
        project.table.write_text("rows,cols\n2,64\n2,256\n")
        where = ["--work-dir", project.work]
        project.tool("tune", *project.sources, *where, *references, env=stand_in)
        project.replace(project.template, "// Each thread", "// Every thread")
        assert check(project, "--strict")["stale"] == []

        project.replace(project.template, "^ 1;", "^ (Config::threads == 256 ? 2 : 1);")
        (stale,) = check(project)["stale"]
        assert lines_of([stale]) == [3] and "scale_apply_l256_sound has changed" in stale
        check(project, "--strict", status=1)
        assert check(project, "--strict", "--no-compile")["stale"] == []

        again = project.tool.json("tune", *project.sources, *where, *references, env=stand_in)
        assert (again["measured"], again["already_up_to_date"]) == (1, 1)
        assert check(project, "--strict")["stale"] == []

        project.replace(
            project.template,
            "  struct Shared",
            "static_assert(Config::threads != 128);\nstruct Shared",
        )
        assert "scale_apply_l128_sound no longer compiles" in check(project)["stale"][0]


class TestChoice:
    SPILLING = """
    if constexpr (Config::lanes == LANES) {
      f32 held[600];
      PYHIP_UNROLL
      for (f32& value : held) asm volatile("v_mov_b32 %0, 0" : "=v"(value));
      PYHIP_UNROLL
      for (f32& value : held) asm volatile("" : : "v"(value));
    }
    const f32 factor"""

    @staticmethod
    def chosen(project, *words):
        project.table.write_text("rows,cols\n300,512\n")
        where = ["--target=gfx942", "--work-dir", project.work]
        project.tool("db", "fill", *project.sources, *where, *words)
        row = next(csv.DictReader(io.StringIO(project.table.read_text())))
        return row["variant"], row["lanes"]

    def test_fill_passes_over_a_kernel_that_spills(self, project):
        _, lanes = best = self.chosen(project)
        spilling = self.SPILLING.replace("LANES", lanes)
        project.replace(project.template, "const f32 factor", spilling)
        assert self.chosen(project, "--no-compile") == best
        assert self.chosen(project)[1] != lanes

    def test_a_preference_about_the_problem_outweighs_those_about_parameters(self, project):
        unmet = {"any": '"rows < 9"', "wide": '"lanes < 8", "lanes < 9"', "staged": '"0"'}
        for name, preferences in unmet.items():
            head = f"[variants.{name}]\n"
            project.replace(project.manifest, head, f"{head}prefers = [{preferences}]\n")
        assert self.chosen(project, "--no-compile")[0] == "wide"


class TestKernelBudget:
    SHAPES = "m,n,k\n" + "".join(
        f"{m},{n},4096\n" for m in (1, 16, 96, 640, 2560) for n in (128, 2560)
    )

    @pytest.fixture
    def table(self, tmp_path):
        table = tmp_path / "gemm/gfx942.csv"
        table.parent.mkdir()
        table.write_text(self.SHAPES)
        return table

    @staticmethod
    def fill(tool, table, *words):
        """The kernels needed, and the predicted loss in percent."""
        summary = tool("db", "fill", "--no-compile", "--db", table.parents[1], *words).stdout
        found = re.search(r"(\d+) kernels for 10 rows; predicted loss ([\d.]+)%", summary)
        return int(found[1]), float(found[2])

    def test_fill_names_a_variant_for_every_row_once(self, tool, table):
        assert self.fill(tool, table)[1] == 0
        filled = table.read_text()
        rows = list(csv.DictReader(io.StringIO(filled)))
        assert len(rows) == 10 and all(r["variant"] and r["source"] == "model" for r in rows)
        tool("db", "check", "--db", table.parents[1])
        assert "already" in tool("db", "fill", "--db", table.parents[1]).stdout
        assert table.read_text() == filled

    def test_fill_trades_speed_for_fewer_kernels(self, tool, table):
        message = tool.error("db", "fill", "--db", table.parents[1], "--max-kernels=1")
        fewest = int(re.search(r"needs (\d+) kernels for its general entries", message)[1])
        assert table.read_text() == self.SHAPES
        kernels, loss = self.fill(tool, table, f"--max-kernels={fewest}")
        assert kernels == fewest and loss > 0
        table.write_text(self.SHAPES)
        more, smaller_loss = self.fill(tool, table, f"--max-kernels={fewest + 2}")
        assert fewest < more <= fewest + 2 and smaller_loss < loss

    def test_fill_reports_every_fault_and_writes_nothing(self, project):
        text = "rows,cols,variant,lanes\n1,64,,\n2,300,wide,256\n3,64,tall,64\n"
        project.table.write_text(text)
        assert lines_of(project.tool.error("db", "fill", *project.sources).splitlines()) == [3, 4]
        assert project.table.read_text() == text

    def test_build_keeps_every_row_exact_and_leaves_the_table_alone(self, project):
        before = project.table.read_text()
        output = project.build("--max-kernels=3").stdout
        assert re.search(r"4 kernels cut to [23] kernels for 4 rows; predicted loss", output)
        assert len(project.tool.json("list", project.package)) <= 3
        assert project.table.read_text() == before
        for row in csv.DictReader(io.StringIO(before)):
            problem = [f"{name}={row[name]}" for name in ("rows", "cols", "sign")]
            where = ["--target=gfx942", "--cus", row["cus"]]
            chosen = project.tool.json("select", project.package, *where, "scale", *problem)
            assert chosen["match"] == "exact"
