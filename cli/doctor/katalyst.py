"""Whether the Katalyst VPAs still have the container policies that they were written with."""

from contextlib import suppress

from pydantic import ValidationError

from cli.doctor.finding import Finding, ok, problem, unseen
from cli.doctor.setup import Setup
from cli.listing import try_list
from podfit.api import kinds
from podfit.api.katalyst_vpa import KatalystVpa, Loss, policy_loss
from podfit.cache.store import name_of

_APPLY = "with the CRDs of `podfit crds` installed, run `kubectl apply` on the source of each"


async def check_policies(setup: Setup) -> list[Finding]:
    if kinds.KATALYST_VPA not in setup.served:
        return []
    listed = await try_list(setup.kube, kinds.KATALYST_VPA, setup.settings.vpa_object_namespace)
    if listed is None:
        return [unseen("Katalyst VPAs")]
    scope = setup.settings.scope()
    names: dict[Loss, list[str]] = {}
    for raw in (each for each in listed if scope.covers(each["metadata"]["namespace"])):
        with suppress(ValidationError):  # Such a VPA is held, and its condition names the field.
            if loss := policy_loss(KatalystVpa.model_validate(raw), raw):
                names.setdefault(loss, []).append("/".join(name_of(raw)))
    findings = []
    # Each has to be applied again, so the lists are not cut short.
    if lost := names.get(Loss.CERTAIN):
        message = f"held, because Katalyst's CRD dropped their container policies: {', '.join(lost)}"
        findings.append(problem(message, _APPLY))
    if doubtful := names.get(Loss.POSSIBLE):
        message = f"not held, but Katalyst's CRD may have dropped their container policies: {', '.join(doubtful)}"
        findings.append(problem(message, _APPLY, fatal=False))
    return findings or [ok("no Katalyst VPA shows signs of lost container policies")]
