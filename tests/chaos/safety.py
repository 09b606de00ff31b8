"""What must never have happened, judged from the history of pods and the audit log. It uses none of podfit's rules."""

from collections import Counter

from tests.chaos import cast
from tests.harness import condition, is_ready, name_of, size


def breaches(changes, writes, targets):
    """`writes` are podfit's, and `targets` are by workload, each with its revision."""
    by_workload = {name: [] for name in (*targets, *cast.BYSTANDERS)}
    for change in changes:
        by_workload[cast.workload_of(change.new or change.old)].append(change)
    pod_writes = [write for write in writes if write.resource == "pods"]
    yield from (f"podfit deleted {write.name} without an eviction" for write in pod_writes if "delete" in write.verb)
    for name in (*cast.BYSTANDERS, *(role.name for role in cast.ROLES if role.mode == "Off")):
        yield from _touched(by_workload[name], pod_writes)
    yield from _evicted_twice(changes, pod_writes)
    for role in cast.ROLES:
        own = by_workload[role.name]
        yield from _unasked_changes(role, own, targets[role.name])
        if role.restarts:
            yield from _too_many_restarts(role, own)
        if role.evicts:
            yield from _too_many_evictions(role, own)
        if role.staged:
            yield from _skipped_canary(own)


def is_eviction(change):
    """Nobody but podfit evicts; the users delete."""
    if not (change.old and change.new and _is_live(change.old)) or _is_live(change.new):
        return False
    return (condition(change.new, "DisruptionTarget") or {}).get("reason") == "EvictionByEvictionAPI"


def is_resize(change):
    return bool(change.old and change.new) and size(change.old) != size(change.new)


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
    marked = {(name_of(c.new), _uid(c.new)) for c in changes if c.new and condition(c.new, "DisruptionTarget")}
    for name, count in (accepted - Counter(name for name, _ in marked)).items():
        yield f"{name} was evicted {count} more times than there were pods of that name to evict"


def _unasked_changes(role, changes, targets):
    born = {}
    for change in changes:
        pod = change.new or change.old
        born.setdefault(_uid(pod), change.revision)
        so_far = [role.permitted(target) for revision, target in targets if revision < change.revision]
        if is_resize(change):
            if role.evicts or size(pod) not in so_far:
                yield f"{name_of(pod)} was resized to {size(pod)}, which nobody had asked for"
            elif size(change.old) in so_far and so_far.index(size(pod)) < so_far.index(size(change.old)):
                yield f"{name_of(pod)} went back to an older target at revision {change.revision}"
        if is_eviction(change):
            at_birth = sum(revision < born[_uid(pod)] for revision, _ in targets) - 1
            if not role.evicts or all(size(pod) == each for each in so_far[at_birth:]):
                yield f"{name_of(pod)} was evicted for nothing at revision {change.revision}"


def _too_many_restarts(role, changes):
    for change, pods in _replay(changes):
        if is_resize(change) and _running(change.old) == size(change.old):
            down = [name_of(pod) for pod in pods if _running(pod) not in (None, size(pod))]
            if len(down) > role.budget:
                yield f"{down} were restarting at once at revision {change.revision}; the budget is {role.budget}"


def _too_many_evictions(role, changes):
    """A pod that turns ready makes up for an eviction first, so what the users deleted never counts."""
    down = 0
    for change in changes:
        if is_eviction(change) and is_ready(change.old):
            down += 1
            if down > role.budget:
                yield f"{down} of {role.name} were evicted at revision {change.revision}; the budget is {role.budget}"
        elif change.old and change.new and is_ready(change.new) and not is_ready(change.old):
            down = max(down - 1, 0)


def _skipped_canary(changes):
    proven = []
    for change, pods in _replay(changes):
        if change.new and _running(change.new) not in proven:
            proven.append(_running(change.new))
        if is_resize(change) and size(change.new) not in proven:
            canaries = [name_of(pod) for pod in pods if size(pod) == size(change.new)]
            if len(canaries) > 1:
                yield f"{canaries} got a size that no pod had run with, at revision {change.revision}"


def _replay(changes):
    """Each change, with the live pods after it."""
    pods = {}
    for change in changes:
        pods[_uid(change.new or change.old)] = change.new
        yield change, [pod for pod in pods.values() if pod and _is_live(pod)]


def _running(pod):
    return next((each.get("resources") for each in pod["status"].get("containerStatuses", ())), None)


def _is_live(pod):
    return "deletionTimestamp" not in pod["metadata"]


def _uid(pod):
    return pod["metadata"]["uid"]
