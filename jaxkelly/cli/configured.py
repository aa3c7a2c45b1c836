"""A configuration file under the command line: what is given on the command line wins."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxkelly.backtest.lineup import named_strategies
from jaxkelly.cli.inputs import Inputs
from jaxkelly.data.read.options import Options
from jaxkelly.selection.config import StrategyConfig, StudyConfig
from jaxkelly.selection.syntax import DataFiles

REFIT_EVERY = 12
"""Commands refit about once a year unless told otherwise."""

# The keys of [data] that describe the study rather than the format of its price files.
_STUDY_OPTIONS = ("cash_yield", "calendar")


@dataclass(frozen=True)
class ConfiguredInputs(Inputs):
    """`Inputs` in which the context and the features have their own reading options, `table_options`."""

    table_options: Mapping[str, Any] = field(default_factory=dict)

    def get_table_options(self) -> dict[str, Any]:
        return dict(self.table_options)


def chosen_strategies(file: StudyConfig, names: Iterable[str]) -> dict[str, StrategyConfig]:
    """The strategies named: from the file where it has them, and otherwise from the line-up."""
    wanted = [name.strip() for name in names]
    lineup = named_strategies(name for name in wanted if name not in file.strategies)
    return {name: file.strategies.get(name) or StrategyConfig(lineup[name]) for name in wanted}


def merge_inputs(
    data: DataFiles, inputs: Inputs, prices: list[Path] | None, context: list[Path] | None, features: list[Path] | None
) -> tuple[Inputs, tuple[list[Path], list[Path], list[Path]]]:
    """Merge a [data] table with the command line.

    The reading options in `data` describe its own files, so they do not apply to files that replace those.

    Returns:
        The reading options, and the paths of the prices, the context and the features.
    """
    prices = prices or list(data.prices)
    context, features = (context or [], features or []) if context or features else ([*data.context], [*data.features])
    price_options, confirmed_moves = dict(data.reading), list(data.confirmed_moves)
    is_price_replaced = _is_replacement(prices, data.prices)
    if is_price_replaced:
        price_options, confirmed_moves = {key: data.reading[key] for key in _STUDY_OPTIONS if key in data.reading}, []
    configured_tables = [*data.context, *data.features]
    is_table_replaced = (
        _is_replacement([*context, *features], configured_tables) if configured_tables else is_price_replaced
    )
    table_options = {} if is_table_replaced else Options(**data.reading).spelling
    table_options |= {key: value for key, value in inputs.get_table_options().items() if value is not None}
    price_options |= inputs.declared()
    merged_inputs = ConfiguredInputs(
        are_returns=price_options.pop("returns", False),
        confirm_move=[*confirmed_moves, *(inputs.confirm_move or [])],
        table_options=table_options,
        **price_options,
    )
    return merged_inputs, (prices, context, features)


def _is_replacement(paths: Sequence[Path], configured_paths: Sequence[Path]) -> bool:
    """Return whether the configuration names files, and `paths` includes another one."""
    resolved_paths = {path.expanduser().resolve() for path in configured_paths}
    return bool(resolved_paths) and any(path.expanduser().resolve() not in resolved_paths for path in paths)
