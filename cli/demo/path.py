"""The demo's first half, from nothing to measured savings: look, try, apply, prove, and a peak that comes later."""

from pathlib import Path

from cli.demo.company import PEAK_MEBIBYTES, SHOP, USUAL_MEBIBYTES, WEEKLY
from cli.demo.scene import CONTAINER, Scene, require
from cli.layout import say, size_cells, table
from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT, NAMESPACE, STANDARD_VPA
from podfit.api.pod import Pod
from podfit.api.records.reading import read_state
from podfit.api.size import Peak, amount, format_amount
from podfit.api.translate import translate
from podfit.api.vpa import Flavor, Vpa
from podfit.api.workload import summarize_workload
from podfit.errors import PodfitError
from podfit.rules.model.limits import covering

HURRIED = ("--recommender-interval=500ms", "--soak=1s", "--oom-watch=1s", "--linger=1s")
REPORT = Path("podfit-report.html")
_WORKLOADS = 4


async def look(scene: Scene, label: str) -> None:
    say(
        "Look. A scan needs nothing installed: it finds the cluster's Prometheus, which has the past usage.",
        label=label,
    )
    await scene.show("scan", "-A")
    page = await scene.output_of("scan", "-A", "-o", "html")
    try:
        REPORT.write_text(page, encoding="utf-8")
    except OSError as error:
        raise PodfitError(f"cannot write {REPORT.absolute()}: {error.strerror}; run the demo elsewhere") from error
    say(f"$ podfit scan -A -o html > {REPORT}", indent=3)


async def try_it(scene: Scene, label: str) -> None:
    say("Try. One label has podfit recommend for a namespace, and changes no pod.", label=label)
    await _label(scene, "recommend")

    async def recommended() -> bool:
        return sum(bool(vpa.targets) for vpa in await _vpas(scene)) == _WORKLOADS

    await scene.wait_for("the recommendations", recommended)
    await scene.show("status", "-n", SHOP)


async def apply(scene: Scene, label: str) -> None:
    say(
        "Apply. Pods are resized in place, in stages and steps. Each is watched for a second here, not minutes.",
        label=label,
    )
    await _label(scene, "apply")

    async def settled() -> bool:
        vpas, pods = await _vpas(scene), await scene.pods(SHOP)
        states = [read_state(vpa.annotations.get(keys.STATE, "{}")) for vpa in vpas]
        near = all(_is_near(pod, vpa) for vpa in vpas for pod in pods if pod.labels["app"] == vpa.target.name)
        return near and all(state.proven and not state.trial for state in states)

    await scene.wait_for("the pods to be resized", settled)
    await scene.show("history", "-n", SHOP)


async def prove(scene: Scene, label: str) -> None:
    say("Prove. What the running pods request, against their templates.", label=label)
    await scene.show("savings", "-n", SHOP)


async def survive(scene: Scene, label: str) -> None:
    (vpa,) = (each for each in await _vpas(scene) if each.target.name == WEEKLY)
    target, peak = format_amount("memory", vpa.targets[CONTAINER].size.memory_request), f"{PEAK_MEBIBYTES}Mi"
    say(
        f"A weekly peak. {WEEKLY} uses {USUAL_MEBIBYTES}Mi, but {peak} once a week, and its target is {target}. "
        "Its limit equals its request, so the cut has stopped above that peak.",
        label=label,
    )
    say(f"The peak comes now, and the node kills each container whose limit is under {peak}.", indent=3)
    node, raw = scene.sandbox.node, await scene.kube.get(DEPLOYMENT, SHOP, WEEKLY)
    template = summarize_workload(DEPLOYMENT, raw).template[CONTAINER]
    node.inject(SHOP, f"{WEEKLY}-*", memory_need=peak, memory_usage=peak)
    await node.idle()
    used = {each["metadata"]["name"]: each["containers"][0]["usage"]["memory"] for each in node.measure(SHOP)}
    apps = {pod.name: pod.containers[0] for pod in await scene.pods(SHOP) if pod.labels["app"] == WEEKLY}
    require(all(each.running and not each.oom_killed for each in apps.values()), f"the peak has killed {WEEKLY}")
    rows = (
        [
            name,
            size_cells(template, each.current)[1],
            format_amount("memory", amount("memory", used[name])),
            str(each.restarts),
        ]
        for name, each in apps.items()
    )
    table(["POD", "MEMORY", "IN USE", "RESTARTS"], rows, indent=3)
    say("Survived: no container was killed.", indent=3)
    node.clear(SHOP, f"{WEEKLY}-*")


def _is_near(pod: Pod, vpa: Vpa) -> bool:
    goal, has = vpa.targets[CONTAINER], pod.containers[0].current.memory_request or 0
    most = max(goal.upper.memory_request or 0, covering(vpa.peaks.get(CONTAINER, Peak()), "memory"))
    return (goal.lower.memory_request or 0) <= has <= most


async def _label(scene: Scene, mode: str) -> None:
    say(f"$ kubectl label namespace {SHOP} {keys.MODE}={mode} --overwrite", indent=3)
    await scene.kube.patch(NAMESPACE, "", SHOP, {"metadata": {"labels": {keys.MODE: mode}}})


async def _vpas(scene: Scene) -> list[Vpa]:
    return [translate(Flavor.STANDARD, raw) for raw in await scene.kube.list_all(STANDARD_VPA, SHOP)]
