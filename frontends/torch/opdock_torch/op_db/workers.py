"""Runs cases in forked processes, so that a crash or a hang costs only the case that caused it."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait

from opdock_torch.op_db.cases import Result


def _serve(connection: Connection, run: Callable[[int], Result]) -> None:
    while True:
        connection.send(run(connection.recv()))


class _Worker:
    def __init__(self, run: Callable[[int], Result]) -> None:
        # A fork has the samples already, which take seconds to import.
        context = multiprocessing.get_context("fork")
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, run), daemon=True)
        self._process.start()
        theirs.close()
        self.case = 0
        self.deadline = 0.0

    def start(self, case: int, timeout: float) -> None:
        self.case, self.deadline = case, time.monotonic() + timeout
        self.connection.send(case)

    def stop(self) -> int | None:
        self._process.kill()
        self._process.join()
        self.connection.close()
        return self._process.exitcode


def run_in_workers(
    ids: Sequence[str], run: Callable[[int], Result], jobs: int, timeout: float
) -> Iterator[Result]:
    """Gives `run(i)` for each of the ids, as they finish."""
    waiting = list(reversed(range(len(ids))))
    idle: list[_Worker] = []
    busy: list[_Worker] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                busy.append(idle.pop() if idle else _Worker(run))
                busy[-1].start(waiting.pop(), timeout)
            soonest = min(busy, key=lambda each: each.deadline)
            ready = wait([each.connection for each in busy], soonest.deadline - time.monotonic())
            worker = next((each for each in busy if each.connection in ready), soonest)
            busy.remove(worker)
            if not ready:
                worker.stop()
                yield Result(ids[worker.case], outcome="failed", message=f"hung for {timeout:g} s")
                continue
            try:
                result = worker.connection.recv()
                idle.append(worker)
            except (EOFError, ConnectionError):
                ending = f"crashed ({worker.stop()})"
                result = Result(ids[worker.case], outcome="failed", message=ending)
            yield result
    finally:
        for worker in idle + busy:
            worker.stop()
