"""Server-side apply of objects of any kind."""

import asyncio
from collections.abc import Iterable

from podfit.api.base import Json, group_of
from podfit.api.kinds import CRD, Kind, discovery_path
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.kube.errors import NotServed

_ESTABLISH_SECONDS = 60


async def apply(kube: KubeClient, objects: Iterable[Json], namespace: str = "default") -> list[Json]:
    """Applies in order, and returns once each CRD among them is served. `namespace` is a default."""
    applied: list[Json] = []
    unserved: list[Json] = []
    for body in objects:
        if body["kind"] != CRD.name:
            await _wait_until_served(kube, unserved)
        kind = await _discover(kube, body["apiVersion"], body["kind"])
        if not kind:
            raise PodfitError(f"the API server serves no {body['kind']} in {body['apiVersion']}")
        metadata = body["metadata"]
        result = await kube.request(
            "PATCH",
            kind.path(metadata.get("namespace") or namespace, metadata["name"]),
            query={"fieldManager": "sandbox", "force": "true"},
            body=body,
            content_type="application/apply-patch+yaml",
        )
        applied.append(result)
        if kind == CRD:
            unserved.append(result)
    await _wait_until_served(kube, unserved)
    return applied


async def _discover(kube: KubeClient, api_version: str, name: str) -> Kind | None:
    try:
        resources = (await kube.request("GET", discovery_path(api_version)))["resources"]
    except NotServed:
        return None
    for resource in resources:
        if resource["kind"] == name and "/" not in resource["name"]:
            version = api_version.rpartition("/")[2]
            return Kind(group_of(api_version), version, resource["name"], name, resource["namespaced"])
    return None


async def _wait_until_served(kube: KubeClient, crds: list[Json]) -> None:
    """Empties the list. Discovery names a CRD only once it is established."""
    while crds:
        spec = crds.pop()["spec"]
        name = spec["names"]["kind"]
        try:
            async with asyncio.timeout(_ESTABLISH_SECONDS):
                for version in (version["name"] for version in spec["versions"] if version["served"]):
                    while not await _discover(kube, f"{spec['group']}/{version}", name):  # noqa: ASYNC110
                        await asyncio.sleep(0.05)
        except TimeoutError:
            raise PodfitError(f"the CRD for {name} was not established; see its conditions") from None
