"""benchmarks.peers on shrunken problems in the simulator, where it checks and times nothing."""

import json
import subprocess
import sys

import pytest

# What a Python with PyTorch alone can try.
PEERS = {
    "attention": "flash",
    "paged_attention": "copy",
    "mla_decode": "copy",
    "rms_norm": "copy",
    "layer_norm": "copy",
    "softmax": "copy",
    "eager": "PyTorch",
    "embedding": "PyTorch",
    "sample": "PyTorch",
    "to_fp8": "copy",
    "conv_pointwise": "copy",
    "conv_depthwise": "conv3d",
    "gr_read": "torch.compile",
    "moe_decode": "copy",
    "moe": "_grouped_mm",
    "decoder": "torch.compile",
}


@pytest.fixture
def peers(is_quick, root, build_dir, sim_pkg, tmp_path):
    if is_quick:
        pytest.skip("the benchmarks' checks take minutes")

    def run(*words, status):
        command = [sys.executable, "-B", "-m", "benchmarks.peers", "--simulate", "gfx950"]
        command += ["--package", sim_pkg]
        command += ["--decoder", build_dir / "bin/decoder", "--out", tmp_path]
        command += ["--generate", build_dir / "bin/generate", *words]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        tables = json.loads((tmp_path / "results.json").read_text())["tables"]
        return {table["suite"]: list(table["results"].values()) for table in tables}

    return run


def test_every_suite_agrees_with_its_reference_and_yields_no_time(peers, tmp_path):
    suites = peers(status=0)
    assert {*PEERS, "small", "mxfp4", "fp8_row", "fp8_block", "qsa_attention"} <= set(suites)
    assert suites.pop("accelerate") == []  # which only times
    for name, results in suites.items():
        assert results, name
        for result in results:
            assert {"ours", PEERS.get(name, "ours")} <= set(result["checked"]), name
            assert not result["microseconds"] and not result["first_result_ms"]
    assert "Failures: 0" in (tmp_path / "results.md").read_text()
    assert not (tmp_path / "ratios.png").exists()


def test_a_suite_goes_on_after_a_wrong_result_and_after_a_crash(peers, build_dir, tmp_path):
    faulty = tmp_path / "faulty_decoder"
    faulty.write_text(
        f"""#!{sys.executable}
import os, pathlib, signal, subprocess, sys
if "deepseek" in sys.argv[1]:
    os.kill(os.getppid(), signal.SIGKILL)
    sys.exit()
subprocess.run([{str(build_dir / "bin/decoder")!r}, *sys.argv[1:]], check=True)
update = pathlib.Path(sys.argv[sys.argv.index("--save") + 1], "update")
update.write_bytes(update.read_bytes()[2:] + bytes(2))
"""
    )
    faulty.chmod(0o755)
    suites = peers("--decoder", faulty, "--suite", "decoder", "softmax", status=1)
    llama, gpt_oss, deepseek = (result["failures"][0] for result in suites["decoder"])
    assert "ours failed" in llama and "mlp is off by" in gpt_oss
    assert deepseek == "the process ended with -9"
    assert suites["softmax"][0]["checked"] == ["ours", "copy"]
