"""The API server's own record of writes, and of podfit's reads, so that a test can prove that none happened."""

from dataclasses import dataclass
from pathlib import Path

import orjson

from podfit.api.base import Json

_READS = ("get", "list")
_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["system:apiserver"]},
        # These are questions, though they are sent as creates.
        {
            "level": "None",
            "resources": [{"group": "authorization.k8s.io"}, {"group": "authentication.k8s.io"}],
        },
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
        {"level": "Metadata", "verbs": _READS, "users": ["podfit"]},
    ],
}


@dataclass(frozen=True, slots=True)
class Request:
    user: str
    verb: str
    resource: str
    subresource: str
    namespace: str
    name: str
    code: int


class AuditLog:
    def __init__(self, directory: Path) -> None:
        self._file = directory / "audit.jsonl"
        self._file.touch()
        self._offset = 0
        self._requests: list[Request] = []
        policy = directory / "audit-policy.json"
        policy.write_bytes(orjson.dumps(_POLICY))
        self.flags = (
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self._file}",
            "--audit-log-maxsize=0",
        )

    def mark(self) -> int:
        """The present position, for `writes(since=...)`."""
        self._catch_up()
        return len(self._requests)

    def writes(self, *, since: int = 0, **fields: str | int) -> list[Request]:
        """The writes, refused ones included, whose fields have the given values."""
        return [each for each in self._matching(since, fields) if each.verb not in _READS]

    def reads(self, *, since: int = 0, **fields: str | int) -> list[Request]:
        """Gets and lists of objects. Watches and discovery are left out."""
        return [each for each in self._matching(since, fields) if each.verb in _READS and each.resource]

    def _matching(self, since: int, fields: dict[str, str | int]) -> list[Request]:
        self._catch_up()
        return [each for each in self._requests[since:] if all(getattr(each, k) == v for k, v in fields.items())]

    def _catch_up(self) -> None:
        with self._file.open("rb") as file:
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole_lines) + len(newline)
        self._requests += (_request(orjson.loads(line)) for line in whole_lines.splitlines())


def _request(event: Json) -> Request:
    target = event.get("objectRef", {})
    return Request(
        user=event["user"].get("username", ""),
        verb=event["verb"],
        resource=target.get("resource", ""),
        subresource=target.get("subresource", ""),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        code=event.get("responseStatus", {}).get("code", 0),
    )
