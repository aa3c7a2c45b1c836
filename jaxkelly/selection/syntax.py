"""The pieces that configuration files share: TOML with checked keys, data files, and settings."""

import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

import pandas as pd

from jaxkelly.backtest.lineup import default_strategies
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import describe, rebuild
from jaxkelly.data.example import example_prices
from jaxkelly.data.market import as_features
from jaxkelly.data.read import read_prices, read_table
from jaxkelly.data.read.options import Options
from jaxkelly.learners.base import Learner
from jaxkelly.online.base import OnlineRule
from jaxkelly.storage.atomic import File

WALK_FORWARD = (
    "start",
    "horizon",
    "every",
    "refit_every",
    "window",
    "delay",
    "settle_after",
    "seed",
    "cash",
    "periods_per_year",
)
MAX_BYTES = 2**24

# TOML has no null, and leaving a setting out would restore its default.
_NONE = "None"
_ROLES = ("prices", "context", "features")
_YIELD = "cash_yield"
_CONFIRM_MOVE = "confirm_move"
_LISTS = (*_ROLES, "column", _CONFIRM_MOVE)


def read_toml(path: File) -> dict[str, Any]:
    """A TOML file's tables."""
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_BYTES // 2**20} MiB for a configuration.")
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def check_keys(table: Any, known: Collection[str], required: Collection[str] = ()) -> None:
    """Refuse anything but a table with only `known` keys, among them all the `required` ones."""
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table, not {table!r}.")
    for key in table:
        if key not in known:
            guesses = "".join(f"Did you mean {guess!r}? " for guess in get_close_matches(str(key), list(known), 1))
            raise InputError(f"unknown key {key!r}. {guesses}The keys are {', '.join(known)}.")
    for key in required:
        if key not in table:
            raise InputError(f"the key {key!r} is missing.")


def read_walk_forward(table: Any) -> dict[str, Any]:
    """A [walk_forward] table as keywords of `walk_forward`, which checks their values."""
    check_keys(table, WALK_FORWARD)
    if isinstance(table.get("cash"), list | Mapping):
        raise InputError(f"cash must be the name of one asset, not {table['cash']!r}.")
    table = from_toml(table) | ({"cash": None} if table.get("cash") == "none" else {})
    return {key: value.isoformat() if isinstance(value, date) else value for key, value in table.items()}


def read_settings(value: Any) -> Learner | OnlineRule:
    """A strategy from its name in the line-up, or from a table with a `type`."""
    if isinstance(value, str):
        lineup = default_strategies()
        if value not in lineup:
            raise InputError(f"Unknown strategy {value!r}. Choose from {', '.join(lineup)}.")
        return lineup[value]
    settings = rebuild(from_toml(value))
    if not isinstance(settings, Learner | OnlineRule):
        raise InputError(f"settings must be a strategy's name, or describe a learner or an online rule, not {value!r}.")
    return settings


def write_settings(settings: Learner | OnlineRule) -> dict[str, Any]:
    """Every setting, so that the file outlives a change of defaults."""
    return to_toml(describe(settings))


def to_toml(value: Any) -> Any:
    """Spell each None in nested tables as "None"."""
    if isinstance(value, Mapping):
        return {key: to_toml(item) for key, item in value.items()}
    return _NONE if value is None else value


def from_toml(value: Any, name: str = "") -> Any:
    """The inverse of `to_toml`, for the setting `name`. An anchor's table holds weights by name, and no settings."""
    if isinstance(value, Mapping):
        if name == "anchor":
            return [list(pair) for pair in value.items()]
        return {key: from_toml(item, key) for key, item in value.items()}
    return None if value == _NONE else value


@dataclass(frozen=True)
class DataFiles:
    """A [data] table. In a file, paths are relative to that file.

    Attributes:
        reading: Keywords of `read_prices`, such as `decimal`.
        confirmed_moves: The values of the commands' `--confirm-move`.
    """

    prices: tuple[Path, ...] = ()
    context: tuple[Path, ...] = ()
    features: tuple[Path, ...] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    confirmed_moves: tuple[str, ...] = ()

    @classmethod
    def from_table(cls, table: Any, folder: Path) -> Self:
        """Read the table of a file in `folder`."""
        options = {option.name: option.default for option in fields(Options)}
        check_keys(table, [*_ROLES, *options, _CONFIRM_MOVE])
        table = {key: [value] if key in _LISTS and isinstance(value, str) else value for key, value in table.items()}
        for key, value in table.items():
            _check_data_value(key, value, is_flag=isinstance(options.get(key), bool))
        files = {role: tuple(folder / name for name in table.get(role, ())) for role in _ROLES}
        reading = {key: str(folder / table[key]) if key == _YIELD else table[key] for key in options if key in table}
        return cls(**files, reading=reading, confirmed_moves=tuple(table.get(_CONFIRM_MOVE, ())))

    def to_table(self, folder: Path) -> dict[str, Any]:
        """The table for a file in `folder`."""

        def relative(path: Path) -> str:
            path, base = path.expanduser().parent.resolve() / path.name, folder.resolve()
            return Path(os.path.relpath(path, base) if path.anchor == base.anchor else path).as_posix()

        files = {role: list(map(relative, getattr(self, role))) for role in _ROLES if getattr(self, role)}
        reading = {key: relative(Path(value)) if key == _YIELD else value for key, value in self.reading.items()}
        return files | reading | ({_CONFIRM_MOVE: list(self.confirmed_moves)} if self.confirmed_moves else {})

    @property
    def paths(self) -> list[Path]:
        """Every file."""
        return [*self.prices, *self.context, *self.features]

    def read_prices(self) -> pd.DataFrame:
        """The prices as commands read them, or the embedded example if there are no files."""
        return read_prices(self.prices, **{"calendar": "shared", **self.reading}) if self.prices else example_prices()

    def read_table(self, paths: tuple[Path, ...]) -> pd.DataFrame | None:
        """Context series or features, to which only the options about spelling apply."""
        spelling = Options(**self.reading).spelling
        return as_features(read_table(paths, **spelling), ", ".join(map(str, paths))) if paths else None


def _check_data_value(key: str, value: Any, is_flag: bool) -> None:
    if key in _LISTS:
        is_valid, wanted = isinstance(value, list) and all(isinstance(item, str) for item in value), "a list of texts"
    else:
        is_valid, wanted = isinstance(value, bool if is_flag else str), "true or false" if is_flag else "text in quotes"
    if not is_valid:
        raise InputError(f"{key} must be {wanted}, not {value!r}.")
