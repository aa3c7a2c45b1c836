"""Fitted models on the host: predictions in float64, and what went wrong in a fit."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxkelly.core.errors import InputError, NumericalError
from jaxkelly.core.programs import digest_program, is_built_in
from jaxkelly.engine.centering import split_offsets, subtract_offsets
from jaxkelly.engine.compiled import Outline, cache_programs
from jaxkelly.engine.devices import compute_on_host, count_threads
from jaxkelly.learners.base import Model

_TOLERANCE = 1e-4
_FEW_ROWS, _MANY_ROWS = 16, 4096


class Predictor:
    """Runs a model's predictions on the CPU."""

    def __init__(self, model: Model, precision: str) -> None:
        model, self._offsets = split_offsets(model)
        self._outline, self._arrays = Outline.split(model)
        self._precision, self._is_built_in = precision, is_built_in(model)
        self._code_versions: dict[int, str] = {}

    def __call__(
        self,
        features: Float[np.ndarray, "rows features"],
        tradable: Bool[np.ndarray, "rows assets"] | None = None,
        few: bool = False,
    ) -> Float[np.ndarray, "rows assets"]:
        """The model's weights as it gives them, on the `tradable` assets of each row that has any.

        Rows go in chunks of one of three sizes, so new lengths do not recompile. With `few` it is always the
        middle one, which makes each row's result independent of how many others there are.
        """
        features = subtract_offsets(features, self._offsets)
        size = _FEW_ROWS if few else _chunk_size(len(features))
        weights = self._in_chunks(size, features)
        if tradable is not None and tradable.shape == weights.shape:
            rows = tradable.any(axis=1) & ~tradable.all(axis=1)
            if rows.any():
                weights[rows] = self._in_chunks(size, features[rows], tradable[rows])
        return weights

    def _digest_code(self, features: np.ndarray, masks: tuple[np.ndarray, ...]) -> str:
        """Digest a user's model once for each of its methods, so that an edit to it compiles a new program."""
        if len(masks) not in self._code_versions:
            rows = _filled(features[:1], 1, self._precision), *(mask[:1] for mask in masks)
            with compute_on_host(self._precision):
                self._code_versions[len(masks)] = digest_program(_predict, self._outline, self._arrays, *rows)
        return self._code_versions[len(masks)]

    def _in_chunks(self, size: int, features: np.ndarray, *tradable: np.ndarray) -> np.ndarray:
        program = _build_predict(self._outline, "" if self._is_built_in else self._digest_code(features, tradable))

        def chunk(start: int) -> np.ndarray:
            rows = features[start : start + size]
            masks = [_filled(mask[start : start + size], size, bool) for mask in tradable]
            with compute_on_host(self._precision):
                return np.asarray(program(self._arrays, _filled(rows, size, self._precision), *masks))[: len(rows)]

        first = chunk(0)
        if len(features) <= size:
            return first.astype(np.float64)
        weights = np.empty((len(features), *first.shape[1:]))
        weights[:size] = first

        def fill(start: int) -> None:
            weights[start : start + size] = chunk(start)

        if len(features) > _MANY_ROWS:
            with ThreadPoolExecutor(count_threads()) as pool:
                list(pool.map(fill, range(size, len(features), size)))
        else:
            list(map(fill, range(size, len(features), size)))
        return weights


def _chunk_size(n_rows: int) -> int:
    if n_rows == 1:
        return 1
    return _FEW_ROWS if n_rows <= 4 * _FEW_ROWS else _MANY_ROWS


def _predict(outline: Outline, arrays: list[Array], *tables: Array) -> Float[Array, "rows assets"]:
    model = outline.fill(arrays)
    return jax.vmap(model if len(tables) == 1 else model.among)(*tables)


@cache_programs
def _build_predict(outline: Outline, code_version: str) -> Callable[..., Array]:
    return jax.jit(partial(_predict, outline))


def _filled(rows: np.ndarray, size: int, dtype: Any) -> np.ndarray:
    if len(rows) == size:
        return np.ascontiguousarray(rows, dtype)
    chunk = np.empty((size, rows.shape[1]), dtype)
    chunk[: len(rows)], chunk[len(rows) :] = rows, 1
    return chunk


@cache_programs
def _build_gains(outline: Outline) -> Callable[[list[Array]], Float[Array, " features"] | None]:
    def compute_gains(arrays: list[Array]) -> Float[Array, " features"] | None:
        return outline.fill(arrays).gains()

    return jax.jit(compute_gains)


def split_gains(model: Model, precision: str) -> Float[np.ndarray, " features"] | None:
    """Each feature's total split gain, or None for a model without trees."""
    outline, arrays = Outline.split(split_offsets(model)[0])
    with compute_on_host(precision):
        gains = _build_gains(outline)(arrays)
        return None if gains is None else np.asarray(gains, np.float64)


def is_on_simplex(weights: Float[np.ndarray, "rows assets"]) -> np.ndarray:
    """For each row, whether it is long-only and sums to one, up to float32 rounding."""
    return _is_on_simplex(weights, _totals(weights), axis=1)


def _totals(weights: Float[np.ndarray, "rows assets"]) -> Float[np.ndarray, "rows 1"]:
    return np.einsum("ra->r", weights)[:, None]  # several times faster than `sum` over so short an axis


def _is_on_simplex(weights: np.ndarray, totals: np.ndarray, axis: int | None) -> np.ndarray:
    return (weights.min(axis, initial=0) >= 0) & (np.abs(totals - 1).max(axis, initial=0) <= _TOLERANCE)


def renormalise(
    weights: Float[np.ndarray, "rows assets"], n_assets: int, what: str
) -> Float[np.ndarray, "rows assets"]:
    """Remove rounding in float64, and raise on anything larger."""
    if weights.shape[1:] != (n_assets,):
        raise InputError(f"{what} gave weights of shape {weights.shape[1:]} for {n_assets} assets.")
    totals = _totals(weights)
    if _is_on_simplex(weights, totals, axis=None):
        return weights / totals
    if np.isnan(weights).any():
        raise NumericalError(
            f"{what} gave NaN. Check that its loss and derivatives are finite on these rows, where an untradable "
            "asset has a logit of -inf or a label of NaN, or take smaller steps "
            "(a lower learning_rate, a higher reg_lambda)."
        )
    raise NumericalError(f"{what} gave weights that are not on the simplex: {weights[~is_on_simplex(weights)][0]}.")
