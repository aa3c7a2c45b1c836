"""Reserving an output path. A command replaces only its own earlier output, and only one run writes to a path."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime
from pathlib import Path

from jaxkelly.core.errors import InputError
from jaxkelly.storage.atomic import check_outputs
from jaxkelly.storage.locks import lock_output
from jaxkelly.storage.run_record import check_run_directory


def generate_output_path(suffix: str = "") -> Path:
    """Return a path under `runs/` that no earlier run has used."""
    return Path("runs", f"{datetime.now():%Y-%m-%d_%H%M%S_%f}{suffix}")


@contextmanager
def reserve_directory(
    out: Path | None, command: str, file_names: Sequence[str], input_paths: Iterable[Path]
) -> Iterator[Path]:
    """Lock and yield the directory `out`, or a new one under `runs/`, in which `command` may write `file_names`."""
    directory = out.expanduser() if out else generate_output_path()
    check_outputs([directory / name for name in file_names], input_paths)
    with lock_output(directory, directory / ".jaxkelly.lock") if out else nullcontext():
        check_run_directory(directory, command, file_names)
        yield directory


@contextmanager
def reserve_file(
    path: Path | None, description: str, is_replaceable: Callable[[Path], bool], input_paths: Iterable[Path] = ()
) -> Iterator[None]:
    """Lock the output file `path`, if there is one.

    Args:
        path: The file that the block writes.
        description: What the command writes, for the error message.
        is_replaceable: Returns whether an existing, non-empty file may be replaced.
        input_paths: The files and directories that the command reads.
    """
    if path is None:
        yield
        return
    path = path.expanduser()
    check_outputs([path], input_paths)
    target = path.resolve()
    with lock_output(path, target.parent / f".{target.name}.lock"):
        if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_replaceable(path))):
            raise InputError(f"{path} exists, and is not {description}. Move or delete it, or choose another path.")
        yield
