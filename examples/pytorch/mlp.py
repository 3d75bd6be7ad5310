"""A two-layer MLP on a package's GEMM: eager, compiled, on a side stream and in a CUDA graph.

python3 mlp.py build/lib/libpyhip_aot.so build/kernels.pkg
python3 mlp.py build/lib/libpyhip_aot.so build/sim.pkg --simulate gfx950
"""

import argparse
from collections.abc import Callable

import pyhip_aot_torch
import torch

Model = Callable[[torch.Tensor], torch.Tensor]
WIDTH = 256
HIDDEN = 512


def check(title: str, found: torch.Tensor, expected: torch.Tensor) -> None:
    torch.testing.assert_close(found, expected, rtol=2e-2, atol=2e-2)
    print(f"{title}: {tuple(found.shape)} agrees with PyTorch")


def check_on_side_stream(model: Model, reference: Model, x: torch.Tensor) -> None:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        check("side stream", model(x), reference(x))


def check_in_graph(title: str, model: Model, reference: Model, x: torch.Tensor) -> None:
    model(x)  # loads the kernels before the capture
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = model(x)
    x.normal_()
    graph.replay()
    check(title, y, reference(x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("packages", nargs="+")
    parser.add_argument("--simulate", metavar="TARGET", help="run on the CPU, with no GPU")
    parser.add_argument("--backend", default="inductor", help="for torch.compile")
    options = parser.parse_args()
    ops = pyhip_aot_torch.register(
        *options.packages, library=options.library, simulate=options.simulate
    )

    def random(*shape: int) -> torch.Tensor:
        device = "cpu" if options.simulate else "cuda"
        return torch.randn(shape, dtype=torch.bfloat16, device=device)

    up, down = random(HIDDEN, WIDTH) / WIDTH**0.5, random(WIDTH, HIDDEN) / HIDDEN**0.5

    def model(x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = ops.gemm(ops.gemm(x, up).relu(), down)
        return y

    def reference(x: torch.Tensor) -> torch.Tensor:
        return (x @ up.T).relu() @ down.T

    x = random(16, WIDTH)
    check("eager", model(x), reference(x))

    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=options.backend)
    check("compiled", compiled(x), reference(x))
    with torch.compiler.set_stance("fail_on_recompile"):
        longer = random(37, WIDTH)
        check("the same graph, more rows", compiled(longer), reference(longer))

    if not options.simulate:
        check_on_side_stream(model, reference, x)
        check_in_graph("CUDA graph", model, reference, x)
        check_in_graph("compiled, in a CUDA graph", compiled, reference, x)


if __name__ == "__main__":
    main()
