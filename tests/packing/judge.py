"""A real kube-scheduler says whether pods may run where podfit has put them."""

import time
from collections import Counter
from dataclasses import replace

from podfit.api import kinds
from podfit.api.node_details import CSI_NODE, VOLUME
from sandbox.control_plane import SERVICE_ACCOUNT
from tests.harness import eventually

_READ = (kinds.POD, kinds.NODE, kinds.DISRUPTION_BUDGET, kinds.NAMESPACE, VOLUME, CSI_NODE)
# The scheduler tries a pod again after a second, and then after two.
_QUIET_SECONDS = 3.5


class Judge:
    def __init__(self, kube, cluster):
        self._kube, self._cluster = kube, cluster
        self._namespaces = {each.namespace for each in cluster.apps}

    async def pack(self):
        """What podfit makes of the cluster, as the API server serves it."""
        await self._clear()
        for name in self._namespaces:
            await self._create(kinds.NAMESPACE, {"metadata": {"name": name}})
            await self._create(SERVICE_ACCOUNT, {"metadata": {"name": "default", "namespace": name}})
        for kind, raw in self._cluster.objects():
            if kind == kinds.POD and not raw["spec"]["nodeName"]:
                # Or it would not stay pending.
                raw["spec"]["schedulingGates"] = [{"name": "test"}]
            await self._create(kind, raw)
        served = [(kind, raw) for kind in _READ for raw in await self._kube.list_all(kind)]
        for _, raw in served:
            raw.get("spec", {}).pop("schedulingGates", None)
        return self._cluster.pack(self._cluster.details(served))

    async def unplaced(self, kept, places):
        """Makes only the nodes in `kept`, and all pods anew at their new sizes. Gives why some have got no node."""
        nodes, pods = await self._only(kept, resized=True), []
        on_node, in_zone = Counter(), Counter()
        for number, app, home, pod in self._pods(resized=True):
            if not (place := places.get((app.namespace, pod["metadata"]["name"]))):
                assert not home, f"pod {pod['metadata']['name']} has lost its node"
                continue
            # A pod may leave a closed node that it has outgrown, but none may go there.
            stays = app.is_pinned or not nodes[place].is_open
            assert place == home or not stays, f"pod {pod['metadata']['name']} was moved"
            on_node[app.name, place] += 1
            in_zone[in_round := (app.name, nodes[place].zone, on_node[app.name, place])] += 1
            # Those that cannot move come first, then the others in rounds, so that spread ones keep in step.
            pods.append(((not stays, number, on_node[app.name, place], in_zone[in_round]), _held(pod, nodes[place])))
        return await self._schedule(pods)

    async def nodes_taken(self, kept, *, resized):
        """When the scheduler may choose, and a node is added for a pod that it cannot place, as by an autoscaler."""
        nodes, pods, homes = await self._only(kept, resized=resized), [], {}
        for _, app, home, pod in self._pods(resized=resized):
            if home:
                stays, (cpu, memory) = app.is_pinned or not self._node(home).is_open, app.size_of(resized)
                homes[pod["metadata"]["name"]] = home
                order = not stays, bool(app.near), -cpu - memory / 2
                pods.append((order, _held(pod, nodes[home]) if stays else pod))
        waiting, count = await self._schedule(pods), len(nodes)
        for name in sorted(waiting):
            if name in waiting:
                like = replace(self._node(homes[name]), name=f"for-{name}", cordoned=False, ready=True)
                await self._add(like, resized=resized)
                waiting, count = await self._wait(), count + 1
        return count

    async def _only(self, names, *, resized):
        await self._clear()
        nodes = {name: self._node(name) for name in names}
        for node in nodes.values():
            await self._add(node, resized=resized)
        return nodes

    async def _add(self, node, *, resized):
        """Its DaemonSets' pods are there before any other can take their room."""
        for app in (each for each in self._cluster.apps if each.kind == "DaemonSet"):
            pod = app.pod(node.name, app.size_of(resized))
            pod["spec"]["nodeName"] = node.name
            await self._create(kinds.POD, pod)
        for kind, raw in node.objects():
            for amounts in map(raw["status"].get, ("capacity", "allocatable")) if kind == kinds.NODE else ():
                amounts[_only_on(node.name)] = "999"
            await self._create(kind, raw)

    def _node(self, name):
        original = name.rpartition("-")[0] if name.endswith(".new") else name
        return replace(next(each for each in self._cluster.nodes if each.name == original), name=name)

    def _pods(self, *, resized):
        for number, app in enumerate(self._cluster.apps):
            for index, home in enumerate(app.nodes if app.kind != "DaemonSet" else ()):
                yield number, app, home, app.pod(index, app.size_of(resized))

    async def _schedule(self, pods):
        for _, pod in sorted(pods, key=lambda each: each[0]):
            await self._create(kinds.POD, pod)
        return await self._wait()

    async def _wait(self):
        waiting, since = None, time.monotonic()

        async def at_rest():
            nonlocal waiting, since
            pods = [each for each in await self._kube.list_all(kinds.POD) if not each["spec"].get("nodeName")]
            now = {each["metadata"]["name"]: each["status"].get("conditions", [{}])[0].get("message") for each in pods}
            if now != waiting:
                waiting, since = now, time.monotonic()
            return not now or (all(now.values()) and time.monotonic() - since > _QUIET_SECONDS)

        await eventually(at_rest, 120, interval=0.2)
        return waiting

    async def _create(self, kind, raw):
        namespace = raw["metadata"].get("namespace", "")
        await self._kube.create(kind, namespace, raw)
        if kind in (VOLUME, kinds.DISRUPTION_BUDGET):
            await self._kube.patch(kind, namespace, raw["metadata"]["name"], {"status": raw["status"]}, "status")

    async def _clear(self):
        namespaces = {each["metadata"]["namespace"] for each in await self._kube.list_all(kinds.POD)}
        for path in (*map(kinds.POD.path, namespaces), kinds.NODE.path(), CSI_NODE.path()):
            await self._kube.write("DELETE", path, {"gracePeriodSeconds": 0})


def _held(pod, node):
    """By a resource that only that node has, since a selector would change which domains its spread counts."""
    if not node.is_open or "schedulerName" in pod["spec"]:
        pod["spec"]["nodeName"] = node.name
    else:
        resources = pod["spec"]["containers"][0]["resources"]
        for side in "requests", "limits":
            resources.setdefault(side, {})[_only_on(node.name)] = "1"
    return pod


def _only_on(node):
    return f"example.com/on-{node}"
