"""What a user can declare about files, and the record of how one was read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxkelly.core.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
_SPELLINGS = {"date_order": DATE_ORDERS, "decimal": (".", ","), "duplicates": ("first", "last")}
_CHOICES = {**_SPELLINGS, "calendar": ("all", "shared")}


class ReadWarning(UserWarning):
    """A file was read, but something in it was left out or looks wrong."""


@dataclass(frozen=True)
class Options:
    """The readers' keyword options. `date_order` and `decimal` only settle what a file leaves open."""

    column: str | Sequence[str] | None = None
    returns: bool = False
    percent_returns: bool = False
    date_order: str | None = None
    decimal: str | None = None
    duplicates: str | None = None
    sheet: str | None = None
    cash_yield: str | None = None
    calendar: str | None = None

    def __post_init__(self) -> None:
        if self.returns and self.percent_returns:
            raise InputError(f"Give {spell('returns')} or {spell('percent_returns')}, not both.")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{value!r} is not a choice. Give {spell(name, *choices)}.")

    @property
    def columns(self) -> list[str]:
        return [self.column] if isinstance(self.column, str) else list(map(str, self.column or ()))

    @property
    def are_returns(self) -> bool:
        return self.returns or self.percent_returns

    @property
    def spelling(self) -> dict[str, Any]:
        """The options that also apply to context, features and yields."""
        return {name: getattr(self, name) for name in (*_SPELLINGS, "sheet")}


@dataclass
class Source:
    """How one file was read. Notes say what was decided; warnings say what was left out or looks wrong."""

    path: Path
    layout: str = "wide"
    column: str | None = None
    fields: list[str] = field(default_factory=list)
    series: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    has_period_labels: bool = False  # Whether its dates name months, quarters or years.
    closing_hour: float | None = None  # Hours from 00:00 UTC of a daily row's date to its close, if a zone is given.
    is_compounded: bool = False  # Whether its prices were compounded from CRSP's returns.


def spell(option: str, *values: str) -> str:
    """An option for a message, as the command line and Python write it."""
    flag = "--" + option.replace("_", "-")
    if not values:
        return f"{flag} ({option}=True)"
    typed = [value if value.isalnum() else f'"{value}"' for value in values]
    return " or ".join(f'{flag} {word} ({option}="{value}")' for word, value in zip(typed, values, strict=True))
