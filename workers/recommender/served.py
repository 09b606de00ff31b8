"""The VPAs that ask for this recommender."""

import asyncio
from functools import partial

from podfit.api import kinds
from podfit.api.advised import AdvisedVpa, asks_for, summarize_advised
from podfit.api.base import Json
from podfit.api.vpa import Flavor
from podfit.cache.store import Name
from podfit.kube.informers import Informers

Key = tuple[Flavor, str, str]


class ServedVpas:
    def __init__(self, informers: Informers, flavors: list[Flavor], recommender: str) -> None:
        self._recommender = recommender
        self.vpas: dict[Key, AdvisedVpa] = {}
        self.any = asyncio.Event()
        for flavor in flavors:
            informers.tap(flavor.kind, partial(self.put, flavor))
        if Flavor.KATALYST in flavors:
            informers.watch(kinds.RECOMMENDATION)

    def put(self, flavor: Flavor, name: Name, raw: Json | None) -> None:
        key = (flavor, *name)
        if raw and asks_for(flavor, raw, self._recommender) and not raw["metadata"].get("deletionTimestamp"):
            self.vpas[key] = summarize_advised(flavor, raw)
            self.any.set()
        else:
            self.vpas.pop(key, None)
