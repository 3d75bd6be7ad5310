"""From text to text with a real checkpoint, in the gfx942 simulator. It takes minutes.

PYHIP_AOT_TEST_MODEL names the folder of a chat model, such as HuggingFaceTB/SmolLM2-135M-Instruct.
"""

import os
import subprocess
import sys

import pytest

PROMPT, TOKENS = "What is the capital of France?", "12"


def test_the_greedy_answer_is_that_of_transformers(tool, root, tmp_path):
    folder = os.environ.get("PYHIP_AOT_TEST_MODEL") or pytest.skip("set PYHIP_AOT_TEST_MODEL")
    package = tmp_path / "model.pkg"
    tool("build", folder, "--target", "sim-gfx942", "-o", package)

    def answer(*words):
        return subprocess.check_output([sys.executable, "-B", *words], text=True)

    flags = [
        f"--package={package}",
        "--device=sim:gfx942",
        f"--max-tokens={TOKENS}",
        "--temperature=0",
    ]
    ours = answer("-m", "pyhip_aot", "generate", folder, PROMPT, *flags)
    assert len(ours.split()) > 3
    assert ours == answer(root / "tests/wheel/real_model.py", folder, PROMPT, TOKENS)
