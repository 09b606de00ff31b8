"""Asks the API server whether podfit's service accounts, or else the caller, may do what podfit does."""

import asyncio

from cli.doctor.finding import Finding, ok, problem
from cli.doctor.needs import Need, Needs
from cli.doctor.setup import Setup
from cli.installation import Component, with_flags
from cli.listing import together
from podfit.api.base import Json
from podfit.kube.client import KubeClient
from podfit.kube.errors import Forbidden

_REVIEWS = "/apis/authorization.k8s.io/v1"
_REVIEWS_AT_ONCE = 16


async def check_permissions(setup: Setup) -> list[Finding]:
    if not setup.components:
        needs = Needs(setup.settings, setup.served, onboards=bool(setup.labelled))
        recommender = needs.of("recommender") if setup.advised else []
        wanted = list(dict.fromkeys(needs.of("bridge") + needs.of("worker") + recommender))
        fix = "grant those, narrow podfit with --vpa-object-namespace and --controllers, or install its chart"
        return [_verdict("your account, for `podfit run`,", wanted, await _denied(setup.kube, wanted, {}), fix)]
    try:
        in_use = (each for each in setup.components if each.role != "recommender" or setup.advised)
        return [await _check_account(setup, component) for component in in_use]
    except Forbidden:
        message = "not checked: you may not create SubjectAccessReviews for podfit's service accounts"
        return [problem(message, "run this as someone who may", fatal=False)]


async def _check_account(setup: Setup, component: Component) -> Finding:
    namespace, account = component.namespace, component.service_account
    wanted = Needs(with_flags(setup.settings, component.flags), setup.served, onboards=bool(setup.labelled)).of(
        component.role
    )
    user = {
        "user": f"system:serviceaccount:{namespace}:{account}",
        "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"],
    }
    who = f"the {component.role}'s service account {namespace}/{account}"
    fix = "restore the chart's roles and bindings with `helm upgrade`, or grant those"
    return _verdict(who, wanted, await _denied(setup.kube, wanted, user), fix)


async def _denied(kube: KubeClient, needs: list[Need], user: Json) -> list[Need]:
    path = f"{_REVIEWS}/{'' if user else 'self'}subjectaccessreviews"
    slots = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def allowed(need: Need) -> bool:
        attributes = need._asdict()
        if need.resource == "namespaces" and need.verb == "get":
            # A request for a namespace counts as inside it, so a Role there may grant it.
            attributes["namespace"] = need.name
        async with slots:
            review = await kube.request("POST", path, body={"spec": user | {"resourceAttributes": attributes}})
        return bool(review["status"]["allowed"])

    return [need for need, may in zip(needs, await together(map(allowed, needs)), strict=True) if not may]


def _verdict(who: str, wanted: list[Need], denied: list[Need], fix: str) -> Finding:
    if not denied:
        return ok(f"{who} has all {len(wanted)} permissions that it needs")
    verbs: dict[str, list[str]] = {}
    for need in denied:
        verbs.setdefault(need.subject, []).append(need.verb)
    return problem(f"{who} may not: " + "; ".join(f"{','.join(each)} {name}" for name, each in verbs.items()), fix)
