"""Compiles an axpy with the Triton at hand, which needs no GPU, and prints its code's path.

python3 triton_axpy.py gfx942
"""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def my_axpy(x, n, y, step, a, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = a * tl.load(x + i * step, mask=i < n) + tl.load(y + i, mask=i < n)
    tl.store(y + i, values, mask=i < n)


def main(target):
    signature = {"x": "*fp32", "n": "i32", "y": "*fp32", "step": "i64", "a": "fp32"}
    source = triton.compiler.ASTSource(
        my_axpy,
        {**signature, "BLOCK": "constexpr"},
        constexprs={"BLOCK": 128},
        attrs={(position,): [["tt.divisibility", 16]] for position in (0, 1, 2)},
    )
    is_amd = target.startswith("gfx")
    gpu = GPUTarget("hip", target, 64) if is_amd else GPUTarget("cuda", 90, 32)
    kernel = triton.compile(source, gpu, {"num_warps": 2 if is_amd else 4})
    cache = triton.runtime.cache.get_cache_manager(kernel.hash)
    print(cache.get_file("my_axpy.hsaco" if is_amd else "my_axpy.cubin"))


if __name__ == "__main__":
    main(sys.argv[1])
