"""Which pods of a batch are called for, once one has failed."""

from types import SimpleNamespace

import pytest

from activities.vpa.filter_by_policy import first_that_fit
from activities.vpa.payloads import Batch, VpaHandle
from activities.vpa.pod_writes import Failure, Reach, after_waiting
from activities.vpa.resize_pods import BatchRun
from podfit.api.size import Size
from podfit.api.vpa import Flavor
from podfit.rules.model.plan import Action, ContainerChange, Step
from podfit.rules.model.reasons import Reason

VPA = VpaHandle(flavor=Flavor.STANDARD, namespace="shop", name="web", uid="1", version="1")


def step(pod, cpu=150, reason=Reason.RESIZE, **fields):
    return Step(Action.RESIZE, pod, pod, "1", reason, containers=(ContainerChange("app", Size(cpu)),), **fields)


async def result_of(steps, carry_out, retries=0):
    run = BatchRun(
        Batch(vpa=VPA, intent="", planned_at=0, steps=steps, retries=retries),
        SimpleNamespace(carry_out=carry_out),
        SimpleNamespace(finds_it_outdated=bool, outdated=False),
        SimpleNamespace(advanced=bool, is_given_up=bool),
    )
    await run.take_all(steps)
    return run.result()


async def called_for(steps, failure, retries=0):
    calls = []

    async def carry_out(each):
        calls.append(each.pod)
        return failure

    assert (await result_of(steps, carry_out, retries)).failures[failure.reason].pods == len(steps)
    return "".join(calls)


@pytest.mark.parametrize(("reach", "calls"), [(Reach.NONE, "abcd"), (Reach.LIKE, "ac"), (Reach.ALL, "a")])
async def test_a_pod_that_would_get_the_same_answer_is_not_called_for(reach, calls):
    steps = [step("a"), step("b"), step("c", cpu=50), step("d")]
    assert await called_for(steps, Failure(Reason.FORBIDDEN, reach=reach)) == calls


async def test_each_retry_probes_with_another_pod():
    steps, hung = list(map(step, "abc")), Failure(Reason.SERVER_ERROR, reach=Reach.LIKE)
    assert [await called_for(steps, hung, retries) for retries in range(4)] == list("abca")


@pytest.mark.parametrize(
    ("reasons", "waited", "least", "most"),
    [
        ([Reason.RESIZE], 0.1, 0, 0),
        ([Reason.RESIZE], 2, 8, 16),
        ([Reason.RESIZE], 30, 40, 80),
        ([Reason.RESTORE], 30, 0, 0),
        ([Reason.RESIZE, Reason.RAISE], 30, 0, 0),
    ],
)
async def test_what_hung_is_left_alone_for_a_while_unless_it_is_a_rescue(reasons, waited, least, most):
    async def carry_out(each):
        return after_waiting(Failure(Reason.SERVER_ERROR), each, waited)

    steps = [step(str(reason), reason=reason) for reason in reasons]
    assert least <= (await result_of(steps, carry_out)).retry_after <= most


@pytest.mark.parametrize(("room", "count"), [(1, 1), (2700, 2), (10_000, 3)])
def test_a_pass_takes_the_steps_that_a_payload_holds_and_at_least_one(room, count):
    steps = [step(name, annotations={"record": "x" * 1000, "gone": None}) for name in "abc"]
    assert first_that_fit(steps, room) == steps[:count]
