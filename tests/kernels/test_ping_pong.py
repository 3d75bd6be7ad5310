"""The ping_pong variant over whole tiles, where both groups of waves have results to get wrong."""

import csv

import numpy as np
import pytest
from family import Product, fits
from problems import ROOT, Config
from simulated import LaunchError

SHUFFLED = {"b_layout": "shuffled", "scale_layout": "shuffled"}
CASES = [
    ("gfx942", "gemm", [{"dtype": "bf16"}, {"a_layout": "km", "b_layout": "kn"}]),
    ("gfx950", "gemm_fp8", [{"dtype": "e4m3fn", "scaling": each} for each in ("block", "row")]),
    ("gfx950", "gemm_mxfp4", [{"a_format": "mxfp4"}, {"a_format": "mxfp4"} | SHUFFLED, SHUFFLED]),
]


@pytest.fixture
def built(tool, tmp_path, open_device):
    """A device whose package has a ping_pong row for each set of options, and the rows' labels."""

    def build(target, op, kinds, *words):
        copies = int(target == "gfx950")
        row = {"m": 4096, "n": 4096, "k": 4096, "variant": "ping_pong"}
        rows = [row | {"stages": 1 + copies, "async_copy": copies} | kind for kind in kinds]
        table = tmp_path / "db" / op / f"{target}.csv"
        table.parent.mkdir(parents=True)
        with table.open("w") as file:
            writer = csv.DictWriter(file, list({name: 0 for each in rows for name in each}))
            writer.writeheader()
            writer.writerows(rows)
        package = tmp_path / "rows.pkg"
        tool(
            *("build", "--db", tmp_path / "db", "--target", f"sim-{target}", "--op", op),
            *("-o", package, *words),
        )
        listed = tool.json("list", package, "--configs")
        return open_device(target, package), [Config(e["config"]) for e in listed if e["rows"]]

    return build


@pytest.mark.parametrize(("target", "op", "kinds"), CASES)
def test_any_number_of_steps_is_exact(built, target, op, kinds):
    device, configs = built(target, op, kinds)
    for kind in kinds:
        (config,) = [c for c in configs if fits(device, op, c, m=264, n=272, k=256, **kind)]
        for k in (32, 512, 736):
            product = Product(op, 264, 272, config.k_near(k), out_dtype="f32", **kind)
            product.assert_exact(device, config.label)


def test_it_adds_in_the_order_of_the_other_variants(open_device, every_config):
    device, results = open_device("gfx950"), {}
    product = Product("gemm", 256, 256, 320, exact=False, out_dtype="f32", batch_invariant=1)
    for config in every_config("gfx950", "gemm"):
        if ".bf16.mk.nk." in config.label and config.variant in {"ping_pong", "general"}:
            results[config.variant] = product.run(device, config.label)
    np.testing.assert_array_equal(results["ping_pong"], results["general"])


@pytest.mark.parametrize(
    ("target", "last_read"),
    [
        ("gfx942", "step.load_b(pipeline.stage(), 1);"),
        ("gfx950", "step.load_scales(stage, 0);\n    pipeline.refill_a();"),
    ],
)
def test_the_simulator_sees_a_refill_one_turn_early(built, tmp_path, target, last_read):
    source = (ROOT / "templates/common/ping_pong.h").read_text()
    header = tmp_path / "templates/common/ping_pong.h"
    header.parent.mkdir(parents=True)
    assert last_read in source
    header.write_text(source.replace(last_read, f"{last_read} pipeline.refill_b();"))
    device, (config,) = built(target, "gemm", [{}], "--templates", tmp_path / "templates")
    with pytest.raises(LaunchError, match="LDS race"):
        Product("gemm", 256, 256, 256).run(device, config.label)
