"""Fits on the workers of a Dask cluster. Dask does the scheduling, and runs again what a lost worker held."""

import logging
import pickle
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from jaxkelly.core.batching import chosen_batching
from jaxkelly.core.errors import InputError
from jaxkelly.engine.devices import Hardware, usable_devices
from jaxkelly.engine.executors import Task, Threads, executing_on
from jaxkelly.engine.identity import software

_CONNECT_SECONDS = 10


@contextmanager
def cluster(address: Any) -> Iterator[Any]:
    """Within this context, on this thread, every fit runs on a Dask cluster. It gives the Dask client.

    Args:
        address: A scheduler's address, such as "tcp://node1:8786", or a Dask cluster or client, which
            is left open. None fits on this machine.
    """
    with ExitStack() as stack:
        client = None if address is None else _connect(address, stack)
        stack.enter_context(executing_on(Threads() if client is None else Workers(client)))
        yield client


def _connect(address: Any, stack: ExitStack) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError('A cluster needs Dask. Install it with: pip install "dask[distributed]"') from None
    if isinstance(address, Client):
        return address
    if not (address.strip() if isinstance(address, str) else hasattr(address, "scheduler_address")):
        raise InputError(f"A scheduler's address is written like tcp://node1:8786, not {address!r}.")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"There is no Dask scheduler at {address}: {error}") from None
    stack.callback(_close, client)
    return client


def _close(client: Any) -> None:
    from distributed.utils import silence_logging_cmgr

    with silence_logging_cmgr(logging.CRITICAL):  # Dask logs a traceback if it was trying to reconnect.
        client.close()


class Workers:
    """The executor behind `cluster`."""

    def __init__(self, client: Any) -> None:
        self._client, self._address = client, client.scheduler.address
        self._hardware: Hardware | None = None

    def hardware(self) -> Hardware:
        """That of the first worker to answer, which this waits for."""
        if self._hardware is None:
            with self._explaining_losses():
                self._hardware = self._client.submit(_inspect, software(), pure=False).result()
        wide = chosen_batching()
        return self._hardware if wide is None else self._hardware._replace(wide=wide)

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        import dask
        from distributed import as_completed

        from jaxkelly.engine.shipping import own_modules_by_value, pack, unpack_result

        classes: dict[type, str] = {}
        try:
            with own_modules_by_value():
                packed = [pack(task, classes) for task in tasks]
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"A learner cannot be sent to the cluster: {error}.") from None
        uses = Counter(key for _, tables in packed for key in tables)
        common = {key: table for _, tables in packed for key, table in tables.items() if uses[key] > 1}

        run, ours, positions = uuid.uuid4().hex, software(), {}
        try:
            with self._explaining_losses():
                # A task, unlike scattered data, stays on the scheduler and so outlives the workers that hold it.
                with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
                    shared = self._client.submit(partial(dict, common), key=f"tables-{run}")
                    for position, (task, tables) in enumerate(packed):
                        own = {key: table for key, table in tables.items() if key not in common}
                        call, key = partial(_work, ours, task, own), (f"fit-{run}", position)
                        positions[self._client.submit(call, shared, key=key, priority=-position)] = position
                for future in as_completed(positions, loop=self._client.loop):
                    yield positions.pop(future), unpack_result(future.result(), classes)
        finally:
            for future in positions:  # Dask drops the work that nobody waits for.
                future.release()

    @contextmanager
    def _explaining_losses(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        try:
            yield
        except KilledWorker:
            raise InputError(
                f"Several workers of {self._address} died on the same fit. Give each more memory, or fewer threads."
            ) from None
        except (CancelledError, ClosedClientError, CommClosedError):
            raise InputError(f"The connection to the Dask scheduler at {self._address} was lost.") from None


def _inspect(expected: dict[str, str]) -> Hardware:
    _check_software(expected)
    return Hardware.current()


def _work(expected: dict[str, str], packed: bytes, own: dict[int, Any], shared: dict[int, Any]) -> bytes:
    from jaxkelly.engine.shipping import pack_result, unpack

    _check_software(expected)
    return pack_result(unpack(packed, shared | own)(usable_devices()))


def _check_software(expected: dict[str, str]) -> None:
    for name, version in software().items():
        if version != expected[name]:
            raise InputError(
                f"A worker has {name} {version}, and this process has {expected[name]}. "
                "Start the workers again from the same environment."
            )
