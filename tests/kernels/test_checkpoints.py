"""pyhip_aot_convert_int4 on what the formats' own libraries pack, through gemm_int4."""

import ctypes
import os
import subprocess
from ctypes import byref, c_char_p, c_int64, c_void_p
from pathlib import Path

import numpy as np
import pytest
from layer_ops import blank, real, stored
from simulated import Error

CASES = [
    "awq",
    "gptq",
    "gptq.desc_act",
    "gptq.channel",
    "pack-quantized",
    "pack-quantized.asymmetric",
]
SHARDS = {
    "whole": {},
    "rows": {"first_row": 21, "rows": 30},
    "whole_groups": {"first_column": 256},
    "parts_of_groups": {"first_column": 160, "columns": 160},
    "odd": {"first_column": 3, "columns": 201},
}


class Checkpoint(ctypes.Structure):
    _fields_ = (
        ("layout", c_char_p),
        *((name, c_int64) for name in ("bits", "n", "k", "group")),
        *((name, c_void_p) for name in ("codes", "zeros", "scales")),
        ("scale_dtype", c_char_p),
        ("g_idx", c_void_p),
        *((name, c_int64) for name in ("first_row", "rows", "first_column", "columns")),
    )


@pytest.fixture
def convert(runtime):
    def call(function, *arguments):
        error = Error()
        if function(*arguments, byref(error)) != 0:
            raise ValueError(error.message.decode())

    def run(layout, tensors, dtype="fp16", wants_order=True, **fields):
        pointers = {name: tensor.ctypes.data for name, tensor in tensors.items()}
        scale_dtype = b"f32" if tensors["scales"].dtype == np.float32 else b"fp16"
        given = Checkpoint(
            layout.encode(), **{"bits": 4} | fields, scale_dtype=scale_dtype, **pointers
        )
        shape = (c_int64 * 4)()
        call(runtime.pyhip_aot_converted_int4_shape, byref(given), shape)
        n, k, group, is_reordered = shape
        made = {
            "b": np.empty((n, k // 2), np.uint8),
            "b_scale": np.empty((n, k // group), np.uint16),
            "b_zero": np.empty((n, k // group), np.uint8),
            "order": np.empty(k, np.int32) if is_reordered and wants_order else None,
        }
        outputs = [None if t is None else c_void_p(t.ctypes.data) for t in made.values()]
        call(runtime.pyhip_aot_convert_int4, byref(given), dtype.encode(), *outputs)
        return made, {"n": n, "k": k, "group": group, "dtype": dtype}

    return run


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    python, libraries = (os.environ.get(f"PYHIP_AOT_TEST_{x}") for x in ("TRANSFORMERS", "FORMATS"))
    if not (python and libraries):
        pytest.skip("set PYHIP_AOT_TEST_TRANSFORMERS and PYHIP_AOT_TEST_FORMATS, as .ci/run does")
    folder = tmp_path_factory.mktemp("packed")
    command = [python, "-B", Path(__file__).with_name("pack_checkpoints.py"), folder]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": libraries}, check=True)
    return {case: dict(np.load(folder / f"{case}.npz")) for case in CASES}


@pytest.mark.parametrize("shard", SHARDS)
@pytest.mark.parametrize("case", CASES)
def test_we_multiply_by_the_weights_that_their_library_unpacks(
    packed, convert, open_op, case, shard
):
    tensors, part = dict(packed[case]), SHARDS[shard]
    weights, original = tensors.pop("weights"), tensors.pop("original")
    assert np.linalg.norm(weights - original) < 0.2 * np.linalg.norm(original)
    sizes = {"n": len(weights), "k": weights.shape[1], "group": -1 if "channel" in case else 128}
    made, fields = convert(case.split(".")[0], tensors, **sizes, **part)
    weights = weights[part.get("first_row", 0) :, part.get("first_column", 0) :]
    weights = weights[: part.get("rows"), : part.get("columns")]

    m, columns = 16, weights.shape[1]
    exact_a = np.random.default_rng(0).integers(-2, 3, (m, columns))
    a, c = stored(exact_a, "fp16"), blank(m, len(weights), dtype="f32")
    order = made.pop("order")
    assert (order is not None) == (case == "gptq.desc_act" or shard == "odd")
    if order is not None:
        x, a = a, blank(m, len(order), dtype="fp16")
        gather = open_op("gfx942", "gather_columns")
        gather.run(
            {"x": x, "order": order, "y": a}, m=m, k=len(order), columns=columns, dtype="fp16"
        )
    open_op("gfx942", "gemm_int4").run(made | {"a": a, "c": c}, m=m, out_dtype="f32", **fields)
    np.testing.assert_allclose(c, exact_a @ weights.astype(np.float64).T, rtol=0, atol=1e-4)


def tiny():
    return {
        "codes": np.full(32, 0x76543210, np.int32),
        "zeros": np.full(1, 0x76543210, np.int32),
        "scales": np.full(8, 0.1, np.float16),
    }


def test_the_second_gptq_format_stores_zeros_as_they_are(convert):
    for layout, first in (("gptq", 1), ("gptq_v2", 0)):
        made, _ = convert(layout, tiny(), "bf16", n=8, k=32, group=32)
        assert made["b_zero"].ravel().tolist() == list(range(first, first + 8))
        assert made["b"][0, :4].tolist() == [0x10, 0x32, 0x54, 0x76]
        assert real(made["b_scale"][0]) == real(stored([0.1]))


@pytest.mark.parametrize(
    ("layout", "tensors", "fields", "message"),
    [
        ("marlin", {}, {}, "layout=marlin is not one of awq"),
        ("gptq", {}, {"bits": 3}, "gptq weights of 3 bits"),
        ("awq", {}, {"group": 0}, "group=0"),
        ("awq", {}, {"first_row": 4, "rows": 5}, "5 rows from 4"),
        ("awq", {}, {"first_column": -1}, "columns from -1"),
        ("gptq", {"g_idx": np.full(32, -1, np.int32)}, {}, r"g_idx\[0\]"),
        ("awq", {"scales": np.full(8, 1e6, np.float32)}, {}, "not a finite fp16"),
        ("awq", {}, {"columns": 31, "wants_order": False}, "give `order`"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(convert, layout, tensors, fields, message):
    with pytest.raises(ValueError, match=message):
        convert(layout, tiny() | tensors, **{"n": 8, "k": 32, "group": 32} | fields)
