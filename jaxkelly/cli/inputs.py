"""The reading options that every command with files shares. A command takes them like this:

@with_inputs
def command(inputs: Inputs, files: list[Path], seed: int = 0) -> None:
    prices = inputs.prices(files).warn()
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any

import pandas as pd
from typer import Option

from jaxkelly.core.errors import within
from jaxkelly.data.price_moves import MAX_FACTOR, check_price_moves, describe_likely_splits
from jaxkelly.data.read import Paths, Reading, load_prices, read_returns, read_table
from jaxkelly.data.read.files import as_paths
from jaxkelly.data.read.options import Options, Source


@dataclass(frozen=True)
class Inputs:
    """Reads files as the command line declares them. Each field is an option."""

    column: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The column to read, such as a file's close. Repeat it to pick several."),
    ] = None
    are_returns: Annotated[bool, Option("--returns", help="The files hold simple returns: 0.01 is 1%.")] = False
    percent_returns: Annotated[bool, Option("--percent-returns", help="The files hold returns in percent.")] = False
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy|ymd", help="Settles dates such as 01/02/2024 where a file does not.")
    ] = None
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="Settles numbers such as 1,234 where a file does not.")
    ] = None
    duplicates: Annotated[str | None, Option(metavar="first|last", help="The value to keep where a date has two.")] = (
        None
    )
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet to read from a workbook.")] = None
    cash_yield: Annotated[
        str | None, Option(metavar="FILE[:COLUMN]", help="Add an asset CASH that earns this annual yield in percent.")
    ] = None
    calendar: Annotated[
        str | None,
        Option(
            metavar="shared|all",
            help="The dates to keep where assets' calendars differ. [default: shared; in inspect, all]",
        ),
    ] = None
    confirm_move: Annotated[
        list[str] | None,
        Option(
            metavar="ASSET:DATE",
            help=f"Confirm that a price move by a factor of {MAX_FACTOR} or more is real. Repeat it, or give all.",
        ),
    ] = None

    def prices(self, paths: Paths, needs_dates: bool = True) -> Reading:
        """Read prices to trade on, as dates x assets. Declared returns are compounded.

        Raises:
            InputError: A price moves by a factor of `MAX_FACTOR` or more, and `confirm_move` does not list that move.
        """
        options = Options(**self._for_trading())
        reading = load_prices(paths, options, needs_dates)
        # Resampling to a shared calendar can hide a move, or compound several into one.
        original = load_prices(paths, replace(options, calendar="all"), needs_dates) if reading.calendar else reading
        with within(", ".join(map(str, as_paths(paths)))):
            check_price_moves(self.select_quotes(original.table, original.sources), self.confirm_move or ())
        return reading

    def select_quotes(self, prices: pd.DataFrame, sources: Sequence[Source]) -> pd.DataFrame:
        """Select the columns of `prices` that the files quote, which excludes compounded returns and yields."""
        if self.are_returns or self.percent_returns:
            return prices.iloc[:, :0]
        compounded_assets = [asset for source in sources if source.is_compounded for asset in source.series]
        return prices.drop(columns=compounded_assets + (["CASH"] if self.cash_yield else []), errors="ignore")

    def describe_likely_splits(self, prices: pd.DataFrame, sources: Sequence[Source]) -> list[str]:
        """Return a paragraph that names the unconfirmed likely splits in `prices`, or an empty list."""
        quotes = self.select_quotes(prices, sources)
        return [] if quotes.empty else describe_likely_splits(quotes, self.confirm_move or ())

    def returns(self, paths: Paths) -> pd.DataFrame:
        """Simple returns: as saved when declared, and otherwise from the prices. Undated rows get numbers."""
        return read_returns(paths, **self._for_trading())

    def table(self, paths: Paths) -> pd.DataFrame:
        """Context series or features, which are never taken for declared returns."""
        return read_table(paths, **self.get_table_options())

    def get_table_options(self) -> dict[str, Any]:
        """Return the keywords of `read_table` for context series and features."""
        return Options(**self.declared()).spelling

    def declared(self) -> dict[str, Any]:
        """The keywords of `read_prices` that were given."""
        values = {option.name: getattr(self, option.name) for option in fields(Inputs) if option.name != "confirm_move"}
        return {name.removeprefix("are_"): value for name, value in values.items() if value}

    def _for_trading(self) -> dict[str, Any]:
        return {"calendar": "shared"} | self.declared()


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter of type `Inputs` by the reading options. Give that parameter no default."""
    signature = inspect.signature(command, eval_str=True)
    (target,) = (name for name, parameter in signature.parameters.items() if parameter.annotation is Inputs)
    shared = inspect.signature(Inputs).parameters
    parameters = [parameter for name, parameter in signature.parameters.items() if name != target]
    parameters += [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in shared.values()]

    @functools.wraps(command)
    def run(**options: Any) -> None:
        inputs = Inputs(**{name: options.pop(name) for name in shared})
        command(**options, **{target: inputs})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
