"""The suites by name. Those whose peers are slow to compile come last."""

from . import attention, decoder, eager, experts, gemm, models, paged, quantised, small_ops, tokens

SUITES = (
    gemm.SUITES
    | quantised.SUITES
    | tokens.SUITES
    | attention.SUITES
    | paged.SUITES
    | small_ops.SUITES
    | eager.SUITES
    | experts.SUITES
    | decoder.SUITES
    | models.SUITES
)
