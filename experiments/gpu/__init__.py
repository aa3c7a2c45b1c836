"""The parts of `experiments/gpu_check.py`. Importing this package sets up the check's process, before JAX loads."""

import os
import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[2]), str(Path(__file__).parents[1] / "benchmark")]  # No install is needed.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The check's processes share the card.
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # Each process must compile its own programs.
