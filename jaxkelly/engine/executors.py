"""What runs a list of tasks: this machine's devices, unless `jk.cluster` has set another executor."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from jaxkelly.engine.devices import Hardware, count_threads, usable_devices
from jaxkelly.engine.reservations import LAUNCHES_PER_GPU

type Task = Callable[[Sequence[Any]], Any]
"""A function of the devices that it may compute on. It reserves its own memory there."""


class Executor(Protocol):
    """A place to run tasks."""

    def hardware(self) -> Hardware:
        """What the tasks will run on."""

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        """Each task's position and result, as they finish."""


class Threads:
    """Threads of this process, spread over its devices."""

    def hardware(self) -> Hardware:
        return Hardware.current()

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        devices = usable_devices()
        # A thread per core also serves a GPU, since its programs are compiled on the CPU.
        launch_count = len(devices) * (1 if devices[0].platform == "cpu" else LAUNCHES_PER_GPU)
        pool = ThreadPoolExecutor(max(count_threads(), launch_count))
        try:
            positions = {pool.submit(task, devices): position for position, task in enumerate(tasks)}
            for future in as_completed(positions):
                yield positions.pop(future), future.result()
        except Exception:
            pool.shutdown(cancel_futures=True)
            raise
        finally:  # A running fit cannot be interrupted, so Ctrl-C does not wait for it.
            pool.shutdown(wait=False, cancel_futures=True)


_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)


def current_executor() -> Executor:
    """The executor of the calling thread."""
    return _executor.get() or Threads()


@contextmanager
def executing_on(executor: Executor) -> Iterator[None]:
    """Within this context, on this thread, jobs run on `executor`."""
    token = _executor.set(executor)
    try:
        yield
    finally:
        _executor.reset(token)
