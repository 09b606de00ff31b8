"""Label selectors, from either of their two spellings."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"
_TERM = re.compile(
    rf"\s*(?:(?P<negated>!)\s*(?P<absent>{_KEY})|(?P<key>{_KEY})"
    rf"(?:\s*(?P<sign>==|=|!=|<|>)\s*(?P<value>{_NAME})?|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)"
    r"\s*(?:,(?!\s*$)|$)"
)
_SIGNS = {"=": "In", "==": "In", "!=": "NotIn", "<": "Lt", ">": "Gt", "in": "In", "notin": "NotIn"}


class SelectorError(ValueError):
    pass


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or not (value.isascii() and value.isdigit()):
            return False
        return int(value) > int(self.values[0]) if self.operator == "Gt" else int(value) < int(self.values[0])

    def __str__(self) -> str:
        if not self.values:
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1:
            return self.key + {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[self.operator] + self.values[0]
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


def selects(selector: str, labels: Mapping[str, str]) -> bool:
    return all(requirement.matches(labels) for requirement in parse_selector(selector))


@lru_cache(maxsize=16384)
def parse_selector(text: str) -> tuple[Requirement, ...]:
    requirements, position = [], 0
    text = text.strip()
    while position < len(text):
        term = _TERM.match(text, position)
        if not term:
            raise SelectorError(f"{text[:80]!r} is not a label selector such as app=web,tier in (a,b)")
        position = term.end()
        if term["negated"]:
            requirements.append(Requirement(term["absent"], "DoesNotExist"))
        elif operator := term["word"] or term["sign"]:
            values = [value.strip() for value in (term["values"] or term["value"] or "").split(",")]
            requirements.append(_checked(term["key"], _SIGNS[operator], values))
        else:
            requirements.append(Requirement(term["key"], "Exists"))
    return tuple(requirements)


def selector_text(selector: Any) -> str:
    """The string form of a `spec.selector`: a LabelSelector, a flat map of labels, or a string."""
    if isinstance(selector, str):
        requirements = list(parse_selector(selector))
    else:
        try:
            requirements = _structured(selector)
        except (AttributeError, KeyError, TypeError) as error:
            raise SelectorError("it is not a label selector") from error
    return ",".join(map(str, sorted(requirements)))


def _structured(selector: Mapping[str, Any]) -> list[Requirement]:
    flat = all(isinstance(value, str) for value in selector.values())
    labels = selector if flat else selector.get("matchLabels") or {}
    expressions = [] if flat else selector.get("matchExpressions") or []
    return [_checked(key, "In", [value]) for key, value in labels.items()] + [
        _checked(each["key"], each["operator"], each.get("values") or []) for each in expressions
    ]


def _checked(key: str, operator: str, values: list[str]) -> Requirement:
    if operator not in ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"):
        raise SelectorError(f"{operator!r} is not a selector operator")
    if bool(values) == (operator in ("Exists", "DoesNotExist")):
        raise SelectorError(f"operator {operator} on {key!r} has the wrong number of values")
    value_form = "[0-9]+" if operator in ("Gt", "Lt") else f"(?:{_NAME})?"
    if not re.fullmatch(_KEY, key) or not all(re.fullmatch(value_form, value) for value in values):
        raise SelectorError(f"{key[:80]!r} has an invalid label key or value")
    return Requirement(key, operator, tuple(sorted(set(values))))
