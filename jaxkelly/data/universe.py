"""Which assets can be traded on each row, judged from that row and earlier ones alone.

A delisting looks like a halt at first. So a position without a price is carried at its last one, and is
settled at that price on the `settle_after`-th row without one. If the asset is priced again, the difference
between the two prices is booked in cash on that row, and the asset can be bought again.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxkelly.core.settings import check_count

SETTLE_AFTER = 10

type Prices = Float[np.ndarray, "rows assets"]
type Mask = Bool[np.ndarray, "rows assets"]


class Universe(NamedTuple):
    """The state of every asset at each close, and the returns between closes.

    Attributes:
        returns: From each row to the next. It is 0 while a price is missing, and holds the whole move when
            prices resume, also after a settlement.
        tradable: Whether the asset has a positive price.
        halted: Whether it has none, and a position in it is still carried.
    """

    returns: Float[np.ndarray, "rows-1 assets"]
    tradable: Mask
    halted: Mask

    @classmethod
    def of_prices(cls, prices: Prices, settle_after: int = SETTLE_AFTER) -> Self:
        """From prices in which NaN means that there was none."""
        check_count("settle_after", settle_after)
        last_prices, gap_lengths = _fill_forward(prices)
        returns = np.nan_to_num(_ratio(last_prices[1:], last_prices[:-1]) - 1)
        return cls(returns, prices > 0, (gap_lengths < settle_after) & np.isnan(prices) & (last_prices > 0))

    @classmethod
    def of_returns(cls, returns: Float[np.ndarray, "rows-1 assets"], settle_after: int = SETTLE_AFTER) -> Self:
        """From returns in which NaN means that the period ended without a price.

        An asset lists at the start of its first return, and the return after a gap spans that gap.
        """
        is_known = ~np.isnan(returns)
        has_price = np.pad(is_known, ((1, 0), (0, 0)))
        has_price[is_known.argmax(axis=0), np.arange(returns.shape[1])] |= is_known.any(axis=0)
        state = cls.of_prices(np.where(has_price, 1.0, np.nan), settle_after)
        return cls(np.nan_to_num(returns), state.tradable, state.halted)

    @property
    def listed(self) -> Mask:
        """Whether a position in the asset can exist: it is tradable or halted."""
        return self.tradable | self.halted

    @property
    def repriced(self) -> Bool[np.ndarray, "rows-1 assets"]:
        """Whether the return runs from the price at which a position was settled to the asset's next price."""
        is_listed = self.listed[:-1]
        if is_listed.all():
            return ~is_listed
        is_settled = np.logical_or.accumulate(is_listed, axis=0) & ~is_listed
        return is_settled & (self.tradable[1:] | (self.returns != 0))

    def since(self, row: int) -> Self:
        """The same from `row` on."""
        return type(self)(*(part[row:] for part in self))


def carry(prices: Prices, settle_after: int = SETTLE_AFTER) -> Prices:
    """Each asset's last price while a position in it would be carried, and otherwise NaN."""
    check_count("settle_after", settle_after)
    if not np.isnan(prices).any():
        return prices
    last_prices, gap_lengths = _fill_forward(prices)
    return np.where(gap_lengths < settle_after, last_prices, np.nan)


def forward_returns(
    prices: Prices, horizon: int, settle_after: int = SETTLE_AFTER, *, held: bool = False
) -> Float[np.ndarray, "rows-horizon assets"]:
    """What an asset bought on row t has returned by row t + horizon; NaN if it could not be bought.

    If it is already `held`, an asset that is halted on row t counts from its last price. A position that is settled
    within the horizon ends at the asset's next price, or at its last one if the next comes after row t + horizon.
    """
    carried, rows = carry(prices, settle_after), _row_numbers(prices)
    later = carried[horizon:]
    if np.isnan(carried).any():
        settlement_rows = _find_next_rows(np.isnan(carried))[:-horizon]
        repricing_rows = np.take_along_axis(_find_next_rows(~np.isnan(prices)), settlement_rows, axis=0)
        final_rows = np.minimum(rows[horizon:], repricing_rows)
        later = np.take_along_axis(_fill_forward(prices)[0], final_rows, axis=0)
    return _ratio(later, (carried if held else prices)[:-horizon]) - 1


def _fill_forward(prices: Prices) -> tuple[Prices, Int[np.ndarray, "rows assets"]]:
    """Return each asset's last price on every row, and the number of rows since that price."""
    rows, is_missing = _row_numbers(prices), np.isnan(prices)
    if not is_missing.any():
        return prices, np.broadcast_to(0, prices.shape)
    last_rows = np.maximum.accumulate(np.where(is_missing, 0, rows), axis=0)
    return np.take_along_axis(prices, last_rows, axis=0), rows - last_rows


def _find_next_rows(mask: Mask) -> Int[np.ndarray, "rows assets"]:
    """Find the first row at or after each one where `mask` is true, or the last row if there is none."""
    rows = np.where(mask, np.arange(len(mask))[:, None], len(mask) - 1)
    return np.minimum.accumulate(rows[::-1], axis=0)[::-1]


def _row_numbers(prices: Prices) -> Int[np.ndarray, "rows 1"]:
    return np.arange(len(prices))[:, None]


def _ratio(later: Prices, earlier: Prices) -> Prices:
    return np.divide(later, earlier, out=np.full_like(later, np.nan), where=earlier > 0)
