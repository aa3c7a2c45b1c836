"""Paths: which files they stand for, and their bytes."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from jaxkelly.core.errors import InputError
from jaxkelly.data.read.names import clean

type Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

MAX_FILE_BYTES = 2 * 2**30
_PACKED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".zip", *_PACKED}
# What Investing.com, Binance and a browser's second download add to a ticker.
_DECORATION = re.compile(r"( Historical Data|-\d+(s|m|h|d|w|mo)-\d{4}-\d\d(-\d\d)?)?( ?\(\d+\))?$")


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    if isinstance(paths, io.IOBase) or hasattr(paths, "columns"):
        raise InputError(f"Give the path of a file or a folder, not a {type(paths).__name__}.")
    given = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if not given:
        raise InputError("No file was given.")
    return [Path(path).expanduser() for path in given]


def folder_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's data files, or its subfolders' if it has none; and its other entries."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
    files = [path for path in entries if path.suffix.lower() in _SUFFIXES and path.is_file()]
    if files:
        return files, sorted(set(entries) - set(files))
    inner = [folder_files(path) for path in entries if path.is_dir() and not path.is_symlink()]
    others = [path for path in entries if not path.is_dir() or path.is_symlink()]
    return [path for found, _ in inner for path in found], others + [path for _, rest in inner for path in rest]


def asset_name(path: Path) -> str:
    """The asset that a file's name stands for."""
    while path.suffix.lower() in _SUFFIXES:
        path = path.with_suffix("")
    return clean(_DECORATION.sub("", path.name) or path.name)


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked."""
    _check_size(path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if not (each.is_dir() or "__MACOSX" in each.filename)]
            if len(members) != 1:
                raise InputError(f"the archive holds {len(members)} files. Unpack it, and give the folder.")
            _check_size(members[0].file_size)
            return archive.read(members[0])
    if suffix not in _PACKED:
        return path.read_bytes()
    content = io.BytesIO()
    with _PACKED[suffix](path) as stream:
        while chunk := stream.read(2**24):
            _check_size(content.tell() + len(chunk))
            content.write(chunk)
    return content.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"its content is larger than the limit of {MAX_FILE_BYTES / 2**30:g} GiB.")
