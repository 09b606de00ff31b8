"""`podfit doctor`."""

import asyncio

import typer

from cli.commands.flags import with_settings
from cli.commands.options import Format, Output, print_json
from cli.doctor.finding import Finding, Level
from cli.layout import counted, say
from workers.runtime.settings import Settings


@with_settings("context")
def doctor(settings: Settings, output: Output = Format.TEXT) -> None:
    """Check the installation, and say how to fix what is wrong.

    It takes the flags of `podfit run`. Those not given are read from the chart's worker Deployment, if there is one.
    """
    from cli.doctor.run import examine

    findings: list[tuple[str, Finding]] = []

    async def collect() -> None:
        async for check, finding in examine(settings):
            findings.append((check, finding))
            if output is Format.TEXT:
                _print(check, finding)

    asyncio.run(collect())
    failures, warnings = (sum(each.level is level for _, each in findings) for level in (Level.FAIL, Level.WARN))
    if output is Format.JSON:
        print_json({"ok": not failures, "checks": [{"check": check, **each._asdict()} for check, each in findings]})
    else:
        say()
        say(f"{counted(failures, 'failure')}, {counted(warnings, 'warning')}")
    raise typer.Exit(1 if failures else 0)


def _print(check: str, finding: Finding) -> None:
    label = f"{'FAIL' if finding.level is Level.FAIL else finding.level:<6}{check:<13}"
    say(finding.message, label=label)
    if finding.fix:
        say(finding.fix, indent=len(label), label="fix: ")
