"""Which requests the fault proxy spoils, and how."""

import asyncio
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TypedDict, Unpack

import orjson

from podfit.api.base import Json

_RESOURCE = re.compile(r"/(?:api|apis/([^/]+))/[^/]+(?:/namespaces/[^/]+(?=/))?/([^/]+)(?:/([^/]+)(/.+)?)?")
_VERBS = {"POST": "create", "PUT": "update"}


@dataclass(eq=False)
class Request:
    method: str
    path: str
    query: dict[str, str]
    body: bytes = field(repr=False)
    code: int | None = None
    """The status of the answer, once there is one, even if the reply was then lost."""

    @property
    def is_watch(self) -> bool:
        return self.query.get("watch") in ("true", "1")

    def has_path(self, pattern: str) -> bool:
        return re.search(pattern, self.path) is not None

    def json(self) -> Json:
        body: Json = orjson.loads(self.body)
        return body


@dataclass(frozen=True)
class Failure:
    code: int
    message: str
    retry_after: int | None

    def status(self, request: Request) -> Json:
        phrase = HTTPStatus(self.code).phrase
        message = self.message or (_denial(request) if self.code == 403 else f"injected: {phrase}")
        failure = {"status": "Failure", "code": self.code, "reason": phrase.replace(" ", "")}
        return {"apiVersion": "v1", "kind": "Status", "message": message, **failure}


@dataclass(frozen=True)
class Delay:
    seconds: float


class LostReply:
    pass


class Gate:
    pass


class Stall:
    pass


class Match(TypedDict, total=False):
    method: str
    path: str
    """A regular expression, searched for in the path."""
    when: Callable[[Request], bool]
    skip: int
    """Lets this many matching requests through first."""
    times: int
    probability: float
    seed: int


class Rule:
    def __init__(self, fault: Failure | Delay | LostReply | Gate | Stall, **match: Unpack[Match]) -> None:
        if unknown := match.keys() - Match.__annotations__.keys():
            raise TypeError(f"a rule cannot match on {', '.join(unknown)}")
        self.fault = fault
        self.hits: list[Request] = []
        self.released = asyncio.Event()
        self._match = match
        self._to_skip = match.get("skip", 0)
        self._random = random.Random(match.get("seed", 0))
        self._was_hit = asyncio.Event()

    def claims(self, request: Request) -> bool:
        if self.released.is_set() or len(self.hits) == self._match.get("times") or not self._fits(request):
            return False
        self._to_skip -= 1
        if self._to_skip >= 0 or self._random.random() >= self._match.get("probability", 1):
            return False
        self.hits.append(request)
        self._was_hit.set()
        return True

    async def reached(self, count: int = 1, timeout: float = 60) -> None:
        """Returns once the rule has caught this many requests."""
        async with asyncio.timeout(timeout):
            while len(self.hits) < count:
                self._was_hit.clear()
                await self._was_hit.wait()

    def release(self) -> None:
        """Ends the rule, and lets through whatever it holds."""
        self.released.set()

    def _fits(self, request: Request) -> bool:
        return (
            self._match.get("method", request.method) == request.method
            and request.has_path(self._match.get("path", ""))
            and (request.is_watch or not isinstance(self.fault, Stall))
            and self._match.get("when", lambda _: True)(request)
        )


def _denial(request: Request) -> str:
    """Worded as RBAC words it, which is how clients tell a missing permission from other refusals."""
    verb = _VERBS.get(request.method, request.method.lower())
    if not (parts := _RESOURCE.fullmatch(request.path)):
        return f'forbidden: User "podfit" cannot {verb} path "{request.path}"'
    group, plural, name, subresource = parts.groups("")
    if verb == "get" and not name:
        verb = "watch" if request.is_watch else "list"
    context = f'{plural} "{name}"' if name else plural
    return (
        f'{context} is forbidden: User "podfit" cannot {verb} resource "{plural}{subresource}" in API group "{group}"'
    )
