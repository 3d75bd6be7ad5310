"""The shape of plan.json, which `pyhip-aot plan` writes and has already validated."""

import json
from pathlib import Path
from typing import TypedDict, cast

PLAN_FORMAT = 1


class Argument(TypedDict):
    name: str
    type: str
    pointer: bool
    const: bool
    offset: int


class Kernel(TypedDict):
    name: str
    header: str
    template: str
    source: str
    object: str
    image: str
    threads: int
    blocks_per_cu: int
    static_shared_bytes: int
    dynamic_shared_bytes: int
    argument_bytes: int
    constants: dict[str, int | str]
    arguments: list[Argument]


class Field(TypedDict):
    name: str
    kind: str
    symbols: dict[str, int]


class Tensor(TypedDict):
    name: str
    const: bool


class Op(TypedDict):
    name: str
    summary: str
    index: str
    fields: list[Field]
    tensors: list[Tensor]
    kernels: list[Kernel]


class Plan(TypedDict):
    format: int
    target: str
    toolchain: str
    compiler: str
    compiler_version: str
    launcher: list[str]
    flags: list[str]
    templates: list[str]
    tool: str
    ops: list[Op]


def read_plan(path: Path) -> Plan:
    plan = cast(Plan, json.loads(path.read_text(encoding="utf-8")))
    if plan.get("format") != PLAN_FORMAT:
        raise ValueError(f"{path} is from another release of pyhip-aot; plan again")
    return plan
