"""The shape of plan.json, as tools/plan/plan_file.h defines it."""

import json
from pathlib import Path
from typing import TypedDict, cast

PLAN_FORMAT = 2


class Argument(TypedDict):
    name: str  # empty for padding
    type: str
    is_pointer: bool
    is_const: bool
    offset: int
    bytes: int


class Kernel(TypedDict):
    name: str
    form: str
    recipe: str
    symbol: str
    header: str
    cpp_name: str
    needs_hip_headers: bool
    source: str
    object: str
    image: str
    threads: int
    blocks_per_cu: int
    waits_at_entry: bool
    static_shared_bytes: int
    dynamic_shared_bytes: int
    derives_shared_bytes: bool
    argument_bytes: int
    constants: list[tuple[str, str]]
    argument_list: int
    arguments: list[Argument]  # not in the file: read_plan looks it up


class Field(TypedDict):
    name: str
    kind: str
    symbols: list[tuple[str, int]]


class Tensor(TypedDict):
    name: str
    is_const: bool


class Op(TypedDict):
    name: str
    summary: str
    index: str
    fields: list[Field]
    tensors: list[Tensor]
    kernels: list[Kernel]
    argument_lists: list[list[Argument]]


class Recipe(TypedDict):
    compiler: str
    version: str
    is_rtc: bool
    flags: list[str]


class Plan(TypedDict):
    format: int
    name: str
    toolchain: str
    shared_limit: int
    recipes: dict[str, Recipe]
    launcher: list[str]
    templates: list[str]
    tool: str
    ops: list[Op]


def read_plan(path: Path) -> Plan:
    plan = cast(Plan, json.loads(path.read_text(encoding="utf-8")))
    if plan.get("format") != PLAN_FORMAT:
        raise ValueError(f"{path} is from another release of pyhip-aot; plan again")
    for op in plan["ops"]:
        for kernel in op["kernels"]:
            kernel["arguments"] = op["argument_lists"][kernel["argument_list"]]
    return plan
