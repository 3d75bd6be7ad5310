"""Renders one plan. Files that would not change are left alone, so nothing is rebuilt for them."""

import os
from pathlib import Path

import jinja2

from .escaping import line_comment, ninja_command
from .plan import Argument, Kernel, Plan

# By a kernel's form. Ready code has no source.
SOURCE_TEMPLATES = {
    "template": "kernel.cpp.j2",
    "source": "own_kernel.cpp.j2",
    "assembly": "own_kernel.s.j2",
}


def argument_type(argument: Argument) -> str:
    name = "TensorMap" if argument["type"] == "tensor_map" else argument["type"]
    if not argument["is_pointer"]:
        return name
    return f"const {name}*" if argument["is_const"] else f"{name}*"


def is_number(value: str) -> bool:
    return value.removeprefix("-").isdigit()


def constant_value(value: str) -> str:
    return value if is_number(value) else f'symbol("{value}")'


def config_macros(kernel: Kernel) -> dict[str, int]:
    """The constants as a source or assembly sees them: dtype=bf16 gives CONFIG_DTYPE_BF16 = 1."""
    macros = {}
    for name, value in kernel["constants"]:
        if is_number(value):
            macros[f"CONFIG_{name}".upper()] = int(value)
        else:
            macros[f"CONFIG_{name}_{value}".upper()] = 1
    return {**macros, "CONFIG_THREADS": kernel["threads"]}


def camel_case(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def update_file(path: Path, text: str) -> None:
    contents = text.encode()
    if path.exists() and path.read_bytes() == contents:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    temporary.write_bytes(contents)
    temporary.replace(path)


def present_sources(plan: Plan, folder: Path) -> dict[str, Kernel]:
    names = [op["name"] for op in plan["ops"] if (folder / op["name"]).is_dir()]
    files = {f"{name}/{entry.name}" for name in names for entry in os.scandir(folder / name)}
    kernels = (kernel for op in plan["ops"] for kernel in op["kernels"])
    return {kernel["source"]: kernel for kernel in kernels if kernel["source"] in files}


class Renderer:
    def __init__(self) -> None:
        self._environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._environment.filters.update(
            argument_type=argument_type,
            camel_case=camel_case,
            config_macros=config_macros,
            constant_value=constant_value,
            line_comment=line_comment,
            ninja_command=ninja_command,
        )

    def render(self, plan: Plan, folder: Path, headers: Path, earlier: Plan | None = None) -> None:
        """`earlier` is the plan whose sources `folder` holds; those that stay are not rendered."""
        rendered = (
            present_sources(earlier, folder)
            if earlier and earlier["shared_limit"] == plan["shared_limit"]
            else {}
        )
        op_header = self._environment.get_template("op.hpp.j2")
        for op in plan["ops"]:
            update_file(
                headers / "pyhip_aot" / "ops" / f"{op['name']}.hpp", op_header.render(op=op)
            )
            for kernel in op["kernels"]:
                if kernel["form"] in SOURCE_TEMPLATES and rendered.get(kernel["source"]) != kernel:
                    source = self._environment.get_template(SOURCE_TEMPLATES[kernel["form"]])
                    update_file(folder / kernel["source"], source.render(kernel=kernel, plan=plan))
        ninja_file = self._environment.get_template("build.ninja.j2")
        update_file(folder / "build.ninja", ninja_file.render(plan=plan))
