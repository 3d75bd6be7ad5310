"""`generate` on small models of each family and format, with transformers as the judge.

PYHIP_AOT_TEST_TRANSFORMERS names a Python that has PyTorch and transformers, and
PYHIP_AOT_TEST_FORMATS a folder with the formats' libraries. PYHIP_AOT_TEST_DEVICE names a GPU to
use in place of the simulators.
"""

import json
import os
import statistics
import subprocess
from pathlib import Path

import pytest
from small_models import CASES

HERE = Path(__file__).resolve().parent
GPU = os.environ.get("PYHIP_AOT_TEST_DEVICE")
SIMULATORS = ["sim:gfx942", "sim:gfx950", "sim:sm_90a"]


def devices_of(number, case):
    """A quick run takes one simulator for each case, and for FP8 the one that converts it."""
    if GPU or not os.environ.get("PYHIP_AOT_QUICK"):
        return [GPU] if GPU else SIMULATORS
    return [SIMULATORS[0 if case.endswith(".fp8") else number % len(SIMULATORS)]]


RUNS = [f"{case}@{device}" for i, case in enumerate(CASES) for device in devices_of(i, case)]


@pytest.fixture(scope="module")
def judged(request, tmp_path_factory, build_dir, sim_pkg, kernels_pkg, transformers_python):
    formats = os.environ.get("PYHIP_AOT_TEST_FORMATS")
    chosen = [
        item.callspec.params["run"] for item in request.session.items if item.path == request.path
    ]
    runs = [run for run in chosen if formats or "format" not in CASES[run.split("@")[0]][1]]
    words = [
        build_dir / "bin/generate",
        kernels_pkg if GPU else sim_pkg,
        tmp_path_factory.mktemp("models"),
    ]
    done = subprocess.run(
        [transformers_python, "-B", HERE / "judge_generate.py", *words, *runs],
        stdout=subprocess.PIPE,
        env=os.environ | ({"PYTHONPATH": formats} if formats else {}),
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("run", RUNS)
def test_the_logits_are_as_near_to_f32_as_those_of_transformers_in_16_bits(judged, run):
    result = judged.get(run) or pytest.skip("set PYHIP_AOT_TEST_FORMATS")
    assert result.get("fault") is None
    assert result["ids"] == result["choices"]
    ours, theirs = result["ours"], result["theirs"]
    assert statistics.median(ours) <= 1.25 * statistics.median(theirs)
    # Rounding may send a token of either side to another expert.
    rerouted = 2 if "num_experts_per_tok" in CASES[run.split("@")[0]][0] else 0
    assert ours[-1 - rerouted] <= 2 * theirs[-1 - rerouted]
