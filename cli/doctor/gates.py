"""Whether Prometheus answers each gate, which would otherwise show only once a canary has been cut."""

import asyncio
import time

from cli.doctor.finding import Finding, ok, problem
from cli.doctor.setup import Setup
from cli.shared.installation import read_mounted
from cli.shared.output import some_of
from podfit.api import annotations as keys
from podfit.api.meta import Ref
from podfit.api.vpa import Vpa
from podfit.errors import PodfitError
from podfit.rules.model.gates import Gate, Probe, Reading
from podfit.usage.gates import read_gate
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.service_proxy import connect
from workers.runtime.gates_file import parse_gates, read_gates_file

_MOST_VPAS_TRIED = 10
_WINDOW_SECONDS = 600
_EXAMPLE = Ref("apps/v1", "Deployment", "example")


async def check_gates(setup: Setup) -> list[Finding]:
    if not (path := setup.settings.gates_file):
        return []
    if not setup.settings.prometheus_url:
        return [problem("--gates-file needs --prometheus-url", "set --prometheus-url")]
    worker = next((each for each in setup.components if each.role == "worker"), None)
    installed = worker if worker and worker.flags.get("gates_file") == str(path) else None
    content = await read_mounted(setup.kube, installed, path) if installed else None
    if installed and content is None and not path.exists():
        cause = f"not checked: {installed.title} has {path} from no ConfigMap that you can read"
        return [problem(cause, "give this command a copy with --gates-file", fatal=False)]
    try:
        gates = read_gates_file(path) if content is None else parse_gates(content.encode(), path)
    except PodfitError as error:
        return [problem(str(error), "mend the file, or the chart's value `gates`")]
    try:
        client = await connect(setup.kube, setup.settings.prometheus_options())
        await asyncio.to_thread(client.ask, "vector(1)", int(time.time()), 1, 1)
    except PodfitError as error:
        fix = "give this command the --prometheus flags that work from here"
        return [problem(f"no gate could be tried: {error}", fix, fatal=not installed)]
    return [await asyncio.to_thread(_try_gate, client, gate, setup.vpas) for gate in gates]


def _try_gate(client: PrometheusClient, gate: Gate, vpas: list[Vpa]) -> Finding:
    picking = [vpa for vpa in vpas if gate.name in map(str.strip, vpa.annotations.get(keys.GATES, "").split(","))]
    tried = [vpa for vpa in picking if not vpa.problem][:_MOST_VPAS_TRIED]
    values = {}
    for namespace, workload in [(vpa.namespace, vpa.target) for vpa in tried] or [("default", _EXAMPLE)]:
        now = int(time.time())
        probe = Probe(namespace, workload, (gate.name,), (), (), (), now, _WINDOW_SECONDS)
        reading = read_gate(client, probe, Reading(gate.name), gate.query, now)
        if reading.problem:
            return problem(f"gate {gate.name} cannot be read: {reading.problem}", "mend its query, or Prometheus")
        values[f"{namespace}/{workload.name}"] = reading.changed
    if not tried:
        return ok(f"Prometheus accepts the query of gate {gate.name}, which no VPA picks yet")
    if empty := [name for name, value in values.items() if value is None]:
        fix = "check the names and labels in its query; if no data is good, end it with `or vector(0)`"
        return problem(f"gate {gate.name} has no data for {some_of(empty)}, so a change would wait", fix, fatal=False)
    if high := [name for name, value in values.items() if gate.most is not None and (value or 0) > gate.most]:
        message = f"gate {gate.name} is already above its max for {some_of(high)}, so a change would wait"
        return problem(message, "raise its max, or mend the workload", fatal=False)
    return ok(f"gate {gate.name} reads {some_of([f'{value:g} for {name}' for name, value in values.items()])}")
