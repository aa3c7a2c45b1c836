"""The `jaxkelly` program, and `python -m jaxkelly`."""

import os
import sys

from jaxkelly.cli import app
from jaxkelly.cli.environment import disable_gpu_preallocation, enable_compilation_cache
from jaxkelly.core.allocator import release_large_blocks_when_freed

_INTERRUPTED = 130


def main() -> None:
    """Run the command line."""
    enable_compilation_cache()
    disable_gpu_preallocation()
    release_large_blocks_when_freed()
    try:
        app(prog_name="jaxkelly")
    except SystemExit as exit_request:
        if exit_request.code == _INTERRUPTED:  # A normal exit would wait for the threads whose fits still run.
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        raise


if __name__ == "__main__":
    main()
