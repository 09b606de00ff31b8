"""Finds a Prometheus in the cluster, and reaches it through the API server, so that a kubeconfig is enough."""

import asyncio
import re
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

from podfit.api.base import Json
from podfit.api.kinds import SERVICE
from podfit.kube.client import KubeClient
from podfit.kube.config import in_cluster
from podfit.kube.errors import Forbidden, KubeError
from podfit.usage.answer import PrometheusError, QueryFailed, Reply
from podfit.usage.coverage import USAGE_METRICS, recent_series, why_lacking
from podfit.usage.options import PrometheusOptions
from podfit.usage.prometheus import RANGE_PATH, PrometheusClient

_USUAL_NAMESPACES = ("monitoring", "prometheus", "observability", "kube-system")
# The Services of the usual charts and operators. A global view, which may hold other clusters too, comes last.
_USUAL_NAMES = (
    r"(.+-)?prometheus(-(server|k8s|operated))?",
    r"vmsingle-.+|.*victoria-metrics-single-server",
    r"(.+-)?thanos-query",
)
_USUAL_PORTS = (9090, 8428, 8429, 10902, 80)
_MOST_TRIED = 8


class Found(NamedTuple):
    client: PrometheusClient | None
    passed_over: list[str]
    """Why others were not taken."""


class _Proxied(PrometheusClient):
    """For threads beside the event loop that made it."""

    def __init__(self, options: PrometheusOptions, kube: KubeClient, namespace: str, name: str) -> None:
        super().__init__(options)
        url, self._kube, self._loop = urlsplit(options.url), kube, asyncio.get_running_loop()
        port = url.port or (443 if url.scheme == "https" else 80)
        target = f"{'https:' if url.scheme == 'https' else ''}{name}:{port}"
        self.name = f"Service {namespace}/{target}"
        self._path = SERVICE.path(namespace, target, "proxy") + url.path.rstrip("/") + RANGE_PATH

    def _send(self, form: str) -> Reply:
        # To the API server a POST would be a write, which needs another permission.
        fetching = asyncio.run_coroutine_threadsafe(self._kube.fetch(f"{self._path}?{form}"), self._loop)
        try:
            return Reply(*fetching.result())
        except KubeError as error:
            raise QueryFailed(f"cannot reach Prometheus at {self.name}: {error}") from error


async def connect(kube: KubeClient, options: PrometheusOptions) -> PrometheusClient:
    """A Service's name means nothing outside its cluster. The API server would not pass credentials on."""
    direct = PrometheusClient(options)
    host = re.fullmatch(r"([a-z][-a-z0-9]*)\.([-a-z0-9]+)(\.svc(\..+)?)?", urlsplit(options.url).hostname or "")
    if not host or in_cluster() or options.has_identity:
        return direct
    try:
        is_service = host[3] or await kube.find(SERVICE, host[2], host[1])
    except Forbidden:
        return direct
    return _Proxied(options, kube, host[2], host[1]) if is_service else direct


async def find_prometheus(kube: KubeClient, options: PrometheusOptions) -> Found:
    """The first that has the usage of containers."""
    passed_over: list[str] = []
    for _, _, namespace, name, port in sorted(filter(None, map(_candidate, await _services(kube))))[:_MOST_TRIED]:
        client = _Proxied(replace(options, url=f"http://{name}.{namespace}:{port}"), kube, namespace, name)
        if not (problem := await asyncio.to_thread(_why_unusable, client)):
            return Found(client, passed_over)
        passed_over.append(problem)
    return Found(None, passed_over)


def _why_unusable(client: PrometheusClient) -> str:
    try:
        lacking = next((each for each in USAGE_METRICS if not recent_series(client, each).series), "")
    except PrometheusError as error:
        return str(error)
    return lacking and why_lacking(client, lacking)


async def _services(kube: KubeClient) -> list[Json]:
    found: list[Json] = []
    for namespace in ("", *dict.fromkeys((*_USUAL_NAMESPACES, kube.default_namespace))):
        try:
            found += await kube.list_all(SERVICE, namespace)
        except Forbidden:
            continue
        if not namespace:
            break
    return found


def _candidate(service: Json) -> tuple[int, bool, str, str, int] | None:
    """The likelier ones sort first."""
    metadata = service["metadata"]
    namespace, name = metadata["namespace"], metadata["name"]
    names = (name, (metadata.get("labels") or {}).get("app.kubernetes.io/name", ""))
    ranks = [rank for rank, usual in enumerate(_USUAL_NAMES) for each in names if re.fullmatch(usual, each)]
    ports = [each["port"] for each in service["spec"].get("ports") or ()]
    if not ranks or not ports:
        return None
    port = next((each for each in _USUAL_PORTS if each in ports), ports[0])
    return ranks[0], namespace not in _USUAL_NAMESPACES, namespace, name, port
