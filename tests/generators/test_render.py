import json
import shlex
import subprocess

import pytest
from pyhip_aot_generators.escaping import line_comment, ninja_command
from pyhip_aot_generators.plan import read_plan
from pyhip_aot_generators.render import Renderer


def kernel(name):
    return {
        "name": name,
        "form": "template",
        "recipe": "compile",
        "symbol": name,
        "header": "demo/copy.h",
        "cpp_name": "demo::Copy",
        "source": f"demo/{name}.cpp",
        "object": f"demo/{name}.o",
        "image": "demo.so",
        "threads": 64,
        "blocks_per_cu": 2,
        "waits_at_entry": False,
        "static_shared_bytes": 256,
        "dynamic_shared_bytes": 0,
        "derives_shared_bytes": False,
        "argument_bytes": 16,
        "constants": [("dtype", "bf16"), ("tile", "8")],
        "arguments": [
            {"name": "x", "type": "bf16", "is_pointer": True, "is_const": True, "offset": 0},
            {"name": "n", "type": "i32", "is_pointer": False, "is_const": False, "offset": 8},
        ],
    }


@pytest.fixture
def plan():
    op = {
        "name": "demo",
        "summary": "copies\n#error text \\",
        "index": "demo.index",
        "fields": [
            {"name": "n", "kind": "dim", "symbols": []},
            {"name": "out_dtype", "kind": "option", "symbols": [("same", 11), ("f32", 12)]},
            {"name": "eps", "kind": "scalar", "symbols": []},
        ],
        "tensors": [{"name": "x", "is_const": True}, {"name": "y", "is_const": False}],
        "kernels": [kernel("demo_a"), kernel("demo_b")],
    }
    return {
        "format": 2,
        "name": "sim-gfx942",
        "toolchain": "sim",
        "recipes": {
            "compile": {
                "compiler": "/opt/my tools/clang++",
                "version": "clang 22.1.8",
                "is_rtc": False,
                "flags": ['-DNAME="x"'],
            }
        },
        "launcher": ["ccache"],
        "templates": ["templates.0"],
        "tool": "./pyhip-aot",
        "ops": [op],
    }


def render(plan, folder):
    Renderer().render(plan, folder, folder / "include")


def test_a_source_states_the_config_and_asserts_the_plan(plan, tmp_path):
    render(plan, tmp_path)
    source = (tmp_path / "demo/demo_a.cpp").read_text()
    for line in (
        'static constexpr i32 dtype = symbol("bf16");',
        "static constexpr i32 blocks_per_cu = 2;",
        "const bf16* x;",
        "using Kernel = demo::Copy<Config>;",
        "__builtin_offsetof(Config::Arguments, n) == 8",
        "shared_bytes_of<Kernel::Shared> == 256",
    ):
        assert line in source


def test_only_a_kernel_that_waits_at_entry_is_wrapped(plan, tmp_path):
    plan["ops"][0]["kernels"][1]["waits_at_entry"] = True
    render(plan, tmp_path)
    assert "AfterPrevious" not in (tmp_path / "demo/demo_a.cpp").read_text()
    assert "AfterPrevious<demo::Copy<Config>>" in (tmp_path / "demo/demo_b.cpp").read_text()


def test_only_what_changed_is_written(plan, tmp_path):
    def stamps():
        return {path.name: path.stat().st_ino for path in tmp_path.rglob("*") if path.is_file()}

    render(plan, tmp_path)
    before = stamps()
    plan["ops"][0]["kernels"][1]["threads"] = 128
    render(plan, tmp_path)
    assert [name for name, stamp in stamps().items() if stamp != before[name]] == ["demo_b.cpp"]


def test_awkward_paths_reach_the_compiler_as_they_are(plan, tmp_path):
    render(plan, tmp_path)
    command = subprocess.check_output(
        ["ninja", "-C", tmp_path, "-t", "commands", "demo/demo_a.o"], text=True
    )
    words = shlex.split(command)
    start = words.index("ccache")
    compiler = plan["recipes"]["compile"]["compiler"]
    assert words[start + 1 : start + 5] == [compiler, '-DNAME="x"', "-I", "templates.0"]


def test_the_typed_header_compiles_as_cpp17(plan, tmp_path, root):
    render(plan, tmp_path)
    use = """#include <pyhip_aot/ops/demo.hpp>
        using Demo = pyhip_aot::ops::Demo;
        static_assert(static_cast<int>(Demo::OutDtype::kF32) == 12);
        void use(const pyhip_aot::Device& device) { device.op<Demo>()({4, {}, 1e-5F}, {}); }"""
    command = [
        "c++",
        "-std=c++17",
        "-fsyntax-only",
        "-I",
        root / "include",
        "-I",
        tmp_path / "include",
        "-xc++",
        "-",
    ]
    assert subprocess.run(command, input=use, text=True, check=False).returncode == 0


def test_escaping():
    assert line_comment("a\r\nb ??/ \\") == "a b"
    with pytest.raises(ValueError, match="line break"):
        ninja_command(["a\nbuild x: y"])


def test_a_plan_from_another_release_is_refused(tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps({"format": 1}))
    with pytest.raises(ValueError, match="another release"):
        read_plan(tmp_path / "plan.json")
