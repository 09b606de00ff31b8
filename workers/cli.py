"""The `podfit` command."""

import sys

import typer

from podfit.errors import PodfitError
from workers.commands import crds, serve
from workers.commands.flags import with_go_switches
from workers.commands.webhook import webhook

app = typer.Typer(
    help="Right-size running Kubernetes pods, with each sync a durable Temporal workflow.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (
    serve.run,
    serve.worker,
    serve.bridge,
    webhook,
    crds.crds,
):
    app.command()(command)


def main() -> None:
    try:
        app(with_go_switches(sys.argv[1:]), prog_name="podfit")
    except PodfitError as error:
        sys.exit(f"podfit: {error}")


if __name__ == "__main__":
    main()
