"""The fault proxy, seen through podfit's own client."""

import asyncio
from contextlib import aclosing

import pytest

from podfit.api.kinds import POD
from podfit.kube.client import KubeClient
from podfit.kube.errors import Conflict, Forbidden, TransientError
from tests.harness import eventually, name_of, objects
from tests.harness.proxy_rules import Gate, Request, Rule


@pytest.fixture
async def kube(proxy):
    async with await KubeClient.connect(str(proxy.kubeconfig)) as kube:
        yield kube


@pytest.mark.parametrize(
    ("code", "family"), [(403, Forbidden), (409, Conflict), (429, TransientError), (503, TransientError)]
)
async def test_a_failure_replaces_only_the_chosen_requests(ns, proxy, kube, code, family):
    proxy.fail(code, retry_after=3, method="POST", path="/pods$", skip=1, times=1)
    await kube.create(POD, ns.name, objects.pod("first"))
    with pytest.raises(family) as failure:
        await kube.create(POD, ns.name, objects.pod("second"))
    await kube.create(POD, ns.name, objects.pod("third"))
    assert failure.value.details["retryAfterSeconds"] == 3
    assert code != 403 or failure.value.lacks_permission
    assert [name_of(pod) for pod in await kube.list_all(POD, ns.name)] == ["first", "third"]
    assert [request.code for request in proxy.seen("POST")] == [201, code, 201]


async def test_a_write_whose_reply_is_lost_still_happens(ns, proxy, kube):
    proxy.lose_reply(when=lambda request: request.json()["metadata"]["name"] == "lost")
    with pytest.raises(TransientError):
        await kube.create(POD, ns.name, objects.pod("lost"))
    assert await ns.find(POD, "lost")
    await eventually(lambda: ns.writes(verb="create", code=201))


async def test_a_gate_holds_a_request_until_released(ns, proxy, kube):
    gate, delay = proxy.gate(method="POST"), proxy.delay(0.01)
    creation = asyncio.create_task(kube.create(POD, ns.name, objects.pod("held")))
    await gate.reached()
    assert not await ns.find(POD, "held")
    gate.release()
    assert name_of(await creation) == "held"
    assert delay.hits == gate.hits


async def test_watches_flow_until_they_are_cut(ns, proxy, kube):
    ns.inject(ignored=True)
    await ns.pod(wait=False)
    async with aclosing(kube.watch(POD, ns.name, {}, silence=60)) as watch:
        assert name_of((await anext(watch))["object"]) == "solo"
        assert (proxy.cut_watches("/nodes"), proxy.cut_watches("/pods")) == (0, 1)
        with pytest.raises(TransientError):
            await anext(watch)


async def test_a_stalled_watch_stays_open_and_says_nothing(ns, proxy, kube):
    ns.inject(ignored=True)
    await ns.pod(wait=False)
    proxy.stall_new_watches(times=1)
    with pytest.raises(TransientError, match="Timeout"):
        await anext(kube.watch(POD, ns.name, {}, silence=0.5))

    async with aclosing(kube.watch(POD, ns.name, {}, silence=60)) as watch:
        await anext(watch)
        assert proxy.stall_watches()
        await ns.pod("unseen", wait=False)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(watch), 0.5)


def test_a_seed_repeats_its_choices():
    def choices(seed):
        rule = Rule(Gate(), probability=0.5, seed=seed)
        return [rule.claims(Request("GET", "/", {}, b"")) for _ in range(40)]

    assert choices(1) == choices(1) != choices(2)
