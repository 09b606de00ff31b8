"""Service accounts with chosen permissions."""

from podfit.sandbox.controller_manager import SERVICE_ACCOUNT

_RBAC = "rbac.authorization.k8s.io"


async def account_in(ns, name, verbs):
    """One that may use these verbs on everything in the namespace, and nothing outside. Returns its kubeconfig."""
    await ns.create(SERVICE_ACCOUNT, {"metadata": {"name": name}})
    common = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": name}}
    await ns.apply(
        common | {"kind": "Role", "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]},
        common
        | {
            "kind": "RoleBinding",
            "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": ns.name}],
        },
    )
    return await ns.sandbox.service_account_kubeconfig(ns.name, name)
