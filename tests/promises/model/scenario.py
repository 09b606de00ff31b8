"""What stays the same through one seed: the workload, its VPA, and how its containers fail."""

from dataclasses import dataclass, fields, replace

from tests.promises.model.sizes import HOUR, MI, Field

KATALYST = "Katalyst"
MAX_GROWTH = 4


@dataclass(frozen=True, kw_only=True)
class Scenario:
    mode: str = ""
    """A standard VPA's update mode, or `Katalyst`."""
    replicas: int = 0
    stateful: bool = False
    by_annotation: bool = False
    stages: str = ""
    max_step: int = 0
    """In percent."""
    max_memory: int = 0
    """`maxAllowed`, in mebibytes."""
    bounds: float = 0
    """How far a standard recommendation's bounds lie from its target, as a share."""
    restarts_for: tuple[str, ...] = ()
    max_unavailable: int | None = None
    """Of the PodDisruptionBudget, if there is one."""
    sidecar: str = ""
    """A second container is `declared` in the template, or `injected` after podfit's webhook."""
    cpu_ratio: int = 1
    """Limit over request; 0 for no limit."""
    memory_ratio: int = 1
    endurance: int = 20
    """How many seconds a container lasts with too little."""
    short_of_cpu: str = "crashes"
    in_production: bool = False
    """Whether it also meets releases, leaks, rare peaks and rescues."""
    generated: bool = False
    """The workload has the label, and podfit makes its VPA."""
    prometheus: str = ""
    """podfit reads the `throttling`, or `a gate` too."""

    @classmethod
    def draw(cls, random):
        def sometimes(chance, *values, otherwise):
            return random.choice(values) if random.random() < chance else otherwise

        mode = random.choice([KATALYST] * 4 + ["InPlace", "InPlaceOrRecreate", "Recreate"] * 2 + ["Initial"])
        by_annotation = mode == KATALYST and random.random() < 0.25
        cpu_ratio = random.choice([1, 2, 0])
        return cls(
            mode=mode,
            replicas=sometimes(0.03, 24, otherwise=random.choice([2, 3, 3, 4, 6])),
            stateful=random.random() < 0.4,
            by_annotation=by_annotation,
            stages=sometimes(0 if by_annotation else 0.4, "1,100%", "1,50%,100%", otherwise=""),
            max_step=sometimes(0.2, 25, 50, otherwise=0),
            max_memory=sometimes(0.25, 512, 640, 1024, otherwise=0),
            bounds=sometimes(0 if mode == KATALYST else 0.4, 0.3, otherwise=0),
            restarts_for=sometimes(0.3, ("memory",), ("cpu", "memory"), otherwise=()),
            max_unavailable=sometimes(0.4, 1, 1, 2, otherwise=None),
            sidecar=sometimes(0.25, "declared", "declared", "injected", otherwise=""),
            cpu_ratio=cpu_ratio,
            # With a CPU limit equal to the request, a capped memory limit could change the QoS class.
            memory_ratio=1 if cpu_ratio == 1 else random.choice([1, 1, 2]),
            endurance=random.choice([20, 20, 100, 240, HOUR]),
            short_of_cpu=random.choice(["crashes", "turns unready"]),
        )

    def put_in_production(self, random):
        scenario = replace(self, in_production=True)
        if random.random() < 0.45:
            defaults = {"mode": "InPlace", "stages": "1,25%,100%", "max_step": 50, "max_memory": 0}
            scenario = replace(scenario, generated=True, by_annotation=False, **defaults)
        if scenario.cpu_ratio and not scenario.by_annotation and random.random() < 0.35:
            prometheus = "a gate" if scenario.stages and not scenario.generated else "throttling"
            scenario = replace(scenario, prometheus=prometheus, short_of_cpu="is throttled")
        return scenario

    def __str__(self):
        values = ((each.name, getattr(self, each.name), each.default) for each in fields(self))
        return ", ".join(f"{name}={value}" for name, value, default in values if value != default)

    @property
    def standard(self):
        return self.mode != KATALYST

    @property
    def evicts(self):
        return self.mode in ("Recreate", "InPlaceOrRecreate")

    @property
    def vpa_name(self):
        return f"podfit-{'statefulset' if self.stateful else 'deployment'}-web" if self.generated else "web"

    @property
    def containers(self):
        return ("app", "sidecar") if self.sidecar else ("app",)

    def limit_follows(self, resource):
        """Whether the limit has to fall with the request: that of memory if they are equal, and a Guaranteed pod's."""
        return self.memory_ratio == 1 and (resource == "memory" or self.cpu_ratio == 1)

    def amounts(self, container, resource, request):
        """A request with the limit that the workload's ratio gives it."""
        ratio = self.cpu_ratio if resource == "cpu" else self.memory_ratio
        limit = {Field(container, resource, "limits"): request * ratio} if ratio else {}
        return {Field(container, resource, "requests"): request} | limit

    def first_size(self):
        size = {}
        for container, cpu, memory in zip(self.containers, (400, 100), (400, 128), strict=False):
            size |= self.amounts(container, "cpu", cpu) | self.amounts(
                container, "memory", memory * MI // self.memory_ratio
            )
        return size

    def ceiling(self, field):
        """The most that `maxAllowed` lets this value be. A standard VPA bounds the request, and scales the limit."""
        if field.resource != "memory" or not self.max_memory:
            return float("inf")
        return self.max_memory * MI * (self.memory_ratio if self.standard and field.side == "limits" else 1)
