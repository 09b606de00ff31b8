"""Decodes YAML or JSON, within limits.

Every scalar is kept as the text that was typed, and nulls are dropped. The field's type decides what the text
means, so an unquoted `Off`, `true` or `1.10` is not turned into something else on the way.
"""

import codecs
import json
import re
from collections import Counter
from typing import Any, NamedTuple

import yaml

from cli.plan.limits import BYTES, OBJECTS, VALUES, YAML_WEIGHT, Budget

MOST_BYTES = 32 * 2**20
MOST_DEPTH = 100
MOST_ALIASED_VALUES = 200_000

_TOO_DEEP = f"it is nested more than {MOST_DEPTH} levels deep"
NULLS = ("", "~", "null", "Null", "NULL")
_SPACE = re.compile(r"\s*")
_CHUNK = 2**20
# Pasted from a web page. YAML would take it for part of a key, and the field would silently be lost.
_ODD_SPACE = re.compile("^ *+(?:- *+)?(?:[-\\w./]++: *+)?[\u00a0\u2000-\u200b\u202f\u3000]", re.MULTILINE)
_HINTS = {"\t": "indent with spaces, not tabs", "```": "remove the Markdown fence"}


class Unreadable(ValueError):
    pass


def parse_documents(data: bytes, budget: Budget) -> list[Any]:
    """Empty documents are left out."""
    if len(data) > MOST_BYTES:
        raise Unreadable(f"it is larger than {MOST_BYTES // 2**20} MiB")
    budget.spend(BYTES, len(data))
    text = _decode(data)
    if not text.lstrip().startswith(("{", "[")):
        return _from_yaml(text, budget)
    try:
        return _from_json(text, budget)
    except json.JSONDecodeError as error:
        try:
            return _from_yaml(text, budget)
        except Unreadable:
            raise Unreadable(f"line {error.lineno}: it is not valid JSON: {error.msg}") from error


def _decode(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    try:
        text = codecs.decode(data, encoding)
    except UnicodeDecodeError as error:
        if not encoding.startswith("utf-8"):
            raise Unreadable(f"it is not valid {encoding.upper()}; save it as UTF-8") from error
        # A Windows code page. Names and quantities are ASCII, so only comments and free text can suffer.
        text = data.decode("utf-8-sig", errors="replace")
    # Files joined with `cat` have a byte-order mark at each seam.
    return text.replace("\ufeff", "").rstrip("\x1a")


def _from_json(text: str, budget: Budget) -> list[Any]:
    # Not spent before it is known to be JSON, or it would count again as YAML.
    values = _json_values(text)
    budget.foresee(VALUES, values)
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_unique)
    documents, position = [], 0
    try:
        while (gap := _SPACE.match(text, position)) and gap.end() < len(text):
            document, position = decoder.raw_decode(text, gap.end())
            documents.append(document)
            budget.foresee(OBJECTS, len(documents))
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    budget.spend(VALUES, values)
    return [document for document in _as_text(documents, 0) if document]


