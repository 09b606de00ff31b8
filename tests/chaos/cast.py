"""The workloads of a seed, and the size that each should end with."""

from dataclasses import dataclass, field

from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT, KATALYST_VPA, STANDARD_VPA, STATEFUL_SET, Kind
from tests.harness import objects

DISRUPTION_BUDGET = Kind("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")
FIRST_TARGET = (100, 64)
"""Millicores and mebibytes requested. Every limit is twice its request."""


@dataclass(frozen=True)
class Role:
    name: str
    replicas: int
    mode: str = "Inplace"
    kind: Kind = DEPLOYMENT
    restarts: bool = False
    staged: bool = False
    profiled: bool = False
    most_cpu: int | None = None
    most_unavailable: int | None = None
    """Of its PodDisruptionBudget."""
    annotations: dict = field(default_factory=dict, hash=False)

    @property
    def standard(self):
        return self.mode in ("InPlaceOrRecreate", "Recreate")

    @property
    def vpa_kind(self):
        return STANDARD_VPA if self.standard else KATALYST_VPA

    @property
    def evicts(self):
        return self.mode == "Recreate"

    @property
    def budget(self):
        """How many pods podfit may have down at once: half, which is its default tolerance."""
        return self.most_unavailable or self.replicas // 2

    def permitted(self, target):
        cpu, memory = FIRST_TARGET if self.mode == "Off" else target
        return resources((min(cpu, self.most_cpu or cpu), memory))


ROLES = (
    Role("web", 3, profiled=True),
    Role("restarting", 4, restarts=True),
    Role("staged", 3, staged=True, annotations={keys.STAGES: "1,100%", keys.SOAK: "500ms"}),
    Role("standard", 2, "InPlaceOrRecreate", most_cpu=300),
    # A StatefulSet, because its replacements have the names of the pods that were evicted.
    Role("recreated", 4, "Recreate", kind=STATEFUL_SET),
    Role("guarded", 3, "Recreate", most_unavailable=1),
    Role("switched-off", 1, "Off"),
)
# Each has the labels that the selector of the role in its name asks for.
BYSTANDERS = ("web-canary", "guarded-canary")


def resources(target):
    cpu, memory = target
    return {
        "requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"},
        "limits": {"cpu": f"{2 * cpu}m", "memory": f"{2 * memory}Mi"},
    }


def workload_of(pod):
    """By owner and not by labels, which the bystanders share."""
    (owner,) = pod["metadata"]["ownerReferences"]
    return owner["name"] if owner["kind"] == STATEFUL_SET.name else owner["name"].rpartition("-")[0]


async def create_role(ns, role):
    workload = await ns.workload(
        role.kind,
        role.name,
        replicas=role.replicas,
        restart_on=["cpu"] if role.restarts else (),
        annotations={keys.SPD_ENABLE: "true"} if role.profiled else None,
        pod_labels={"role": role.name},
    )
    if role.most_unavailable:
        spec = {"maxUnavailable": role.most_unavailable, "selector": {"matchLabels": {"role": role.name}}}
        await ns.create(DISRUPTION_BUDGET, {"metadata": {"name": role.name}, "spec": spec})
    if role.standard:
        cap = [{"containerName": "*", "maxAllowed": {"cpu": f"{role.most_cpu}m"}}] if role.most_cpu else None
        vpa = objects.standard_vpa(role.name, workload, mode=role.mode, container_policies=cap)
    else:
        vpa = objects.katalyst_vpa(role.name, workload, strategy=role.mode, annotations=role.annotations)
    await ns.create(role.vpa_kind, vpa)


async def create_bystander(ns, name):
    await ns.deployment(name, selector={"app": name.removesuffix("-canary"), "track": "canary"})


async def set_target(ns, role, target):
    """Returns the revision of the write."""
    wanted = resources(target)
    vpa = await (ns.recommend(role.name, wanted["requests"]) if role.standard else ns.set_target(role.name, **wanted))
    return int(vpa["metadata"]["resourceVersion"])
