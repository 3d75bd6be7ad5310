"""On an H100: adopts a Triton kernel, launches it from C++, and compares with Triton's own result.

python3 tests/own_kernels/adopt_triton.py BUILD_FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import triton
import triton.language as tl

HERE = Path(__file__).resolve().parent
ROWS, COLS = 37, 1008


@triton.jit
def softmax(x, y, rows, cols, step, scale, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    col = tl.arange(0, BLOCK)
    is_inside = (col < cols) & (row < rows)
    values = scale * tl.load(x + row * cols + col * step, mask=is_inside, other=-1e30)
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(y + row * cols + col, powers / tl.sum(powers, 0), mask=is_inside)


def build_launcher(cubin, build, folder):
    def run(*command):
        subprocess.run(command, cwd=folder, check=True)

    tool = build / "bin/pyhip-aot"
    run(tool, "adopt", cubin)
    manifest = folder / "templates/softmax/op.toml"
    draft = manifest.read_text()
    draft = draft.replace('shape = ["TODO"]', 'shape = ["rows", "cols"]')
    manifest.write_text(draft.replace('grid = ["TODO"]', 'grid = ["rows"]'))
    run(tool, "build", "--templates=templates", "--target=sm_90a", "--nvcc=none", "-o", "k.pkg")
    includes = ["-I", HERE.parent.parent / "include", "-I", "k.pkg.build/include"]
    libraries = [build / "lib/libpyhip_aot.a", "-Xlinker", "-l:libzstd.so.1", "-ldl"]
    source = ["-std=c++17", HERE / "launch_softmax.cu"]
    run("nvcc", *source, *includes, *libraries, "-o", "launch_softmax")
    return folder / "launch_softmax"


def main():
    import torch

    x = 4 * torch.randn(ROWS, COLS, device="cuda")
    y = torch.empty_like(x)
    # Triton drops BLOCK from the kernel's parameters, and step too, since it is 1.
    kernel = softmax[(ROWS,)](x, y, ROWS, COLS, 1, 0.75, BLOCK=1024, num_warps=8)
    torch.testing.assert_close(y, torch.softmax(0.75 * x, dim=1))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cubin = kernel.metadata_group["softmax.cubin"]
        launcher = build_launcher(cubin, Path(sys.argv[1]).resolve(), folder)
        (folder / "x.bin").write_bytes(bytes(x.cpu().view(torch.uint8).flatten().tolist()))
        command = [launcher, "k.pkg", str(ROWS), str(COLS), "x.bin", "y.bin"]
        subprocess.run(command, cwd=folder, check=True)
        ours = (folder / "y.bin").read_bytes()
    if ours != bytes(y.cpu().view(torch.uint8).flatten().tolist()):
        sys.exit("the adopted kernel's result is not Triton's")
    print(f"the adopted kernel equals Triton {triton.__version__} in all {len(ours)} bytes")


if __name__ == "__main__":
    main()
