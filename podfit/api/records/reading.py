"""Reads a record of any released version."""

import re
from functools import lru_cache

from pydantic import ValidationError

from podfit.api import annotations as keys
from podfit.api.base import describe_invalid
from podfit.api.pod import Pod
from podfit.api.records.base import VERSION, version_of
from podfit.api.records.last_change import LastChange
from podfit.api.records.state import VpaState
from podfit.api.records.version1 import LastChangeV1, VpaStateV1

_DATE = re.compile(r'(?<=^\{"v":2,)"at":[0-9]+')


@lru_cache(maxsize=256)
def read_state(text: str) -> VpaState:
    try:
        version = version_of(text)
        if version > VERSION:
            raise ValueError(f"{_newer(version)}, or discard it with `podfit sync --force`")
        return VpaStateV1.model_validate_json(text).migrated() if version == 1 else VpaState.model_validate_json(text)
    except ValidationError as error:
        cause = describe_invalid(error)
        raise ValueError(f"this podfit cannot read it ({cause}); discard it with `podfit sync --force`") from error


def last_change_of(pod: Pod) -> LastChange | None:
    """None too for one that is garbled, which the pod's next change replaces."""
    found = _last_change(pod.annotations.get(keys.LAST_CHANGE, ""))
    return found if isinstance(found, LastChange) else None


def carries_floors(pod: Pod) -> bool:
    """Without parsing its record, as a cache asks this of every pod."""
    return '"floors":' in pod.annotations.get(keys.LAST_CHANGE, "")


def undated(text: str) -> str:
    """The same for pods' records that differ only in when the change was made."""
    return _DATE.sub("", text, count=1)


def newer_record_on(pod: Pod) -> str:
    """What to tell the operator, if a newer podfit wrote the pod's record."""
    found = _last_change(pod.annotations.get(keys.LAST_CHANGE, ""))
    if not isinstance(found, int):
        return ""
    return f"annotation {keys.LAST_CHANGE} of pod {pod.name}: {_newer(found)}, or remove the annotation"


@lru_cache(maxsize=4096)
def _last_change(text: str) -> LastChange | int | None:
    """The record, or its version if that is too new."""
    try:
        version = version_of(text)
        if version == 1:
            return LastChangeV1.model_validate_json(text).migrated()
        return version if version > VERSION else LastChange.model_validate_json(text)
    except ValidationError:
        return None


def _newer(version: int) -> str:
    return f"a newer podfit wrote it (version {version}, and this one reads up to {VERSION}); upgrade podfit"
