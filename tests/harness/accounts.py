"""Service accounts with chosen permissions."""

import secrets

from sandbox.control_plane import SERVICE_ACCOUNT

_RBAC = "rbac.authorization.k8s.io"


async def account_in(ns, name, verbs):
    """One that may use these verbs on everything in the namespace, and nothing outside. Returns its kubeconfig."""
    await grant(ns, ns, name, [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}])
    return await account(ns, name)


async def account(home, name):
    """Its kubeconfig."""
    await home.create(SERVICE_ACCOUNT, {"metadata": {"name": name}})
    return await home.sandbox.service_account_kubeconfig(home.name, name)


async def grant(where, home, name, role):
    """To the account `name` of `home`: a ClusterRole's name or a list of rules, in a namespace or with None in all."""
    scope, own = "" if where else "Cluster", not isinstance(role, str)
    common = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": f"{name}-{secrets.token_hex(4)}"}}
    reference = {"kind": f"{scope}Role", **common["metadata"]} if own else {"kind": "ClusterRole", "name": role}
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": home.name}]
    binding = common | {
        "kind": f"{scope}RoleBinding",
        "roleRef": {"apiGroup": _RBAC, **reference},
        "subjects": subjects,
    }
    await (where or home).apply(*[common | {"kind": f"{scope}Role", "rules": role}] * own, binding)
