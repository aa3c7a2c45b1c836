"""The first line of a study file from `jaxkelly search`, which shows whether the file was edited afterwards."""

import hashlib
from pathlib import Path


def add_checksum(toml_text: str) -> str:
    """Prepend a comment with the SHA-256 of `toml_text`."""
    return f"# Written by jaxkelly search. SHA-256: {hashlib.sha256(toml_text.encode()).hexdigest()}\n{toml_text}"


def has_valid_checksum(path: Path) -> bool:
    """Return whether the file at `path` is an unmodified result of `add_checksum`."""
    try:
        text = path.read_text("utf-8")
    except (OSError, UnicodeDecodeError):
        return False
    return text == add_checksum(text.partition("\n")[2])
