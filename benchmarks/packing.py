"""What counting the nodes adds to `podfit scan`, in a random cluster with every rule of the scheduler."""

import asyncio
import gc
import sys
import time
import uuid
from collections.abc import AsyncIterator

import orjson

from benchmarks.realistic_pod import running_status
from benchmarks.report import Row, ratio_row
from benchmarks.rig import Rig, fresh_rig
from benchmarks.scan import run_timed
from benchmarks.stored import store
from podfit.api import kinds
from podfit.api.times import format_time
from sandbox.prometheus import HOUR, Series, backfilled_prometheus, steady
from tests.harness import Namespace, objects
from tests.harness.runner import COMMAND
from tests.packing.clusters import Cluster
from tests.packing.draw import draw

NODES, PODS_PER_NODE, HOURS, SEED = 1000, 30, 12, 2
# The same scan, but it reads nothing for packing and packs nothing.
_WITHOUT = """
import cli.scan.nodes, podfit.rules.savings.cluster_details
async def nothing(*_, **__): return False, []
cli.scan.nodes.complete_details = nothing
podfit.rules.savings.cluster_details.ClusterDetails.add_pod = lambda *_: None
from cli.__main__ import main
main()
"""


async def packing(runs: int, nodes: int = NODES) -> AsyncIterator[Row]:
    small, large = (draw(SEED, each, PODS_PER_NODE - 1, scale=0.12, pending=False) for each in (nodes // 10, nodes))
    pods = f"{nodes * PODS_PER_NODE:,} pods"
    ours, tenth = ([_time_packing(each) for _ in range(runs)] for each in (large, small))
    yield ratio_row(f"Packing {pods}, against a tenth of them", ours, tenth, 15)

    async with fresh_rig(node=False, controller_manager=False) as rig:
        await _store(rig, large)
        async with backfilled_prometheus(_usage(large)) as prometheus:
            feeding = asyncio.create_task(prometheus.keep_fresh())
            flags = ["scan", "-A", "-o", "json", f"--prometheus-url={prometheus.url}", "--recommender-min-history=1h"]
            ours, without = [], []
            for _ in range(runs):
                seconds, _, output = await asyncio.to_thread(run_timed, rig, [sys.executable, "-c", _WITHOUT, *flags])
                without.append(seconds)
                if orjson.loads(output)["pools"]:
                    raise RuntimeError("the scan that should not pack has packed")
                seconds, _, output = await asyncio.to_thread(run_timed, rig, [*COMMAND, *flags])
                ours.append(seconds)
                counts = [each["nodes"] for each in orjson.loads(output)["pools"]]
                now, repacked, after = (sum(each[name] for each in counts) for name in ("now", "repacked", "after"))
                if not after < repacked <= now == nodes:
                    raise RuntimeError(f"no node was freed: {counts}, {orjson.loads(output)['notes']}")
            feeding.cancel()
    yield ratio_row(f"A scan of {HOURS} hours of {pods} on {nodes:,} nodes, against no packing", ours, without, 1.25)


def _time_packing(cluster: Cluster) -> float:
    details = cluster.details()
    gc.collect()
    began = time.process_time()
    cluster.pack(details)
    return time.process_time() - began


async def _store(rig: Rig, cluster: Cluster) -> None:
    """As JSON, which the API server reads from etcd as well as its own format."""
    for name in {each.namespace for each in cluster.apps}:
        await Namespace.fresh(rig.sandbox, name)
    found, began = [], time.time() - 2 * HOURS * HOUR
    for app in cluster.apps:
        app.kind = "StatefulSet" if app.kind == "ReplicaSet" else app.kind
        if app.kind and app.nodes:
            kind = kinds.DAEMON_SET if app.kind == "DaemonSet" else kinds.STATEFUL_SET
            workload = objects.workload(kind, app.name, replicas=len(app.nodes), pod_spec=app.pod(0)["spec"])
            workload["metadata"]["namespace"] = app.namespace
            found.append((kind, workload))
    values = {}
    for kind, raw in found + cluster.objects():
        metadata = raw["metadata"] | {"uid": str(uuid.uuid4()), "creationTimestamp": format_time(began)}
        whole = raw | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
        whole |= {"status": running_status(raw, began)} if kind == kinds.POD else {}
        parts = "minions" if kind == kinds.NODE else kind.plural, metadata.get("namespace"), metadata["name"]
        values["/".join(filter(None, ("/registry", *parts))).encode()] = orjson.dumps(whole)
    await store(rig, values)


def _usage(cluster: Cluster) -> list[Series]:
    series = []
    for app in cluster.apps:
        millis, mebibytes = app.after or app.size
        usage = steady(millis / 2000), steady(mebibytes / 2.5)
        names = (f"{app.name}-{index}" for index in range(len(app.nodes)))
        series += [Series(app.namespace, name, *usage, begins=HOURS * HOUR) for name in names]
    return series
