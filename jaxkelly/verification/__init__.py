"""Checks to run before trusting a loss, the tree engine, a feature or a strategy."""

from jaxkelly.verification.causality import Causality, check_causality
from jaxkelly.verification.derivatives import verify
from jaxkelly.verification.results import Verification
from jaxkelly.verification.trace import curvature_trace
from jaxkelly.verification.trees import verify_trees

__all__ = ["Causality", "Verification", "check_causality", "curvature_trace", "verify", "verify_trees"]
