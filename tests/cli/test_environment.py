import os
import subprocess
import sys
from unittest import mock

import pytest

from jaxkelly.cli.environment import disable_gpu_preallocation, enable_compilation_cache
from tests.support import random_prices

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cache's path and modes are those of Linux")


@pytest.fixture(autouse=True)
def clean_environment():
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "XLA_"))}
    with mock.patch.dict(os.environ, variables, clear=True):
        yield


@pytest.fixture
def cache_directory(tmp_path):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path)
    enable_compilation_cache()
    [directory] = (tmp_path / "jaxkelly").iterdir()
    assert os.environ.pop("JAX_COMPILATION_CACHE_DIR") == str(directory)
    return directory


def test_the_cache_is_private_and_deletes_expired_entries_in_subdirectories_too(cache_directory):
    (cache_directory / "autotune").mkdir()
    for name in ("old", "new", "autotune/old"):
        (cache_directory / name).touch()
    for name in ("old", "autotune/old", "autotune"):
        os.utime(cache_directory / name, (0, 0))
    enable_compilation_cache()
    assert os.environ["JAX_COMPILATION_CACHE_DIR"] == str(cache_directory)
    assert cache_directory.stat().st_mode & 0o777 == 0o700
    assert {path.name for path in cache_directory.rglob("*")} == {"new", "autotune"}


def test_a_directory_that_others_can_write_to_is_not_used(cache_directory):
    cache_directory.chmod(0o770)
    enable_compilation_cache()
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ


def test_a_named_cache_holds_every_program_and_replaces_a_truncated_entry(tmp_path):
    random_prices().to_csv(tmp_path / "prices.csv")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path / "cache")

    def run_command(**variables):
        command = [sys.executable, "-m", "jaxkelly", "online", tmp_path / "prices.csv"]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True).stderr

    compilation_count = run_command(JAX_LOG_COMPILES="1").count("Finished XLA compilation")
    sizes = {entry: entry.stat().st_size for entry in (tmp_path / "cache").glob("*-cache")}
    assert len(sizes) == compilation_count > 0

    truncated = max(sizes, key=sizes.get)
    os.truncate(truncated, 100)
    assert "cache" not in run_command()
    assert truncated.stat().st_size == pytest.approx(sizes[truncated], rel=0.1)


def test_gpu_memory_is_allocated_on_demand():
    disable_gpu_preallocation()
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


@pytest.mark.parametrize(
    ("name", "value"), [("XLA_PYTHON_CLIENT_PREALLOCATE", "true"), ("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.4")]
)
def test_the_users_gpu_memory_setting_is_left_alone(name, value):
    os.environ[name] = value
    expected = dict(os.environ)
    disable_gpu_preallocation()
    assert os.environ == expected
