"""The decoder example: from a shrunken configuration to a running layer, in the simulator."""

import json
import subprocess

import pytest

FAMILIES = ["llama", "gpt_oss", "deepseek_v3"]
GROWING_PAST_A_PAGE = ["--batch", "3", "--context", "60", "--steps", "3"]


@pytest.fixture
def config_of(root):
    return lambda family: root / "examples/decoder/configs" / f"{family}.json"


@pytest.fixture
def decoder(build_dir):
    def run(*words, status=0):
        result = subprocess.run([build_dir / "bin/decoder", *words], capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "sm_90a"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_layer_agrees_with_plain_pytorch(
    decoder, config_of, sim_pkg, torch_python, root, tmp_path, family, target
):
    config = config_of(family)
    decoder(config, sim_pkg, "--device", f"sim:{target}", *GROWING_PAST_A_PAGE, "--save", tmp_path)
    check = [*torch_python, root / "examples/decoder/check.py", config, tmp_path, "--batch", "3"]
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
    tool("db", "import", config_of(family), "--db", tmp_path, "--target", "gfx950", "--tokens", "3")
    output = decoder(config_of(family), sim_pkg, "--device", "sim:gfx950", *GROWING_PAST_A_PAGE)
    called = {line.split()[0] for line in output.split("workspace")[0].splitlines()}
    # A shared expert is also imported as a dense MLP, but this layer runs it inside moe.
    spare = {"act_mul"} if family == "deepseek_v3" else set()
    assert {folder.name for folder in tmp_path.iterdir() if folder.is_dir()} == called | spare
    assert "nan" not in output.split("workspace")[1]


def test_three_commands_lead_from_a_configuration_to_a_layer(decoder, config_of, tool, tmp_path):
    config, db, package = config_of("llama"), tmp_path / "db", tmp_path / "model.pkg"
    tool("db", "import", config, "--db", db, "--target", "gfx942", "--tokens", "3")
    tool("build", "--db", db, "--target", "sim-gfx942", "--tabled-ops", "-o", package)
    assert "moe" not in tool.json("info", package)["ops"]
    output = decoder(config, package, "--device", "sim:gfx942", *GROWING_PAST_A_PAGE)
    assert {line.split()[1] for line in output.splitlines() if line.startswith("gemm ")} == {
        "exact"
    }


@pytest.mark.parametrize(
    ("change", "words", "status", "message"),
    [
        ({"model_type": "bert"}, [], 1, 'model_type is "bert", not llama'),
        ({"hidden_size": "large"}, [], 1, "hidden_size must be a whole number"),
        ({}, ["--tp", "3"], 1, "--tp does not divide num_attention_heads"),
        ({}, ["--batch", "0"], 2, "--batch takes a whole number from 1"),
        ({}, ["--fast", "1"], 2, "--fast is not a flag"),
    ],
)
def test_bad_input_is_named(decoder, config_of, sim_pkg, tmp_path, change, words, status, message):
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config_of("llama").read_text()) | change))
    assert message in decoder(config, sim_pkg, "--device", "sim:gfx950", *words, status=status)
