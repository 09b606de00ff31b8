"""What is installed and in use, which decides whether a missing part is a failure or a warning."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from podfit.api import kinds
from podfit.api.constraints import Server
from podfit.api.kinds import Kind
from podfit.api.vpa import Flavor, Vpa
from podfit.kube.client import KubeClient
from podfit.kube.discovery import find_kind, read_server
from podfit.rules.translate import translate
from workers.answers.live import together, try_list
from workers.installation import Component, find_components
from workers.settings import Settings

KATALYST_KINDS = (kinds.KATALYST_VPA, kinds.RECOMMENDATION, kinds.SPD, kinds.CNC)


@dataclass(frozen=True)
class Setup:
    kube: KubeClient
    settings: Settings
    server: Server
    components: list[Component]
    others: list[Component]
    """Those of installations with another --lease-namespace."""
    served: frozenset[Kind]
    """The custom kinds that have their CRD."""
    vpas: list[Vpa]
    """Those that the caller may see."""

    @staticmethod
    async def read(kube: KubeClient, given: Settings) -> "Setup":
        server = await read_server(kube)
        components = everyone = await find_components(kube, given.lease_namespace, kube.default_namespace)
        if "lease_namespace" in given.model_fields_set:
            # Several installations may share a cluster, and this flag tells them apart.
            components = [each for each in everyone if each.lease_namespace == given.lease_namespace]
        installed = next((each.flags for each in components if each.role == "worker"), {})
        settings = with_flags(given, {name: installed[name] for name in installed.keys() - given.model_fields_set})
        custom = (*KATALYST_KINDS, kinds.STANDARD_VPA)
        found = await together(find_kind(kube, kind.api_version, plural=kind.plural) for kind in custom)
        vpas = [
            translate(flavor, raw)
            for flavor in Flavor
            for raw in await try_list(kube, flavor.kind, settings.vpa_object_namespace) or ()
            if settings.scope().covers(raw["metadata"]["namespace"])
        ]
        others = [each for each in everyone if each not in components]
        return Setup(kube, settings, server, components, others, frozenset(filter(None, found)), vpas)


def with_flags(settings: Settings, flags: dict[str, str]) -> Settings:
    values: dict[str, Any] = {name: getattr(settings, name) for name in settings.model_fields_set}
    values |= {name: value for name, value in flags.items() if name in Settings.model_fields}
    try:
        return Settings(**values)
    except ValidationError:  # Another version's flags; its pods' readiness tells whether they work.
        return settings
