"""Server-side apply of objects of any kind."""

import asyncio
from collections.abc import Iterable

from podfit.api.base import Json
from podfit.api.kinds import CRD
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from podfit.kube.discovery import find_kind

_ESTABLISH_SECONDS = 60


async def apply(kube: KubeClient, objects: Iterable[Json], namespace: str = "default") -> list[Json]:
    """Applies in order, and returns once each CRD among them is served. `namespace` is a default."""
    applied: list[Json] = []
    for body in objects:
        kind = await find_kind(kube, body["apiVersion"], name=body["kind"])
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
            await _wait_until_served(kube, result["spec"])
    return applied


async def _wait_until_served(kube: KubeClient, spec: Json) -> None:
    """Discovery names a CRD only once it is established."""
    name = spec["names"]["kind"]
    try:
        async with asyncio.timeout(_ESTABLISH_SECONDS):
            for version in (version["name"] for version in spec["versions"] if version["served"]):
                while not await find_kind(kube, f"{spec['group']}/{version}", name=name):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
    except TimeoutError:
        raise PodfitError(f"the CRD for {name} was not established; see its conditions") from None
