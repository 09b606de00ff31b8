"""Gives each workload of a scan the settings that policies and annotations would leave it with."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from cli.scan.inventory import Inventory
from cli.shared.api_calls import together, try_list
from cli.shared.output import counted, some_of
from podfit.api.advised import AdvisedVpa, summarize_advised
from podfit.api.base import Json
from podfit.api.kinds import LEASE, NAMESPACE, SIZING_POLICY, Kind
from podfit.api.records.inherited import Choice
from podfit.api.vpa import Flavor
from podfit.kube.client import KubeClient
from podfit.kube.discovery import find_kind
from podfit.kube.errors import Forbidden, NotFound
from podfit.rules.model.options import Options
from podfit.rules.onboarding.generated import OnboardingOptions, vpa_once_rolled_out
from podfit.rules.policy.policies import Policies
from podfit.rules.policy.settings import WorkloadSettings


class Followed(NamedTuple):
    """Each is by a workload's UID."""

    vpas: dict[str, AdvisedVpa]
    policies: dict[str, str]
    left_out: set[str]
    notes: list[str]


async def read_policies(kube: KubeClient, inventory: Inventory, options: Options, given: list[Json]) -> None:
    """Into the inventory, with the namespaces that they select by. Those `given` replace their namesakes."""
    state = inventory.state

    async def get(kind: Kind, namespace: str, name: str) -> None:
        with suppress(Forbidden, NotFound):
            state.store(kind).add(await kube.get(kind, namespace, name))

    # Without the CRD there is nothing to miss, though the list would be forbidden.
    served = await find_kind(kube, SIZING_POLICY.api_version, plural=SIZING_POLICY.plural)
    listed = await try_list(kube, SIZING_POLICY) if served else []
    if listed is None:
        inventory.notes.append(f"you may not list {SIZING_POLICY.plural}, so the cluster's own would not show")
    inventory.sees_policies = listed is not None or bool(given)
    for raw in (*(listed or ()), *given):
        state.policies.add(raw)
    # The Lease has the spec that an undo went back to.
    leases = (Policies(state, options).lease_name(each.name) for each in state.policies.values() if each.undone)
    await together(get(LEASE, options.lease_namespace, name) for name in leases)

    names = sorted({each.namespace for each in inventory.workloads})
    for raw in (await try_list(kube, NAMESPACE) if names[1:] else None) or ():
        state.namespaces.add(raw)
    for name in names:
        if not state.namespaces.get("", name):
            await get(NAMESPACE, "", name)
    inventory.notes += unseen_namespaces(inventory)


def unseen_namespaces(inventory: Inventory) -> list[str]:
    state = inventory.state
    unseen = sorted({each.namespace for each in inventory.workloads if not state.namespaces.get("", each.namespace)})
    note = f"you may not get the namespace {some_of(unseen, 8)}, so no policy is followed there"
    return [note] if unseen and len(state.policies) else []


def follow_policies(inventory: Inventory, options: Options) -> Followed:
    state, followed, causes = inventory.state, Followed({}, {}, set(), []), defaultdict[str, list[str]](list)
    policies = Policies(state, options, seen=inventory.sees_policies)
    for workload in inventory.workloads:
        vpa = inventory.vpa_of(workload)
        settings = WorkloadSettings(workload, state.namespaces.get("", workload.namespace), policies, vpa)
        raw = vpa_once_rolled_out(settings, inventory.raw_vpas[vpa.uid] if vpa else None, OnboardingOptions())
        followed.vpas[workload.uid] = summarize_advised(vpa.flavor if vpa else Flavor.STANDARD, raw)
        if why := _why_left_out(settings):
            followed.left_out.add(workload.uid)
            causes[why].append(f"{workload.namespace}/{workload.name}")
        elif policy := settings.wanted.policy:
            followed.policies[workload.uid] = policy.name
    followed.notes.extend(
        f"not counted: {counted(len(names), 'workload')} ({some_of(names)}), since {why}"
        for why, names in causes.items()
    )
    return followed


def _why_left_out(settings: WorkloadSettings) -> str:
    """A VPA that a person wrote acts even where a policy ignores its workload."""
    if not settings.selected_by:
        return ""
    winner, wanted = settings.selected_by[0], settings.wanted
    if winner.problem:
        return f"{winner.gives.title} cannot be used: {winner.problem}"
    if settings.theirs or wanted.choice is not Choice.OFF:
        return ""
    return f"the mode is Ignore under {winner.gives.title}"
