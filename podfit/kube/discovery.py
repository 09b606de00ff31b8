"""What the API server serves."""

import re

from podfit.api.base import Json, group_of
from podfit.api.constraints import Server
from podfit.api.kinds import Kind, discovery_path
from podfit.kube.client import KubeClient
from podfit.kube.errors import NotServed


async def read_server(kube: KubeClient) -> Server:
    version = await kube.request("GET", "/version")
    names = {each["name"] for each in await resources(kube, "v1")}
    minor = re.match(r"[0-9]+", version.get("minor", ""))
    return Server(version.get("gitVersion", "unknown"), int(minor[0]) if minor else 0, "pods/resize" in names)


async def resources(kube: KubeClient, api_version: str) -> list[Json]:
    if not re.fullmatch(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+", api_version):
        return []
    try:
        listing: list[Json] = (await kube.request("GET", discovery_path(api_version))).get("resources") or []
    except NotServed:
        return []
    return listing


async def find_kind(kube: KubeClient, api_version: str, *, plural: str = "", name: str = "") -> Kind | None:
    """By its plural or by its name."""
    for each in await resources(kube, api_version):
        if "/" not in each["name"] and (each["name"] == plural or each["kind"] == name):
            version = api_version.rpartition("/")[2]
            return Kind(group_of(api_version), version, each["name"], each["kind"], each["namespaced"])
    return None


def parse_resource(text: str) -> tuple[str, str]:
    """`clonesets.v1alpha1.apps.kruise.io` as its API version and plural."""
    match = re.fullmatch(r"([a-z0-9-]+)\.(v[0-9][a-z0-9]*)(?:\.([a-z0-9.-]*))?", text)
    if not match:
        raise ValueError(f"{text!r} is not a resource such as rollouts.v1alpha1.argoproj.io")
    return (f"{match[3]}/{match[2]}" if match[3] else match[2]), match[1]
