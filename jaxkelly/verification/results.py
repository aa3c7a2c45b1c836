"""The outcome of a verification."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Check:
    """The worst case of one comparison.

    Attributes:
        error: The worst error, inf if a value was not finite, or None if there was nothing to compare.
        where: The case that gave it, or why there was nothing to compare.
        inputs: That case's arrays, to reproduce it.
    """

    name: str
    error: float | None
    tolerance: float
    where: str
    inputs: dict[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)

    @property
    def status(self) -> str:
        """One of "ok", "FAILED" and "skipped"."""
        return "skipped" if self.error is None else "ok" if self.error <= self.tolerance else "FAILED"

    def record(self) -> dict[str, Any]:
        """The check for JSON, in which an error that is not finite becomes null."""
        error = self.error if self.error is not None and math.isfinite(self.error) else None
        inputs = {name: array.tolist() for name, array in self.inputs.items()}
        return {**vars(self), "status": self.status, "error": error, "inputs": inputs}


@dataclass(frozen=True, repr=False)
class Verification:
    """The checks of one subject. It is true if none failed, and prints as a table."""

    subject: str
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return all(check.status != "FAILED" for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def worst(self) -> Check:
        """The check that is furthest past its tolerance, or nearest to it."""
        return max(self.checks, key=lambda check: -1 if check.error is None else check.error / check.tolerance)

    def record(self) -> dict[str, Any]:
        """Everything for JSON."""
        return {"subject": self.subject, "passed": self.passed, "checks": [check.record() for check in self.checks]}

    def __repr__(self) -> str:
        width = max(len(check.name) for check in self.checks)
        lines = [f"{self.subject}: {'passed' if self.passed else 'FAILED'}"]
        for check in self.checks:
            figures = "" if check.error is None else f"{check.error:7.1e} (limit {check.tolerance:.0e})  "
            lines.append(f"  {check.status:8}{check.name:{width}}  {figures}{check.where}")
        worst = self.worst
        lines.append(f"  Worst: {worst.name}; {worst.where}")
        for name, array in worst.inputs.items():
            lines.append(
                f"    {name} = {np.array2string(array, 100, 6, separator=', ', threshold=12, prefix=' ' * 14)}"
            )
        return "\n".join(lines)
