"""Picks the cluster and the user that kubectl would: from a kubeconfig, or else the pod's service account."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from podfit.api.base import Json
from podfit.kube.errors import AccessError
from podfit.kube.kubeconfig import Kubeconfig, read_kubeconfig, unusable

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_IMPERSONATION = {"as", "as-uid", "as-groups", "as-user-extra"}
_EITHER_OR = {
    "certificate-authority and its -data": ({"certificate-authority"}, {"certificate-authority-data"}),
    "client-certificate and its -data": ({"client-certificate"}, {"client-certificate-data"}),
    "client-key and its -data": ({"client-key"}, {"client-key-data"}),
    "a certificate authority and insecure-skip-tls-verify": (
        {"certificate-authority", "certificate-authority-data"},
        {"insecure-skip-tls-verify"},
    ),
    "a token and a username": ({"token", "tokenFile"}, {"username"}),
}
_INSTEAD_OF_PROVIDER = {
    "gcp": "install gke-gcloud-auth-plugin, and run `gcloud container clusters get-credentials` again",
    "azure": "run `kubelogin convert-kubeconfig`",
}


@dataclass(frozen=True, repr=False)
class Target:
    server: str
    """A URL with no final slash."""
    cluster: Json
    user: Json
    """As in a kubeconfig, like `cluster`."""
    namespace: str
    context: str = ""
    """Empty for the pod's service account."""
    ambiguous: tuple[str, ...] = ()
    """Which of the context, its cluster and its user a later file defines otherwise."""


def in_cluster() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def find_target(kubeconfig: str | None, context: str | None) -> Target:
    if kubeconfig:
        paths = [str(Path(kubeconfig).expanduser())]
    else:
        listed = os.environ.get("KUBECONFIG")
        paths = list(dict.fromkeys(listed.split(os.pathsep))) if listed else [str(Path.home() / ".kube/config")]
    merged = read_kubeconfig(filter(None, paths))
    name, files = context or merged.current_context, os.pathsep.join(merged.files)
    if kubeconfig and not files:
        raise AccessError(f"no kubeconfig at {kubeconfig}", "give --kubeconfig one file, or list several in KUBECONFIG")
    if not name and in_cluster():
        return _service_account()
    if not files:
        fix = "write out the ~" if paths[0].startswith("~") else "set KUBECONFIG or --kubeconfig, or try `podfit demo`"
        raise AccessError(f"no kubeconfig at {os.pathsep.join(paths)}", fix)
    try:
        return _of_context(merged, name)
    except AccessError as error:
        raise unusable(files, error) from None


def _of_context(merged: Kubeconfig, name: str) -> Target:
    if not name or ("context", name) not in merged.entries:
        fix = "give --context one of `kubectl config get-contexts`" if merged.entries else "add a cluster to it"
        raise AccessError(f"it has no context {name!r}" if name else "it has no current context", fix)
    context = merged.entries["context", name]
    names = {"context": name, "cluster": context.get("cluster", ""), "user": context.get("user", "")}
    cluster, user = (merged.entries.get((kind, names[kind]), {}) for kind in ("cluster", "user"))
    if "server" not in cluster:
        fix = "add one with `kubectl config set-cluster`"
        raise AccessError(f"its cluster {names['cluster']!r} has no server", fix)
    server = _server_url(cluster["server"])
    if server.startswith("http:"):
        # The package would send a token in the clear.
        cluster = {key: cluster[key] for key in cluster.keys() & {"proxy-url"}}
        user = {key: user[key] for key in user.keys() & _IMPERSONATION}
    _check(cluster | user)
    ambiguous = tuple(f"{kind} {each!r}" for kind, each in names.items() if (kind, each) in merged.hidden)
    return Target(server, cluster, user, context.get("namespace") or _own_namespace(), name, ambiguous)


def _server_url(server: str) -> str:
    try:
        url = urlsplit(server if "://" in server else f"http://{server}")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc:
            return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"
    except ValueError:
        pass
    raise AccessError("its server is not a plain URL", "write it as https://host:6443 or https://[fd00::1]:6443")


def _check(fields: Json) -> None:
    """The package would pick one of two settings that kubectl refuses together."""
    given = {key for key, value in fields.items() if value}
    if "auth-provider" in given:
        provider = str(fields["auth-provider"].get("name", ""))
        fix = _INSTEAD_OF_PROVIDER.get(provider, "use an exec plugin, such as `kubectl oidc-login`")
        raise AccessError(f"podfit does not support the auth-provider {provider!r}", fix)
    for names, (one, other) in _EITHER_OR.items():
        if given & one and given & other:
            raise AccessError(f"it sets both {names}", "remove one")
    if given & {"client-certificate", "client-certificate-data"} and not given & {"client-key", "client-key-data"}:
        raise AccessError("its client certificate has no key", "set client-key or client-key-data")
    if given & _IMPERSONATION and "as" not in given:
        raise AccessError("it sets as-uid, as-groups or as-user-extra for no user", "set `as` too")


def _service_account() -> Target:
    # Imported late, so that a command that needs no cluster does not load the package.
    from kubernetes.aio.client.configuration import Configuration
    from kubernetes.aio.config import ConfigException
    from kubernetes.aio.config.incluster_config import InClusterConfigLoader

    token, loaded = str(SERVICE_ACCOUNT / "token"), Configuration()
    try:
        InClusterConfigLoader(token, str(SERVICE_ACCOUNT / "ca.crt")).load_and_set(loaded)
    except (ConfigException, OSError, ValueError) as error:
        problem = f"cannot use the pod's service account: {str(error).rstrip('.')}"
        raise AccessError(problem, "set automountServiceAccountToken, or KUBECONFIG") from error
    return Target(loaded.host, {"certificate-authority": loaded.ssl_ca_cert}, {"tokenFile": token}, _own_namespace())


def _own_namespace() -> str:
    if not in_cluster() or not (SERVICE_ACCOUNT / "token").is_file():
        return "default"
    file = SERVICE_ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.is_file() and file.read_text().strip()) or "default"
