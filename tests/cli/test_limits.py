"""Past a limit in docs/reliability.md, a command says so without needing much memory."""

import resource
import struct

import pytest

MEMORY_CAP = 400 << 20


@pytest.fixture
def refusal(tool):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return lambda *words: tool.error(*words, preexec_fn=cap)


def plan(project):
    return ["plan", *project.sources, "--target", "gfx942", "-o", project.work]


def chained_lets(count):
    lets = "".join(f'v{i + 1} = "v{i}{"+1" * 1000}"\n' for i in range(count))
    return f'[let]\nv0 = "rows"\n{lets}'


def nested_steps(depth):
    steps = [f'{{ like = "b{i}" }},' * 200 for i in range(depth)]
    return "[bases.b0]\n" + "".join(
        f"[bases.b{i + 1}]\nsteps = [{s}]\n" for i, s in enumerate(steps)
    )


def options(count):
    return "[options]\n" + "".join(f"o{i} = [0, 1]\n" for i in range(count))


TABLES = {
    "2000000 lines": lambda: "rows,cols\n" + "1,1\n" * 2_000_000,
    "1024 columns": lambda: "rows,cols\n" + "1," * 20_000_000,
    "128 characters": lambda: "rows,cols\n1,1" + " " * 5_000_000 + "1",
    "and 19000 more": lambda: "rows,cols\n" + "x,1\n" * 20_000,
}
MANIFESTS = {
    "limit of 1 MiB": ("[dims]", lambda: "#" * (1 << 20) + "\n[dims]"),
    "256 dots": ("[dims]", lambda: "a." * 400_000 + "a = 1\n[dims]"),
    "at most 32 deep": ("[dims]", lambda: "a = " + "[" * 100 + "]" * 100 + "\n[dims]"),
    "nested value depth": ("[dims]", lambda: "a = " + "[" * 500_000 + "\n[dims]"),
    "4096 entries": ('"minus"', lambda: ",".join(map(str, range(100_000)))),
    "4096 characters": ("4 * lanes", lambda: "1+" * 100_000 + "1"),
    "256 deep": ("4 * lanes", lambda: "(" * 2000 + "1" + ")" * 2000),
    "32768 distinct terms": ("[dims]", lambda: chained_lets(100) + "[dims]"),
    "a step has no steps": ("[dims]", lambda: nested_steps(8) + "[dims]"),
    "65536 ways": ("[options]\n", lambda: options(40)),
}
MODEL = (
    '{"model_type": "llama", "hidden_size": 8, "num_attention_heads": 1, "dtype": "bfloat16",'
    '"num_hidden_layers": %d, "quantization_config": {"quant_method": "fp8", "ignore": ["%s"]}}'
)
CONFIGS = {
    "16 MiB": lambda: '{"a": [' + "{}," * 6_000_000 + "{}]}",
    "64 deep": lambda: '{"a":' + "[" * 10_000_000,
    "4096 layers": lambda: MODEL % (1_000_000, "x"),
    "cannot be read": lambda: MODEL % (1, "re:(((a{255}){255}){255}){255}"),
}


@pytest.mark.parametrize("phrase", TABLES)
def test_tables(project, refusal, phrase):
    project.table.write_text(TABLES[phrase]())
    assert phrase in refusal(*plan(project))


def test_a_large_table_is_checked_and_queried_a_row_at_a_time(project):
    rows = "".join(f"{m},64,plus,any,64,reported,1.5,GPU\n" for m in range(1, 40_001))
    project.table.write_text("rows,cols,sign,variant,lanes,source,us,device\n" + rows)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (24 << 20, 24 << 20))

    assert project.tool.json("db", "check", *project.sources, preexec_fn=cap)["rows"] == 40_000
    assert len(project.tool.json("db", "query", *project.sources, "rows=16", preexec_fn=cap)) == 1


def test_a_huge_file_is_not_read(project, refusal):
    with project.table.open("w") as table:
        table.truncate(1 << 40)
    assert "limit of 256 MiB" in refusal(*plan(project))
    assert "limit of 256 MiB" in refusal("db", "import", project.table, "--dry-run")


@pytest.mark.parametrize("phrase", MANIFESTS)
def test_manifests(project, refusal, phrase):
    old, new = MANIFESTS[phrase]
    project.replace(project.manifest, old, new())
    assert phrase in refusal(*plan(project))


@pytest.mark.parametrize("phrase", CONFIGS)
def test_model_configurations(refusal, tmp_path, phrase):
    config = tmp_path / "config.json"
    config.write_text(CONFIGS[phrase]())
    assert phrase in refusal("db", "import", config, "--target=gfx942", "--dry-run")


def overlapping_bundle():
    label = b"hipv4-amdgcn-amd-amdhsa--gfx942"
    entry = struct.pack("<3Q", 0, 1 << 20, len(label)) + label
    return b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 50_000) + entry * 50_000


def elf_with_metadata(metadata):
    note = struct.pack("<3I", 7, len(metadata), 32) + b"AMDGPU\0\0" + metadata
    header = b"\x7fELF\2\1".ljust(16, b"\0")
    header += struct.pack("<2HI3QI6H", 3, 224, 1, 0, 0, 64, 0x4C, 64, 0, 0, 64, 1, 0)
    return header + struct.pack("<2I4Q2I2Q", 0, 7, 0, 0, 128, len(note), 0, 0, 4, 0) + note


CODE = {
    "entries overlap": overlapping_bundle,
    "too many": lambda: b"CCOB" + struct.pack("<2H3Q", 3, 1, 40, 1 << 40, 0) + bytes(8),
    "64 deep": lambda: elf_with_metadata(b"\x91" * 4_000_000),
}


@pytest.mark.parametrize("phrase", CODE)
def test_code_objects(refusal, tmp_path, phrase):
    code = tmp_path / "kernel.hsaco"
    code.write_bytes(CODE[phrase]())
    assert phrase in refusal("adopt", code, "-o", tmp_path / "op")
