"""The heap that a container's runtime is told to take. Of its command, arguments and variables only this is kept."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from podfit.api.base import Json


class Runtime(StrEnum):
    JVM = "JVM"
    GO = "Go"
    NODE = "Node.js"


class Heap(NamedTuple):
    runtime: Runtime
    amount: int | None = None
    """In bytes. None if it follows the limit, or is set from something that podfit does not read."""
    from_limit: bool = False
    """The runtime sizes it from the memory limit, once, as it starts."""


_GO_LIMIT = "GOMEMLIMIT"
# JAVA_TOOL_OPTIONS, NODE_OPTIONS, KAFKA_HEAP_OPTS, JVM_ARGS and the like.
_OPTIONS = ("OPTS", "OPTIONS", "ARGS", "FLAGS")
_VALUE = r"([0-9]{1,19}|\$[({]?\w+)[)}]?([A-Za-z]{0,3})"
_SETTINGS = {
    Runtime.JVM: re.compile(rf"(?:-Xmx|-XX:MaxHeapSize=){_VALUE}"),
    Runtime.GO: re.compile(rf"{_GO_LIMIT}=[\"']?{_VALUE}"),
    Runtime.NODE: re.compile(rf"--max[-_]old[-_]space[-_]size[= ]{_VALUE}"),
}
_SHARE_OF_LIMIT = {
    Runtime.JVM: re.compile(r"-XX:MaxRAM(?:Percentage|Fraction)=|(?:^|[\s/])java(?:\s|$)"),
    Runtime.NODE: re.compile(r"--max-old-space-size-percentage"),
}
_ANY = re.compile(r"-Xmx|-XX:Max|GOMEMLIMIT|--max[-_]old|java")
_AMOUNT = re.compile(r"([0-9]{1,19})(?:([kmgt])(?:ib)?|b)?", re.IGNORECASE)


def read_heap(container: Json) -> Heap | None:
    """Of several settings the largest counts, because a start script decides which of them wins."""
    # Of two variables with one name the later counts.
    variables = {each["name"]: each for each in container.get("env") or ()}
    words = [*(container.get("command") or ()), *(container.get("args") or ())]
    words += (each.get("value") or "" for name, each in variables.items() if name.endswith(_OPTIONS))
    if _GO_LIMIT in variables:
        words.append(f"{_GO_LIMIT}=$({_GO_LIMIT})")
    if not words or not _ANY.search(text := " ".join(map(str, words))):
        return None
    if found := list(_settings(text, variables)):
        return max(found, key=lambda each: (each.amount is None, not each.from_limit, each.amount or 0))
    return next((Heap(name, from_limit=True) for name, share in _SHARE_OF_LIMIT.items() if share.search(text)), None)


def _settings(text: str, variables: dict[str, Json]) -> Iterator[Heap]:
    for runtime, setting in _SETTINGS.items():
        for value, unit in setting.findall(text):
            if value.startswith("$"):
                variable = variables.get(value.lstrip("$({"))
                if variable is None or variable.get("valueFrom"):
                    field = ((variable or {}).get("valueFrom") or {}).get("resourceFieldRef") or {}
                    yield Heap(runtime, from_limit=field.get("resource") in ("limits.memory", "requests.memory"))
                    continue
                value = str(variable.get("value") or "").strip()
            if amount := _AMOUNT.fullmatch(value + unit):
                power = "_kmgt".index(amount[2].lower()) if amount[2] else 2 if runtime is Runtime.NODE else 0
                yield from [Heap(runtime, int(amount[1]) * 1024**power)] if int(amount[1]) else ()
            elif "$" in value:
                yield Heap(runtime)