def _json_values(text: str) -> int:
    """Nearly, by the commas and brackets outside strings. Decoding them first could take a GiB."""
    plain = text.replace("\\\\", "").replace('\\"', "")
    values = quotes = 0
    for start in range(0, len(plain), _CHUNK):
        parts = plain[start : start + _CHUNK].split('"')
        values += sum(map("".join(parts[quotes % 2 :: 2]).count, ",[{"))
        quotes += len(parts) - 1
    return values


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = next(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        raise Unreadable(f"the key {key[:60]!r} appears twice in one object")
    return mapping


def _as_text(value: Any, depth: int) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if depth > MOST_DEPTH:
        raise Unreadable(_TOO_DEEP)
    if isinstance(value, list):
        return [item if type(item) is str else _as_text(item, depth + 1) for item in value if item is not None]
    for key, item in list(value.items()):
        if item is None:
            del value[key]
        elif type(item) is not str:
            value[key] = _as_text(item, depth + 1)
    return value


class _Anchored(NamedTuple):
    content: Any
    size: int
    height: int


def _mapping(contents: list[Any], line: int) -> dict[str, Any]:
    """From keys and values in turn."""
    keys, values = contents[::2], contents[1::2]
    if not set(map(type, keys)) <= {str}:
        raise Unreadable(f"line {line}: a key is not text; if this is a template, render it first")
    try:
        mapping = _unique(list(zip(keys, values, strict=True)))
    except Unreadable as error:
        raise Unreadable(f"line {line}: {error}; is a `---` between two objects missing?") from None
    if "<<" in mapping:
        merged = mapping.pop("<<")
        sources = [mapping, *(merged if isinstance(merged, list) else [merged])]
        if not all(isinstance(each, dict) for each in sources):
            raise Unreadable(f"line {line}: `<<` takes a mapping, or a list of them")
        mapping = {key: value for each in reversed(sources) for key, value in each.items()}
    return {key: value for key, value in mapping.items() if value is not None} if None in mapping.values() else mapping


def _from_yaml(text: str, budget: Budget) -> list[Any]:
    if not text.isascii() and (odd := _ODD_SPACE.search(text)):
        line = text.count("\n", 0, odd.start()) + 1
        raise Unreadable(f"line {line}: it has the invisible U+{ord(odd[0][-1]):04X}; use plain spaces")
    try:
        return [document for document in _build(text, budget) if document]
    except yaml.MarkedYAMLError as error:
        line, at = (error.problem_mark.line, error.problem_mark.index) if error.problem_mark else (0, 0)
        typed = text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0]
        hint = next((f"; {hint}" for sign, hint in _HINTS.items() if sign in typed), "")
        raise Unreadable(f"line {line + 1}: it is not valid YAML: {error.problem}{hint}") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise Unreadable(f"it is not YAML or JSON text: {str(error).splitlines()[0]}") from error


def _build(text: str, budget: Budget) -> list[Any]:
    """From the parser's events, because the loaders recurse and expand aliases without bound.

    The loop runs a million times for a large file, so it keeps its state in plain variables.
    """
    items: list[Any] = []
    # For each open collection: its first event, and `items`, `size` and `deepest` as they were before it.
    stack: list[tuple[Any, list[Any], int, int]] = []
    anchors: dict[str, _Anchored] = {}
    size = deepest = aliased = 0
    # A value and its key are two nodes.
    most_size = 2 * budget.left(VALUES) // YAML_WEIGHT + 2
    parser: Any = yaml.CSafeLoader(text)
    while size <= most_size and (event := parser.get_event()):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = None if event.value in NULLS and event.implicit[0] else event.value
            size += 1
            if event.anchor:
                anchors[event.anchor] = _Anchored(value, 1, 0)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            stack.append((event, items, size, deepest))
            items, size, deepest = [], size + 1, len(stack)
            if deepest > MOST_DEPTH:
                raise Unreadable(f"line {_line(event)}: {_TOO_DEEP}")
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            start, outer, size_before, deepest_before = stack.pop()
            if kind is yaml.MappingEndEvent:
                value = _mapping(items, _line(start))
            else:
                value = [each for each in items if each is not None]
            if start.anchor:
                anchors[start.anchor] = _Anchored(value, size - size_before, deepest - len(stack))
            items, deepest = outer, max(deepest, deepest_before)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise Unreadable(f"line {_line(event)}: the alias *{event.anchor} has no anchor before it")
            value, added, height = anchors[event.anchor]
            size, aliased, deepest = size + added, aliased + added, max(deepest, len(stack) + height)
            if aliased > MOST_ALIASED_VALUES:
                raise Unreadable(f"line {_line(event)}: its aliases expand to more than {MOST_ALIASED_VALUES:,} values")
            if deepest > MOST_DEPTH:
                raise Unreadable(f"line {_line(event)}: {_TOO_DEEP}")
        else:
            size += kind is yaml.DocumentStartEvent
            continue
        items.append(value)
    budget.spend(VALUES, size * YAML_WEIGHT // 2, f"line {_line(event)}" if event else "")
    return items


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
