"""HTTP failures as a small family. Whether trying again can help is a matter of type."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from podfit.api.base import Json
from podfit.errors import PodfitError

T = TypeVar("T")
_ATTEMPTS = 8


class KubeError(PodfitError):
    def __init__(self, message: str, *, code: int = 0, details: Json | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.details = details or {}

    def has_cause(self, reason: str) -> bool:
        return any(cause.get("reason") == reason for cause in self.details.get("causes") or ())


class TransientError(KubeError):
    """The same request may succeed later: no connection, a timeout, 401, 429 or 5xx."""

    @property
    def retry_after(self) -> float | None:
        seconds = self.details.get("retryAfterSeconds")
        return float(seconds) if seconds else None


class AccessError(TransientError):
    """The kubeconfig, the credentials or the certificates are wrong. Transient, since those can be renewed."""

    def __init__(self, problem: str, fix: str, *, code: int = 0) -> None:
        super().__init__(f"{problem}; {fix}", code=code)
        self.problem, self.fix = problem, fix


class PluginFailed(AccessError):
    """An exec plugin ran and gave no credential, perhaps only because its own service is away."""


class Conflict(KubeError):
    """The object has changed since it was read, or exists already."""


class AlreadyExists(Conflict):
    """The name is taken. A create can also lose a race for a ResourceQuota's count, which is a plain conflict."""


class Expired(KubeError):
    """The resource version or continue token is too old."""


class NotFound(KubeError):
    """The named object does not exist."""


class NotServed(KubeError):
    """The server has no such resource or subresource: a 404 that names no object."""


class Refused(KubeError):
    """The server understood the request and will keep refusing it."""


class Forbidden(Refused):
    """RBAC or an admission plugin said no."""

    @property
    def lacks_permission(self) -> bool:
        return " cannot " in str(self) and " resource " in str(self) and 'User "' in str(self)

    @property
    def exceeds_quota(self) -> bool:
        return "exceeded quota: " in str(self)


def from_status(code: int, status: Json) -> KubeError:
    details = status.get("details") or {}
    message = " ".join(str(status.get("message") or f"HTTP {code}").split())
    if code == 401:
        problem = "the API server rejected the credentials (401 Unauthorized)"
        return AccessError(problem, "sign in again, or renew the token or the certificate", code=code)
    family: type[KubeError]
    if code in (408, 429) or code >= 500:
        family = TransientError
    elif code == 404:
        family = NotFound if details.get("name") else NotServed
    elif status.get("reason") == "AlreadyExists":
        family = AlreadyExists
    else:
        family = {403: Forbidden, 409: Conflict, 410: Expired}.get(code, Refused)
    return family(message, code=code, details=details)


async def retry_on_conflict(write: Callable[[], Awaitable[T]]) -> T:
    for attempt in range(_ATTEMPTS - 1):
        try:
            return await write()
        except Conflict:
            await asyncio.sleep(random.uniform(0, 0.01 * 2**attempt))
    return await write()
