"""`--help` fits a screen, and `--help-all` has the rest."""

import pytest
from typer.testing import CliRunner

from cli.app import COMMANDS, build_app


def lines_of(*arguments):
    done = CliRunner().invoke(build_app(arguments[0]), list(arguments), terminal_width=80)
    assert done.exit_code == 0, done.output
    return done.output.splitlines()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_help_fits_24_lines_of_80(command):
    lines = lines_of(command, "--help")
    assert len(lines) <= 24 and max(map(len, lines)) <= 80, "\n".join(lines)


def test_the_flags_that_it_leaves_out_are_under_help_all():
    shown = ["--soak" in " ".join(lines_of("status", flag)) for flag in ("--help", "--help-all")]
    assert shown == [False, True]
