"""gemv where its reference does not go: in place, and with squares past f32's range."""

import numpy as np
import pytest
from layer_ops import blank, normal, real, stored
from simulated import LaunchError

TARGETS = pytest.mark.parametrize("target", ["gfx942", "gfx1201", "sm_90a"])


@TARGETS
def test_the_result_may_be_the_residual(open_op, target):
    op, random = open_op(target, "gemv"), np.random.default_rng(0)
    a, b, stream = (random.integers(-2, 3, shape) for shape in [(3, 72), (32, 72), (3, 32)])
    fields = {"m": 3, "n": 32, "k": 72, "residual": 1}
    for config in op.configs_for(**fields):
        c = stored(stream)
        op.run({"a": stored(a), "b": stored(b), "c": c, "residual": c}, config, **fields)
        np.testing.assert_array_equal(real(c), stream + a @ b.T, config)


@TARGETS
def test_a_huge_row_and_a_nan_leave_the_others_alone(open_op, target):
    op, b, gains = open_op(target, "gemv"), normal(16, 2056), normal(2056)
    a = stored(real(normal(4, 2056)) * [[1], [3e37], [1e-3], [np.nan]])
    normed = real(a) / np.sqrt((real(a) ** 2).mean(1, keepdims=True) + 1e-5) * real(gains)
    exact, fields = normed @ real(b).T, {"m": 4, "n": 16, "k": 2056, "norm": 1}
    for config in op.configs_for(**fields):
        c = blank(4, 16)
        op.run({"a": a, "b": b, "c": c, "norm_weight": gains}, config, **fields)
        np.testing.assert_allclose(real(c), exact, rtol=2**-8, atol=1e-3, err_msg=config)


def test_sizes_that_it_does_not_take_point_to_the_gemms(open_op):
    with pytest.raises(LaunchError, match="the GEMMs take any"):
        open_op("gfx942", "gemv").run({"c": blank(1, 16)}, m=1, n=16, k=12)
