"""Which cluster, and how much of it."""

import re
from typing import Annotated

from pydantic import Field

from podfit.api.selector import parse_selector
from podfit.kube.discovery import parse_resource
from podfit.kube.informers import Scope
from workers.runtime.settings.base import CommaList, Duration, Flags, parsed_by


def _name(text: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9._-]{0,63}", text):
        raise ValueError(f"{text!r} is not a name of at most 63 letters, digits, dots, dashes and underscores")


class ConnectionSettings(Flags):
    kubeconfig: str = ""
    """The kubeconfig file. By default KUBECONFIG or ~/.kube/config, then the pod's service account."""
    context: str = ""
    """The kubeconfig's context to use."""
    cluster_name: Annotated[str, parsed_by(_name)] = ""
    """Names the task queue and starts each workflow id. By default the first 8 characters of kube-system's UID."""
    lease_namespace: Annotated[str, parsed_by(_name)] = "kube-system"
    """Where the Leases are kept: the rate limits, the cluster-wide pause and the webhook's sign of life."""
    dynamic_resources: Annotated[CommaList, parsed_by(parse_resource)] = ()
    """Workload kinds to watch beside the built-in ones, such as rollouts.v1alpha1.argoproj.io."""


class ClusterSettings(ConnectionSettings):
    kube_api_qps: float = Field(200, ge=0)
    """This process's requests a second to the API server. 0 is unlimited."""
    kube_api_burst: int = Field(400, ge=0)
    """Requests that may go at once above that rate."""
    vpa_object_namespace: Annotated[str, parsed_by(_name)] = ""
    """Serve only this namespace. By default, all."""
    ignored_vpa_object_namespaces: Annotated[CommaList, parsed_by(_name)] = ()
    """Namespaces to leave alone."""
    label_selector: Annotated[str, parsed_by(parse_selector)] = ""
    """See only the pods, workloads, VPAs and Katalyst objects that have these labels."""
    watch_timeout: Duration = 30
    """How long each watch lasts. One that is silent for a quarter longer is given up."""

    def scope(self) -> Scope:
        return Scope(
            namespace=self.vpa_object_namespace,
            ignored_namespaces=self.ignored_vpa_object_namespaces,
            label_selector=self.label_selector,
            lease_namespace=self.lease_namespace,
            dynamic_resources=self.dynamic_resources,
            watch_timeout=self.watch_timeout,
        )
