"""A quick run compiles one kernel of each template for the GPUs that its package leaves out."""

import json
import re
import subprocess

import pytest
from targets import TARGETS

# These reach every branch of the prelude. The other ops differ only on Hopper and Blackwell.
MATRIX_OPS = ["gemm", "gemm_fp8", "attention"]
OWN_OPS = {
    "sm_90a": [],
    "sm_100a": [*MATRIX_OPS, "gemm_mxfp4", "gemm_nvfp4", "moe", "paged_attention"],
    "sm_100f": ["gemm_mxfp8"],
}


@pytest.mark.parametrize("target", [t for t in TARGETS if t not in ("gfx942", "gfx950")])
def test_every_template_compiles(request, tool, root, build_dir, is_quick, target):
    if not is_quick:
        pytest.skip("the build has compiled every kernel")
    if target.startswith("sm_"):
        request.getfixturevalue("nvcc")
    work_dir = build_dir / "left_out.build"  # where .ci/lint finds it
    has_tables = (root / "tuning_db" / "gemm" / f"{target}.csv").exists()
    ops = OWN_OPS.get(target, MATRIX_OPS[: None if has_tables else 1])
    tool("plan", "--target", target, *(f"--op={op}" for op in ops), "-o", work_dir)
    folder = work_dir / target
    plan = json.loads((folder / "plan.json").read_text())
    objects = {k["cpp_name"]: k["object"] for op in plan["ops"] for k in op["kernels"]}
    if TARGETS[target]["facts"].get("has_tcgen05"):  # sm_90a has compiled the rest
        objects = {
            name: path for name, path in objects.items() if re.search("Tcgen05|blackwell", name)
        }
    assert len(objects) >= len(plan["ops"]) > 0
    subprocess.run(["ninja", "-j1", *objects.values()], cwd=folder, check=True)
    for template, path in objects.items():
        assert b"\x7fELF" in (folder / path).read_bytes(), template
