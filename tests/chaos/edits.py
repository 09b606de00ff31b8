"""Checks that what a person did stood, and tells their writes from podfit's."""

from tests.chaos import cast
from tests.chaos.reading import (
    describe,
    has_raised_template,
    is_eviction,
    is_resize,
    limits,
    requests,
    uid,
)
from tests.harness import name_of, size


def raises_of(role, pod, diary):
    """The sizes that a person chose for this pod or its workload."""
    return list(filter(None, (diary.raised_pods.get(name_of(pod)), diary.raised_templates.get(role.name))))


def resizes_by_podfit(changes, diary):
    by_hand = raises_by_hand(changes, diary).values()
    return [change for change in changes if is_resize(change) and change.revision not in by_hand]


def sizings_by_podfit(role, changes, diary):
    """Its resizes, and the new pods that its webhook changed, or was asked about and left at the template's size."""
    born = (change for change in changes if not change.old)
    sized = (each for each in born if _was_changed(role, each, diary) or _was_asked(role, each, diary))
    return sorted([*resizes_by_podfit(changes, diary), *sized], key=lambda change: change.revision)


def _was_changed(role, creation, diary):
    template = diary.raised_templates[role.name] if has_raised_template(creation.new) else cast.FIRST_TARGET
    return size(creation.new) != cast.resources(template)


def _was_asked(role, creation, diary):
    """Only for a workload with a need can the template's size be a wrong answer."""
    return role.has_need and not (diary.webhook_was_down(creation) or diary.was_paused(creation))


def changes_after_leaving(role, changes, diary):
    """A pod that is back at its template's size stays there."""
    returned = set()
    for change in (each for each in changes if each.revision > diary.left.get(role.name, each.revision)):
        if is_resize(change) and uid(change.new) in returned:
            yield f"{describe(change)} was taken from its template's size again"
        if is_resize(change) and size(change.new) == cast.resources(cast.FIRST_TARGET):
            returned.add(uid(change.new))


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
    # A person who asks for the template's size gets it in a pause too.
    left_at = diary.left.get(role.name, float("inf"))
    acts = [each for each in acts if each.revision < left_at or requests(each.new) != cast.FIRST_TARGET]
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
