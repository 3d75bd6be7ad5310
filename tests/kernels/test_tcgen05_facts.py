"""Our tcgen05 code against facts of libraries that have run on the hardware."""

import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import numerics
import numpy as np
import pytest

# From CUTLASS 4.2.1: UMMA::make_instr_desc and its block-scaled form, and make_umma_desc of a tile
# at address 0, plus the bytes to that slice over 16.
DESCRIPTORS = {
    "bf16 128x16": 0x08040490,
    "fp16 256x256": 0x10400010,
    "bf16 128x128, right turned": 0x08210490,
    "bf16 256x192, left turned": 0x10308490,
    "fp8 256x256": 0x10400010,
    "fp8 128x32": 0x08080010,
    "mxfp8 256x256": 0x10C00000,
    "mxfp8 128x128, scale 3": 0x68A00030,
    "mxfp4 256x256": 0x10C00480,
    "mxfp4 128x128, scale 2": 0x48A004A0,
    "nvfp4 256x256": 0x10400480,
    "nvfp4 128x64": 0x08100480,
    "bf16 rows": 0x4000404000010000,
    "bf16 rows, slice 5": 0x4000404000010000 + 16416 // 16,
    "byte rows, slice 3": 0x4000404000010000 + 96 // 16,
    "shuffled, slice 3": 0x0000400800800000 + 12288 // 16,
    "turned, slice 3": 0x4000404002000000 + 6144 // 16,
    "values, slice 7": 0x4000404004000000 + 14336 // 16,
    "scales": 0x0000400800010000,
}
# Where CUTLASS's Sm1xxBlockScaledConfig and FlashInfer 0.7.8 keep (row, block) of 256 x 8 scales.
SCALE_BYTES = {(0, 1): 1, (1, 0): 16, (33, 2): 22, (127, 3): 511, (0, 4): 512, (128, 0): 1024}
PTX_EVENTS = re.compile(
    r"tcgen05\.(alloc|relinquish|dealloc|mma|cp|commit|ld|wait::ld|fence::before|fence::after)"
    r"|barrier\.(cluster)\.wait|mbarrier\.(try_wait|arrive(?!\.expect))"
)


def test_descriptors_equal_those_of_cutlass(root, tmp_path):
    clang = shutil.which("clang++-22") or pytest.skip("there is no clang 22")
    macros = [f"-DPYHIP_AOT_{name}" for name in ("SIM", "NVIDIA", "HAS_TMA", "HAS_TCGEN05")]
    source, program = Path(__file__).with_name("tcgen05_descriptors.cpp"), tmp_path / "print"
    command = [clang, "-std=c++20", *macros, f"-I{root}/templates", source, "-o", program]
    subprocess.run(command, check=True)
    lines = subprocess.run([program], check=True, capture_output=True, text=True).stdout
    printed = (line.rsplit(" ", 1) for line in lines.splitlines())
    assert {name: int(bits) for name, bits in printed} == DESCRIPTORS


def test_the_layout_that_the_kernels_are_held_to_is_that_of_cutlass_and_flashinfer():
    numbers = np.arange(256 * 8).reshape(256, 8)
    stored = numerics.shuffled_scales(numbers, "128x4").ravel()
    assert [stored[byte] for byte in SCALE_BYTES.values()] == [numbers[at] for at in SCALE_BYTES]


@pytest.fixture(scope="module")
def pair_ptx(tool, nvcc, root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ptx")
    tool("plan", "--target=sm_100a", "--op=gemm_mxfp8", "-o", folder)
    plan = json.loads((folder / "sm_100a/plan.json").read_text())
    kernel = next(k for k in plan["ops"][0]["kernels"] if re.search("bn256.*cm2", k["name"]))
    macros = [flag for flag in plan["recipes"]["compile"]["flags"] if flag.startswith("-D")]
    command = [nvcc, "-std=c++20", "-ptx", "-arch=compute_100a", *macros, f"-I{root}/templates"]
    subprocess.run([*command, kernel["source"], "-o", "k.ptx"], cwd=folder / "sm_100a", check=True)
    return (folder / "sm_100a/k.ptx").read_text()


@pytest.mark.parametrize(
    "sequence",
    [
        "cluster alloc relinquish fence::before cluster fence::after",
        "try_wait fence::after cp mma commit",
        "try_wait fence::after ld wait::ld fence::before arrive",
        "fence::after dealloc",
    ],
)
def test_a_pair_orders_its_work_as_deepgemm_does(pair_ptx, sequence):
    events = ("".join(found) for found in PTX_EVENTS.findall(pair_ptx))
    in_order = " ".join(event for event, _ in itertools.groupby(events))
    *lead, last = sequence.split()
    assert sequence in in_order
    # Nothing of the kind stands anywhere else.
    key = next((word for word in lead if word in ("alloc", "mma", "ld")), last)
    assert in_order.split().count(key) == in_order.count(sequence)


def test_every_instruction_of_a_pair_is_for_both_blocks(pair_ptx):
    assert set(re.findall(r"tcgen05\.\w+\.cta_group::(\d)", pair_ptx)) == {"2"}
    assert all("multicast" in line for line in re.findall(r"tcgen05\.commit.*", pair_ptx))
