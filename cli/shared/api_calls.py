"""Calls to the API server for commands, whose caller may lack any permission."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from podfit.api.base import Json
from podfit.api.kinds import Kind
from podfit.cache.cluster import ClusterState
from podfit.kube.client import KubeClient, Query
from podfit.kube.discovery import find_kind, parse_resource
from podfit.kube.errors import Forbidden, NotServed

T = TypeVar("T")


async def try_list(kube: KubeClient, kind: Kind, namespace: str = "", query: Query | None = None) -> list[Json] | None:
    """None if the caller may not."""
    try:
        return [item async for page in kube.pages(kind, namespace, query) for item in page.get("items") or ()]
    except Forbidden:
        return None
    except NotServed:
        return []


async def add_dynamic_kinds(kube: KubeClient, state: ClusterState, resources: Iterable[str]) -> None:
    for api_version, plural in map(parse_resource, resources):
        kind = await find_kind(kube, api_version, plural=plural)
        if kind and all((each.group, each.plural) != (kind.group, plural) for each in state.workloads):
            state.add_workload_kind(kind)


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Lets all finish before it raises, so that none is left with a closed connection."""
    results = []
    for result in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
