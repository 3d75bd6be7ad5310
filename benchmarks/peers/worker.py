"""Runs problems in another process, since a kernel that faults or hangs takes its process along."""

import gc
import multiprocessing
import sys
from multiprocessing.connection import Connection
from typing import Any

import torch

from .bench import Bench, Problem, Settings
from .report import Result
from .suites import SUITES

SECONDS_TO_START = 180


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.title = self._start()

    def run(self, suite: str, problem: Problem) -> Result:
        if not self._process.is_alive():
            self._start()
        self._pipe.send((suite, problem))
        try:
            result: Result = self._receive(SUITES[suite].seconds)
        except (ChildProcessError, TimeoutError) as error:
            result = Result(failures=[str(error)], needs_restart=True)
        if result.needs_restart:
            self.stop()
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _start(self) -> str:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self._settings, theirs))
        self._process.start()
        theirs.close()
        try:
            return str(self._receive(SECONDS_TO_START))
        except (ChildProcessError, TimeoutError) as error:
            self.stop()
            raise SystemExit(f"cannot start: {error}") from None

    def _receive(self, seconds: int) -> Any:
        if not self._pipe.poll(seconds):
            raise TimeoutError(f"there was no result after {seconds} s")
        try:
            return self._pipe.recv()
        except (EOFError, ConnectionResetError):
            self._process.join(10)
            raise ChildProcessError(f"the process ended with {self._process.exitcode}") from None


def _serve(settings: Settings, pipe: Connection) -> None:
    try:
        bench = Bench(settings)
    except (OSError, RuntimeError, AssertionError) as error:  # the last, from a PyTorch for CPUs
        sys.exit(str(error))
    pipe.send(bench.title())
    gc.freeze()  # or each collection would go through all of PyTorch
    while True:
        suite, problem = pipe.recv()
        torch.manual_seed(0)
        try:
            result = SUITES[suite].run(bench, *problem)
        except Exception as error:
            result = Result()
            result.fail("the problem", error)
        pipe.send(result)
        if "torch._dynamo" in sys.modules:
            torch.compiler.reset()  # it would refuse a ninth shape of one function
        if bench.on_gpu and not result.needs_restart:
            gc.collect()
            torch.cuda.empty_cache()
