"""A few seeds of what `make promises` runs by the thousand."""

import pytest

from tests.promises.life import FIRST_SEED, STEPS, live, shorten

# Lives with a turn that only one in thousands takes.
RARE = {
    49: "a person's raise ends during an undo",
    89: "a raise is still pending as the next change begins, which crash-loops",
    167: "an injected container of a Katalyst VPA is killed",
    460: "a floor keeps a pod that a person raised off its target, with max-step",
    486: "a person raises a killed pod, with the annotation method",
    837: "a second cut comes while the first has made the pods unready",
    895: "a person's raise is applied late, in mode Initial",
    925: "a restore is applied late, to a pod that is down",
    932: "a pod that a person raised above maxAllowed is killed",
    943: "a cut is due for pods that are recovering from a kill",
    1210: "a pod with a target of its own fails its stage",
    1429: "a pod restarts by chance after a person has raised it",
    1696: "a staged change begins while pods run under a floor",
    1985: "an injected container is killed, in mode Recreate",
    2203: "a Deferred restart stands in the way of its pod's eviction",
    2410: "podfit's own restarts come shortly before a harmful cut",
    2481: "a pod restarts by chance while its resize is pending",
    2882: "a pod is resized in the second in which a watch begins",
    2965: "max-step leads away from a raise",
    3146: "nudges add up to a cut",
    3382: "a CPU cut harms pods whose memory is at a floor",
    3709: "a killed pod needs memory, and its CPU an eviction",
    3770: "a pod is cut as it starts",
    5083: "a replica leaks for longer than the floor that all share",
    5239: "a release comes as the target returns to the template's, in mode Recreate",
    5282: "a leaking pod is the only one to try a change, which is undone",
    5298: "a leaking pod is killed with its last raise still pending",
    5334: "a pod is created while an undo holds a size under the known peak",
    5403: "a restore meets an injected container, and a limit that a kill raised long ago",
    5428: "an undo follows a restore, after a person's raise has ended",
    5517: "a person raises the memory of a pod whose CPU limit a known peak has widened",
    5660: "a throttling cut is taken back while growth that takes a restart is due",
    5747: "a new image is cut as it starts, and then cannot start",
    5152: "a pod that a person had raised is killed at the size that all have",
    5534: "a leak is raised again and again, with the annotation method",
    5597: "pods are killed during a pause, while their raise is pending",
    5629: "pods with different CPU limits are throttled in one reading",
    5657: "a target drifts on by less than what starts its rollout again",
    5787: "a pod is created after a kill has raised only the limit",
    6040: "a restore meets a template that was raised with no rollout",
    7044: "one pod's older floor comes to be shared, and meets one that lasts longer",
    7098: "the label comes off two dozen pods that restart one at a time",
    7178: "a pod fails to start once, after a loop of kills at another size",
    7218: "a floor at the bound on growth is set anew for a loop's last kill, in mode Recreate",
    7240: "a leaking pod is killed during a pause, while a raise of its own is pending",
    7275: "an undo meets like pods, of which only some were given the growth",
    8012: "a new pod is raised after a kill, while no state can be stored",
    8016: "a CPU limit is cut by less than the tolerance, in mode Recreate",
    8042: "a template is raised twice, the second time with no rollout",
    8058: "pods are evicted for a small cut of their CPU limit",
    9026: "a template is raised long after a stray restart of a new image",
    9099: "a restore meets two pods, of which one has leaked",
    9160: "two dozen new pods turn unready one after another",
    9167: "a replica is killed at the size that all had, while the others try a cut",
    9452: "a pod is unwell just before a cut, which then keeps it in a crash loop",
    9508: "a cut is due for a pod that is not yet ready, and makes it crash",
    10034: "a step of max-step lowers the request, and the kubelet refuses its limit",
    10098: "two containers are throttled in the same readings",
}
# Those that have shown their turn after so many steps.
SHORT = {5239: 5, 5334: 20, 5403: 16, 5428: 17, 5660: 4, 5747: 9}
SHORT |= {5152: 10, 5534: 8, 5787: 14, 6040: 11, 9167: 8}
SLOW = {7098, 7178, 7275, 9160}
SEEDS = [*range(FIRST_SEED, FIRST_SEED + 3), *RARE]


@pytest.mark.parametrize("seed", [pytest.param(each, marks=[pytest.mark.long] * (each in SLOW)) for each in SEEDS])
def test_the_promises_hold(seed):
    outcome = live(seed, range(SHORT.get(seed, STEPS)))

    assert not outcome.check, shorten(outcome).report()


def test_a_seed_tells_the_same_story_each_time():
    first, second = ([(at, str(line)) for at, line in live(5010).story] for _ in range(2))

    assert first == second
    assert any(line.startswith("podfit resizes") for _, line in first)
