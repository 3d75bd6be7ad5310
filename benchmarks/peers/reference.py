"""MXFP4 in float64, and how near a result must come to what float64 gives."""

import torch

E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
NORM_LIMITS = {torch.bfloat16: 4e-3, torch.float16: 6e-4, torch.float32: 6e-5}
UNITS = {torch.bfloat16: 2.0**-8, torch.float16: 2.0**-11, torch.float32: 2.0**-24}


def quantise(values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Rows of bf16 as MXFP4: packed codes, and scales."""
    blocks = values.unflatten(1, (-1, 32))
    largest = (blocks.view(torch.int16).int() & 0x7FFF).amax(2, keepdim=True)
    scales = (((largest + 0x20) >> 7) - 2).clamp(0, 252)
    scales = torch.where(largest >= 0x7F80, 255, scales)
    magnitudes = blocks.double().abs() / _powers_of_two(scales)
    codes = torch.zeros_like(blocks, dtype=torch.uint8)
    for code in range(1, len(E2M1)):
        tie = (E2M1[code - 1] + E2M1[code]) / 2
        codes += magnitudes >= tie if code % 2 == 0 else magnitudes > tie
    codes = (codes + 8 * (blocks.signbit() & (scales != 255))).flatten(1).to(torch.uint8)
    return codes[:, 0::2] | codes[:, 1::2] << 4, scales.flatten(1).to(torch.uint8)


def decode(packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    table = torch.tensor([*E2M1, *(-x for x in E2M1)], dtype=torch.float64, device=packed.device)
    codes = torch.stack((packed & 15, packed >> 4), dim=2).flatten(1)
    return table[codes.long()] * _powers_of_two(scales).repeat_interleave(32, dim=1)


def _powers_of_two(scales: torch.Tensor) -> torch.Tensor:
    powers = ((scales.long() - 127 + 1023) << 52).view(torch.float64)
    return torch.where(scales == 255, torch.nan, powers)


class Expected:
    """A finite result. `all_positive` is its formula with every term made positive, and an element
    may be off by `slack` times that, beyond its own rounding. Without it, rows are held instead."""

    def __init__(
        self,
        exact: torch.Tensor,
        all_positive: torch.Tensor | None = None,
        slack: float = 2.0**-16,
        norm_limit: float | None = None,
    ) -> None:
        self._exact = exact
        self._slack = None if all_positive is None else slack * all_positive
        self._norm_limit = norm_limit

    def require_close(self, result: torch.Tensor) -> None:
        """The project's own tolerance, over the whole result and for each part of it."""
        limit = self._norm_limit or NORM_LIMITS[result.dtype]
        errors = self._require_norm(result, limit)
        if self._slack is None:
            near = errors.norm(dim=-1) <= 5 * limit * self._exact.norm(dim=-1)
        else:
            rounding = UNITS[result.dtype] * self._exact.abs() + torch.finfo(result.dtype).tiny
            near = errors.abs() <= rounding + self._slack
        if not near.all():
            parts = "rows" if self._slack is None else "elements"
            raise ArithmeticError(f"{int((~near).sum())} {parts} are out of tolerance")

    def require_similar(self, result: torch.Tensor, limit: float = 2e-2) -> None:
        """For peers, which may keep partial sums in 16 bits if that is faster."""
        self._require_norm(result, limit)

    def _require_norm(self, result: torch.Tensor, limit: float) -> torch.Tensor:
        errors = result.double().reshape(self._exact.shape) - self._exact
        error = float(errors.norm() / self._exact.norm())
        if not error <= limit:
            raise ArithmeticError(f"the relative error is {error:.3g}, over {limit:g}")
        return errors


def product(
    a: torch.Tensor, b: torch.Tensor, slack: float = 2.0**-16, norm_limit: float | None = None
) -> Expected:
    """a * b^T"""
    a, b = a.double(), b.double()
    return Expected(a @ b.T, a.abs() @ b.abs().T, slack, norm_limit)
