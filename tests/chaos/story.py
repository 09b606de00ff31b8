"""The evidence for a seed that failed."""

import orjson

from podfit.api import annotations as keys
from tests.chaos.outcome import state_in
from tests.chaos.reading import (
    MEMORY,
    is_crash,
    is_eviction,
    is_kill,
    is_live,
    is_resize,
    limits,
    of_workload,
    pair,
    requests,
    running,
)
from tests.harness import name_of

_LOG_LINES = 30


def story_of(role, pod_changes, vpa_changes, diary, began):
    """What happened to one workload's pods and its VPA, with each revision and the seconds since `began`."""
    name = role.name
    own = [change for change in vpa_changes if change.new and name_of(change.new) == role.vpa_name]
    lines = [(change, line) for change in own for line in _vpa_lines(change, diary.targets[name])]
    lines += [(change, line) for change in of_workload(pod_changes, name) for line in _pod_lines(change)]
    lines.sort(key=lambda each: each[0].revision)
    told = [f"{change.revision:6} {change.at - began:5.1f} s  {line}" for change, line in lines]
    return "\n".join([*told, *(f"status: {_json(change.new.get('status'))}" for change in own[-1:])])


def interruptions(diary, began):
    spans = [(f"pause of {pause.workload or 'all'}", pause.span) for pause in diary.pauses]
    spans += [("API server down", outage) for outage in diary.outages]
    spans += [("webhook down", outage) for outage in diary.webhook_outages]
    return "\n".join(f"{what} from {span.start - began:.1f} to {span.end - began:.1f} s" for what, span in spans)


def excerpt(log):
    """Its end, and any traceback before that."""
    lines = log.splitlines()
    return "\n".join([line for line in lines[:-_LOG_LINES] if "Traceback" in line] + lines[-_LOG_LINES:])


def _vpa_lines(change, targets):
    yield from (f"TARGET {target}" for revision, target in targets if revision == change.revision)
    if not change.old:
        yield "VPA created"
    old, new = state_in(change.old) if change.old else {}, state_in(change.new)
    if changed := {key: new.get(key) for key in old | new if old.get(key) != new.get(key) and key != "history"}:
        yield f"    state: {_json(changed)}"


def _pod_lines(change):
    old, pod = change.old, change.new
    if not pod:
        return
    name, size = name_of(pod), f"{requests(pod)}, memory limit {limits(pod)[MEMORY]:g}"
    if not old:
        yield f"created {name}: {size} {sorted(pod['metadata'].get('annotations', ()))}"
    elif is_live(old) and not is_live(pod):
        yield f"{'evicted' if is_eviction(change) else 'deleted'} {name}"
    elif is_resize(change):
        yield f"resized {name}: {size}"
    elif is_kill(change):
        yield f"KILLED {name} at {pair(running(pod)['limits'])[MEMORY]:g}Mi"
    elif is_crash(change):
        yield f"CRASHED {name}"
    elif running(old) and running(old) != running(pod):
        yield f"applied {name}"
    if _record(pod) != (old and _record(old)):
        yield f"    record of {name}: {_record(pod)}"


def _record(pod):
    return pod["metadata"].get("annotations", {}).get(keys.LAST_CHANGE)


def _json(value):
    return orjson.dumps(value).decode()
