"""What a workload's pods request now, against what they would without podfit."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from podfit.api import annotations as keys
from podfit.api.meta import Ref
from podfit.api.pod import Pod
from podfit.api.records.reading import last_change_of
from podfit.api.size import RESOURCES, UNSET, Size
from podfit.cache.cluster import ClusterState
from podfit.rules.savings.prices import Requests


class Account(NamedTuple):
    pods: int = 0
    templates: Requests = Requests()
    now: Requests = Requests()
    added: Requests = Requests()
    """By the containers that have grown. It is part of `now`."""

    @property
    def saved(self) -> Requests:
        return self.templates.minus(self.now)

    @staticmethod
    def total(accounts: Iterable["Account"]) -> "Account":
        pods, *sums = zip(Account(), *accounts, strict=True)
        return Account(sum(pods), *map(Requests.total, sums))


def account_of(pods: Iterable[Pod], workload: Ref, state: ClusterState) -> Account:
    """A resize counts once the kubelet has applied it. Each pod is measured by the template that it was made from."""
    alike = defaultdict[Hashable, list[Pod]](list)
    for pod in (pod for pod in pods if pod.live):
        alike[pod.owner, pod.containers, pod.pod_level, pod.annotations.get(keys.LAST_CHANGE)].append(pod)
    templates: dict[Ref | None, dict[str, Size]] = {}
    pairs, count = Counter[tuple[Size, Size]](), sum(map(len, alike.values()))
    for pod, *others in alike.values():
        if pod.owner not in templates:
            made_by = (state.workload(pod.namespace, ref) for ref in (pod.owner, workload) if ref)
            template = next((each.template for each in made_by if each and each.template), {})
            templates[pod.owner] = {name: size.defaulted() for name, size in template.items()}
        for pair in _then_and_now(pod, templates[pod.owner]):
            pairs[pair] += 1 + len(others)
    sums = [_summed(pairs, resource) for resource in RESOURCES]
    return Account(count, *map(Requests, *sums))


def _summed(pairs: Counter[tuple[Size, Size]], resource: str) -> tuple[int, int, int]:
    """The requests then, those now, and what has been added."""
    before = after = added = 0
    for (then, now), times in pairs.items():
        had, has = (then.request(resource) or 0) * times, (now.request(resource) or 0) * times
        before, after, added = before + had, after + has, added + max(has - had, 0)
    return before, after, added


def _then_and_now(pod: Pod, template: dict[str, Size]) -> Iterator[tuple[Size, Size]]:
    # Its node keeps a pod-level request, whatever the containers ask for.
    kept = [each for each in RESOURCES if pod.pod_level.request(each)]
    for name, now in pod.current_sizes.items():
        declared = template.get(name, UNSET)
        if declared.cpu_request is None or declared.memory_request is None:
            # What a LimitRange or an injector has added is not podfit's doing.
            record = last_change_of(pod)
            declared = ((record.origin or record.way_back).get(name, now) if record else now).overlaid(declared)
        for resource in kept:
            declared = declared.taking(resource, now)
        yield declared, now
