"""A table's file: no line of it is lost, whatever it holds and whoever else writes to it."""

import fcntl
import os
import resource
import subprocess
import time
from pathlib import Path

import pytest


class Tables:
    def __init__(self, tool, folder):
        self.tool = tool
        self.folder = folder
        self.db = folder / "db"
        self.table = self.db / "gemm/gfx942.csv"
        self.table.parent.mkdir(parents=True)

    def write(self, contents):
        self.table.write_bytes(contents if isinstance(contents, bytes) else contents.encode())

    def importing(self, *ms, targets="gfx942", db=None):
        shapes = self.folder / f"shapes{ms[0]}.csv"
        shapes.write_text("M,N,K\n" + "".join(f"{m},64,64\n" for m in ms))
        return ["db", "import", shapes, "--op=gemm", "--target", targets, "--db", db or self.db]

    def add(self, *ms, **where):
        return self.tool(*self.importing(*ms, **where))

    def column(self, name, *words):
        return [row[name] for row in self.tool.json("db", "query", "--db", self.db, *words)]

    def faults(self):
        return self.tool.json("db", "check", "--db", self.db, status=1)["faults"]

    def plan(self, *words, **options):
        where = ["--db", self.db, "--target=gfx942", "-o", self.folder / "work"]
        return self.tool("plan", *where, *words, **options)


@pytest.fixture
def tables(tool, tmp_path):
    return Tables(tool, tmp_path)


class TestLines:
    @pytest.mark.parametrize(
        "text",
        [
            "1,64,128\n2,64,128\n3,64,128\nm,n,k\n",
            "Our shapes\n1,64,128\n2,64,128\nm,n,k\n3,64,128\n",
            "note,m,n,k\nqkv,1,64,128\n#12 ticket,2,64,128\nTotal,3,64,128\n",
            'm,n,k,note\n1,64,128,"\n2,64,128,\n3,64,128,"\n',
            'm,n,k,note\n# remark, "keep these\n1,64,128\n2,64,128\n# until March"\n3,64,128\n',
            'm,n,k,note\n1,64,128,"two\nlines"\n2,64,128,5" disk\n3,64,128,"never closed\n',
            "m;n;k;;\n1;64;128;;\n;;;;\n2;64;128\nm;n;k;;\n3;64;128\nTotal;192;384\n",
            'note,m,n,k\n"two\nlines",1,64,128\n,2,64,128\n,3,64,128\nTotal,6,192,384\n',
            "# k m n\n128 1 64\n128  2\t64\n128 3 64\n",
            "| m | n | k |\n|---|---|---|\n| 1 | 64 | 128 |\n| 2 | 64 | 128 |\n| 3 | 64 | 128 |\n",
        ],
    )
    def test_every_row_is_read_and_every_line_outlives_a_rewrite(self, tables, text):
        tables.write(text)
        assert tables.column("m") == [1, 2, 3]
        tables.add(8)
        assert tables.column("m") == [1, 2, 3, 8]
        rest = tables.table.read_text()
        for line in text.splitlines():
            rest = rest[rest.index(line.rstrip(";|")) :]

    @pytest.mark.parametrize(
        ("text", "fault"),
        [
            ("1,64,many\nm,n,k\n2,64,128\n", ":1: gemm: k=many"),
            ("1;64;128\nm,n,k\n2,64,128\n", ":1: m=1;64;128"),
            ("note,m,n,k\n#qkv,1,64,128\n", ":2: #qkv could start a row or a remark"),
            ('m,n,k,note\n1,64,128,"from\n2,64,128,to"\n', ":2: a quote opens here"),
            ("1,64,128\n2,64,128\n", ":1: no line is a header"),
        ],
    )
    def test_a_line_that_might_be_a_row_is_a_fault(self, tables, text, fault):
        tables.write(text)
        assert fault in tables.faults()[0]
        assert fault in tables.tool.error(*tables.importing(8))
        assert tables.table.read_text() == text

    def test_remarks_stay_by_their_rows_and_a_disabled_row_still_fits(self, tables):
        tables.write(
            "Llama\n# keep\nm,n,k,owner,note\n4,64,128,,a\n# why\n16,64,128\n#32,64,128,,hangs\n"
        )
        tables.add(1, 8, 64)
        tables.tool("db", "fill", "--no-compile", "--db", tables.db)
        text = tables.table.read_text()
        starts = [line.split(",")[0] for line in text.splitlines()]
        assert starts == ["Llama", "# keep", "m", "1", "4", "8", "# why", "16", "64", "#32"]
        assert "\nm,n,k,owner,note," in text
        tables.write(text.replace("#32", "32"))
        assert tables.column("note", "m=4,32") == ["a", "hangs"]

    @pytest.mark.parametrize(("remark", "order"), [("", "T m 1 8 9"), ("#\n", "T m 9 # 1 8")])
    def test_rows_are_sorted_unless_a_remark_is_among_them(self, tables, remark, order):
        tables.write(f"T\nm,n,k\n9,64,128\n{remark}1,64,128\n")
        tables.add(8)
        assert [line[0] for line in tables.table.read_text().splitlines()] == order.split()

    def test_a_table_of_nothing_but_remarks_keeps_them(self, tables):
        tables.write("# to do\n")
        tables.add(8)
        assert tables.table.read_text().startswith("# to do\nm,n,k,")

    @pytest.mark.parametrize(
        "note",
        [
            "“fast” 5€".encode("cp1252"),
            "测试".encode("gbk"),
            "Müller à".encode() + b"\xe9",
            b"'tis",
        ],
    )
    def test_a_note_keeps_its_bytes(self, tables, note):
        tables.write(b"m,n,k,note\n1,64,128," + note + b"\n")
        tables.add(8)
        tables.tool("db", "fill", "--no-compile", "--db", tables.db)
        assert b"\n1,64,128," + note + b"," in tables.table.read_bytes()
        assert tables.column("note")[0] == note.decode(errors="replace")

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
    def test_a_spreadsheets_table_stays_in_its_form(self, tables, encoding):
        tables.write("m;n;k;note\r\n1;64;128;测试\r\n".encode(encoding))
        tables.add(8)
        stored = tables.table.read_bytes()
        lines = stored.decode(encoding).split("\r\n")
        assert [line[:11] for line in lines[1:]] == ["1;64;128;测试", "8;64;64;;1;", ""]
        assert stored.startswith("m;".encode(encoding))


