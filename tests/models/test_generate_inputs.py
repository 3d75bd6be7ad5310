"""What `generate` makes of its flags and files, good and bad, and `pyhip-aot build MODEL`."""

import json
import subprocess

import numpy as np
import pytest
from checkpoints import llama_tensors, safetensors_bytes, write_llama

UP = "model.layers.0.mlp.up_proj.weight"


@pytest.fixture
def folder(tmp_path):
    return write_llama(tmp_path / "my modèl")


@pytest.fixture
def generate(build_dir, sim_pkg, folder):
    def run(*words, status=0, package=sim_pkg, device="sim:gfx942"):
        command = [build_dir / "bin/generate", folder, package, "--device", device, *words]
        if not any(str(word).startswith("--ids") for word in words):
            command += ["--ids=1,2,3"]
        if not any(str(word).startswith("--max-tokens") for word in words):
            command += ["--max-tokens=6"]
        done = subprocess.run([*command, "--format=json"], capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)["ids"] if status == 0 else done.stderr

    return run


def set_generation(folder, **keys):
    (folder / "generation_config.json").write_text(json.dumps(keys))


def test_a_prompt_gives_the_same_tokens_alone_in_a_batch_and_in_chunks(generate, tmp_path):
    long = ",".join(str(i % 50) for i in range(70))
    (tmp_path / "ids").write_text(f"[{long}]\r\n")
    alone = generate("--ids=4,5") + generate(f"--ids=@{tmp_path / 'ids'}")
    assert len(set(alone[0] + alone[1])) > 3
    assert generate("--ids=4,5", f"--ids={long}") == alone
    assert generate("--ids=4,5", f"--ids={long}", "--chunk=25") == alone


def test_each_sequence_ends_at_its_own_stop_token(generate, folder):
    prompts = ["--ids=1,2,3", "--ids=9"]
    whole = generate(*prompts)
    stop = whole[0][2]
    set_generation(folder, eos_token_id=[999, stop])
    cut = [ids[: ids.index(stop) + 1] if stop in ids else ids for ids in whole]
    assert generate(*prompts) == cut != whole
    assert generate(*prompts, "--ignore-eos") == whole


def test_draws_follow_the_file_the_flags_and_the_seed(generate, folder):
    greedy = generate()
    set_generation(folder, do_sample=True, temperature=3.0)
    drawn = generate("--ids=1,2,3", "--ids=1,2,3")
    assert greedy[0] != drawn[0] != drawn[1]
    assert generate() == drawn[:1] != generate("--seed=1")
    for flag in ("--temperature=0", "--top-k=1", "--top-p=0.001", "--min-p=1"):
        assert generate(flag) == greedy, flag


def test_shards_and_a_tie_that_kept_only_the_head(generate, folder):
    tensors = llama_tensors()
    tensors["model.embed_tokens.weight"] = tensors["lm_head.weight"]
    write_llama(folder, tensors)
    untied = generate()
    del tensors["model.embed_tokens.weight"]
    write_llama(folder, tie_word_embeddings=True)
    (folder / "model.safetensors").rename(folder / "consolidated.safetensors")
    files = {name: f"part-{number % 2}.safetensors" for number, name in enumerate(tensors)}
    for file in set(files.values()):
        own = {name: tensor for name, tensor in tensors.items() if files[name] == file}
        (folder / file).write_bytes(safetensors_bytes(own))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    assert generate() == untied
    (folder / "part-1.safetensors").unlink()
    assert "part-1.safetensors: No such file" in generate(status=1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model_type": "zebra"}, "the model_type zebra is not known"),
        ({"model_type": "granite"}, "does not run the family granite"),
        ({"logit_scale": 0.5}, "config.json has logit_scale"),
        ({"rope_interleaved": True}, "config.json has rope_interleaved"),
        ({"rope_scaling": {"rope_type": "spiral"}}, "rope_scaling spiral is not known"),
        ({"rope_scaling": {"type": "linear"}}, "needs a positive factor"),
        ({"rope_scaling": {"mrope_section": [1]}}, "mrope_section of the rope_scaling"),
        ({"partial_rotary_factor": 0.5}, "has no partial_rotary_factor"),
        ({"hidden_act": "xielu"}, "xielu"),
        ({"quantization_config": {"quant_method": "bitsandbytes"}}, "no op takes bitsandbytes"),
        ({"quantization_config": {"quant_method": "awq"}}, "q_proj.qweight"),
        ({"intermediate_size": 128}, "shape [96, 64], where config.json asks for [128, 64]"),
        ({"num_hidden_layers": 2}, "no tensor model.layers.1.input_layernorm.weight"),
    ],
)
def test_a_model_that_is_not_as_known_is_refused_by_name(generate, folder, keys, message):
    write_llama(folder, **keys)
    assert message in generate(status=1)


