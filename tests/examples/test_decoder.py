"""The decoder example: from a shrunken configuration to a running layer, in the simulator."""

import json
import os
import subprocess

import pytest

FAMILIES = ["llama", "gpt_oss", "deepseek_v3"]
GROWING_PAST_A_PAGE = ["--batch", "3", "--context", "60", "--steps", "3"]


@pytest.fixture
def config_of(root):
    return lambda family: root / "examples/decoder/configs" / f"{family}.json"


@pytest.fixture
def decoder(build_dir):
    def run(*words, status=0, on_stand_in=False):
        hip = {"LD_LIBRARY_PATH": str(build_dir / "tests/rocm6")} if on_stand_in else {}
        command = [build_dir / "bin/decoder", *words]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | hip)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


@pytest.mark.sweep
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "sm_90a"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_layer_agrees_with_plain_pytorch(
    decoder, config_of, sim_pkg, transformers_python, root, tmp_path, family, target
):
    config = config_of(family)
    decoder(config, sim_pkg, "--device", f"sim:{target}", *GROWING_PAST_A_PAGE, "--save", tmp_path)
    check = [
        transformers_python,
        "-B",
        root / "examples/decoder/check.py",
        config,
        tmp_path,
        "--batch",
        "3",
    ]
    check += ["--fnuz"] * (target == "gfx942")
    result = subprocess.run(check, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    if (family, target) == ("llama", "gfx950"):
        (tmp_path / "qkv").write_bytes((tmp_path / "qkv").read_bytes()[::-1][1:] + b"\0")
        assert "disagree" in subprocess.run(check, capture_output=True, text=True).stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_an_import_names_every_op_that_the_layer_calls(
    decoder, config_of, tool, sim_pkg, tmp_path, family
):
    words = ["--db", tmp_path, "--target=gfx950", "--tokens=3", "--for=generate"]
    tool("db", "import", config_of(family), *words)
    output = decoder(config_of(family), sim_pkg, "--device", "sim:gfx950", *GROWING_PAST_A_PAGE)
    called = {line.split()[0] for line in output.split("workspace")[0].splitlines()}
    tabled = {folder.name for folder in tmp_path.iterdir() if folder.is_dir()}
    fused = set() if family == "deepseek_v3" else {"gemv"}  # which takes no FP8 weights
    assert tabled == called | fused | {"embedding", "repetition_penalty", "sample"}
    assert "nan" not in output.split("workspace")[1]


def test_every_call_is_exact_in_the_models_own_package(decoder, config_of, tool, tmp_path):
    config, package = config_of("deepseek_v3"), tmp_path / "model.pkg"
    tool("build", config, "--target=gfx942", "--tokens=3", "--for=generate", "-o", package)
    output = decoder(config, package, *GROWING_PAST_A_PAGE, on_stand_in=True)
    assert {line.split()[1] for line in output.split("workspace")[0].splitlines()} == {"exact"}


@pytest.mark.parametrize(
    ("change", "words", "status", "message"),
    [
        ({"model_type": "bert"}, [], 1, "does not run the family bert"),
        ({"hidden_size": "large"}, [], 1, "which is not a size"),
        ({}, ["--tp", "3"], 1, "--tp does not divide num_attention_heads"),
        ({}, ["--batch", "0"], 2, "--batch takes a whole number from 1"),
        ({}, ["--fast", "1"], 2, "not expected: 1 --fast"),
    ],
)
def test_bad_input_is_named(decoder, config_of, sim_pkg, tmp_path, change, words, status, message):
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config_of("llama").read_text()) | change))
    assert message in decoder(config, sim_pkg, "--device", "sim:gfx950", *words, status=status)
