"""Differentiable finance on JAX: growth-optimal learners and one honest walk-forward ledger.

Every import here is lazy, so `import jaxkelly` loads no submodule and a command loads only the modules that it uses.
"""

# Submodules import `__version__`, so it must precede the imports for an interpreter that runs them eagerly.
__version__ = "0.4.0"

__lazy_modules__ = [
    "jaxkelly",
    "jaxkelly.ablation",
    "jaxkelly.backtest.bootstrap",
    "jaxkelly.backtest.fit",
    "jaxkelly.backtest.hindsight",
    "jaxkelly.backtest.latest",
    "jaxkelly.backtest.lineup",
    "jaxkelly.backtest.load",
    "jaxkelly.backtest.mixing",
    "jaxkelly.backtest.online_grid",
    "jaxkelly.backtest.online_run",
    "jaxkelly.backtest.regret",
    "jaxkelly.backtest.study",
    "jaxkelly.backtest.validation",
    "jaxkelly.backtest.walk_forward",
    "jaxkelly.core",
    "jaxkelly.core.batching",
    "jaxkelly.core.errors",
    "jaxkelly.core.ledger",
    "jaxkelly.core.quadratic_kelly",
    "jaxkelly.data.download",
    "jaxkelly.data.example",
    "jaxkelly.data.read",
    "jaxkelly.engine.cluster",
    "jaxkelly.learners",
    "jaxkelly.losses",
    "jaxkelly.online",
    "jaxkelly.selection",
    "jaxkelly.verification",
]

from jaxkelly import betting, features, synthetic
from jaxkelly.ablation import Ablation, ablate
from jaxkelly.backtest.bootstrap import Comparison, block_bootstrap, block_sensitivity, compare_many
from jaxkelly.backtest.fit import FittedModel, fit
from jaxkelly.backtest.hindsight import Hindsight, best_asset, best_constant
from jaxkelly.backtest.latest import fit_latest, rebalance
from jaxkelly.backtest.lineup import default_strategies
from jaxkelly.backtest.load import load
from jaxkelly.backtest.mixing import mix
from jaxkelly.backtest.online_grid import OnlineGrid, run_online_grid
from jaxkelly.backtest.online_run import OnlineRun, run_online
from jaxkelly.backtest.regret import regret
from jaxkelly.backtest.study import Study
from jaxkelly.backtest.validation import PurgedBlocks, PurgedKFold, purged_rows
from jaxkelly.backtest.walk_forward import walk_forward
from jaxkelly.core import curvature
from jaxkelly.core.batching import wide_batching
from jaxkelly.core.errors import FitWarning, InputError, NumericalError
from jaxkelly.core.ledger import Ledger, run_ledger
from jaxkelly.core.quadratic_kelly import quadratic_kelly
from jaxkelly.data.download import download_prices
from jaxkelly.data.example import example_prices
from jaxkelly.data.read import ReadWarning, likely_splits, read_prices, read_returns, read_table
from jaxkelly.engine.cluster import cluster
from jaxkelly.learners import (
    MLP,
    Bagged,
    Committee,
    ConstantKelly,
    CostAware,
    EqualWeight,
    Forecaster,
    Fractional,
    Guarded,
    KellyBoost,
    Learner,
    Model,
    Robust,
    SparseLinear,
    TwoStage,
)
from jaxkelly.losses import CRRA, ArgmaxCrossEntropy, LogGrowth, Loss, Regularised, allocate
from jaxkelly.online import (
    EG,
    KT,
    OLMAR,
    ONS,
    PAMR,
    Anticor,
    BuyAndHold,
    ConstantRebalanced,
    Mixture,
    OnlineRule,
    Universal,
    play,
)
from jaxkelly.selection import (
    SearchResult,
    Selection,
    StrategyConfig,
    StudyConfig,
    default_space,
    held_out_growth,
    search,
    with_settings,
)
from jaxkelly.verification import Causality, Verification, check_causality, curvature_trace, verify, verify_trees

__all__ = [
    "CRRA",
    "EG",
    "KT",
    "MLP",
    "OLMAR",
    "ONS",
    "PAMR",
    "Ablation",
    "Anticor",
    "ArgmaxCrossEntropy",
    "Bagged",
    "BuyAndHold",
    "Causality",
    "Committee",
    "Comparison",
    "ConstantKelly",
    "ConstantRebalanced",
    "CostAware",
    "EqualWeight",
    "FitWarning",
    "FittedModel",
    "Forecaster",
    "Fractional",
    "Guarded",
    "Hindsight",
    "InputError",
    "KellyBoost",
    "Learner",
    "Ledger",
    "LogGrowth",
    "Loss",
    "Mixture",
    "Model",
    "NumericalError",
    "OnlineGrid",
    "OnlineRule",
    "OnlineRun",
    "PurgedBlocks",
    "PurgedKFold",
    "ReadWarning",
    "Regularised",
    "Robust",
    "SearchResult",
    "Selection",
    "SparseLinear",
    "StrategyConfig",
    "Study",
    "StudyConfig",
    "TwoStage",
    "Universal",
    "Verification",
    "ablate",
    "allocate",
    "best_asset",
    "best_constant",
    "betting",
    "block_bootstrap",
    "block_sensitivity",
    "check_causality",
    "cluster",
    "compare_many",
    "curvature",
    "curvature_trace",
    "default_space",
    "default_strategies",
    "download_prices",
    "example_prices",
    "features",
    "fit",
    "fit_latest",
    "held_out_growth",
    "likely_splits",
    "load",
    "mix",
    "play",
    "purged_rows",
    "quadratic_kelly",
    "read_prices",
    "read_returns",
    "read_table",
    "rebalance",
    "regret",
    "run_ledger",
    "run_online",
    "run_online_grid",
    "search",
    "synthetic",
    "verify",
    "verify_trees",
    "walk_forward",
    "wide_batching",
    "with_settings",
]
