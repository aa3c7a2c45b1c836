"""Imports point one way, and the JAX layers know nothing of tables, files or printing."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "jaxkelly"
LAYERS = [
    "core",
    "losses",
    "learners",
    "online",
    "betting",
    "engine",
    "data",
    "features",
    "storage",
    "backtest",
    "synthetic",
    "verification",
    "selection",
    "report",
    "ablation",
    "interop",
    "cli",
]
PURE = LAYERS[: LAYERS.index("betting")]
# A study draws itself, and loads the report only when asked to.
UPWARD = {("backtest/display.py", "report")}


def imports(layer):
    for path in [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (
                    (path.relative_to(PACKAGE).as_posix(), (prefix + name.name).split(".")) for name in node.names
                )


def test_every_part_of_the_package_has_a_layer():
    assert {path.stem for path in PACKAGE.iterdir() if not path.name.startswith("_")} == {*LAYERS, "py"}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    allowed = [*LAYERS[: LAYERS.index(layer) + 1], "__version__"]
    used = {(file, module[1]) for file, module in imports(layer) if module[0] == "jaxkelly"}
    assert {(file, other) for file, other in used if other not in allowed} <= UPWARD


@pytest.mark.parametrize("layer", PURE)
def test_the_jax_layers_are_pure(layer):
    assert not {module[0] for _, module in imports(layer)} & {"pandas", "pathlib", "rich", "typer", "matplotlib"}
