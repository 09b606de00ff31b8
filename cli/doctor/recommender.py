"""Whether the VPAs that ask for podfit's recommender have one."""

import time

from cli.doctor.finding import Finding, ok, problem, unseen
from cli.doctor.setup import Setup
from cli.layout import counted
from podfit.api.constraints import summarize_lease
from podfit.api.kinds import LEASE
from podfit.kube.errors import Forbidden

# Several times the Lease's own duration, because this machine's clock may differ.
_ALIVE_SECONDS = 60


async def check_recommender(setup: Setup) -> list[Finding]:
    if not setup.advised:
        return [ok(f"no VPA asks for the recommender {setup.settings.recommender_name}")]
    return [await _leader(setup)]


async def _leader(setup: Setup) -> Finding:
    namespace, name = setup.settings.lease_namespace, setup.settings.recommender_lease()
    try:
        raw = await setup.kube.find(LEASE, namespace, name)
    except Forbidden:
        return unseen(f"Leases in {namespace}")
    lease, vpas = raw and summarize_lease(raw), counted(len(setup.advised), "VPA")
    if lease and lease.holder and time.time() < lease.renewed + _ALIVE_SECONDS:
        return ok(f"{lease.holder} leads, and recommends for {vpas}")
    fix = "start `podfit recommender` or `podfit run`, or set the chart's recommender.enabled"
    return problem(
        f"no recommender holds the Lease {namespace}/{name}, for {vpas}", fix, fatal=not setup.settings.dry_run
    )
