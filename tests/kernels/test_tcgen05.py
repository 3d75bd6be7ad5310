"""Blackwell's kernels in the simulator: one of each kind, or in a full run the stock ones too."""

import csv
import re
import shutil

import numpy as np
import pytest
from family import Product, fits, kinds
from problems import Config

SIZES = "m=300 n=512 k=512"
PRODUCTS = [
    f"{SIZES} variant=tcgen05_persistent block_n=256 cluster_m=2",
    f"{SIZES} variant=tcgen05_persistent block_n=128 cluster_m=1 cus=9",
    "m=16 n=512 k=1024 variant=tcgen05_swapped block_m=16 split_k=3",
    "m=40 n=512 k=1024 variant=tcgen05_swapped block_m=64 split_k=1",
]
HEADS = "seqlen_q=999 seqlen_k=999 heads=4"
EXPERTS = "tokens=999 hidden=512 inter=512 experts=4 topk=2 variant=tcgen05"
PAGES = "batch=2 heads=4 page_size=16 pages=99 max_pages=40 q_len=300 d=128 variant=ragged_tcgen05"
ROWS = {
    "gemm": [*PRODUCTS, f"{SIZES} variant=tcgen05_persistent block_n=96 cluster_m=2 cus=8"],
    "gemm_fp8": [f"{row} scaling={kind}" for row in PRODUCTS[::2] for kind in ("row", "block")],
    "gemm_mxfp4": PRODUCTS[::2],
    "gemm_mxfp8": PRODUCTS[::3],
    "gemm_nvfp4": PRODUCTS,
    "moe": [f"{EXPERTS} quant=none block_n=128", f"{EXPERTS} quant=fp8_block"],
    "attention": [f"{HEADS} d={d} block_d={d} variant=tcgen05" for d in (64, 128, 256)],
    "paged_attention": [PAGES, f"{PAGES} kv_dtype=e4m3fn"],
}
every_gemm = pytest.mark.parametrize("op", [op for op in ROWS if op.startswith("gemm")])


@pytest.fixture(scope="module")
def package(tool, root, build_dir):
    """With no common problems in the manifests, it has few kernels but those of ROWS."""
    folder = build_dir / "tcgen05.build"  # where .ci/lint finds it
    for op, lines in ROWS.items():
        shutil.copytree(root / "templates" / op, folder / "templates" / op, dirs_exist_ok=True)
        manifest = folder / "templates" / op / "op.toml"
        manifest.write_text(re.sub(r"(?s)\ncommon = .*?\]\n", "\n", manifest.read_text(), count=1))
        rows = [dict(word.split("=") for word in line.split()) for line in lines]
        (folder / "db" / op).mkdir(parents=True, exist_ok=True)
        with (folder / "db" / op / "sm_100a.csv").open("w") as file:
            writer = csv.DictWriter(file, list({name: 0 for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)
    sources = ["--templates", folder / "templates", "--db", folder / "db", "--tabled-ops"]
    tool("build", *sources, "--target=sim-sm_100a", "--work-dir", folder, "-o", folder / "b.pkg")
    return folder / "b.pkg"


@pytest.fixture(scope="module")
def configs(tool, package):
    listed = tool.json("list", package, "--configs")
    return lambda op: [
        Config(e["config"]) for e in listed if e["op"] == op and "tcgen05" in e["config"]
    ]


def check(tool, package, *words):
    report = tool.json("test", package, "--device=sim:sm_100a", *words)
    assert report["passed"] > report["failed"] == 0
    on_tcgen05 = [result for result in report["results"] if "tcgen05" in result["config"]]
    assert on_tcgen05
    return on_tcgen05


@pytest.mark.parametrize("op", ROWS)
def test_each_kind_equals_its_reference(tool, package, configs, op):
    results = check(tool, package, "--op", op)
    assert {result["config"] for result in results} == {config.label for config in configs(op)}


@pytest.mark.parametrize("target", ["sm_100a"])
@pytest.mark.parametrize("op", ROWS)
def test_every_stock_configuration_equals_its_reference(tool, sim_pkg, target, op):
    check(tool, sim_pkg, "--op", op)


@pytest.mark.parametrize(
    "problem",
    [
        "gemm m=520 n=520 k=456 batch=2 stride_b=0 stride_bias=520 bias=1 activation=gelu",
        "gemm m=264 n=528 k=96 b_layout=shuffled dtype=fp16",
        "gemm_fp8 m=260 n=776 k=784 scaling=block a_scale_layout=km out_dtype=fp16",
        "gemm_nvfp4 m=260 n=520 k=1600 scale_layout=128x4",
        "moe tokens=150 hidden=528 inter=136 experts=3 topk=2",
        "attention batch=2 seqlen_q=300 seqlen_k=700 heads=2 d=128 causal=1 window_left=400",
    ],
)
def test_a_block_that_takes_many_tiles(tool, package, configs, problem):
    op, *fields = problem.split()
    wanted = "block" if op == "gemm_fp8" else "bd128" if op == "attention" else ""
    config = next(
        config.label
        for config in configs(op)
        if wanted in config.label
        and "swapped" not in config.label
        and "fp8_block" not in config.label
    )
    for result in check(tool, package, "--cus=2", "--config", config, op, *fields):
        assert op == "moe" or result["blocks"] == 2


@every_gemm
def test_sums_are_exact_and_a_nan_stays_in_its_row(open_device, package, configs, op):
    device, ran = open_device("sm_100a", package), set()
    for config in configs(op):
        for kind in kinds(op, "sm_100a"):
            options = {"m": 16, "n": 264, "k": 864, "bias": 1, "out_dtype": "f32"} | kind
            if not fits(device, op, config, **options):
                continue
            product = Product(op, **options)
            a, scales = product.plain["a"], product.plain.get("a_scale")
            if scales is not None and scales.dtype == np.uint8:
                scales[2, -1] = 0xFF
            else:
                a[2, -1] = 0x7F if op == "gemm_fp8" else 0x7FFF
            result = product.assert_exact(device, config.label)
            assert np.isnan(result).any(axis=1).tolist() == [row == 2 for row in range(16)]
            ran.add(config.label)
    assert len(ran) == len(configs(op))
