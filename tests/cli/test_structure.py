"""Rules of the source tree that no compiler checks."""

import re

from targets import TARGETS

SOURCES = (".h", ".cpp", ".toml", ".py", ".cmake", ".txt", ".in", ".j2", ".jinja")


def test_a_folder_of_the_tool_includes_only_those_above_it_in_the_docs(root):
    table = (root / "docs/architecture.md").read_text().split("| in `tools/` |")[1].split("\n\n")[0]
    order = re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)
    assert sorted(order) == sorted(p.name for p in (root / "tools").iterdir() if p.is_dir())
    upwards = [
        f"{file.relative_to(root)} includes {used}"
        for rank, folder in enumerate(order)
        for file in (root / "tools" / folder).iterdir()
        for used in re.findall(r'#include "tools/(\w+)/', file.read_text())
        if order.index(used) > rank
    ]
    assert upwards == []


def test_no_code_or_manifest_asks_for_a_target_by_name(root):
    names = "|".join(TARGETS)
    asks = re.compile(rf"""["']({names})["']|^({names}) *=|PYHIP_AOT_({names})\b""", re.I | re.M)
    found = [
        str(file.relative_to(root))
        for folder in ("templates", "tools", "runtime", "simulator", "generators", "build_rules")
        for file in (root / folder).rglob("*")
        if file.suffix in SOURCES
        and file.name != "targets.toml"
        and asks.search(re.sub(r"(//|# ).*", "", file.read_text()))
    ]
    assert found == ["tools/package/code_object.cpp"]  # which names the numbers in an ELF header


def test_no_line_of_a_manifest_must_be_scrolled(root):
    long = [
        f"{file.relative_to(root)}:{number}"
        for file in (root / "templates").rglob("*.toml")
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if len(line) > 120
    ]
    assert long == []
