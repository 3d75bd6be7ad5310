"""The suites by name. Those whose peers are slow to compile come last."""

from . import (
    attention,
    decoder,
    eager,
    experts,
    gemm,
    linear,
    models,
    paged,
    quantised,
    small_ops,
    survey,
    tokens,
)

SUITES = (
    gemm.SUITES
    | linear.SUITES
    | quantised.SUITES
    | tokens.SUITES
    | attention.SUITES
    | paged.SUITES
    | small_ops.SUITES
    | eager.SUITES
    | survey.SUITES
    | experts.SUITES
    | decoder.SUITES
    | models.SUITES
)
