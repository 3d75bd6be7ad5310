"""One problem: checks the package and its peers, then times them in turns."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

import torch

from . import timing
from .bench import Bench, Unavailable
from .package import Kernel
from .report import OURS, Result
from .timing import Check, Launch, Tensors


class Judge(Protocol):
    def require_close(self, result: torch.Tensor) -> None: ...


class Entrant(NamedTuple):
    """It is given the time of its fastest candidate."""

    candidates: Sequence[Launch]
    inputs: Tensors
    check: Check
    bytes_read: int = 0  # if less than all of the inputs
    is_triton: bool = False

    def least_bytes_read(self) -> int:
        return self.bytes_read or sum(tensor.nbytes for tensor in self.inputs.values())


class Contest:
    def __init__(
        self,
        bench: Bench,
        kernel: Kernel,
        inputs: Tensors,
        expected: Judge,
        flops: float = 0,
        bytes_read: int = 0,
    ) -> None:
        """`flops` are those that would take as long in bf16."""
        self._bench = bench
        self._ours = Entrant([kernel.result_of], inputs, expected.require_close, bytes_read)
        self._bytes = self._ours.least_bytes_read() + kernel.output_bytes
        self._least_us = max(flops / bench.settings.tflops, self._bytes / bench.settings.tbps) / 1e6
        self._result = Result(kernel.config, kernel.match, self._least_us)

    def copy(self) -> Entrant:
        """The peer that moves as many bytes as the op must, reading half and writing half."""
        source = self._bench.uniform(self._bytes // 8)

        def check(result: torch.Tensor) -> None:
            if not torch.equal(result, source):
                raise ArithmeticError("the copy differs")

        # By the driver, and by a kernel.
        return Entrant([lambda t: t["x"].clone(), lambda t: t["x"] * 1], {"x": source}, check)

    def against(self, peers: Mapping[str, Callable[[], Entrant]]) -> Result:
        graphs: dict[str, list[timing.Graph]] = {}
        entrants: dict[str, Callable[[], Entrant]] = {OURS: lambda: self._ours}
        entrants |= {name: make for name, make in peers.items() if name not in self._bench.left_out}
        for name, make in entrants.items():
            with reporting(self._result, name):
                graphs[name] = self._qualify(name, make())
                self._result.checked.append(name)
        if self._bench.on_gpu:
            self._time(graphs)
        return self._result

    def _time(self, graphs: Mapping[str, Sequence[timing.Graph]]) -> None:
        everyone = [graph for finalists in graphs.values() for graph in finalists]
        times = dict(zip(everyone, timing.in_turns(everyone, self._bench.rounds), strict=True))
        best = {name: min(finalists, key=times.__getitem__) for name, finalists in graphs.items()}
        self._result.microseconds = {name: times[graph] for name, graph in best.items()}
        apart = timing.after_foreign_kernel(list(best.values()), self._bench.rounds)
        self._result.after_foreign_microseconds = dict(zip(best, apart, strict=True))

    def _qualify(self, name: str, entrant: Entrant) -> list[timing.Graph]:
        if not self._bench.on_gpu:
            for launch in entrant.candidates:
                entrant.check(launch(entrant.inputs))
            return []
        if entrant.is_triton:
            _compile_in_parallel(entrant)
        sets = timing.rotation(entrant.inputs, entrant.least_bytes_read())
        turns = timing.turns_for(self._least_us, len(sets))
        return timing.finalists(
            survivors(
                self._result,
                name,
                entrant.candidates,
                lambda launch: timing.Graph(launch, sets, turns, entrant.check),
            )
        )


@contextlib.contextmanager
def reporting(result: Result, name: str) -> Iterator[None]:
    """Lets the others go on when one entrant fails."""
    try:
        yield
    except Unavailable as reason:
        result.notes.append(f"{name} is left out: {reason}")
    except Exception as error:
        result.fail(name, error)


def survivors(
    result: Result,
    name: str,
    candidates: Sequence[Launch],
    capture: Callable[[Launch], timing.Graph],
) -> list[timing.Graph]:
    """A candidate that fails is noted, and fails its entrant only if none is left."""
    graphs = []
    for number, launch in enumerate(candidates, 1):
        try:
            graphs.append(capture(launch))
        except Exception as error:
            if number == len(candidates) and not graphs:
                raise
            result.note_dropped(f"{name}'s candidate {number} of {len(candidates)}", error)
    if not graphs:
        raise LookupError("it has no candidate for this problem")
    return graphs


def _compile_in_parallel(entrant: Entrant) -> None:
    """Triton compiles on a first call, mostly outside Python's lock. What fails here fails again
    when it is captured, and is reported then."""
    torch.cuda.synchronize()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for number, launch in enumerate(entrant.candidates):
            call = pool.submit(launch, entrant.inputs)
            if number == 0:
                call.exception()  # waits, while Triton sets itself up
    torch.cuda.synchronize()
