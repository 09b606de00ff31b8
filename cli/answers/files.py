"""Plans from manifests alone."""

import time
from dataclasses import replace

from cli.answers.assessment import Assessment, assess, in_order
from cli.answers.names import VpaName
from cli.layout import some_of
from cli.manifests.cost import count_plan
from cli.manifests.limits import Budget
from cli.manifests.objects import Manifest
from cli.manifests.state import FileCluster
from podfit.errors import PodfitError
from podfit.rules.model.options import Options


def assess_files(
    manifests: list[Manifest], options: Options, namespace: str = "", name: VpaName | None = None
) -> tuple[list[Assessment], list[str]]:
    """The assessments, and what was assumed."""
    budget = Budget()
    with budget.timed():
        return _assess(manifests, options, namespace, name, budget)


def _assess(
    manifests: list[Manifest], options: Options, namespace: str, name: VpaName | None, budget: Budget
) -> tuple[list[Assessment], list[str]]:
    now = time.time()
    cluster = FileCluster(manifests, namespace, now, budget)
    state, notes = cluster.state, cluster.notes
    vpas = [vpa for store in state.vpas.values() for vpa in store.values()]
    if not vpas:
        kinds = some_of(sorted({each.kind for each in manifests}), 20) or "no object"
        raise PodfitError(f"the files hold no VerticalPodAutoscaler or KatalystVerticalPodAutoscaler; found: {kinds}")
    if name:
        vpas = [name.pick([vpa for vpa in vpas if namespace in ("", vpa.namespace)], "the files")]
    for vpa in vpas:
        budget.place = cluster.place_of(vpa)
        count_plan(vpa, state, budget, cluster.made_by)
    assumed = f"the cluster is taken to run Kubernetes {state.server.version} and not to be paused"
    if any(vpa.mode.evicts for vpa in vpas):
        assumed += ", with podfit's webhook alive and no PodDisruptionBudget or rate limit in the way"
    options = replace(options, use_admission_controller_status=False)
    assessments = []
    for vpa in in_order(vpas):
        budget.place = cluster.place_of(vpa)
        assessments += assess([vpa], state, options, now)
    return assessments, [*dict.fromkeys(notes), assumed]
