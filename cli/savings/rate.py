"""What the pods request at this moment, against their baseline."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from cli.savings.settings import SavingsSettings
from cli.shared.live_cluster import LiveCluster, NoVpaCrd
from cli.shared.pricing import prometheus_of, read_prices
from podfit.api import kinds
from podfit.api.meta import Ref
from podfit.api.pod import Pod
from podfit.api.vpa import Vpa
from podfit.api.workload import Workload
from podfit.cache.cluster import ClusterState
from podfit.kube.client import KubeClient
from podfit.rules.model.matching import cached_pods, match_workload
from podfit.rules.savings.account import Account, account_of, account_of_runs
from podfit.rules.savings.baseline import baseline_of, baseline_problem, was_changed
from podfit.rules.savings.footprint import UNKNOWN_HOURS, shares_of_time
from podfit.rules.savings.ledger import pods_counted_for
from podfit.rules.savings.price_list import PriceFile, PriceList

Accounts = dict[tuple[str, Ref], Account]


class Rate(NamedTuple):
    """The largest saving comes first."""

    title: str
    workloads: Accounts
    namespaces: dict[str, Account]
    total: Account
    notes: list[str]
    prices: PriceList


async def read_rate(
    file: PriceFile | None, kube: KubeClient, given: SavingsSettings, as_installed: SavingsSettings, namespace: str
) -> Rate:
    cluster = LiveCluster(kube, as_installed, namespace)
    try:
        vpas = await cluster.vpas()
    except NoVpaCrd:
        vpas = []
    await cluster.load_pods()
    if not await cluster.fill(kinds.BASELINE):
        cluster.notes.append("not seen: you may not list leases, so only an export's baseline counts, or the template")
    accounts, notes = await cluster.with_scales(lambda: accounts_of(vpas, cluster.state))
    if not vpas and not accounts:
        notes.append(f"there is no VPA in {cluster.where}" + "; -A looks in all" * bool(namespace))
    prices = await read_prices(kube, given, file, (await prometheus_of(kube, given)).client)
    groups = groupby(sorted(accounts), lambda key: key[0])
    namespaces = {name: Account.total(accounts[key] for key in group) for name, group in groups}
    return Rate(
        kube.title + f" (namespace {namespace})" * bool(namespace),
        dict(sorted(accounts.items(), key=lambda item: -prices.units.of(item[1].saved))),
        dict(sorted(namespaces.items(), key=lambda item: -prices.units.of(item[1].saved))),
        Account.total(accounts.values()),
        [*cluster.notes, *notes, *prices.notes],
        prices,
    )


def accounts_of(vpas: list[Vpa], state: ClusterState) -> tuple[Accounts, list[str]]:
    """With notes. Each pod counts once."""
    accounts, counted, notes = Accounts(), set[str](), []
    for workload, pods in (*_under_vpas(vpas, state), *_changed_before(state)):
        key, uncounted = (workload.namespace, workload.ref), [pod for pod in pods if pod.uid not in counted]
        if key in accounts or (pods and not uncounted):
            continue
        count = account_of_runs if workload.ref.kind == kinds.CRON_JOB.name else account_of
        accounts[key] = count(uncounted, workload.ref, state, baseline_of(workload, state))
        if count is account_of_runs and not shares_of_time(pods):
            notes.append(f"{workload.namespace}/{workload.name}: {UNKNOWN_HOURS}")
        counted.update(pod.uid for pod in pods)
    workloads = (each for store in state.workloads.values() for each in store.values() if each.template_pod)
    return accounts, notes + [problem for each in workloads if (problem := baseline_problem(each, state))]


def _under_vpas(vpas: list[Vpa], state: ClusterState) -> Iterator[tuple[Workload, list[Pod]]]:
    for vpa in sorted(vpas, key=lambda each: (each.namespace, each.precedence)):
        workload, selector, problem = match_workload(vpa, state)
        if workload and not problem:
            pods = [pod for pod in cached_pods(workload, selector, state) if pod.owner or not vpa.standard]
            # One that is known through its scale subresource has no annotations.
            yield state.workload(vpa.namespace, workload.ref) or workload, pods


def _changed_before(state: ClusterState) -> Iterator[tuple[Workload, list[Pod]]]:
    """By an export, or by a VPA that is gone."""
    for workload in (each for store in state.workloads.values() for each in store.values()):
        pods = pods_counted_for(workload.namespace, workload.ref, state)
        if pods and (baseline_of(workload, state) or any(map(was_changed, pods))):
            yield workload, pods
