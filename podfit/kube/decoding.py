"""Reads the API server's JSON."""

import re

import orjson

from podfit.api.base import Json

# A custom resource may nest 10,000 deep, and orjson reads 1,024.
_DEEPEST = 500
_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}]')


def decode(content: bytes) -> Json:
    """What is nested too deeply reads as null, so that one object cannot fail the list or watch of all."""
    try:
        body: Json = orjson.loads(content)
    except orjson.JSONDecodeError:
        body = orjson.loads(_pruned(content))
    return body


def _pruned(content: bytes) -> bytes:
    kept, keep_from, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(content):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _DEEPEST:
                kept += [content[keep_from : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            if depth == _DEEPEST:
                keep_from = token.end()
            depth -= 1
    return b"".join([*kept, content[keep_from:]])
