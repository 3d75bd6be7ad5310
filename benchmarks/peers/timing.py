"""Times graphs of calls that rotate through more memory than L2 holds."""

import math
import random
import statistics
from collections.abc import Callable, Sequence

import torch

Launch = Callable[[Sequence[torch.Tensor]], None]

L2_MULTIPLE = 4
MOST_CALLS = 100
FLOPS_A_GRAPH = 2e12
REPLAYS = 31
REPLAYS_TO_CHOOSE = 3


def rotation(inputs: Sequence[torch.Tensor], output: torch.Tensor) -> list[list[torch.Tensor]]:
    """Copies of the tensors, enough for the inputs alone to fill L2 several times."""
    l2_bytes = torch.cuda.get_device_properties(output.device).L2_cache_size
    copies = max(2, math.ceil(L2_MULTIPLE * l2_bytes / sum(tensor.nbytes for tensor in inputs)))
    return [[tensor.clone() for tensor in (*inputs, output)] for _ in range(copies)]


class Graph:
    """Back-to-back GEMMs on sets that run from a to c. `check` sees the outputs of one replay."""

    def __init__(
        self,
        launch: Launch,
        sets: Sequence[Sequence[torch.Tensor]],
        check: Callable[[torch.Tensor], None],
    ) -> None:
        self._sets = sets  # the graph points into them
        # Long enough that starting the graph costs nothing beside its calls.
        flops = 2 * sets[0][-1].numel() * sets[0][0].shape[1]
        self._calls = len(sets) * math.ceil(min(MOST_CALLS, FLOPS_A_GRAPH / flops) / len(sets))
        self._graph = torch.cuda.CUDAGraph()
        launch(sets[0])  # loads or compiles outside the capture
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            self._graph.capture_begin()
            for call in range(self._calls):
                launch(sets[call % len(sets)])
            self._graph.capture_end()
        for tensors in sets:
            tensors[-1].fill_(math.nan)
        self._graph.replay()
        check(sets[0][-1])
        if not bool((torch.stack([tensors[-1] for tensors in sets]) == sets[0][-1]).all()):
            for tensors in sets[1:]:
                check(tensors[-1])

    def microseconds(self) -> float:
        """For one call. An untimed replay goes first, so that the GPU never waits for the host."""
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self._graph.replay()
        start.record()
        self._graph.replay()
        end.record()
        end.synchronize()
        return float(1000 * start.elapsed_time(end) / self._calls)


def in_turns(graphs: Sequence[Graph], replays: int = REPLAYS) -> list[float]:
    """Median microseconds a call. Taking turns gives all the same clocks and temperature, and
    shuffling keeps any from falling in step with the card's power controller."""
    times: dict[Graph, list[float]] = {graph: [] for graph in graphs}
    for _ in range(replays):
        for graph in random.sample(graphs, len(graphs)):
            times[graph].append(graph.microseconds())
    return [statistics.median(times[graph]) for graph in graphs]


def finalists(graphs: Sequence[Graph]) -> list[Graph]:
    """The three fastest by a short trial, whose noise could hide the best if it chose only one."""
    times = in_turns(graphs, REPLAYS_TO_CHOOSE)
    return [graphs[index] for index in sorted(range(len(graphs)), key=times.__getitem__)[:3]]
