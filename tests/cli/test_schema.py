"""The manifests' JSON Schema, held against the manifests that there are and against the reader."""

import json
import re

import jsonschema
import pytest
import tomllib

# It has a table of each kind. A line with KEYS(name) is where the schema's definition of that name
# stands, and the schema's own top is KEYS().
MANIFEST = """
KEYS()
format = 1
dims.n = { KEYS(dim) min = 0 }
options.sign = { KEYS(option) values = [1, 2] }
requires = [{ KEYS(condition) that = "n < 999", otherwise = "too long" }]
tensors.x = { KEYS(tensor) dtype = "'f32'", shape = ["n"], access = "inout" }
scalars.a = { KEYS(scalar) default = 1, cases = [{ KEYS(scalar_case) when = "n", default = 2 }] }
general = [{ KEYS(general) variant = "all" }]

[kernels.all]
KEYS(kernel_keys)
source = "op/k.hip"
symbol = "k"
threads = 64
arguments = { x = "f32*", tiles = "tensor_map", pad = { KEYS(padding) zeros = 4 } }

[variants.all]
KEYS(variant_keys)
parameters.split = { KEYS(parameter) search = [1], min = 1, max = 4 }
workspace.counters = 64
needs_workspace = true

[[variants.all.steps]]
KEYS(fill)
fill = "counters"

[[variants.all.steps]]
KEYS(launch)
kernel = "all"
grid = [1]
arguments.x = { KEYS(base) base = "x", offset = 0 }
arguments.tiles = { KEYS(map) map = "counters", element_bytes = 4, shape = [16], box = [8] }
work = { KEYS(work) bytes = 4 }
"""
PLACE = re.compile(r"KEYS\((\w*)\)( ?)")
SOUND = PLACE.sub("", MANIFEST)


@pytest.fixture(scope="module")
def schema(build_dir):
    schema = json.loads((build_dir / "share/pyhip_aot/templates/manifest.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return schema


@pytest.fixture(scope="module")
def records(schema):
    """The tables that have fixed keys."""
    everything = {"": schema, **schema["definitions"]}
    return {
        name: table["properties"] for name, table in everything.items() if "properties" in table
    }


@pytest.fixture
def read(tool, tmp_path):
    """Gives what the reader says of a manifest, if it ends with the status."""
    (tmp_path / "templates/op").mkdir(parents=True)
    (tmp_path / "db/op").mkdir(parents=True)
    (tmp_path / "db/op/sm_90a.csv").write_text("n\n4\n")

    def check(text, status):
        (tmp_path / "templates/op/op.toml").write_text(text)
        words = ["--templates", tmp_path / "templates", "--db", tmp_path / "db"]
        result = tool("db", "check", *words, status=status)
        return result.stdout + result.stderr

    return check


def faults(schema, text):
    return [e.message for e in jsonschema.Draft7Validator(schema).iter_errors(tomllib.loads(text))]


def test_every_manifest_is_valid(schema, root):
    rule = tomllib.loads((root / ".taplo.toml").read_text())["rule"][0]
    assert json.loads((root / rule["schema"]["path"]).read_text()) == schema
    files = [
        file
        for folder in ("templates", "examples", "benchmarks", "tests")
        for file in (root / folder).rglob("*.toml")
        if file.name != "targets.toml"
    ]
    assert len(files) > 40
    assert {str(f): found for f in files if (found := faults(schema, f.read_text()))} == {}


def test_the_schema_has_the_readers_keys_and_no_others(records, read):
    assert {name for name, _ in PLACE.findall(MANIFEST)} == set(records)
    for name, keys in records.items():
        planted = MANIFEST.replace(f"KEYS({name}) ", "stray = 1, ").replace(
            f"KEYS({name})", "stray = 1"
        )
        message = read(PLACE.sub("", planted), status=1)
        taken = set(
            re.search(r"unknown key stray \(the keys here are (.*)\)", message)[1].split(", ")
        )
        # These two are resolved before a table is read.
        if name in ("kernel_keys", "variant_keys", "launch", "fill"):
            taken |= {"like", "extends"}
        assert set(keys) == taken, name


def test_every_key_is_described(schema, records):
    for name, keys in records.items():
        for key, value in keys.items():
            meant = schema["definitions"].get(value.get("$ref", "").rpartition("/")[2], {})
            assert "description" in meant | value, (name, key)


def test_both_take_a_sound_manifest(schema, read):
    assert faults(schema, SOUND) == []
    read(SOUND, status=0)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("format = 1", ""),
        ("format = 1", "format = 2"),
        ("threads = 64", "thread = 64"),
        ("threads = 64", "threads = 64.5"),
        ("threads = 64", ""),
        ('symbol = "k"', ""),
        ('symbol = "k"', 'symbol = "k"\ntemplate = "op::K"'),
        ('source = "op/k.hip"', 'source = "/op/k.hip"'),
        ('x = "f32*"', 'x = "float"'),
        ('shape = ["n"]', 'shape = "n"'),
        ('"inout"', '"rw"'),
        ("dims.n", "dims.N"),
        ("min = 0", "min = -2"),
        ("values = [1, 2]", "values = []"),
        ("values = [1, 2]", "values = [1, 1]"),
        ("grid = [1]", "grid = [1, 1, 1, 1]"),
        ("grid = [1]", "grid = [1]\nlong_grid = 1"),
        ("grid = [1]", ""),
        ("bytes = 4 }", "byte = 4 }"),
        (", box = [8]", ""),
        ('fill = "counters"', 'fill = "counters"\nvalue = 256'),
        ("needs_workspace = true", 'needs_workspace = "true"'),
        ("needs_workspace = true", 'needs_workspace = true\nrequires = [["n > 0"]]'),
        ("needs_workspace = true", 'needs_workspace = true\ntargets = "nvidia"'),
    ],
)
def test_both_refuse_a_typical_mistake(schema, read, old, new):
    assert SOUND.count(old) == 1
    assert faults(schema, SOUND.replace(old, new)) != []
    assert "op.toml" in read(SOUND.replace(old, new), status=1)
