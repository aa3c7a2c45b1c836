"""Check every learner on the GPU, and time the main workloads against their peers, in under eight minutes.

    python experiments/gpu_check.py [--quick] [--only NAME ...] [--json FILE]

Each part runs in fresh processes, and its results are printed and written as they arrive. A part that fails or
times out is reported, the others still run, and the exit code is 1. XGBoost and PyTorch are timed if installed.
Without a GPU the check runs the GPU's batching on the CPU at a small size, which says nothing of a GPU's speed.
"""

import argparse
import json
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from gpu import timings
from gpu.agreement import ROLES, build_checks, compare_results, run_checks
from gpu.isolation import Part, Result, run_isolated

TOTAL_SECONDS, CHECKS_SECONDS, PART_SECONDS = 470, 270, 150
PEERS = {"xgboost": ("paper_walk_forward", "xgboost"), "pytorch": ("mlp_walk_forward", "torch")}
"""For each peer, the part that it is compared with and the module that it needs."""


def build_timed_parts(is_small: bool, has_gpu: bool) -> dict[str, Part]:
    """Build the timed parts, in the order in which they run."""
    peer_device = "cuda" if has_gpu else "cpu"
    return {
        "paper_walk_forward": partial(timings.time_trees, is_small),
        "mlp_walk_forward": partial(timings.time_networks, is_small),
        "pytorch": partial(timings.time_pytorch, is_small, peer_device),
        "study": partial(timings.time_study, is_small, PART_SECONDS - 10),
        "xgboost": partial(timings.time_xgboost, is_small, peer_device),
    }


def check_learners(names: Sequence[str], is_small: bool, deadline: float) -> Iterator[tuple[str, Result]]:
    """Yield the verdict of each check in `names` as soon as all three processes have run it."""
    checks, results, process_errors = build_checks(is_small), defaultdict(dict), {}
    parts = {role: partial(run_checks, role, names, is_small) for role in ROLES if names}
    for role, result in run_isolated(parts, deadline):
        if name := result.get("name"):
            results[name][role] = result
            if len(results[name]) == len(ROLES):
                yield name, compare_results(results[name], checks[name].tolerance)
        else:
            process_errors[role] = result
    for name in names:
        if len(results[name]) < len(ROLES):
            yield name, compare_results(process_errors | results[name], checks[name].tolerance)


def format_figures(figures: Result) -> str:
    """Format a result's scalars on one line."""
    scalars = {name: value for name, value in figures.items() if not isinstance(value, dict)}
    return ", ".join(f"{name} {value:{'.3g' * isinstance(value, float)}}" for name, value in scalars.items())


def main() -> None:
    start = time.monotonic()
    check_names, timed_names = list(build_checks(is_small=True)), list(build_timed_parts(True, False))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="use the small size on a GPU too")
    parser.add_argument(
        "--only", nargs="+", choices=check_names + timed_names, metavar="NAME", help="run these alone: %(choices)s"
    )
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    options = parser.parse_args()
    selected_names, report = options.only or check_names + timed_names, {"checks": {}}

    def get_deadline(timeout: float) -> float:
        if report.get("device") == "cpu":  # The limits ration time on a GPU. Here they only end a hang.
            return time.monotonic() + 5 * timeout
        return min(start + TOTAL_SECONDS, time.monotonic() + timeout)

    def record_figures(name: str, section: Result, figures: Result) -> None:
        section |= figures
        print(f"{name:20}{format_figures(figures)}", flush=True)
        if options.json:
            options.json.write_text(json.dumps(report, indent=2) + "\n")

    for name, figures in run_isolated({"device": timings.describe_device}, get_deadline(PART_SECONDS)):
        record_figures(name, report, figures)
    has_gpu = report.get("device", "cpu") != "cpu"
    is_small = options.quick or not has_gpu
    if not has_gpu:
        print("No GPU was found. This is the GPU's batching on the CPU, at a small size.")

    names = [name for name in check_names if name in selected_names]
    for name, verdict in check_learners(names, is_small, get_deadline(CHECKS_SECONDS)):
        record_figures(name, report["checks"].setdefault(name, {}), verdict)

    for name, part in build_timed_parts(is_small, has_gpu).items():
        if name not in selected_names:
            continue
        section, (rival, module) = report.setdefault(name, {}), PEERS.get(name, (None, "jaxkelly"))
        if not find_spec(module):
            record_figures(name, section, {"skipped": f"{module} is not installed"})
            continue
        if (deadline := get_deadline(PART_SECONDS)) <= time.monotonic():
            record_figures(name, section, {"error": f"No time was left. Run it with --only {name}."})
            continue
        for _, figures in run_isolated({name: part}, deadline):
            record_figures(name, section, figures)
        if "warm_seconds" in section and "warm_seconds" in report.get(rival, {}):
            record_figures(name, section, {"speedup": section["warm_seconds"] / report[rival]["warm_seconds"]})

    sections = report["checks"] | {name: report.get(name, {}) for name in timed_names} | {"device": report}
    failures = [name for name, section in sections.items() if "error" in section or section.get("passed") is False]
    record_figures("total", report, {"seconds": time.monotonic() - start, "failed": ", ".join(failures) or "none"})
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
