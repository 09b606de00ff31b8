"""What must never have happened, by the history of pods and the audit log. It uses no rule or record of podfit's."""

from collections import Counter

from tests.chaos import cast, disruption, edits, harm, sizes
from tests.chaos.reading import of_workload, uid
from tests.harness import condition, name_of, size


def breaches(changes, writes, diary):
    """`writes` are podfit's."""
    pod_writes = [write for write in writes if write.resource == "pods"]
    yield from (f"podfit deleted {write.name} without an eviction" for write in pod_writes if "delete" in write.verb)
    for name in (*cast.BYSTANDERS, *(role.name for role in diary.roles if role.mode == "Off")):
        yield from _touched(of_workload(changes, name), pod_writes)
    yield from _evicted_twice(changes, pod_writes)
    for role in diary.roles:
        own = of_workload(changes, role.name)
        sharers = [each.name for each in diary.roles if role.shares and each.shares == role.shares]
        yield from disruption.too_many_restarts(role, of_workload(changes, role.name, *sharers))
        for check in (
            sizes.unasked,
            sizes.older,
            sizes.skipped_canary,
            disruption.too_many_evictions,
            disruption.needless_evictions,
            harm.killing_sizes,
            edits.undone_raises,
            edits.changes_while_paused,
            edits.changes_after_leaving,
        ):
            yield from check(role, own, diary)


def _touched(changes, pod_writes):
    pods = [change.new for change in changes if change.new]
    names = {name_of(pod) for pod in pods}
    yield from (f"podfit wrote to the bystander {write.name}: {write}" for write in pod_writes if write.name in names)
    altered = {
        name_of(pod)
        for pod in pods
        if size(pod) != cast.resources(cast.FIRST_TARGET) or pod["metadata"].get("annotations")
    }
    yield from (f"the bystander {name} was sized or annotated" for name in altered)


def _evicted_twice(changes, pod_writes):
    accepted = Counter(write.name for write in pod_writes if write.subresource == "eviction" and write.code == 201)
    # A name can stand for several pods in turn.
    marked = {(name_of(c.new), uid(c.new)) for c in changes if c.new and condition(c.new, "DisruptionTarget")}
    for name, count in (accepted - Counter(name for name, _ in marked)).items():
        yield f"{name} was evicted {count} more times than there were pods of that name to evict"
