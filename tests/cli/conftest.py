import json
import shlex

import pytest
from typer.testing import CliRunner

from jaxkelly.cli import app


class CommandRunner:
    """Runs command lines in this process."""

    def run(self, command_line):
        result = CliRunner().invoke(app, shlex.split(command_line), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def run_json(self, command_line):
        return json.loads(self.run(f"{command_line} --json").stdout)

    def get_error(self, command_line):
        result = CliRunner().invoke(app, shlex.split(command_line), catch_exceptions=False)
        assert (result.exit_code, result.stdout) == (2, "")
        return result.stderr


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """A `CommandRunner`, with `tmp_path` as the working directory."""
    monkeypatch.chdir(tmp_path)
    return CommandRunner()
