"""`podfit demo`."""

import sys
from typing import Annotated

import typer


def demo(
    exit_when_done: Annotated[bool, typer.Option("--exit", help="End after the tour, even on a terminal.")] = False,
    tutorial: Annotated[bool, typer.Option("--tutorial", help="Give no tour, and stay up for you to try it.")] = False,
) -> None:
    """Take the tour, on a local control plane. It needs no cluster."""
    from cli.demo.run import run_demo

    if not run_demo(stay=(tutorial or sys.stdout.isatty()) and not exit_when_done, with_tour=not tutorial):
        raise typer.Exit(130)
