"""Times graphs of calls that rotate through more memory than L2 holds."""

import gc
import math
import random
import statistics
from collections.abc import Callable, Sequence

import torch

Tensors = dict[str, torch.Tensor]
Launch = Callable[[Tensors], torch.Tensor]
Check = Callable[[torch.Tensor], None]

L2_MULTIPLE = 4
MOST_CALLS = 100
MICROSECONDS_A_GRAPH = 2500
ROUNDS = 31
ROUNDS_TO_CHOOSE = 3


def rotation(inputs: Tensors, bytes_read: int) -> list[Tensors]:
    """Copies of the inputs, enough for what the calls read of them to fill L2 several times."""
    l2_bytes = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
    copies = max(2, math.ceil(L2_MULTIPLE * l2_bytes / bytes_read))
    return [{name: tensor.clone() for name, tensor in inputs.items()} for _ in range(copies)]


def turns_for(least_microseconds: float, sets: int) -> int:
    """Through the sets: enough that starting a graph costs nothing beside its calls."""
    return math.ceil(min(MOST_CALLS, MICROSECONDS_A_GRAPH / least_microseconds) / sets)


class Graph:
    """Back-to-back calls, `turns` times through the sets, on the current stream, which must not be
    the default one. `check` sees the results of one replay."""

    def __init__(
        self, launch: Launch, sets: Sequence[Tensors], turns: int, check: Check | None
    ) -> None:
        self._launch = launch
        self._sets = sets  # the graph points into them
        self._turns = turns
        self._calls = turns * len(sets)
        self._graph = torch.cuda.CUDAGraph()
        launch(sets[0])  # loads or compiles outside the capture
        torch.cuda.synchronize()
        results = self._capture(launch)
        if check is None:
            return
        for result in results:
            result.fill_(math.nan if result.is_floating_point() else -1)
        self._graph.replay()
        check(results[0])
        for result in results[1:]:
            if result.itemsize == 1 or not torch.equal(result, results[0]):
                check(result)

    def with_each_call_after(self, foreign: Launch) -> "Graph":
        def both(tensors: Tensors) -> torch.Tensor:
            foreign(tensors)
            return self._launch(tensors)

        return Graph(both, self._sets, self._turns, None)

    def _capture(self, launch: Launch) -> list[torch.Tensor]:
        results = {}  # kept, so that the outputs rotate too
        gc.disable()  # destroying an old graph would break the capture
        self._graph.capture_begin()
        try:
            for call in range(self._calls):
                results[call % len(self._sets)] = launch(self._sets[call % len(self._sets)])
        finally:
            self._graph.capture_end()
            gc.enable()
        return list(results.values())

    def microseconds(self, replays: int) -> float:
        """For one call. An untimed replay goes first, so that the GPU never waits for the host."""
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self._graph.replay()
        start.record()
        for _ in range(replays):
            self._graph.replay()
        end.record()
        end.synchronize()
        return float(1000 * start.elapsed_time(end) / (replays * self._calls))


def in_turns(graphs: Sequence[Graph], rounds: int = ROUNDS, replays: int = 1) -> list[float]:
    """Median microseconds a call. Taking turns gives all the same clocks and temperature, and
    shuffling keeps any from falling in step with the card's power controller."""
    times: dict[Graph, list[float]] = {graph: [] for graph in graphs}
    for _ in range(rounds):
        for graph in random.sample(graphs, len(graphs)):
            times[graph].append(graph.microseconds(replays))
    return [statistics.median(times[graph]) for graph in graphs]


def after_foreign_kernel(graphs: Sequence[Graph], rounds: int) -> list[float]:
    """As in a framework, where a call follows a kernel that lets nothing overlap it. That kernel's
    own time is taken off."""
    small = torch.zeros(1024, device="cuda")

    def foreign(_: Tensors) -> torch.Tensor:
        return small.add_(1)

    mixed = [graph.with_each_call_after(foreign) for graph in graphs]
    alone, *times = in_turns([Graph(foreign, [{}], MOST_CALLS, None), *mixed], rounds)
    return [time - alone for time in times]


def finalists(graphs: Sequence[Graph]) -> list[Graph]:
    """The three fastest by a short trial, whose noise could hide the best if it chose only one."""
    if len(graphs) <= 3:
        return list(graphs)
    times = in_turns(graphs, ROUNDS_TO_CHOOSE)
    return [graphs[index] for index in sorted(range(len(graphs)), key=times.__getitem__)[:3]]
