"""Tables with any number of distinct kernels. A longer one starts with the rows of a shorter."""

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

ROWS_A_KERNEL = 10


@dataclass(frozen=True)
class Table:
    header: str
    kernels: Callable[[], Iterator[str]]  # each is a row without its first cell

    def text(self, kernel_count: int) -> str:
        sizes = random.Random(1)
        lines = [self.header]
        for rest in itertools.islice(self.kernels(), kernel_count):
            lines += [f"{size},{rest}" for size in sizes.sample(range(1, 16384), ROWS_A_KERNEL)]
        if len(lines) <= kernel_count * ROWS_A_KERNEL:
            raise SystemExit(f"the op has only {len(lines) // ROWS_A_KERNEL} distinct kernels")
        return "\n".join(lines) + "\n"


def row_norm_kernels() -> Iterator[str]:
    choices = random.Random(2)
    for cols in itertools.count(256, 8):
        for dtype in ("bf16", "fp16", "f32"):
            lanes, unroll = choices.choice((64, 128, 256, 512)), choices.choice((1, 2, 3, 4))
            yield f"{cols},{dtype},fixed,{lanes},{unroll}"


def gemm_kernels() -> Iterator[str]:
    """The tilings of the stock GEMM that fit gfx942, in a random order."""
    sides, waves = (32, 64, 128, 256), (1, 2, 4)
    space = list(
        itertools.product(
            ("bf16", "fp16"), (16, *sides), sides, (32, 64, 128), (16, 32), waves, waves, (1, 2)
        )
    )
    random.Random(3).shuffle(space)
    for serial, (dtype, *tiling) in enumerate(space):
        block_m, block_n, block_k, atom, waves_m, waves_n, stages = map(int, map(str, tiling))
        lanes = 64 * waves_m * waves_n
        chunks = sum(-(-side * block_k // (8 * lanes)) * lanes for side in (block_m, block_n))
        if (
            128 <= lanes <= 512
            and block_m % (waves_m * atom) == block_n % (waves_n * atom) == 0
            and block_m * block_n <= 128 * lanes
            and stages * chunks * 16 <= 65536
        ):
            yield f"{1024 + 8 * serial},4096,{dtype},tiled,{','.join(map(str, tiling))}"


TABLES = {
    "row_norm": Table("rows,cols,dtype,variant,lanes,unroll", row_norm_kernels),
    "gemm": Table(
        "m,n,k,dtype,variant,block_m,block_n,block_k,atom,waves_m,waves_n,stages", gemm_kernels
    ),
}
