"""The `podfit` command."""

import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from cli.commands.flags import with_go_switches
from podfit.errors import PodfitError

# Each command's module in `commands/`, in the order of `--help`.
COMMANDS = {
    "demo": "demo",
    "scan": "scan",
    "export": "export",
    "status": "answers",
    "explain": "answers",
    "plan": "answers",
    "history": "proof",
    "savings": "proof",
    "doctor": "doctor",
    "sync": "control",
    "pause": "control",
    "resume": "control",
    "undo": "undo",
    "restore": "restore",
    "backtest": "backtest",
    "crds": "crds",
    "run": "serve",
    "worker": "serve",
    "bridge": "serve",
    "recommender": "serve",
    "webhook": "webhook",
}


def build_app(asked: str = "") -> typer.Typer:
    """With only the command that is asked for, so that no other's code is loaded. With all, if that is none of them."""
    app = typer.Typer(
        help="Right-size running Kubernetes pods, with each sync a durable Temporal workflow.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_global_options)
    for name in [asked] if asked in COMMANDS else COMMANDS:
        app.command()(getattr(import_module(f"cli.commands.{COMMANDS[name]}"), name))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"podfit {version('podfit')}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def run(app: typer.Typer) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        name = "kubectl podfit" if Path(sys.argv[0]).name == "kubectl-podfit" else "podfit"
        app(with_go_switches(sys.argv[1:]), prog_name=name)
    except PodfitError as error:
        sys.exit(f"podfit: {error}")