def test_a_key_can_be_said_to_change_nothing(generate, folder):
    plain = generate()
    write_llama(folder, made_by="us")
    set_generation(folder, num_beams=4)
    assert "generation_config.json has num_beams" in generate("--ignore=made_by", status=1)
    assert generate("--ignore=made_by,num_beams") == plain


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        ({UP: None}, [], f"has no tensor {UP}"),
        ({UP: np.zeros((64, 96), np.float32)}, [], "has the shape [64, 96]"),
        ({UP: np.zeros((96, 64), np.int8)}, [], "is i8, where config.json asks for bf16"),
        ({UP: np.full((96, 64), 1e5, np.float32)}, ["--dtype=fp16"], "no finite fp16"),
        ({UP[:-6] + "bias": np.ones(96, np.float32)}, [], "has model.layers.0.mlp.up_proj.bias"),
    ],
)
def test_a_bad_tensor_is_named(generate, folder, change, words, message):
    tensors = llama_tensors() | change
    write_llama(folder, {name: tensor for name, tensor in tensors.items() if tensor is not None})
    assert message in generate(*words, status=1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "is truncated"),
        (lambda data: data[:100], "is truncated"),
        (lambda data: b"", "is truncated"),
        (lambda data: b"version https://git-lfs", "git lfs pull"),
        (lambda data: data.replace(b"[96, 64]", b"[96, 65]"), "do not fit its shape"),
        (lambda data: data.replace(b"data_offsets", b"date_offsets"), "damaged header"),
    ],
)
def test_a_bad_file_is_named(generate, folder, damage, message):
    file = folder / "model.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    said = generate(status=1)
    assert message in said and "model.safetensors" in said


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--ids=1,50"], 2, "--ids has 50, and the model's tokens are 0 to 49"),
        (["--ids=1,two"], 2, "--ids has two"),
        (["--ids=,"], 2, "--ids has no token"),
        (["--max-tokens=0"], 2, "--max-tokens is outside"),
        (["--temperature=nan"], 2, "the temperature is nan"),
        (["--ids=" + "1," * 101], 1, "101 tokens is past the model's context of 100"),
        (["--max-tokens=99"], 1, "it has room for 98"),
    ],
)
def test_a_bad_request_is_named(generate, words, status, message):
    assert message in generate(*words, status=status)


def test_too_little_memory_is_found_before_anything_is_loaded(generate, folder):
    write_llama(folder, max_position_embeddings=2**24, num_hidden_layers=4000)
    said = generate("--max-tokens=16000000", status=1)
    assert "of free memory, and this needs" in said and "of cache" in said


# A quick run builds no other kernels for this simulator.
def test_one_command_builds_a_package_that_is_exact_for_its_model(generate, tool, folder, tmp_path):
    package, words = tmp_path / "model.pkg", ["--tokens=1,16", "--for=generate"]
    tool("build", folder, "--target", "sim-gfx1100", "dtype=fp16", *words, "-o", package)
    assert "moe" not in tool.json("info", package)["ops"]
    tool("coverage", package, folder, "dtype=fp16", *words, "--require=exact")
    on_its_own = {"package": package, "device": "sim:gfx1100"}
    prompts = ["--ids=1", "--ids=" + "7,8," * 35, "--ids=3,4", "--repetition-penalty=2"]
    assert generate("--dtype=fp16", *prompts, **on_its_own) == generate("--dtype=fp16", *prompts)
    assert "built for a model with other options" in generate(status=1, **on_its_own)
