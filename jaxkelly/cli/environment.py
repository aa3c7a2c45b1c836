"""The command's defaults for JAX's process-wide settings. The library leaves them to the program that imports it.

JAX reads these environment variables when it is imported, so they must be set before that.
"""

import os
import platform
import re
import time
import warnings
from contextlib import suppress
from pathlib import Path

_CACHE_RETENTION_SECONDS = 30 * 86_400
_CACHE_WARNING = "Error (reading|writing) persistent compilation cache entry for '([\\w.-]+)'"
_GPU_MEMORY_VARIABLES = {
    "XLA_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
}


def disable_gpu_preallocation() -> None:
    """Allocate GPU memory on demand, so that processes can share a card, unless the user has configured it."""
    if _GPU_MEMORY_VARIABLES.isdisjoint(os.environ):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def enable_compilation_cache() -> None:
    """Cache every compiled program, in the directory that the user has named or else in a private one."""
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    warnings.filterwarnings("always", _CACHE_WARNING)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError):  # Commands also work without a cache.
            directory = _create_private_directory()
            _delete_expired_entries(directory)
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(directory)


def handle_cache_warning(message: str) -> bool:
    """Return whether `message` is JAX's warning about a cache entry, and if so delete that program's entries.

    JAX recompiles a program whose entry is truncated, but never overwrites the entry. It writes a new one only if
    the file is gone. The warning gives the program's name without its hash, so all entries of that name are deleted.
    """
    if match := re.match(_CACHE_WARNING, message):
        for entry in Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob(f"{match[2]}-*-cache"):
            with suppress(OSError):
                entry.unlink()
    return match is not None


def _create_private_directory() -> Path:
    """Create the default cache directory, and raise if other users can access it: a writer can run code in readers."""
    from platformdirs import user_cache_path  # GPU images lack it, and name a directory instead.

    # One directory per host, since machines that share a home directory may differ in their instruction sets.
    directory = user_cache_path("jaxkelly") / f"compiled-{platform.node()}"
    directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        raise PermissionError(f"{directory} must be accessible to its owner alone.")
    return directory


def _delete_expired_entries(directory: Path) -> None:
    for path in directory.rglob("*"):  # On a GPU, XLA adds a subdirectory.
        with suppress(OSError):  # Another command may have deleted it.
            if path.is_file() and path.stat().st_mtime < time.time() - _CACHE_RETENTION_SECONDS:
                path.unlink()
