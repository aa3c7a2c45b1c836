"""`run.json`, which records the command that wrote an output directory and the digest of each file in it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxkelly.core.errors import InputError

RUN_FILE = "run.json"


def write_run_record(staging_directory: Path, command: str, run: Mapping[str, Any]) -> None:
    """Write `run.json` for the files that `staging_directory` already contains."""
    digests = {path.name: _compute_digest(path) for path in sorted(staging_directory.iterdir())}
    record = {**run, "command": command, "outputs": digests}
    (staging_directory / RUN_FILE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def check_run_directory(directory: Path, command: str, file_names: Iterable[str]) -> None:
    """Raise `InputError` if one of `file_names` exists in `directory` and is not the unmodified output of `command`."""
    previous_command, digests = _read_run_record(directory / RUN_FILE)
    if previous_command not in (None, command):
        raise InputError(f"{directory} contains the output of jaxkelly {previous_command}. Choose another --out.")
    for path in (directory / name for name in file_names):
        if not path.exists(follow_symlinks=False):
            continue
        if previous_command is None:
            reason = f"exists, and was not written by jaxkelly {command}"
        elif digests is not None and path.name != RUN_FILE and digests.get(path.name) != _compute_digest(path):
            reason = f"was modified after jaxkelly {command} wrote it"
        else:
            continue
        raise InputError(f"{path} {reason}. Move or delete it, or choose another --out.")


def _read_run_record(path: Path) -> tuple[str | None, dict[str, str] | None]:
    """Return the command and the digests in a record, or None for each that is absent."""
    try:
        record = json.loads(path.read_bytes())
        if "jaxkelly" not in record["versions"]:
            return None, None
        if "outputs" in record:
            return record["command"], dict(record["outputs"])
        # Records of 0.3.0 have neither key.
        return "ablate" if "grid" in record["settings"] else "study", None
    except (OSError, ValueError, KeyError, TypeError):
        return None, None


def _compute_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
