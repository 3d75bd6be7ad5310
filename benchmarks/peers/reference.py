"""What the ops must compute, in float64, and how near a result must come."""

import torch

E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
NORM_LIMITS = {torch.bfloat16: 4e-3, torch.float16: 6e-4}
UNITS = {torch.bfloat16: 2.0**-8, torch.float16: 2.0**-11}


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


class Product:
    """a * b^T, for finite operands."""

    def __init__(self, a: torch.Tensor, b: torch.Tensor) -> None:
        self._exact = a.double() @ b.double().T
        self._all_positive = a.double().abs() @ b.double().abs().T

    def require_close(self, result: torch.Tensor, who: str) -> None:
        """The project's own tolerance, over the whole result and for every element."""
        self._require_norm(result, NORM_LIMITS[result.dtype], who)
        allowed = UNITS[result.dtype] * self._exact.abs() + 2.0**-16 * self._all_positive
        near = (result.double() - self._exact).abs() <= allowed + torch.finfo(result.dtype).tiny
        if not near.all():
            raise ArithmeticError(f"{who}: {int((~near).sum())} elements are out of tolerance")

    def require_similar(self, result: torch.Tensor, who: str) -> None:
        """For peers, which may keep partial sums in 16 bits if that is faster."""
        self._require_norm(result, 2e-2, who)

    def _require_norm(self, result: torch.Tensor, limit: float, who: str) -> None:
        error = float((result.double() - self._exact).norm() / self._exact.norm())
        if not error <= limit:
            raise ArithmeticError(f"{who}: the relative error is {error:.3g}, over {limit:g}")
