"""What the demo shows: from a scan to measured savings, then a VPA of one's own. Each part waits for its outcome."""

from pathlib import Path

from cli.demo.cluster import CONTAINER, NAME, NAMESPACE, DemoCluster, require
from cli.demo.workloads import PEAK_MEBIBYTES, SHOP, USUAL_MEBIBYTES, WEEKLY
from cli.shared.names import list_vpas
from cli.shared.output import say, size_cells, table
from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.pod import Pod
from podfit.api.records.reading import read_state
from podfit.api.size import Peak, Size, amount, format_amount
from podfit.api.vpa import Vpa
from podfit.api.workload import summarize_workload
from podfit.errors import PodfitError
from podfit.rules.model.limits import covering
from podfit.rules.model.reasons import Reason

SHORT_WAITS = ("--recommender-interval=500ms", "--soak=1s", "--oom-watch=1s", "--linger=1s")
REPORT = Path("podfit-report.html")
_WORKLOADS = 4

_STAGES, _SOAK = "1,50%,100%", "3s"
_MEMORY_NEED = "150Mi"
_MORE_CPU = Size.of({"cpu": "400m", "memory": "128Mi"}, {"cpu": "800m", "memory": "256Mi"})
_TOO_LITTLE_MEMORY = Size.of({"cpu": "400m", "memory": "48Mi"}, {"cpu": "800m", "memory": "96Mi"})


async def tour(cluster: DemoCluster) -> None:
    for part in (_scan, _recommend, _apply, _savings, _weekly_peak, _resize, _profile, _staged_rollout, _rollback):
        await part(cluster)


async def _scan(cluster: DemoCluster) -> None:
    cluster.begin("Look. A scan needs nothing installed: it finds the cluster's Prometheus, which has the past usage.")
    await cluster.show("scan", "-A")
    page = await cluster.output_of("scan", "-A", "-o", "html")
    try:
        REPORT.write_text(page, encoding="utf-8")
    except OSError as error:
        raise PodfitError(f"cannot write {REPORT.absolute()}: {error.strerror}; run the demo elsewhere") from error
    say(f"$ podfit scan -A -o html > {REPORT}", indent=3)


async def _recommend(cluster: DemoCluster) -> None:
    cluster.begin("Try. One label has podfit recommend for a namespace, and changes no pod.")
    await _label(cluster, "recommend")

    async def recommended() -> bool:
        return sum(bool(vpa.targets) for vpa in await list_vpas(cluster.kube, SHOP)) == _WORKLOADS

    await cluster.wait_for("the recommendations", recommended)
    await cluster.show("status", "-n", SHOP)


async def _apply(cluster: DemoCluster) -> None:
    cluster.begin(
        "Apply. Pods are resized in place, in stages and steps. Each is watched for a second here, not minutes."
    )
    await _label(cluster, "apply")

    async def settled() -> bool:
        vpas, pods = await list_vpas(cluster.kube, SHOP), await cluster.pods(SHOP)
        states = [read_state(vpa.annotations.get(keys.STATE, "{}")) for vpa in vpas]
        near = all(_is_near(pod, vpa) for vpa in vpas for pod in pods if pod.labels["app"] == vpa.target.name)
        return near and all(state.proven and not state.trial for state in states)

    await cluster.wait_for("the pods to be resized", settled)
    await cluster.show("history", "-n", SHOP)


async def _savings(cluster: DemoCluster) -> None:
    cluster.begin("Prove. What the running pods request, against their templates.")
    await cluster.show("savings", "-n", SHOP)


async def _weekly_peak(cluster: DemoCluster) -> None:
    (vpa,) = (each for each in await list_vpas(cluster.kube, SHOP) if each.target.name == WEEKLY)
    target, peak = format_amount("memory", vpa.targets[CONTAINER].size.memory_request), f"{PEAK_MEBIBYTES}Mi"
    cluster.begin(
        f"A weekly peak. {WEEKLY} uses {USUAL_MEBIBYTES}Mi, but {peak} once a week, and its target is {target}. "
        "Its limit equals its request, so the cut has stopped above that peak."
    )
    say(f"The peak comes now, and the node kills each container whose limit is under {peak}.", indent=3)
    node, raw = cluster.sandbox.node, await cluster.kube.get(kinds.DEPLOYMENT, SHOP, WEEKLY)
    template = summarize_workload(kinds.DEPLOYMENT, raw).template[CONTAINER]
    node.inject(SHOP, f"{WEEKLY}-*", memory_need=peak, memory_usage=peak)
    await node.idle()
    used = {each["metadata"]["name"]: each["containers"][0]["usage"]["memory"] for each in node.measure(SHOP)}
    apps = {pod.name: pod.containers[0] for pod in await cluster.pods(SHOP) if pod.labels["app"] == WEEKLY}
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


