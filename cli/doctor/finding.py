"""What a check found."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    """Optional in this set-up, or not visible to the caller."""
    FAIL = "fail"


class Finding(NamedTuple):
    level: Level
    message: str
    fix: str = ""


def ok(message: str) -> Finding:
    return Finding(Level.OK, message)


def problem(message: str, fix: str, *, fatal: bool = True) -> Finding:
    return Finding(Level.FAIL if fatal else Level.WARN, message, fix)


def unseen(what: str) -> Finding:
    return Finding(Level.WARN, f"not checked: you may not read {what}", "run this as someone who may")
