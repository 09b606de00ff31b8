"""A paged list reads one page ahead."""

import asyncio
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from podfit.api.kinds import POD
from podfit.kube.client import KubeClient
from podfit.kube.errors import Expired


def pages_from(*answers):
    """Also returns the tokens of the requests, as they are made."""
    asked = []

    async def request(*_, query):
        asked.append(query["continue"])
        answer = answers[len(asked) - 1]
        if isinstance(answer, Exception):
            raise answer
        return await asyncio.Future() if answer is None else {"metadata": {"continue": answer}}

    return KubeClient.pages(SimpleNamespace(request=request), POD), asked


async def test_the_next_page_is_asked_for_before_one_is_handed_over():
    pages, asked = pages_from("a", "b", "")

    assert [len(asked) async for _ in pages] == [2, 3, 3]
    assert asked == [None, "a", "b"]


async def test_a_failure_comes_in_the_place_of_its_page():
    pages, _ = pages_from("a", Expired("old"))

    assert await anext(pages) == {"metadata": {"continue": "a"}}
    with pytest.raises(Expired):
        await anext(pages)


async def test_a_caller_that_stops_early_leaves_no_request_behind():
    (pages, _), before = pages_from("a", None), asyncio.all_tasks()
    async with aclosing(pages):
        await anext(pages)
    await asyncio.sleep(0)

    assert asyncio.all_tasks() <= before
