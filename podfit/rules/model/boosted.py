"""The rules see a pod with a start-up boost as it will be without it, so that none takes the boost for its size."""

from podfit.api.pod import Container, Pod
from podfit.api.records.reading import last_change_of


def without_boost(pod: Pod) -> Pod:
    """It stays marked as boosted. CPU that a person has resized since is theirs."""
    if not pod.boosted:
        return pod
    record = last_change_of(pod)

    def steady(each: Container) -> Container:
        if each.boost is None or (each.name, "cpu") in pod.resizers.edited:
            return each
        given = None if record is None or each.boost.by_operator else record.to.get(each.name)
        cpu = given or each.boost.original
        return each._replace(spec=each.spec.taking("cpu", cpu), actual=each.actual and each.actual.taking("cpu", cpu))

    return pod._replace(containers=tuple(map(steady, pod.containers)))
