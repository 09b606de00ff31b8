"""Turns the bridge's cache into what the plugin API hands out. All of it is a copy, or cannot change."""

import copy
from collections.abc import Mapping
from datetime import UTC, datetime
from types import MappingProxyType

from podfit.api.katalyst_vpa import KatalystVpaSpec
from podfit.api.pod import Pod
from podfit.api.profile_summaries import StoredSpd
from podfit.api.quantity import Quantity
from podfit.api.size import SIDES, Size
from podfit.api.vpa import Vpa
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.plugins import ContainerSize, Profile, Subject
from podfit.rules.katalyst.recommendation import container_policies, stored_spec
from podfit.rules.katalyst.spd.lookup import pods_of
from podfit.rules.katalyst.spd.plan import read_spd


def profile_of(spd: StoredSpd, state: ClusterState, *, has_namesake: bool = False) -> Profile:
    """Raises ValidationError for an SPD that cannot be read."""
    workload = state.workload(spd.namespace, spd.target)
    return Profile(
        namespace=spd.namespace,
        name=spd.name,
        spd=read_spd(spd._replace(spec=copy.deepcopy(spd.spec))),
        labels=MappingProxyType(spd.labels),
        pod_names=tuple(pod.name for pod in _active_pods(workload, state)) if workload else (),
        has_namesake=has_namesake,
        pod_uids={pod.name: pod.uid for pod in pods_of(workload, state)} if workload else {},
    )


def subject_of(
    vpa: Vpa, workload: Workload, spd: StoredSpd, failures: Mapping[str, str], state: ClusterState
) -> Subject:
    """Raises ValidationError for an SPD or a policy that cannot be read."""
    pods = _active_pods(workload, state)
    return Subject(
        now=datetime.now(UTC),
        profile=profile_of(spd, state),
        pods={pod.name: {name: _sized(size) for name, size in pod.sizes.items()} for pod in pods},
        template={name: _sized(size) for name, size in workload.template.items()},
        policies=container_policies(KatalystVpaSpec.model_validate(vpa.spec)),
        previous=stored_spec(vpa, state),
        plugin_failures=dict(failures),
    )


def _active_pods(workload: Workload, state: ClusterState) -> list[Pod]:
    active = (pod for pod in pods_of(workload, state) if pod.active)
    return sorted(active, key=lambda pod: (pod.created, pod.name))


def _sized(size: Size) -> ContainerSize:
    resources = size.to_resources()
    sides = ({name: Quantity.parse(text) for name, text in resources.get(side, {}).items()} for side in SIDES)
    return ContainerSize(*map(MappingProxyType, sides))
