"""What the demo shows. Each part ends only once the cluster shows its outcome."""

from cli.demo import path
from cli.demo.scene import NAME, NAMESPACE, Scene, require
from cli.layout import say, size_cells, table
from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.pod import Pod
from podfit.api.size import Size
from podfit.rules.model.reasons import Reason

_STAGES, _SOAK = "1,50%,100%", "3s"
_MEMORY_NEED = "150Mi"
_MORE_CPU = Size.of({"cpu": "400m", "memory": "128Mi"}, {"cpu": "800m", "memory": "256Mi"})
_TOO_LITTLE_MEMORY = Size.of({"cpu": "400m", "memory": "48Mi"}, {"cpu": "800m", "memory": "96Mi"})


async def tour(scene: Scene) -> None:
    parts = (
        path.look,
        path.try_it,
        path.apply,
        path.prove,
        path.survive,
        _resize,
        _profile,
        _staged_rollout,
        _rollback,
    )
    for number, part in enumerate(parts, 1):
        say()
        await part(scene, f"{number}. ")


async def _resize(scene: Scene, label: str) -> None:
    say(
        f"A VPA can be your own, too. This Deployment runs {scene.replicas} pods. Sizes are request/limit.", label=label
    )
    await scene.sandbox.apply([scene.deployment])
    before = await scene.wait_for("the pods to start", scene.all_running)
    _show(before, before)

    entry = scene.vpa["status"]["containerResources"][0]
    target = Size.of(entry["requests"]["target"], entry["limits"]["target"])
    say(f"A Katalyst VPA asks for {target.describe()}.", indent=3)
    await scene.sandbox.apply([scene.vpa])
    await scene.set_target(target)
    after = await scene.wait_for("the pods to be resized", lambda: scene.all_running(target))
    _show(before, after)
    require(not any(pod.containers[0].restarts for pod in after), "a container restarted")
    say("Resized in place: the same pods, with no restart.", indent=3)


async def _profile(scene: Scene, label: str) -> None:
    say(f"The Deployment has {keys.SPD_ENABLE}, so podfit keeps a service profile (SPD) for it.", label=label)

    async def row() -> list[str] | None:
        spd = await scene.kube.find(kinds.SPD, NAMESPACE, NAME)
        linked = sum(pod.annotations.get(keys.SPD_NAME) == NAME for pod in await scene.pods())
        config_hash = spd and spd["metadata"].get("annotations", {}).get(keys.CONFIG_HASH)
        if not spd or not config_hash or linked < scene.replicas:
            return None
        return [NAME, "{kind}/{name}".format_map(spd["spec"]["targetRef"]), config_hash, str(linked)]

    table(["SPD", "TARGET", "HASH", "LINKED PODS"], [await scene.wait_for("the SPD", row)], indent=3)


async def _staged_rollout(scene: Scene, label: str) -> None:
    say(f"A staged rollout of more CPU, with {keys.STAGES}: {_STAGES} and {keys.SOAK}: {_SOAK}.", label=label)
    before, shown = await scene.pods(), set()
    await scene.annotate({keys.STAGES: _STAGES, keys.SOAK: _SOAK})
    await scene.set_target(_MORE_CPU)

    async def finished() -> list[Pod]:
        pods, trial = await scene.pods(), await scene.trial()
        if trial and trial.since and trial.stage not in shown:
            shown.add(trial.stage)
            changed = sum(pod.containers[0].actual == _MORE_CPU for pod in await scene.pods())
            say(f"stage {trial.stage + 1}: {changed} of {len(pods)} pods resized, soaking", indent=3)
        done = all(pod.containers[0].actual == _MORE_CPU for pod in pods) and not trial
        return pods if done else []

    _show(before, await scene.wait_for("the rollout to finish", finished))
    require(bool(shown), "the rollout had no stages")


async def _rollback(scene: Scene, label: str) -> None:
    say(f"A bad target: the app needs {_MEMORY_NEED}, and the VPA cuts its memory limit to 96Mi.", label=label)
    before = await scene.pods()
    scene.sandbox.node.inject(NAMESPACE, memory_need=_MEMORY_NEED)
    # Long enough that a slow machine cannot pass the stage before its node reports the kill.
    await scene.annotate({keys.SOAK: "1m"})
    await scene.set_target(_TOO_LITTLE_MEMORY)
    message = await scene.wait_for("the rollback", lambda: scene.event(Reason.ROLLED_BACK))
    say(f"Event {Reason.ROLLED_BACK}: {message}.", indent=3)
    after = await scene.wait_for("the canary to be restored", lambda: scene.all_running(_MORE_CPU))
    _show(before, after)
    # The node kills each pod that gets the bad size.
    cut = [pod for pod in after if pod.last_oom > 0]
    require(len(cut) == 1, f"{len(cut)} pods got the bad size, not one canary")
    say(f"Rolled back: the canary {cut[0].name} has its memory again, and no other pod was touched.", indent=3)
    await scene.annotate({keys.SOAK: _SOAK})


def _show(before: list[Pod], after: list[Pod]) -> None:
    former = {pod.uid: pod.containers[0].current for pod in before}
    require(former.keys() == {pod.uid for pod in after}, "a pod was replaced")
    rows = (
        [pod.name, *size_cells(former[pod.uid], pod.containers[0].current), str(pod.containers[0].restarts)]
        for pod in after
    )
    columns = 4 if any(pod.containers[0].restarts for pod in after) else 3
    table(["POD", "CPU", "MEMORY", "RESTARTS"][:columns], (row[:columns] for row in rows), indent=3)
