from types import SimpleNamespace

import pytest

from podfit.api.kinds import POD
from podfit.kube.client import KubeClient
from podfit.kube.errors import Expired


def pages_from(*answers):
    """Also returns the tokens of the requests, as they are made."""
    asked = []

    async def request(*_, query):
        asked.append(query.get("continue"))
        answer = answers[len(asked) - 1]
        if isinstance(answer, Exception):
            raise answer
        return {"metadata": {"continue": answer}}

    return KubeClient.pages(SimpleNamespace(request=request), POD), asked


async def test_each_page_is_asked_for_with_the_token_of_the_one_before():
    pages, asked = pages_from("a", "b", "")

    assert [len(asked) async for _ in pages] == [1, 2, 3]
    assert asked == [None, "a", "b"]


async def test_a_failure_comes_in_the_place_of_its_page():
    pages, _ = pages_from("a", Expired("old"))

    assert await anext(pages) == {"metadata": {"continue": "a"}}
    with pytest.raises(Expired):
        await anext(pages)
