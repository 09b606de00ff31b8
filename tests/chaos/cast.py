"""The workloads of a seed."""

from contextlib import suppress
from dataclasses import dataclass

from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT, KATALYST_VPA, STANDARD_VPA, STATEFUL_SET, Kind
from podfit.kube.errors import Conflict
from tests.harness import eventually, objects

DISRUPTION_BUDGET = Kind("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")
FIRST_TARGET = (100, 64)
"""Millicores and mebibytes requested. Every limit is twice its request."""
NEED = 100
"""The memory limit, in mebibytes, under which a workload with a need is OOM-killed."""
CPU_NEED = 80
"""The CPU request, in millicores, under which a workload that crashes cannot start."""
TEMPLATE_LIMIT = 2 * FIRST_TARGET[1]
MOST_MEMORY = 4 * TEMPLATE_LIMIT
"""Where raises stop."""
COOLDOWN_SECONDS = 2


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
    shares: str = ""
    """The name of a PodDisruptionBudget that it shares with another workload."""
    cut: bool = False
    """It gets a target below its need."""
    grows: bool = False
    """Its need rises above its size, and its target stays."""
    edited: str = ""
    """What a person raises: a `pod` or the `template`."""
    generated: bool = False
    """It has the label, and podfit makes its VPA."""
    plot: str = ""
    """A story of its own, which `schedule` tells."""

    @property
    def vpa_name(self):
        return f"podfit-deployment-{self.name}" if self.generated else self.name

    @property
    def standard(self):
        return self.mode in ("InPlace", "InPlaceOrRecreate", "Recreate", "Initial")

    @property
    def vpa_kind(self):
        return STANDARD_VPA if self.standard else KATALYST_VPA

    @property
    def evicts(self):
        return self.mode == "Recreate"

    @property
    def resizes(self):
        return self.mode in ("Inplace", "InPlace", "InPlaceOrRecreate")

    @property
    def has_need(self):
        return self.cut or self.grows

    @property
    def budget(self):
        """How many pods podfit may have down at once: half, which is its default tolerance."""
        return self.most_unavailable or self.replicas // 2

    def permitted(self, target):
        cpu, memory = FIRST_TARGET if self.mode == "Off" else target
        return min(cpu, self.most_cpu or cpu), memory

    def limit_for(self, request, resource):
        """A VPA that a person wrote keeps the proportion. Under the label no limit goes below the template's."""
        return 2 * max(request, FIRST_TARGET[resource] if self.generated else 0)


REGULARS = (
    Role("web", 3, profiled=True),
    Role("restarting", 4, restarts=True),
    Role("staged", 3, staged=True),
    Role("standard", 2, "InPlaceOrRecreate", most_cpu=300),
    # A StatefulSet, because its replacements have the names of the pods that were evicted.
    Role("recreated", 4, "Recreate", kind=STATEFUL_SET),
    Role("guarded", 3, "Recreate", most_unavailable=1),
    Role("switched-off", 1, "Off"),
)
# Odd and even seeds take one half each, which keeps a seed short.
GUESTS = (
    (
        Role("cut-katalyst", 2, cut=True),
        Role("cut-recreated", 2, "Recreate", cut=True),
        Role("cut-staged-standard", 3, "InPlaceOrRecreate", staged=True, cut=True),
        Role("cut-initial", 1, "Initial", cut=True),
        Role("growing-standard", 2, "InPlaceOrRecreate", grows=True),
        Role("rescued-katalyst", 2, cut=True, edited="pod"),
        Role("template-standard", 2, "InPlaceOrRecreate", edited="template"),
    ),
    (
        Role("cut-standard", 2, "InPlaceOrRecreate", cut=True),
        Role("cut-staged-katalyst", 3, staged=True, cut=True),
        Role("cut-staged-recreated", 2, "Recreate", staged=True, cut=True),
        Role("growing-katalyst", 2, grows=True),
        Role("growing-recreated", 2, "Recreate", grows=True),
        Role("rescued-standard", 2, "InPlaceOrRecreate", cut=True, edited="pod"),
        Role("template-katalyst", 2, edited="template"),
    ),
)
_LABELLED = {"mode": "InPlace", "staged": True, "generated": True}
# And one third each of these.
EXTRAS = (
    (Role("leaking", 2, plot="leak"), Role("killed-once", 2, "InPlaceOrRecreate", plot="kill-and-delete")),
    (Role("unlabelled", 2, **_LABELLED, plot="label-off"), Role("crashing", 2, plot="crash")),
    (
        Role("sharing-a", 2, restarts=True, most_unavailable=1, shares="sharing"),
        Role("sharing-b", 2, restarts=True, most_unavailable=1, shares="sharing"),
        Role("restored", 2, "InPlaceOrRecreate", plot="restore"),
        Role("remade", 2, **_LABELLED, grows=True, plot="delete-vpa"),
    ),
)
ROLES = {role.name: role for group in (REGULARS, *GUESTS, *EXTRAS) for role in group}
# Each has the labels that the selector of the role in its name asks for.
BYSTANDERS = ("web-canary", "guarded-canary")
RAISED_TEMPLATE = {"template": "raised"}
"""The label of the pods that are made from a raised template."""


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
    marks = {keys.SPD_ENABLE: "true"} if role.profiled else {}
    if not role.standard and role not in REGULARS and not role.shares:
        marks[keys.VPA_ENABLE] = "true"  # So that the webhook sizes its new pods.
    if role.has_need:
        set_need(ns, role, NEED)
    if role.plot == "crash":
        ns.inject(f"{role.name}-*", cpu_crash_need=f"{CPU_NEED}m")
    workload = await ns.workload(
        role.kind,
        role.name,
        replicas=role.replicas,
        restart_on=["cpu"] if role.restarts else (),
        annotations=marks,
        labels={keys.MODE: "apply"} if role.generated else None,
        pod_labels={"role": role.shares or role.name},
    )
    if role.most_unavailable:
        name = role.shares or role.name
        spec = {"maxUnavailable": role.most_unavailable, "selector": {"matchLabels": {"role": name}}}
        with suppress(Conflict):
            await ns.create(DISRUPTION_BUDGET, {"metadata": {"name": name}, "spec": spec})
    if role.generated:
        await eventually(lambda: ns.get(STANDARD_VPA, role.vpa_name))
        return
    stages = {keys.STAGES: "1,100%", keys.SOAK: "500ms"} if role.staged else None
    if role.standard:
        cap = [{"containerName": "*", "maxAllowed": {"cpu": f"{role.most_cpu}m"}}] if role.most_cpu else None
        vpa = objects.standard_vpa(role.name, workload, mode=role.mode, container_policies=cap, annotations=stages)
    else:
        vpa = objects.katalyst_vpa(role.name, workload, strategy=role.mode, annotations=stages)
    await ns.create(role.vpa_kind, vpa)
    if role.grows:
        await set_target(ns, role, FIRST_TARGET)


async def create_bystander(ns, name):
    await ns.deployment(name, selector={"app": name.removesuffix("-canary"), "track": "canary"})


def set_need(ns, role, mebibytes):
    ns.inject(f"{role.name}-*", memory_need=f"{mebibytes}Mi")


async def set_target(ns, role, target):
    """Returns the revision of the write."""
    wanted = resources(target)
    name = role.vpa_name
    vpa = await (ns.recommend(name, wanted["requests"]) if role.standard else ns.set_target(name, **wanted))
    return int(vpa["metadata"]["resourceVersion"])
