"""Reads a cluster, and compares its workloads' settings with those that the policies from files would give them."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from cli.plan.preview import Move, PolicyChange, Preview
from cli.plan.settings import PreviewSettings
from cli.plan.sizes import Case, change_of
from cli.scan.inventory import Inventory, take_inventory
from cli.scan.policies import read_policies, unseen_namespaces
from cli.scan.run import read_workloads
from cli.shared.installation import find_components, read_mounted, selected_by
from cli.shared.manifests import Manifest
from cli.shared.output import counted, some_of
from cli.shared.pricing import find_prices
from cli.shared.vpa_settings import IGNORE, settings_in, wanted_vpa
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.policy import Policy, summarize_policy
from podfit.api.records.inherited import Inherited
from podfit.api.selector import selects
from podfit.api.vpa import Flavor
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.rules.model.gates import Gate
from podfit.rules.policy.policies import Policies
from podfit.rules.policy.revision import Revision, read_revision
from podfit.rules.policy.settings import WorkloadSettings, settings_of
from workers.runtime.gates_file import parse_gates

_SAME = "unchanged"


async def read_preview(
    kube: KubeClient,
    given: PreviewSettings,
    installed: PreviewSettings,
    namespace: str,
    policies: list[Json],
    manifests: list[Manifest],
) -> Preview:
    """An empty `namespace` is all. `policies` are those among the `manifests`."""
    price_file, options, wanted = given.price_file(), installed.options(), list(map(summarize_policy, policies))
    notes = await _check_gates(kube, given, wanted, manifests)
    inventory = await _served(kube, installed, namespace)
    await read_policies(kube, inventory, options, [])
    if not inventory.sees_policies:
        raise PodfitError("you may not list sizingpolicies, so it cannot be told which policy would win a workload")
    state, in_force = inventory.state, Policies(inventory.state, options)
    before = {each.uid: settings_of(each, state, in_force).wanted for each in inventory.workloads}
    changes = {each.name: _change_from(in_force.named(each.name), each) for each in wanted}
    notes += [
        f"sizingpolicy/{name} is paused, so no workload takes it yet" for name in changes if _paused(in_force, name)
    ]

    # Applying the same spec again would not end an undo.
    for raw in (each for each in policies if changes[each["metadata"]["name"]] != _SAME):
        state.policies.add(raw)
    as_applied = Policies(state, options)
    after = {each.uid: settings_of(each, state, as_applied) for each in inventory.workloads}
    notes += _about_controlled(after)
    after = {uid: each for uid, each in after.items() if each.workload.uid == uid}
    cases = [case for uid, each in after.items() if (case := _case(before[uid], each, inventory, installed))]

    changed = replace(inventory, workloads=[each.settings.workload for each in cases])
    reading = await read_workloads(kube, given.sizing_as(installed), options, changed)
    prices = await find_prices(given, price_file, reading.prometheus, inventory.details.nodes.values())
    notes += unseen_namespaces(inventory)
    notes += [*inventory.notes, *reading.usage.notes, *prices.notes]
    return Preview(
        [_count(name, change, list(after.values())) for name, change in changes.items()],
        [change_of(each, reading, keep_sizes=installed.keep_sizes) for each in cases],
        reading.usage.source,
        prices,
        list(dict.fromkeys(notes)),
    )


async def _served(kube: KubeClient, installed: PreviewSettings, namespace: str) -> Inventory:
    """A policy does nothing to what podfit's flags leave out."""
    scope = installed.scope()
    inventory = await take_inventory(kube, namespace or scope.namespace, "", scope.dynamic_resources)
    everything = inventory.workloads
    inventory.workloads = [
        e for e in everything if scope.covers(e.namespace) and selects(scope.label_selector, e.labels)
    ]
    if left_out := len(everything) - len(inventory.workloads):
        inventory.notes.append(f"not counted: {counted(left_out, 'workload')} that podfit's flags leave out")
    if inventory.skipped and not everything:
        raise PodfitError(f"{next(iter(inventory.skipped.values()))}; choose a namespace that you may read with -n")
    return inventory


async def _check_gates(
    kube: KubeClient, given: PreviewSettings, policies: list[Policy], manifests: list[Manifest]
) -> list[str]:
    """A policy with a gate that podfit does not have would only hold its workloads. Returns notes."""
    if not any(read_revision(each.name, each.spec).gives.settings.get(keys.GATES) for each in policies):
        return []
    if (gates := await _installed_gates(kube, given)) is None:
        return ["the names of gates are not checked, since podfit's --gates-file cannot be read from here"]
    for policy in policies:
        if problem := read_revision(policy.name, policy.spec, gates).problem:
            place = next(each.place for each in manifests if each.name == policy.name and "podfit" in each.group)
            raise PodfitError(f"{place}: {problem}")
    return []


async def _installed_gates(kube: KubeClient, given: PreviewSettings) -> tuple[Gate, ...] | None:
    components = selected_by(given, await find_components(kube, given.lease_namespace, kube.default_namespace))
    workers = [each for each in components if each.role == "worker"]
    if len(workers) != 1:
        return None
    if not (path := workers[0].flags.get("gates_file")):
        return ()
    content = await read_mounted(kube, workers[0], Path(path))
    return None if content is None else parse_gates(content.encode(), Path(path))


def _change_from(present: Policy | None, wanted: Policy) -> str:
    def meaning(policy: Policy) -> Revision:
        revision = read_revision(policy.name, policy.spec)
        return revision._replace(gives=revision.gives.but(revision=""))

    if present is None:
        return "new"
    return _SAME if meaning(present) == meaning(wanted) else "edited"


def _paused(policies: Policies, name: str) -> bool:
    policy = policies.named(name)
    return policy is not None and policy.paused


def _about_controlled(after: dict[str, WorkloadSettings]) -> list[str]:
    names = sorted({each.title for uid, each in after.items() if each.workload.uid != uid and each.selected_by})
    return [f"not counted: {some_of(names)}, whose VPA is for the controller of a workload"] if names else []


def _case(before: Inherited, after: WorkloadSettings, inventory: Inventory, flags: PreviewSettings) -> Case | None:
    """None if the files change nothing for it."""
    if before == after.wanted:
        return None
    flavor, has = (after.vpa.flavor, inventory.raw_vpas[after.vpa.uid]) if after.vpa else (Flavor.STANDARD, None)
    gets = wanted_vpa(after, has)

    def values(raw: Json | None, inherited: Inherited) -> dict[str, str]:
        found = settings_in(flavor, raw, inherited, after.policies.options, flags.risk) if raw else {}
        return {"mode": IGNORE} | {name: each.value for name, each in found.items()}

    old, new = values(has, after.has), values(gets, after.wanted)
    # With no VPA on one side, there is nothing but the mode to compare.
    pairs = ((name, old.get(name, "none"), new.get(name, "none")) for name in (old | new if has and gets else ["mode"]))
    differing = tuple((name, was, now) for name, was, now in pairs if was.lower() != now.lower())
    former, policy = (each.policy.name if each.policy else "" for each in (before, after.wanted))
    if former == policy and not differing:
        return None
    return Case(after, flavor, has, gets, Move(former, policy, new["mode"], differing))


def _count(name: str, change: str, after: list[WorkloadSettings]) -> PolicyChange:
    matched = [each for each in after if each.is_selected_by(name)]
    winners = Counter(winner for each in matched if (winner := each.selected_by[0].name) != name)
    ties = {other for each in matched for other in each.ties_of(name)}
    return PolicyChange(name, change, len(matched), dict(winners.most_common()), sorted(ties))
