"""The wgmma kernels of the GEMM family, moe and gr_read, in the simulator."""

import numerics
import numpy as np
import pytest
from family import TENSORS, Product, fits, kinds

GEMMS = [op for op in TENSORS if op != "gemm_mxfp8"]
OPS = [*GEMMS, "moe", "gr_read"]
every_gemm = pytest.mark.parametrize("op", GEMMS)


@pytest.fixture
def uses(open_device, every_config, is_quick):
    """Yields the device, each wgmma configuration that takes a bias, and each kind it fits.

    A quick run takes every third.
    """

    def of(op, **fields):
        device, found = open_device("sm_90a"), 0
        for config in every_config("sm_90a", op):
            for kind in kinds(op, "sm_90a") if "wgmma" in config.variant else []:
                options = {"bias": 1} | fields | kind
                if fits(device, op, config, **options):
                    found += 1
                    if found % 3 == 1 or not is_quick:
                        yield device, config.label, options
        assert found

    return of


@pytest.mark.parametrize("op", OPS)
def test_every_configuration_equals_its_reference(tool, sim_pkg, op):
    report = tool.json("test", sim_pkg, "--device=sim:sm_90a", "--op", op)
    assert (report["failed"], report["not_run"]) == (0, [])
    on_wgmma = [result for result in report["results"] if ".wgmma" in result["config"]]
    assert on_wgmma
    assert [result["config"] for result in on_wgmma if result["lds_bank_conflicts"]] == []


@every_gemm
@pytest.mark.parametrize(("n", "k"), [(264, 288), (24, 1056)])
def test_ragged_tiles_with_a_bias_and_f32_output_are_exact(uses, op, n, k):
    for device, config, options in uses(op, m=40, n=n, k=k, out_dtype="f32"):
        Product(op, **options).assert_exact(device, config)


def test_a_problem_launched_again_reads_and_writes_its_new_tensors(open_device):
    device, sizes = open_device("sm_90a"), {"m": 130, "n": 72, "k": 128}
    values = np.random.default_rng(0).integers(-1, 2, (2, 202, 128))
    calls = [
        [*np.split(numerics.to_bits(each, "bf16"), [130]), np.zeros((130, 72), np.uint16)]
        for each in values
    ]
    for tensors in calls:
        device.launch("gemm", tensors, **sizes)
    for each, (*_, c) in zip(values, calls, strict=True):
        np.testing.assert_array_equal(numerics.from_bits(c, "bf16"), each[:130] @ each[130:].T)


@every_gemm
def test_the_activation_follows_the_whole_sum_and_a_nan_stays_in_its_row(uses, op):
    for device, config, options in uses(op, m=8, n=16, k=1024, activation="relu"):
        product = Product(op, **options)
        if op == "gemm_fp8":
            product.plain["a"][2, -1] = 0xFF
        elif "a_scale" in product.plain:
            product.plain["a_scale"][2, -1] = 0xFF
        else:
            product.plain["a"][2, -1] = 0x7FFF
        result = product.run(device, config)
        np.testing.assert_array_equal(
            result, product.rounded(np.maximum(product.sums(), 0)), config
        )
        assert np.isnan(result).any(axis=1).tolist() == [row == 2 for row in range(8)]


