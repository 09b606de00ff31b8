"""`podfit backtest`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cli.commands.flags import with_settings
from cli.layout import print_notes
from podfit.errors import PodfitError
from workers.runtime.settings.recommender import MethodSettings


class Form(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"


@with_settings("recommender_min_history")
def backtest(
    settings: MethodSettings,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A CSV of time,workload,cpu,memory; - reads stdin.")],
    output: Annotated[Form, typer.Option("--output", "-o", help="csv lists each change of requests.")] = Form.TEXT,
) -> None:
    """Replay usage through the recommender, beside a fixed size. It needs no cluster."""
    # Imported late, so that the other commands start without numpy.
    from cli.backtest import as_json, gap_notes, print_changes, print_scores
    from cli.usage_file import read_usage
    from podfit.rules.advice.backtest import replay

    try:
        with Path("/dev/stdin" if file == "-" else file).open("rb") as opened:
            usage, gaps = read_usage(opened, "stdin" if file == "-" else file)
    except OSError as error:
        raise PodfitError(f"cannot read {file}: {error.strerror}") from error
    replays = {name: replay(usage.pop(name), settings.advice_options()) for name in list(usage)}
    if output is Form.CSV:
        print_changes(replays)
    elif output is Form.JSON:
        # Piece by piece, since the text of millions of changes would not fit in memory.
        json.dump(as_json(replays, gaps), sys.stdout, indent=2)
        print()
    else:
        print_scores(replays, settings.recommender_min_history)
    print_notes(gap_notes(gaps))
