"""The verdict in plain words. "Distinguishable" always means after the correction for many comparisons."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from jaxkelly.report.tables import growth, interval, p_value, signed
from jaxkelly.report.text import counted, label

if TYPE_CHECKING:
    from jaxkelly.report.findings import Family, Findings

_LONGEST_LIST = 60


def sentences(findings: "Findings") -> list[str]:
    """Whether anything is distinguishable from 1/N, and then the evidence, net of the highest cost."""
    net = f"At {findings.costs[-1]:g} bp"
    if findings.against:
        aside = ", and ruin aside" if findings.ruined else ""
        said = [f"{net}{aside}, {_outcome(findings.against.net)}.", " ".join(_evidence(findings.against))]
    elif findings.is_long_enough:
        said = ["No strategy is left to compare with 1/N." if findings.ruined else "The study holds only 1/N."]
    else:
        said = [
            f"The study has {counted(len(findings.study.schedule.trades), 'holding period')}, too few for intervals."
        ]
    said += [f"{label(name)} lost all its wealth." for name in findings.ruined]
    if findings.objective:
        row = findings.objective.net.iloc[-1]
        said.append(
            f"{net}, growth minus argmax is {signed(row['difference'])} {interval(row)} in log growth x100 per "
            f"decision, which is {'' if row['distinguishable'] else 'not '}distinguishable from zero."
        )
    for row in findings.selection().itertuples():
        said.append(
            f"{label(row.strategy)} was the best of {counted(row.n_trials, 'trial')}. It scored {growth(row.score)} in "
            f"selection and earned {growth(row.deployed)} when deployed, in log growth x100 per label before costs."
        )
    return said + findings.study.notes + findings.data_warnings


def _outcome(table: pd.DataFrame) -> str:
    marked = table["difference"][table["distinguishable"]]
    if marked.empty:
        return f"{'no strategy is' if len(table) > 1 else f'{label(table.index[0])} is not'} distinguishable from 1/N"
    better, worse = list(marked.index[marked > 0]), list(marked.index[marked < 0])
    return f"{_subject(better)} distinguishably better than 1/N" + (f", and {_subject(worse)} worse" if worse else "")


def _evidence(family: "Family") -> Iterator[str]:
    table = family.net
    best = table.iloc[table["difference"].argmax()]
    result = f"{signed(best['difference'])} {interval(best)} in log growth x100 per decision"
    if len(table) > 1:
        yield f"1/N beats {(table['difference'] < 0).sum()} of the {len(table)} compared with it."
        yield f"The best, {label(best.name)}, differs by {result}"
        yield f"({_p(best)}, corrected for {len(table)} comparisons)."
    else:
        yield f"It differs by {result} ({_p(best)})."

    marks = table["distinguishable"]
    lowest, cheapest = next(iter(family.by_cost.items()))
    if _outcome(cheapest) != _outcome(table):
        yield f"At {lowest:g} bp, {_outcome(cheapest)}."
    blocks = family.by_block.groupby("block")["distinguishable"]
    changed = [name for name in table.index if any(of_block[name] != marks[name] for _, of_block in blocks)]
    span = f"bootstrap blocks of {min(blocks.groups)} to {max(blocks.groups)} decisions"
    yield f"Over {span}, the answer " + (f"changes for {_joined(changed)}." if changed else "is the same.")


def _p(comparison: pd.Series) -> str:
    return f"p = {p_value(comparison)}".replace("= <", "< ")


def _subject(names: list[Any]) -> str:
    return f"{_joined(names) or 'no strategy'} {'are' if len(names) > 1 else 'is'}"


def _joined(names: list[Any]) -> str:
    words = [label(name) for name in names]
    if len(words) < 2:
        return "".join(words)
    joined = f"{', '.join(words[:-1])} and {words[-1]}"
    return joined if len(joined) <= _LONGEST_LIST else f"{len(words)} strategies"
