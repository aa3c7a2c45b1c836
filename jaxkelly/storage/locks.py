"""Advisory locks on output paths. The operating system releases a lock when its process ends, even after SIGKILL."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jaxkelly.core.errors import InputError

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


@contextmanager
def lock_output(output_path: Path, lock_path: Path) -> Iterator[None]:
    """Hold an exclusive lock on `lock_path`, or raise `InputError` if another run holds it.

    On exit, the lock file is removed, and so is each directory that was created for it and is still empty.
    """
    new_directories = [directory for directory in lock_path.parents if not directory.exists()]
    try:
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        lock_file = lock_path.open("ab")
    except OSError as error:
        raise InputError(f"{output_path} cannot be written: {error.strerror}.") from None
    with lock_file:
        if not _acquire_lock(lock_file, lock_path):
            raise InputError(f"{output_path} is locked by another run. Wait for it to end, or choose another path.")
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove an open file. An unlocked lock file has no effect.
                lock_path.unlink()
                for directory in new_directories:
                    directory.rmdir()


def _acquire_lock(lock_file: BinaryIO, lock_path: Path) -> bool:
    """Lock `lock_file` without blocking, and return False if another run holds it."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(lock_file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The previous holder may have unlinked the file between `open` and the lock.
        return os.path.samestat(os.fstat(lock_file.fileno()), lock_path.stat())
    except (BlockingIOError, PermissionError, FileNotFoundError):
        return False
    except OSError:  # Some network file systems do not support locks.
        return True
