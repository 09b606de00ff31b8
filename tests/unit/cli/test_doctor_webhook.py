"""The fix that `podfit doctor` names for each platform's trouble with the webhook."""

import pytest

from cli.doctor.webhook import how_to_reach, registration_problems, why_pods_are_missing
from cli.shared.installation import Component

SCC = "is forbidden: unable to validate against any security context constraint"


@pytest.mark.parametrize(
    ("version", "port", "family", "flags", "fix"),
    [
        ("v1.33.5-gke.1080000", 8000, "IPv4", {}, "webhook.port=10250"),
        ("v1.33.5-gke.1080000", 10250, "IPv4", {}, "can reach port 10250"),
        ("v1.33.5-eks-113cf36", 8000, "IPv4", {"bind_address": "0.0.0.0"}, "webhook.hostNetwork=true"),
        ("v1.33.5-eks-113cf36", 8000, "IPv6", {"bind_address": "0.0.0.0"}, "leave out --bind-address"),
        ("v1.34.1", 8000, "IPv6", {}, "can reach port 8000"),
    ],
)
def test_a_webhook_that_is_not_reached(version, port, family, flags, fix):
    webhook = Component("webhook", "podfit", "podfit-webhook", "", 2, 2, flags)
    assert fix in how_to_reach(version, [{"addressType": family, "ports": [{"port": port}]}], [webhook])


@pytest.mark.parametrize(
    ("host_network", "refusal", "pod_status", "fix"),
    [
        (False, SCC, {}, "--api-versions security.openshift.io/v1"),
        (True, SCC, {}, "webhook.hostNetwork=false"),
        (True, 'violates PodSecurity "baseline:latest"', {}, "enforce=privileged"),
        (True, "", {"conditions": [{"message": "1 node(s) didn't have free ports"}]}, "webhook.replicas"),
        (False, "", {"containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull"}}}]}, "image.repository"),
        (False, 'violates PodSecurity "baseline:latest"', {}, None),
        (True, "", {"containerStatuses": [{"state": {"running": {}}}]}, None),
    ],
)
def test_missing_pods(host_network, refusal, pod_status, fix):
    deployment = {
        "metadata": {"namespace": "podfit"},
        "spec": {"template": {"spec": {"hostNetwork": host_network, "containers": [{"image": "podfit:0.2.0"}]}}},
        "status": {"conditions": [{"message": refusal}]},
    }
    found = why_pods_are_missing(deployment, [{"status": pod_status}])
    assert fix in found[1] if fix else found is None


@pytest.mark.parametrize(
    ("resource", "policy", "manager", "fixes"),
    [
        ("pods", "IfNeeded", "helm", []),
        ("verticalpodautoscalers", "Never", "helm", []),
        ("pods", "Never", "helm", ["reinvocationPolicy: IfNeeded"]),
        ("pods", "IfNeeded", "admissionsenforcer", ["admissions.enforcer/disabled"]),
    ],
)
def test_a_registration(resource, policy, manager, fixes):
    hook = {"name": "pod.podfit.dev", "rules": [{"resources": [resource]}], "reinvocationPolicy": policy}
    metadata = {"name": "podfit", "managedFields": [{"manager": manager}]}
    found = list(registration_problems({"metadata": metadata, "webhooks": [hook]}))
    assert all(fix in each.fix for fix, each in zip(fixes, found, strict=True))
