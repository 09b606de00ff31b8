"""`podfit demo`: starts the sandbox and `podfit run`, gives the tour, and stops them again."""

import asyncio
import json
import logging
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from cli.demo.cluster import NAME, PODFIT, DemoCluster, target_patch
from cli.demo.tour import REPORT, SHORT_WAITS, tour
from cli.demo.workloads import MACHINES, SHOP, populate
from cli.shared.output import say
from podfit.api.crds import crds, standard_crd
from podfit.api.size import Size
from podfit.local.process import LOOPBACK, Workspace, free_port
from sandbox import Sandbox
from sandbox.prometheus import Prometheus

_FOREIGN = ("KUBECONFIG", "KUBERNETES_", "PODFIT_", "TEMPORAL_", "OTEL_", "ETCD_")


def demo(
    exit_when_done: Annotated[bool, typer.Option("--exit", help="End after the tour, even on a terminal.")] = False,
    tutorial: Annotated[bool, typer.Option("--tutorial", help="Give no tour, and stay up for you to try it.")] = False,
) -> None:
    _forget_the_users_cluster()
    # The first run downloads the programs, and says so through this logger.
    fetches = logging.getLogger("podfit.local.programs")
    fetches.addHandler(logging.StreamHandler(sys.stdout))
    fetches.setLevel(logging.INFO)
    stay, shown = (tutorial or sys.stdout.isatty()) and not exit_when_done, asyncio.Event()

    async def until_stopped() -> None:
        task = asyncio.create_task(_run(shown, stay=stay, with_tour=not tutorial))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        try:
            await task
        except asyncio.CancelledError:
            say()
        say("Stopped the sandbox and removed its files.")

    asyncio.run(until_stopped())
    raise typer.Exit(0 if shown.is_set() else 130)


async def _run(shown: asyncio.Event, *, stay: bool, with_tour: bool) -> None:
    say("Starting a real Kubernetes control plane, Temporal and Prometheus on loopback.")
    say("The nodes are simulated: no container runs, and they report what kubelets would. Usage is made up.")
    async with Sandbox(crds=[*crds(), standard_crd()], network=True, nodes=MACHINES) as sandbox:
        with Workspace() as workspace:
            address = f"{LOOPBACK}:{free_port()}"
            prometheus = Prometheus(workspace, scraped=[address])
            await prometheus.start()
            command = [*PODFIT, "run", "--log-format=text", f"--prometheus-url={prometheus.url}", *SHORT_WAITS]
            podfit = workspace.spawn("podfit", [*command, f"--http-address={address}"], os.environ | sandbox.env)
            await populate(sandbox, prometheus)
            feeding, cluster = asyncio.create_task(prometheus.keep_fresh()), DemoCluster(sandbox, podfit)
            try:
                if with_tour:
                    await tour(cluster)
                shown.set()
                _show_what_next(sandbox, podfit.log_file, stay=stay, with_tour=with_tour)
                if stay:
                    await podfit.wait()
                    cluster.require_podfit()
            finally:
                feeding.cancel()


def _forget_the_users_cluster() -> None:
    for name in [name for name in os.environ if name.startswith(_FOREIGN)]:
        del os.environ[name]
    os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull
    # A proxy stays set, because the download may need it.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), f"{direct},{LOOPBACK}" if direct else LOOPBACK))


def _show_what_next(sandbox: Sandbox, log: Path, *, stay: bool, with_tour: bool) -> None:
    program = Path(sys.argv[0]).absolute()
    variables = sandbox.env | {"PODFIT_TEMPORAL_UI_URL": sandbox.temporal.ui_url}
    commands = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    if program.name == "podfit" and shutil.which("podfit") != str(program):
        commands.append(f"export PATH={shlex.quote(str(program.parent))}:$PATH")
    patch = json.dumps(target_patch(Size.of({"cpu": "300m"})), separators=(",", ":"))
    patch = patch.replace("[", "[\n    ")
    after_the_tour = [
        "podfit status -A",
        f"podfit explain deploy/web -n {SHOP}",
        f"podfit explain {NAME}",
        "podfit doctor",
        "kubectl get kvpa,spd,pods",
        f"kubectl patch kvpa {NAME} --subresource=status --type=merge \\\n    -p '{patch}'",
    ]
    commands += after_the_tour if with_tour else ["podfit scan -A"]
    say()
    if with_tour:
        say(f"The report, to open in a browser: {REPORT.absolute()}")
    say(f"Temporal UI: {sandbox.temporal.ui_url}")
    say(f"podfit's log: {log}")
    say("Try these in another terminal:" if stay else "On a terminal and without --exit it stays up, for these:")
    print("".join(f"  {command}\n" for command in commands), flush=True)
    if stay:
        say("Press Ctrl-C to stop.")
