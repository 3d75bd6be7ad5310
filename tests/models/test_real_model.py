"""From text to text with a real checkpoint, in the gfx942 simulator. It takes minutes.

PYHIP_AOT_TEST_MODEL names the folder of a chat model, such as HuggingFaceTB/SmolLM2-135M-Instruct.
"""

import os
import subprocess

import pytest

PROMPT, TOKENS = "What is the capital of France?", "12"


def test_the_greedy_answer_is_that_of_transformers(tool, root, transformers_python, tmp_path):
    folder = os.environ.get("PYHIP_AOT_TEST_MODEL") or pytest.skip("set PYHIP_AOT_TEST_MODEL")
    package = tmp_path / "model.pkg"
    tool("build", folder, "--target", "sim-gfx942", "-o", package)

    def answer(script, *words):
        path = f"{tool.path.parent}:{os.environ['PATH']}"
        command = [transformers_python, "-B", root / script, folder, *words]
        return subprocess.check_output(command, text=True, env=os.environ | {"PATH": path})

    flags = ["--device=sim:gfx942", f"--max-tokens={TOKENS}", "--temperature=0"]
    ours = answer("examples/text.py", package, PROMPT, *flags)
    assert len(ours.split()) > 3
    assert ours == answer("tests/models/real_model.py", PROMPT, TOKENS)
