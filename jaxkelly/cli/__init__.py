"""The `jaxkelly` command. Results go to stdout and progress to stderr; bad input exits with 2."""

import warnings
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from jaxkelly import __version__
from jaxkelly.cli.environment import handle_cache_warning
from jaxkelly.core.errors import InputError, NumericalError

COMMANDS = {
    "study": "Compare strategies on a walk-forward, and write a report.",
    "allocate": "Print the weights for the last date.",
    "inspect": "Say how files are read.",
    "download": "Fetch adjusted prices from Yahoo Finance.",
    "search": "Choose settings and features on the development segment.",
    "ablate": "Run a grid of variants.",
    "online": "Run online portfolio rules on a file.",
    "bet": "Size bets.",
    "verify": "Check derivatives and trees.",
}
"""Command NAME is the function or the `Typer` of that name in the module NAME."""

_STYLE: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False, "rich_markup_mode": None}


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    if not handle_cache_warning(str(message)):
        typer.echo(f"Warning: {message}", err=True)


class _Commands(TyperGroup):
    """Imports a command only to run it, and turns errors and warnings into plain messages."""

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        command, holder = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name), typer.Typer(**_STYLE)
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=cmd_name)
        else:
            holder.command(cmd_name)(command)
        return typer.main.get_group(holder).commands[cmd_name]

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: Any) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except (InputError, NumericalError) as error:
                typer.echo(f"Error: {error}", err=True)
                raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


app = typer.Typer(cls=_Commands, no_args_is_help=True, **_STYLE)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"jaxkelly {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Differentiable finance on JAX."""
