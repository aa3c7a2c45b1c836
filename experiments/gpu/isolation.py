"""Running the check's parts in fresh processes, so that an error, a crash or a hang loses only that part."""

import multiprocessing
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from multiprocessing.connection import Connection, wait
from typing import Any

type Result = dict[str, Any]
type Part = Callable[[], Iterable[Result]]
"""A picklable function that yields results. A result with the key "error" is a failure."""


def run_isolated(parts: Mapping[str, Part], deadline: float) -> Iterator[tuple[str, Result]]:
    """Run `parts` concurrently, and yield each result as it arrives, with the name of its part.

    A part that fails, or still runs when `time.monotonic()` reaches `deadline`, yields an error.
    """
    context, running = multiprocessing.get_context("spawn"), {}
    for part_name, part in parts.items():
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_send_results, args=(part, sender), daemon=True)
        process.start()
        sender.close()
        running[receiver] = part_name, process
    while running and (ready := wait(list(running), timeout=max(0, deadline - time.monotonic()))):
        for receiver in ready:
            part_name, process = running[receiver]
            try:
                yield part_name, receiver.recv()
            except EOFError:
                del running[receiver]
                process.join()
                if process.exitcode:
                    yield part_name, {"error": f"The process exited with code {process.exitcode}."}
    for part_name, process in running.values():
        process.kill()
        process.join()
        yield part_name, {"error": "The process timed out."}


def describe_error(error: Exception) -> Result:
    """Print the traceback of `error`, and return its summary as a result."""
    traceback.print_exception(error)
    return {"error": f"{type(error).__name__}: {error}"[:500]}


def _send_results(part: Part, sender: Connection) -> None:
    try:
        for result in part():
            sender.send(result)
    except Exception as error:
        sender.send(describe_error(error))


def measure_seconds[Value](function: Callable[[], Value]) -> tuple[Value, float]:
    """Call `function`, and return its value and the wall time."""
    start = time.perf_counter()
    return function(), time.perf_counter() - start
