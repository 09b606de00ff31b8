"""Checks that what a person did stood, and tells their writes from podfit's."""

from tests.chaos import cast
from tests.chaos.reading import (
    describe,
    has_raised_template,
    is_eviction,
    is_resize,
    is_sized_creation,
    limits,
    requests,
    uid,
)
from tests.harness import name_of


def raises_of(role, pod, diary):
    """The sizes that a person chose for this pod or its workload."""
    return list(filter(None, (diary.raised_pods.get(name_of(pod)), diary.raised_templates.get(role.name))))


def sizings_by_podfit(role, changes, diary):
    """Its resizes, and the new pods that its webhook sized."""
    by_hand = raises_by_hand(changes, diary).values()
    for change in changes:
        if change.new and change.revision not in by_hand:
            template = diary.raised_templates[role.name] if has_raised_template(change.new) else cast.FIRST_TARGET
            if is_resize(change) or is_sized_creation(change, template):
                yield change


def undone_raises(role, changes, diary):
    by_hand = raises_by_hand(changes, diary)
    for change in changes:
        if not (pod := change.new):
            continue
        if has_raised_template(pod):
            least = diary.raised_templates[role.name]
        elif change.revision > by_hand.get(uid(pod), change.revision):
            least = diary.raised_pods[name_of(pod)]
        else:
            continue
        values = zip(requests(pod), limits(pod), least, strict=True)
        is_less = any(request < raised or limit < 2 * raised for request, limit, raised in values)
        if is_less and (not change.old or is_resize(change)):
            yield f"{describe(change)} has less than the {least} that a person gave it"


def changes_while_paused(role, changes, diary):
    acts = [*sizings_by_podfit(role, changes, diary), *filter(is_eviction, changes)]
    for start, end in (pause.span for pause in diary.pauses if pause.workload in (None, role.name)):
        for change in acts:
            if start < change.at < end and not diary.came_before_news(change, start):
                yield f"{describe(change)} was changed {change.at - start:.1f} s into a pause"


def raises_by_hand(changes, diary):
    """By pod, the revision of the first resize to the size that a person chose. No target is the same."""
    revisions = {}
    for change in filter(is_resize, changes):
        if requests(change.new) == diary.raised_pods.get(name_of(change.new)):
            revisions.setdefault(uid(change.new), change.revision)
    return revisions