def wait_until_it_waits_for_a_lock(process):
    deadline = time.monotonic() + 60
    while "lock" not in Path(f"/proc/{process.pid}/wchan").read_text():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


class TestOtherWriters:
    def test_fill_keeps_what_was_edited_while_it_chose(self, tables):
        tables.write("m,n,k,note\n1,64,128\n2,64,128\n")
        folder = os.open(tables.table.parent, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        with subprocess.Popen(
            [tables.tool.path, "db", "fill", "--no-compile", "--db", tables.db]
        ) as fill:
            try:
                wait_until_it_waits_for_a_lock(fill)
                tables.write("m,n,k,note\n1,64,128,edited\n3,64,128,added\n")
            finally:
                os.close(folder)
        assert fill.returncode == 0
        assert tables.column("note") == ["edited", "added"]
        assert [bool(variant) for variant in tables.column("variant")] == [True, False]

    def test_a_row_saved_during_the_write_itself_is_kept(self, tables, build_dir):
        tables.write("m,n,k\n1,64,128\n")
        editor = {
            "LD_PRELOAD": build_dir / "tests/failing_disk.so",
            "FAILING_DISK": "append:2,64,128\n",
            "FAILING_DISK_FILE": tables.table,
        }
        tables.tool(*tables.importing(8), env=editor)
        assert tables.column("m") == [1, 2, 8]

    def test_two_databases_that_share_a_folder_take_turns(self, tables):
        other = tables.folder / "other"
        other.mkdir()
        (other / "gemm").symlink_to(tables.table.parent)
        commands = [tables.importing(*range(1, 501)), tables.importing(*range(501, 1001), db=other)]
        processes = [subprocess.Popen([tables.tool.path, *words]) for words in commands]
        assert [process.wait() for process in processes] == [0, 0]
        assert tables.column("m") == list(range(1, 1001))

    def test_a_table_that_cannot_be_written_keeps_the_others_from_changing(self, tables):
        tables.add(*range(100, 400), targets="gfx950")
        before = {file: file.read_bytes() for file in tables.db.glob("*/*")}
        message = tables.tool.error(
            *tables.importing(8, targets="gfx942,gfx950"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        )
        assert "gfx950.csv: File too large" in message
        assert {file: file.read_bytes() for file in tables.db.glob("*/*")} == before


class TestFiles:
    def test_targets_may_share_a_list_of_shapes_but_not_its_kernels(self, tables):
        shared = tables.table.with_name("shapes.csv")
        shared.write_text("m,n,k\n1,64,128\n")
        for target in ("gfx942", "gfx950"):
            tables.table.with_stem(target).symlink_to(shared.name)
        tables.add(8, targets="gfx942,gfx950")
        assert tables.table.is_symlink()
        assert tables.column("cus") == [304, 304, 256, 256]
        assert "are one file" in tables.tool.error("db", "fill", "--no-compile", "--db", tables.db)

    @pytest.mark.parametrize("place", ["gemm/gfx942.csv", "gemm"])
    def test_a_link_that_leads_nowhere_is_not_an_empty_table(self, tables, place):
        link = tables.db / place
        if link.is_dir():
            link.rmdir()
        link.symlink_to(tables.folder / "share/gone")
        assert "which is not there" in tables.faults()[0]
        assert "which is not there" in tables.plan("--op=gemm", status=1).stderr
        assert "which is not there" in tables.tool.error(*tables.importing(8))
        assert link.is_symlink() and not (tables.folder / "share").exists()

    @pytest.mark.parametrize(
        ("spoil", "reason"),
        [
            (lambda table: table.chmod(0o444), "is read-only"),
            (lambda table: os.link(table, table.parents[2] / "twin"), "has another hard link"),
        ],
    )
    def test_a_table_that_must_not_be_replaced_is_refused(self, tables, spoil, reason):
        tables.write("m,n,k\n1,64,128\n")
        spoil(tables.table)
        assert reason in tables.tool.error(*tables.importing(8))
        assert reason in tables.tool.error("db", "fill", "--no-compile", "--db", tables.db)
        assert tables.table.read_text() == "m,n,k\n1,64,128\n"

    def test_a_table_keeps_its_owner_and_mode(self, tables):
        tables.write("m,n,k\n")
        tables.table.chmod(0o640)
        owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
        os.chown(tables.table, *owner)
        tables.add(8)
        status = tables.table.stat()
        assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (*owner, 0o640)

    @pytest.mark.parametrize(
        "name",
        [
            "gemm/gfx942.CSV",
            "gemm/GFX942.csv",
            "gemm/mi300x.csv",
            "gemm/gfx942.csv.txt",
            "gemm/gfx942.tsv",
            "gemm/gfx942.xlsx",
            "GEMM/gfx942.csv",
            "gfx942.csv",
        ],
    )
    def test_a_misnamed_table_stops_a_build(self, tables, name):
        (tables.db / name).parent.mkdir(exist_ok=True)
        (tables.db / name).write_text("m,n,k\n1,64,128\n")
        assert f"{name}: it is never read" in tables.faults()[0]
        assert f"{name}: it is never read" in tables.plan("--op=gemm", status=1).stderr

    def test_backups_and_other_targets_files_do_not(self, tables):
        tables.write("m,n,k\n")
        for name in ("gfx942.csv.bak", "gfx942.csv~", "gfx942.xlsx", "notes.txt", "gfx950.tsv"):
            tables.table.with_name(name).touch()
        tables.plan("--op=gemm")
        assert len(tables.faults()) == 1
