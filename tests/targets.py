"""The stock targets, each with what it inherits."""

from pathlib import Path

import tomllib

FILE = Path(__file__).resolve().parent.parent / "templates/prelude/targets.toml"

TARGETS = {}
for _name, _entry in tomllib.loads(FILE.read_text()).items():
    _model = TARGETS.get(_entry.get("like"), {"facts": {}})
    TARGETS[_name] = _model | _entry | {"facts": _model["facts"] | _entry.get("facts", {})}

AMD_TARGETS = [name for name, target in TARGETS.items() if target["toolchain"] == "amd"]
NVIDIA_TARGETS = [name for name in TARGETS if name not in AMD_TARGETS]


def for_kin(table):
    """Extends a table by target to those that have the same instructions as one in it."""
    rates = {"matrix_gflops", "memory_gbps"}

    def instructions(name):
        return {fact: value for fact, value in TARGETS[name]["facts"].items() if fact not in rates}

    return {
        name: value
        for name in TARGETS
        for known, value in table.items()
        if instructions(name) == instructions(known)
    }
