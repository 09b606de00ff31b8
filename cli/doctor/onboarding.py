"""Whether the label `podfit.dev/mode` can have its effect where it is set."""

from cli.doctor.finding import Finding, ok, problem
from cli.doctor.setup import Setup
from cli.layout import counted, some_of
from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.rules.onboarding.plan import read_choice


async def check_labels(setup: Setup) -> list[Finding]:
    labelled = setup.labelled
    if not labelled:
        return [ok(f"no namespace or workload has the label {keys.MODE}")]
    findings = []
    if kinds.STANDARD_VPA not in setup.served:
        fix = "run `podfit crds --standard-vpa | kubectl apply -f -`"
        findings.append(problem(f"{keys.MODE} is set, but the cluster has no standard VPA CRD", fix))
    elif not setup.settings.runs("standard-vpa"):
        findings.append(problem(f"{keys.MODE} is set, but --controllers leaves out standard-vpa", "add it"))
    if wrong := [f"{text!r} on {name}" for name, text in labelled.items() if read_choice(text) is None]:
        findings.append(problem(f"{keys.MODE} is {some_of(wrong)}", "write recommend, apply or off"))
    kept = counted(sum(vpa.generated for vpa in setup.vpas), "VPA")
    return findings or [ok(f"{counted(len(labelled), 'object')} with the label {keys.MODE}, and {kept} for them")]
