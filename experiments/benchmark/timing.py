"""A cell is one piece of work done twice, by jaxkelly and by a peer, each in a fresh process on the same data."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

REPEAT_SECONDS, MOST_REPEATS = 1.5, 200


class Work(NamedTuple):
    """What to time, once its imports and inputs are ready.

    Attributes:
        score: Turns the result into a number that both sides must agree on. It is not timed.
        workers: The pool that `run` uses. Its memory then counts in place of this process's.
        is_command: Whether `run` starts a program, whose memory likewise counts.
    """

    run: Callable[[], Any]
    score: Callable[[Any], float] | None = None
    workers: ProcessPoolExecutor | None = None
    is_command: bool = False


Side = Callable[[Any], Work]


class Cell(NamedTuple):
    """One row of the table.

    Attributes:
        target: The least warm ratio that is aimed for.
        tolerance: The largest relative difference between the scores.
        is_peer_isolated: Whether `peer` is measured under the interpreter of the peer environment.
    """

    name: str
    data: Callable[[], Any]
    ours: Side
    peer: Side | None = None
    target: float = 1
    tolerance: float = 0.05
    one_core: bool = False
    peer_compiles: bool = False
    is_peer_isolated: bool = False


class Timing(NamedTuple):
    cold: float
    warm: float
    megabytes: float
    score: float | None


def n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fresh_processes(n_processes: int, *start: Any) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(n_processes, multiprocessing.get_context("spawn"), *start)


def measure(side: Side, data: Any, one_core: bool, compiles: bool) -> Timing:
    """Cold is the first call, and warm the best of the later ones. A slow side that compiles nothing runs once."""
    with pin_cores(one_core), fresh_processes(1) as pool:
        return pool.submit(measure_in_process, side, data, compiles).result()


def measure_in_process(side: Side, data: Any, compiles: bool) -> Timing:
    work, seconds = side(data), []
    while len(seconds) <= compiles or (sum(seconds[compiles:]) < REPEAT_SECONDS and len(seconds) < MOST_REPEATS):
        began = time.perf_counter()
        result = work.run()
        seconds.append(time.perf_counter() - began)
    if work.workers:
        work.workers.shutdown()
    n_children = n_cores() if work.workers else work.is_command
    megabytes = n_children * _peak(resource.RUSAGE_CHILDREN) or _own_peak()
    return Timing(seconds[0], min(seconds[compiles:]), megabytes, work.score and float(work.score(result)))


def _peak(who: int) -> float:
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _own_peak() -> float:
    if sys.platform != "linux":
        return _peak(resource.RUSAGE_SELF)
    # On Linux, getrusage also counts what the parent held when it started this process.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10


@contextmanager
def pin_cores(one_core: bool) -> Iterator[None]:
    """Processes that start in this context inherit the choice of cores."""
    if not (one_core and hasattr(os, "sched_getaffinity")):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
