"""The Deployments of podfit's chart, and the flags that they were given."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from cli.shared.api_calls import try_list
from podfit.api.base import Json
from podfit.api.kinds import DEPLOYMENT, Kind
from podfit.kube.client import KubeClient
from podfit.kube.errors import Forbidden
from workers.runtime.settings.cluster import ConnectionSettings

S = TypeVar("S", bound=ConnectionSettings)

ROLES = ("worker", "bridge", "webhook", "recommender")
_CONFIG_MAP = Kind("", "v1", "configmaps", "ConfigMap")
_SELECTOR = {"labelSelector": f"app.kubernetes.io/name=podfit,app.kubernetes.io/component in ({','.join(ROLES)})"}


class Component(NamedTuple):
    role: str
    namespace: str
    name: str
    service_account: str
    ready: int
    wanted: int
    flags: dict[str, str]
    """By setting name, from its variables and arguments, as far as the Deployment itself tells."""
    config_maps: tuple[tuple[str, str], ...] = ()
    """Where each is mounted, and its name."""

    @property
    def title(self) -> str:
        return f"Deployment {self.namespace}/{self.name}"

    @property
    def lease_namespace(self) -> str:
        return self.flags.get("lease_namespace") or "kube-system"


async def find_components(kube: KubeClient, *namespaces: str) -> list[Component]:
    """In the whole cluster; or, for a caller who may not look there, in these namespaces."""
    found = await try_list(kube, DEPLOYMENT, "", _SELECTOR)
    if found is None:
        found = [
            each for name in sorted(set(namespaces)) for each in await try_list(kube, DEPLOYMENT, name, _SELECTOR) or ()
        ]
    return sorted(map(_component, found))


async def read_mounted(kube: KubeClient, component: Component, path: Path) -> str | None:
    """A file that its pods have from a ConfigMap, if the caller may read that."""
    name = dict(component.config_maps).get(str(path.parent))
    try:
        found = await kube.find(_CONFIG_MAP, component.namespace, name) if name else None
    except Forbidden:
        return None
    content: str | None = (found or {}).get("data", {}).get(path.name)
    return content


def selected_by(given: ConnectionSettings, components: list[Component]) -> list[Component]:
    """Several installations may share a cluster, and --lease-namespace tells them apart."""
    chosen = "lease_namespace" in given.model_fields_set
    return [each for each in components if not chosen or each.lease_namespace == given.lease_namespace]


def with_defaults_from(given: S, component: Component) -> S:
    """What the user left out is as the component has it."""
    return with_flags(given, {name: component.flags[name] for name in component.flags.keys() - given.model_fields_set})


def with_flags(settings: S, flags: dict[str, str]) -> S:
    model = type(settings)
    values: dict[str, Any] = {name: getattr(settings, name) for name in settings.model_fields_set}
    values |= {name: value for name, value in flags.items() if name in model.model_fields}
    try:
        return model(**values)
    except ValidationError:  # Another version's flags; its pods' readiness tells whether they work.
        return settings


def _component(deployment: Json) -> Component:
    metadata, pod = deployment["metadata"], deployment["spec"]["template"]["spec"]
    maps = {each["name"]: each["configMap"].get("name", "") for each in pod.get("volumes", ()) if "configMap" in each}
    mounts = pod["containers"][0].get("volumeMounts", ())
    return Component(
        role=metadata["labels"]["app.kubernetes.io/component"],
        namespace=metadata["namespace"],
        name=metadata["name"],
        service_account=pod.get("serviceAccountName") or "default",
        ready=deployment.get("status", {}).get("readyReplicas", 0),
        wanted=deployment["spec"].get("replicas", 1),
        flags=_flags(pod["containers"][0], metadata["namespace"]),
        config_maps=tuple((each["mountPath"], maps[each["name"]]) for each in mounts if each["name"] in maps),
    )


def _flags(container: Json, namespace: str) -> dict[str, str]:
    variables = {}
    for each in container.get("env") or ():
        own_namespace = each.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath") == "metadata.namespace"
        variables[each["name"]] = namespace if own_namespace else each.get("value", "")
    flags = {name[7:].lower(): value for name, value in variables.items() if name.startswith("PODFIT_") and value}
    words = [*container.get("command", ()), *container.get("args", ()), "--"]
    for word, following in pairwise(words):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            value = value if equals else "true" if following.startswith("--") else following
            flags[name.replace("-", "_")] = re.sub(r"\$\((\w+)\)", lambda found: variables.get(found[1], ""), value)
    return flags
