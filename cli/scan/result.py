"""What a scan has found, for each form of output."""

from dataclasses import dataclass, field
from functools import cached_property

from podfit.api.meta import Ref
from podfit.rules.advice.survey import Finding
from podfit.rules.savings.prices import Requests

Points = list[int | None]


@dataclass
class Scan:
    cluster: str
    at: int
    source: str
    """`prometheus`, `metrics-api` or `none`."""
    described: str
    """The source, for people."""
    findings: list[Finding] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unread: int = 0
    """For how many workloads Prometheus gave no usage that can be used."""
    plots: dict[tuple[str, Ref, str], tuple[Points, Points]] = field(default_factory=dict)
    """By namespace, workload and container: the highest millicores and mebibytes in each part of the time."""
    plot_start: int = 0
    plot_step: int = 0

    @cached_property
    def requested(self) -> Requests:
        return Requests.total(each.requested for each in self.findings)

    @cached_property
    def saved(self) -> Requests:
        return Requests.total(each.saved for each in self.findings)

    @cached_property
    def unconfirmed(self) -> Requests:
        return Requests.total(each.unconfirmed for each in self.findings)

    @property
    def at_risk(self) -> list[Finding]:
        return [each for each in self.findings if each.risks]

    @property
    def advised(self) -> list[Finding]:
        return [each for each in self.findings if each.is_advised]
