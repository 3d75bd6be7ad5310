"""Run by test_examples.py in a Python that has PyTorch: torch_checks.py LIBRARY TARGET PKG..."""

import sys
import unittest

import pyhip_aot_torch
import torch

ops = pyhip_aot_torch.register(*sys.argv[3:], library=sys.argv[1], simulate=sys.argv[2])


def integers(*shape, dtype=torch.bfloat16):
    """Small enough that every sum is exact."""
    return torch.randint(-2, 3, shape).to(dtype)


class Checks(unittest.TestCase):
    def test_gemm_takes_its_dtype_strides_and_alignment_from_the_tensors(self):
        for dtype in (torch.bfloat16, torch.float16):
            a, b = integers(9, 50, dtype=dtype)[:, 1:41], integers(24, 40, dtype=dtype)
            torch.testing.assert_close(ops.gemm(a, b), a @ b.T, rtol=0, atol=0)
        self.assertEqual(ops.gemm(integers(0, 8), integers(3, 8)).shape, (0, 3))

    def test_mxfp4_finds_k_in_a_alone(self):
        ones = torch.full((5, 32), 0x22, dtype=torch.uint8)
        times_two = torch.full((5, 2), 128, dtype=torch.uint8)
        a = integers(3, 64)
        expected = 2 * a.sum(1, keepdim=True).expand(3, 5)
        torch.testing.assert_close(ops.gemm_mxfp4(a, ones, times_two), expected, rtol=0, atol=0)

    def test_tensors_that_break_the_manifest_are_refused(self):
        a = integers(4, 8)
        for message, arguments in {
            r"tensor b is torch.float16, but must be torch.bfloat16": (a, a.half()),
            r"dtype=f32 is not one of bf16, fp16": (a.float(), a.float()),
            r"tensor b has shape \(4, 9\), but needs .*4, 8\)": (a, integers(4, 9)),
            r"tensor b has shape \(2, 2, 4, 8\)": (a, integers(2, 2, 4, 8)),
            r"tensor b has strides \(1, 4\)": (a, integers(8, 4).T),
            r"lda=0 is less than": (a[:1].expand(4, 8), a),
        }.items():
            with self.subTest(message), self.assertRaisesRegex(Exception, message):
                ops.gemm(*arguments)

    def test_updated_and_conditional_tensors_scalars_and_an_omitted_batch(self):
        x, offsets = integers(5, dtype=torch.float32), torch.arange(5.0)
        total = torch.ones(5)
        evens = ops.accumulate(x, total, offsets, shift=1, gain=0.5)
        torch.testing.assert_close(total, 1 + x / 2 + offsets)
        torch.testing.assert_close(evens, total[::2])
        with self.assertRaisesRegex(ValueError, "offsets is None"):
            ops.accumulate(x, total, shift=1)
        with self.assertRaisesRegex(ValueError, "offsets has no part"):
            ops.accumulate(x, total, offsets)

    def test_a_computed_extent_leaves_the_batch_symbolic(self):
        step = torch.compile(
            lambda x, total: ops.accumulate(x, total) + 1,
            fullgraph=True,
            dynamic=True,
            backend="aot_eager",
        )
        for batch, stance in ((3, "default"), (6, "fail_on_recompile")):
            x, total = integers(batch, 7, dtype=torch.float32), torch.ones(batch, 7)
            with torch.compiler.set_stance(stance):
                torch.testing.assert_close(step(x, total), x[:, ::2] + 2)
            torch.testing.assert_close(total, x + 1)

    def test_pytorch_accepts_the_registration(self):
        torch.library.opcheck(ops.gemm.default, (integers(4, 8), integers(6, 8)))
        torch.library.opcheck(ops.accumulate.default, (torch.ones(2, 5), torch.ones(2, 5)))


unittest.main(argv=sys.argv[:1])
