"""What the bridge's benchmarks share: converged workloads of realistic pods, and a bridge with nothing left to do."""

import asyncio

from benchmarks.pod_copier import PodCopier
from benchmarks.realistic_pod import workload_name
from benchmarks.rig import PATIENCE, Rig, cpu_seconds
from podfit.api.base import Json
from podfit.api.kinds import REPLICA_SET
from tests.harness import objects


async def workload_on_target(rig: Rig, copier: PodCopier, replicas: int, number: int) -> Json:
    name = workload_name(number)
    owner: Json = await rig.ns.create(REPLICA_SET, objects.workload(REPLICA_SET, name, replicas=replicas))
    await rig.ns.standard_vpa(name, owner, mode="InPlace")
    await rig.recommend_cpu(name, "100m")
    await copier.copy_for(owner, replicas)
    return owner


async def cpu_once_quiet(pid: int) -> float:
    async with asyncio.timeout(PATIENCE):
        while True:
            before = cpu_seconds(pid)
            await asyncio.sleep(1)
            if cpu_seconds(pid) - before < 0.03:
                return cpu_seconds(pid)
