"""Writing files so that a failure leaves the ones before them whole."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from jaxkelly.core.errors import InputError

type File = str | os.PathLike[str]


@contextmanager
def replacing(path: File) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` in one step if the block succeeds."""
    target = Path(path).expanduser().resolve()
    with _naming_failures(path), replacing_in(target.parent) as aside, (aside / target.name).open("wb") as file:
        yield file


@contextmanager
def replacing_in(folder: Path) -> Iterator[Path]:
    """An empty folder. If the block succeeds, its files take the place of their namesakes in `folder`."""
    with _naming_failures(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as aside:
            yield Path(aside)
            moves = {draft: folder / draft.name for draft in Path(aside).iterdir()}
            for draft, target in moves.items():
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
                if target.is_dir():
                    raise InputError(f"{target} cannot be written: it is a folder.")
                if target.exists():
                    shutil.copymode(target, draft)
            for draft, target in moves.items():
                draft.replace(target)


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Before long work, refuse a file that cannot be written or that would replace an input."""
    read = {path.expanduser().resolve(): path for path in inputs}
    for output in outputs:
        if output.resolve() in read:
            raise InputError(f"{output} would overwrite the input {read[output.resolve()]}. Choose another place.")
        if output.suffix == ".csv" and output.resolve().parent in read:
            raise InputError(f"{output} would later be read as data, being in an input folder. Choose another place.")
        with _naming_failures(output.parent):
            tempfile.TemporaryFile(dir=next(folder for folder in output.absolute().parents if folder.exists())).close()


@contextmanager
def _naming_failures(path: File) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
