"""What, other than its target, may decide one value of a pod. Judged from what happened, not from podfit's state."""

from tests.promises.model.sizes import MI, deciding

_THRESHOLD = 1.1
# A limit that is scaled from its request, or a request from its limit, is rounded.
ROUNDING = 1.01


def most_after_harm(cluster, field, size):
    """The most that a failure can justify in place of `size`, or 0: an OOM kill's raise, or a way back from a cut."""
    ledger, level = cluster.ledger, deciding(*field[:2])
    most, largest, template = 0, None, cluster.controller.template
    for failure in ledger.recent_failures():
        blamed = max(failure.may_have_had(level))
        killed = failure.reason == "OOMKilled"
        if killed and (failure.container, "memory") != field[:2]:
            continue
        under_template = min(failure.may_have_had(level)) < template[level]
        if size.get(level, 0) >= blamed * _THRESHOLD * ROUNDING and (failure.was_foreseen or not under_template):
            continue
        most = max(most, template[field] * under_template)
        largest = largest or max(ledger.values_run(field))
        if killed:
            raised = max(blamed * 1.2, blamed + 100 * MI) * failure.size[field] / failure.size[level]
            # A standard VPA bounds the request, and a known peak may have widened the limit's proportion to it.
            bounded = field._replace(side="requests") if cluster.scenario.standard else field
            ceiling = cluster.scenario.ceiling(bounded) * failure.size[field] / failure.size[bounded]
            most = max(most, min(raised * ROUNDING, max(ceiling, cluster.scenario.ceiling(field))))
        if min(failure.may_have_had(field)) < largest:
            most = max(most, largest)
    return most


def most_by_people(cluster, pod, field):
    """The most that a person's raise can justify, or 0. A hold may count from when podfit first saw the raise."""
    oldest = cluster.now - cluster.options.manual_hold
    standing = (
        each for each in cluster.ledger.raises if each.pod in (None, pod) and (each.seen or cluster.now) >= oldest
    )
    return max((each.size.get(field, 0) for each in standing), default=0)
