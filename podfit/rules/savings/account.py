"""What a workload's pods request now, against what they would without podfit."""

from collections import defaultdict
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
    accounts = []
    for pod, *others in alike.values():
        if pod.owner not in templates:
            made_by = (state.workload(pod.namespace, ref) for ref in (pod.owner, workload) if ref)
            template = next((each.template for each in made_by if each and each.template), {})
            templates[pod.owner] = {name: size.defaulted() for name, size in template.items()}
        pairs, times = list(_then_and_now(pod, templates[pod.owner])), 1 + len(others)
        cpu = _summed([(then.cpu_request or 0, now.cpu_request or 0) for then, now in pairs], times)
        memory = _summed([(then.memory_request or 0, now.memory_request or 0) for then, now in pairs], times)
        accounts.append(Account(times, *map(Requests, cpu, memory)))
    return Account.total(accounts)


def _summed(requests: list[tuple[int, int]], times: int) -> tuple[int, int, int]:
    """Those then, those now, and what has been added."""
    before, after = sum(then for then, _ in requests), sum(now for _, now in requests)
    return before * times, after * times, sum(now - then for then, now in requests if now > then) * times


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
