"""The suites by name. Those whose peers are slow to compile come last."""

from . import attention, decoder, experts, gemm, small_ops

SUITES = gemm.SUITES | attention.SUITES | small_ops.SUITES | experts.SUITES | decoder.SUITES