@pytest.mark.parametrize(
    "problem",
    [
        "gemm m=264 n=520 k=72 batch=2 stride_b=0 stride_bias=520 bias=1 activation=gelu",
        "gemm m=200 n=528 k=96 b_layout=shuffled dtype=fp16",
        "gemm m=136 n=520 k=200 batch=3 stride_a=0 a_layout=km b_layout=kn dtype=fp16",
        "gemm_fp8 m=260 n=776 k=400 scaling=block a_scale_layout=km bias=1 out_dtype=fp16",
        "gemm_fp8 m=260 n=520 k=128 scaling=row a_format=bf16",
        "gr_read tokens=300 hidden=128 rank=328",
    ],
)
def test_a_block_that_takes_many_tiles(tool, sim_pkg, every_config, is_quick, problem):
    op, *fields = problem.split()
    variant = "wgmma_any_persistent" if "b_layout=kn" in fields else "wgmma_persistent"
    configs = [config.label for config in every_config("sm_90a", op) if config.variant == variant]
    assert configs
    for config in configs[:: 1 + len(configs) // 8 if is_quick else 1]:
        words = ["--device=sim:sm_90a", "--cus=2", "--config", config, op, *fields]
        report = tool.json("test", sim_pkg, *words)
        assert report["passed"] > report["failed"] == 0


def test_batch_invariant_kernels_of_wgmma_and_mma_sync_give_the_same_bits(
    open_device, every_config
):
    device, results = open_device("sm_90a"), {}
    options = {"out_dtype": "f32", "batch_invariant": 1}
    product = Product("gemm", 5, 16, 256, exact=False, **options)
    for config in every_config("sm_90a", "gemm"):
        if fits(device, "gemm", config, m=5, n=16, k=256, **options):
            results[config.variant] = product.run(device, config.label).tobytes()
            assert len(set(results.values())) == 1, config.label
    assert {"wgmma_persistent", "wgmma_swapped", "general"} <= set(results)


@pytest.mark.parametrize("shared", ["a", "b", None])
def test_a_batch_of_small_products_with_a_shared_operand(uses, shared):
    batch, m, n, k = 3, 8, 24, 256
    rng = np.random.default_rng(1)
    a, b = (
        rng.integers(-3, 4, (1 if shared == name else batch, rows, k))
        for name, rows in [("a", m), ("b", n)]
    )
    bias = rng.integers(-3, 4, (batch, 1, n))
    fields = {"batch": batch, "m": m, "n": n, "k": k, "stride_bias": n}
    for device, config, options in uses(
        "gemm", **fields, **{f"stride_{shared}": 0} if shared else {}
    ):
        stored = [
            a.transpose(0, 2, 1).copy() if options["a_layout"] == "km" else a,
            b.transpose(0, 2, 1).copy() if options["b_layout"] == "kn" else b,
            np.full((batch, m, n), np.nan),
            bias,
        ]
        tensors = [numerics.to_bits(tensor, options["dtype"]) for tensor in stored]
        device.launch("gemm", tensors, config, **options)
        expected = numerics.to_bits(a @ b.transpose(0, 2, 1) + bias, options["dtype"])
        np.testing.assert_array_equal(tensors[2], expected, config)


@pytest.mark.parametrize(
    ("op", "fields", "variant"),
    [
        ("gemm", {"bias": 1, "dtype": "fp16", "activation": "gelu"}, "wgmma_persistent"),
        ("gemm", {"m": 4, "b_layout": "kn"}, "wgmma_any_swapped"),
        ("gemm", {"b_layout": "shuffled"}, "wgmma_persistent"),
        ("gemm", {"batch_invariant": 1}, "wgmma_persistent"),
        ("gemm_fp8", {"b_layout": "shuffled"}, "wgmma_persistent"),
        ("gemm_fp8", {"scaling": "tensor", "a_format": "bf16"}, "wgmma_persistent"),
        ("gemm_fp8", {"m": 3, "scaling": "block"}, "wgmma_swapped"),
        ("gemm_mxfp4", {"a_format": "unquantised", "bias": 1}, "wgmma_any"),
        ("gemm_fp8", {"scaling": "row", "fast_sums": 1}, "wgmma_fast"),
        ("gemm_mxfp4", {"b_layout": "shuffled"}, "wgmma_shuffled"),
        ("gemm_nvfp4", {"scale_layout": "128x4"}, "wgmma_decoded"),
    ],
)
def test_options_stay_on_wgmma_where_it_has_them(open_device, op, fields, variant):
    selection = open_device("sm_90a").select(op, **{"m": 3000, "n": 4096, "k": 4096} | fields)
    assert selection.config.decode().split(".")[1] == variant