async def _label(cluster: DemoCluster, mode: str) -> None:
    say(f"$ kubectl label namespace {SHOP} {keys.MODE}={mode} --overwrite", indent=3)
    await cluster.kube.patch(kinds.NAMESPACE, "", SHOP, {"metadata": {"labels": {keys.MODE: mode}}})


async def _resize(cluster: DemoCluster) -> None:
    cluster.begin(f"A VPA can be your own, too. This Deployment runs {cluster.replicas} pods. Sizes are request/limit.")
    await cluster.sandbox.apply([cluster.deployment])
    before = await cluster.wait_for("the pods to start", cluster.all_running)
    _show(before, before)

    entry = cluster.vpa["status"]["containerResources"][0]
    target = Size.of(entry["requests"]["target"], entry["limits"]["target"])
    say(f"A Katalyst VPA asks for {target.describe()}.", indent=3)
    await cluster.sandbox.apply([cluster.vpa])
    await cluster.set_target(target)
    after = await cluster.wait_for("the pods to be resized", lambda: cluster.all_running(target))
    _show(before, after)
    require(not any(pod.containers[0].restarts for pod in after), "a container restarted")
    say("Resized in place: the same pods, with no restart.", indent=3)


async def _profile(cluster: DemoCluster) -> None:
    cluster.begin(f"The Deployment has {keys.SPD_ENABLE}, so podfit keeps a service profile (SPD) for it.")

    async def row() -> list[str] | None:
        spd = await cluster.kube.find(kinds.SPD, NAMESPACE, NAME)
        linked = sum(pod.annotations.get(keys.SPD_NAME) == NAME for pod in await cluster.pods())
        config_hash = spd and spd["metadata"].get("annotations", {}).get(keys.CONFIG_HASH)
        if not spd or not config_hash or linked < cluster.replicas:
            return None
        return [NAME, "{kind}/{name}".format_map(spd["spec"]["targetRef"]), config_hash, str(linked)]

    table(["SPD", "TARGET", "HASH", "LINKED PODS"], [await cluster.wait_for("the SPD", row)], indent=3)


async def _staged_rollout(cluster: DemoCluster) -> None:
    cluster.begin(f"A staged rollout of more CPU, with {keys.STAGES}: {_STAGES} and {keys.SOAK}: {_SOAK}.")
    before, shown = await cluster.pods(), set()
    await cluster.annotate({keys.STAGES: _STAGES, keys.SOAK: _SOAK})
    await cluster.set_target(_MORE_CPU)

    async def finished() -> list[Pod]:
        pods, trial = await cluster.pods(), await cluster.trial()
        if trial and trial.since and trial.stage not in shown:
            shown.add(trial.stage)
            changed = sum(pod.containers[0].actual == _MORE_CPU for pod in await cluster.pods())
            say(f"stage {trial.stage + 1}: {changed} of {len(pods)} pods resized, soaking", indent=3)
        done = all(pod.containers[0].actual == _MORE_CPU for pod in pods) and not trial
        return pods if done else []

    _show(before, await cluster.wait_for("the rollout to finish", finished))
    require(bool(shown), "the rollout had no stages")


async def _rollback(cluster: DemoCluster) -> None:
    cluster.begin(f"A bad target: the app needs {_MEMORY_NEED}, and the VPA cuts its memory limit to 96Mi.")
    before = await cluster.pods()
    cluster.sandbox.node.inject(NAMESPACE, memory_need=_MEMORY_NEED)
    # Long enough that a slow machine cannot pass the stage before its node reports the kill.
    await cluster.annotate({keys.SOAK: "1m"})
    await cluster.set_target(_TOO_LITTLE_MEMORY)
    message = await cluster.wait_for("the rollback", lambda: cluster.event(Reason.ROLLED_BACK))
    say(f"Event {Reason.ROLLED_BACK}: {message}.", indent=3)
    after = await cluster.wait_for("the canary to be restored", lambda: cluster.all_running(_MORE_CPU))
    _show(before, after)
    # The node kills each pod that gets the bad size.
    cut = [pod for pod in after if pod.last_oom > 0]
    require(len(cut) == 1, f"{len(cut)} pods got the bad size, not one canary")
    say(f"Rolled back: the canary {cut[0].name} has its memory again, and no other pod was touched.", indent=3)
    await cluster.annotate({keys.SOAK: _SOAK})


def _show(before: list[Pod], after: list[Pod]) -> None:
    former = {pod.uid: pod.containers[0].current for pod in before}
    require(former.keys() == {pod.uid for pod in after}, "a pod was replaced")
    rows = (
        [pod.name, *size_cells(former[pod.uid], pod.containers[0].current), str(pod.containers[0].restarts)]
        for pod in after
    )
    columns = 4 if any(pod.containers[0].restarts for pod in after) else 3
    table(["POD", "CPU", "MEMORY", "RESTARTS"][:columns], (row[:columns] for row in rows), indent=3)
