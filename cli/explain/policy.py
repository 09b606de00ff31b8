"""Which policy a workload is under, and where each of its settings is from."""

from collections.abc import Iterator
from typing import NamedTuple

from cli.shared.live_cluster import LiveCluster
from cli.shared.names import VpaName
from cli.shared.vpa_settings import settings_in
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.kinds import SIZING_POLICY
from podfit.api.records.inherited import NOTHING, Choice, Inherited, Setting
from podfit.api.vpa import Vpa
from podfit.kube.discovery import find_kind
from podfit.rules.policy.policies import Policies
from podfit.rules.policy.settings import WorkloadSettings, settings_of, target_of, written_by_a_person


class UnderPolicy(NamedTuple):
    name: str
    """Of the policy whose settings its VPA has."""
    shadowed: list[str]
    ties: list[str]
    waits_for: str
    """The policy whose rollout has yet to reach it."""
    remarks: list[str]
    settings: dict[str, Setting]
    ignored: list[str]


async def read_policy(cluster: LiveCluster, vpa: Vpa, raw: Json | None, risk: str) -> UnderPolicy:
    """The settings are from the VPA, so that a caller who may not read policies sees them too."""
    state, policies = cluster.state, await _policies(cluster)
    in_turn = vpa.generated or vpa == written_by_a_person(vpa.namespace, vpa.target, state)
    home = state.namespaces.get("", vpa.namespace)
    settings = WorkloadSettings(target_of(vpa, state), home, policies, vpa, needs_turn=in_turn)
    # The label alone leaves no record.
    label = {key: each for key, each in settings.wanted.overrides.items() if key == keys.MODE}
    has = Inherited(overrides=label) if settings.has is NOTHING else settings.has
    if has.policy and not (policies.seen and home):
        cluster.notes.append("not seen: you may not read sizingpolicies or the namespace, so no other policy shows")
    names = [each.name for each in settings.selected_by]
    return UnderPolicy(
        vpa.policy,
        names[1:],
        settings.ties_of(names[0]) if names else [],
        settings.rolled_out_by if settings.due else "",
        list(_remarks(settings)),
        settings_in(vpa.flavor, raw, has, policies.options, risk) if raw else {},
        has.overruled,
    )


async def why_no_vpa(cluster: LiveCluster, wanted: VpaName) -> str:
    """Empty unless a policy selects the workload and it is ignored."""
    state, policies = cluster.state, await _policies(cluster)
    await cluster.load_around([])
    for workload in (each for store in state.workloads.values() for each in store.values()):
        if workload.name != wanted.name or wanted.kind not in ("", workload.ref.short_kind):
            continue
        settings = settings_of(workload, state, policies)
        if settings.vpa or not (policy := settings.wanted.policy):
            continue
        if problem := settings.selected_by[0].problem:
            return f"{workload.ref} has no VPA, because {policy.title} cannot be used: {problem}"
        if settings.wanted.choice is Choice.OFF:
            source = settings.wanted.settings[keys.MODE].source
            said = f"{workload.ref} is under {policy.title}, and has no VPA: its mode is Ignore, from {source}"
            return "; ".join([said, *settings.wanted.overruled])
    return ""


async def _policies(cluster: LiveCluster) -> Policies:
    # Without the CRD there is nothing to miss, though the list would be forbidden.
    if await find_kind(cluster.kube, SIZING_POLICY.api_version, plural=SIZING_POLICY.plural):
        await cluster.fill(SIZING_POLICY)
    return Policies(cluster.state, cluster.options, seen=cluster.sees(SIZING_POLICY))


def _remarks(settings: WorkloadSettings) -> Iterator[str]:
    winner = next(iter(settings.selected_by), None)
    for other in settings.selected_by[1:]:
        if winner and other.priority == winner.priority:
            yield f"{winner.name} wins a tie with {other.name} by its name; give them different priorities"
        elif winner:
            yield f"{winner.name} (priority {winner.priority}) shadows {other.name} (priority {other.priority})"
    if winner and winner.problem:
        yield f"{winner.name} cannot be used, so the settings stay as they are: {winner.problem}"
    elif settings.due:
        name = settings.rolled_out_by
        what = f"in the rollout of {name}" if winner else f"to leave {name}"
        yield f"It waits for its turn {what}{_how_it_goes(settings.policies, name)}"
    elif settings.is_behind and settings.home and settings.policies.seen:
        yield "Its settings have changed, and no worker has passed that on to its VPA yet"


def _how_it_goes(policies: Policies, name: str) -> str:
    policy = policies.named(name)
    conditions = policy.status.get("conditions") or () if policy else ()
    return next((f" ({each['reason']}: {each['message']})" for each in conditions if each["type"] == "Ready"), "")
