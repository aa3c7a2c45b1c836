"""Time every feature through every interface, cold and warm, beside its peer in the same run.

    make benchmark
    python experiments/benchmark [WORD ...] [--returns nyse_o.csv]

It runs the cells whose peer or name holds any of the words, and by default all. It exits with 1 if the two sides
of a cell disagree on the result, since their times then do not compare.

CVXPY, cvxpylayers and universal-portfolios run in .venv-peers, which `make benchmark` creates, or under the
interpreter that JAXKELLY_PEER_PYTHON names.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import commands
import learners
import portfolios
import scaling
import tables
from peer_environment import ISOLATED_PEERS, PEER_PYTHON, get_isolated_versions, get_versions, measure_isolated
from timing import Cell, Timing, measure, n_cores

COLUMNS = "Work", "Peer", "Cold", "Warm", "Target", "MB: ours, peer"
PEERS = "xgboost-cpu", "xgboost", "lightgbm", "torch", "arch", "pandas"


def groups(returns: Path | None) -> dict[str, list[Cell]]:
    return {
        "XGBoost": [learners.TINY, *learners.XGBOOST, commands.STUDY],
        "LightGBM": learners.LIGHTGBM,
        "PyTorch": learners.PYTORCH,
        "universal-portfolios": [*portfolios.online(returns), commands.ONLINE],
        "CVXPY": portfolios.CVXPY,
        "cvxpylayers": portfolios.LAYERS,
        "arch": tables.ARCH,
        "pandas": tables.PANDAS,
        "A tenth of the work": scaling.CELLS,
        "No peer": [*portfolios.WIDE, *tables.ALONE, *commands.ALONE],
    }


def seconds(value: float) -> str:
    return f"{1000 * value:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 9.95 else f"{ratio:.2g}x" if ratio < 0.995 else f"{ratio:.1f}x"


def entries(cell: Cell, ours: Timing, peer: Timing | None) -> list[str]:
    if peer is None:
        return [cell.name, "", seconds(ours.cold), seconds(ours.warm), "", f"{ours.megabytes:.0f}"]
    ratio = peer.warm / ours.warm
    return [
        cell.name,
        seconds(peer.warm),
        times(peer.cold / ours.cold),
        times(ratio),
        times(cell.target) + " **missed**" * (ratio < cell.target),
        f"{ours.megabytes:.0f}, {peer.megabytes:.0f}",
    ]


def run(cell: Cell) -> bool:
    """Print one row, and say whether the two sides agree."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        data = cell.data()
        ours = measure(cell.ours, data, cell.one_core, compiles=True)
        measure_peer = measure_isolated if cell.is_peer_isolated else measure
        peer = cell.peer and measure_peer(cell.peer, data, cell.one_core, cell.peer_compiles)
        tempfile.tempdir = os.environ["TMPDIR"] = str(Path(scratch).parent)
    print(f"| {' | '.join(entries(cell, ours, peer))} |", flush=True)
    if peer is None or None in (ours.score, peer.score) or abs(ours.score / peer.score - 1) <= cell.tolerance:
        return True
    print(f"{cell.name}: jaxkelly scores {ours.score:.6g}, and its peer {peer.score:.6g}.", file=sys.stderr)
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--returns", type=Path, help="undated returns for the online rules; by default generated")
    options = parser.parse_args()
    chosen = {
        peer: [
            cell
            for cell in cells
            if any(word.lower() in f"{peer} {cell.name}".lower() for word in options.words or [""])
        ]
        for peer, cells in groups(options.returns).items()
    }
    if not any(chosen.values()):
        parser.error(f"No cell matches. The peers are {', '.join(chosen)}.")
    if any(chosen[peer] for peer in ISOLATED_PEERS) and not PEER_PYTHON.exists():
        parser.error(f"The peer interpreter {PEER_PYTHON} does not exist. Run `make benchmark` to create it.")
    versions = ", ".join([*get_versions(("jax", *PEERS)), *get_isolated_versions()])
    os.environ |= {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_COMPILATION_CACHE": "false"}
    print(f"{n_cores()} cores; {versions}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    agreements = []
    for peer, cells in chosen.items():
        if cells:
            print(f"| **{peer}** {'| ' * (len(COLUMNS) - 1)}|")
        agreements += map(run, cells)
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
