"""Any learner as a scikit-learn estimator, for `Pipeline`, `GridSearchCV` and the like."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxkelly.backtest.fit import fit, row_weights
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import Settings
from jaxkelly.data.market import as_returns, is_float_array
from jaxkelly.data.tables import Table, as_frame, is_labelled, match_columns, match_rows, to_pandas
from jaxkelly.learners import KellyBoost, Learner
from jaxkelly.losses import CRRA, LogGrowth

_NESTED = "learner__"
_LENIENT = {"ensure_all_finite": False}  # `fit` checks the values, and names the column and the date


class KellyEstimator(BaseEstimator):
    """X is the features and y the assets' simple returns. `predict` gives weights, and `score` mean log growth.

    Args:
        learner: The default is `KellyBoost()`. Its settings are parameters too, such as `learner__loss__gamma`.
        horizon: How many rows a label spans, for learners that hold rows out.
        seed: Fixes every random choice.

    Attributes:
        model_: What `jk.fit` returned.
    """

    def __init__(self, learner: Learner | None = None, *, horizon: int = 1, seed: int = 0) -> None:
        self.learner, self.horizon, self.seed = learner, horizon, seed

    def fit(self, X: Table, y: Table, sample_weight: Table | None = None) -> Self:
        """Fit the learner. `y[t]` is the label of `X[t]`."""
        X, y = _convert_table(X, "X"), _convert_table(y, "y")
        values, labels = validate_data(self, X, y, validate_separately=(_LENIENT, _LENIENT | {"ensure_2d": False}))
        features, returns = X if is_labelled(X) else values, y if is_labelled(y) else labels
        self.model_ = fit(self._learner, features, returns, self.seed, horizon=self.horizon, row_weight=sample_weight)
        self._has_asset_names = is_labelled(y)
        return self

    def predict(self, X: Table, tradable: Table | None = None) -> Table:
        """Weights, with each row on the simplex. `tradable` is true for the assets that a row may hold."""
        features = self._features(X)
        return self.model_.predict(features, tradable)

    def score(self, X: Table, y: Table, sample_weight: Table | None = None) -> float:
        """The mean of ln(1 + w'y), before costs. An asset whose return is NaN is not tradable on that row.

        Rows whose `sample_weight` is zero are ignored, and may hold anything.
        """
        features, by_name = self._features(X), self._has_asset_names and is_labelled(y)
        returns = match_columns(as_frame(y, "returns"), self.model_.asset_names, "returns", by_name)
        features = match_rows(pd.DataFrame(features), returns.index, "features", is_labelled(X) and is_labelled(y))
        weight = np.ones(len(returns)) if sample_weight is None else row_weights(sample_weight, y, returns.index)
        features, returns = features[weight > 0], as_returns(returns[weight > 0])
        weights = self.model_.predict(features.to_numpy(), returns.notna().to_numpy())
        with np.errstate(divide="ignore"):
            growth = np.log(np.sum(weights * (1 + returns.fillna(0).to_numpy()), axis=1))
        return float(np.average(growth, weights=weight[weight > 0]))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the split gain. Only a learner with trees has them."""
        check_is_fitted(self)
        if (importances := self.model_.importances) is None:
            raise AttributeError(f"{type(self._learner).__name__} has no trees, so it has no feature_importances_.")
        return np.asarray(importances)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, and if `deep` every setting inside the learner."""
        return super().get_params(deep=False) | (_flattened(self._learner, _NESTED) if deep else {})

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Learners are immutable, so a setting inside one gives a new learner."""
        super().set_params(**{name: value for name, value in params.items() if not name.startswith(_NESTED)})
        if nested := {name: value for name, value in params.items() if name.startswith(_NESTED)}:
            self.learner = _replaced(self._learner, nested, _NESTED)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    @property
    def _learner(self) -> Learner:
        return KellyBoost() if self.learner is None else self.learner

    def _features(self, X: Table) -> Table:
        if is_float_array(X, getattr(self, "n_features_in_", -1)) and not hasattr(self, "feature_names_in_"):
            return X
        check_is_fitted(self)
        X = _convert_table(X, "X")
        values = validate_data(self, X, reset=False, **_LENIENT)
        return pd.DataFrame(values, X.index, self.model_.feature_names) if is_labelled(X) else values


def _convert_table(table: Table, argument_name: str) -> Table:
    """Convert what scikit-learn's validation would misread: a date column, or a mask."""
    if np.ma.isMaskedArray(table):
        return table.astype(float).filled(np.nan)
    return to_pandas(table, argument_name) if is_labelled(table) else table


def _flattened(settings: Any, prefix: str) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for field in dataclasses.fields(settings) if isinstance(settings, Settings) else ():
        value = getattr(settings, field.name)
        flat |= {prefix + field.name: value} | _flattened(value, f"{prefix}{field.name}__")
    return flat


def _replaced(settings: Any, changes: dict[str, Any], prefix: str) -> Any:
    settings = CRRA(gamma=1.0) if type(settings) is LogGrowth else settings  # As in a search, it has a gamma too.
    known = [field.name for field in dataclasses.fields(settings)] if isinstance(settings, Settings) else []
    fields = {}
    for name in dict.fromkeys(path.removeprefix(prefix).split("__")[0] for path in changes):
        if name not in known:
            raise InputError(f"{prefix}{name}: {type(settings).__name__} has no such setting. It has {known}.")
        value, deeper = changes.get(prefix + name, getattr(settings, name)), f"{prefix}{name}__"
        inner = {path: change for path, change in changes.items() if path.startswith(deeper)}
        fields[name] = _replaced(value, inner, deeper) if inner else value
    return dataclasses.replace(settings, **fields)
