"""Reads kubeconfig files and merges them, by kubectl's rules.

The package's KubeConfigMerger takes the last file's current context, fails on UTF-16 and on an empty file, splits a
path at each colon, and quotes tokens in its errors.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml

from podfit.api.base import Json
from podfit.kube.errors import AccessError

_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("cluster", "user", "namespace", "server", "tls-server-name", "proxy-url", *_FILES), str),
    **dict.fromkeys(("token", "username", "password", "as", "as-uid"), str),
    **dict.fromkeys(("certificate-authority-data", "client-certificate-data", "client-key-data"), bytes),
    **dict.fromkeys(("exec", "auth-provider"), dict),
    "insecure-skip-tls-verify": bool,
    "extensions": list[Json],
    "as-groups": list[str],
    "as-user-extra": dict[str, list[str]],
}


class _Loader(yaml.CSafeLoader):
    """Unlike PyYAML's own parser, libyaml reads JSON that is indented with tabs."""


# To kubectl, a name such as 2025-01-31 is text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def first_document(content: bytes) -> Any:
    return next(yaml.load_all(content, _Loader), None)


@dataclass(repr=False)
class Kubeconfig:
    files: list[str] = field(default_factory=list)
    """Those that exist."""
    current_context: str = ""
    entries: dict[tuple[str, str], Json] = field(default_factory=dict)
    """By kind and name. No field is empty, paths are absolute, and `-data` is decoded."""
    hidden: set[tuple[str, str]] = field(default_factory=set)
    """The entries that a later file defines otherwise, to no effect."""


def read_kubeconfig(paths: Iterable[str]) -> Kubeconfig:
    """The first file to define a name, or to set the current context, wins. A missing file is skipped."""
    merged = Kubeconfig()
    for path in paths:
        try:
            document = _parse(Path(path).read_bytes())
            current = _typed(document.get("current-context") or "", str, "current-context")
            entries = _entries(document, Path(path).absolute().parent)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise unusable(path, AccessError(error.strerror or "", "name a file that you may read")) from error
        except AccessError as error:
            raise unusable(path, error) from None
        merged.files.append(path)
        merged.current_context = merged.current_context or current
        merged.hidden |= {key for key, entry in entries.items() if merged.entries.setdefault(key, entry) != entry}
    return merged


def unusable(path: str, cause: AccessError) -> AccessError:
    return AccessError(f"cannot use the kubeconfig {path}: {cause.problem}", cause.fix)


def _parse(content: bytes) -> Json:
    """YAML's errors quote the content, which may be a token, so none is passed on."""
    try:
        document = first_document(content) or {}
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(content.splitlines()))
        raise AccessError(f"line {line} is not valid YAML", "mend that line") from None
    except (yaml.YAMLError, ValueError):
        raise AccessError("it is not YAML in UTF-8, or in UTF-16 with a BOM", "save it as UTF-8") from None
    if not isinstance(document, dict) or (document.get("kind") or "Config") != "Config":
        raise AccessError("it has no clusters, contexts and users", "name a kubeconfig")
    return document


def _entries(document: Json, folder: Path) -> dict[tuple[str, str], Json]:
    entries: dict[tuple[str, str], Json] = {}
    for kind in ("cluster", "user", "context"):
        for index, named in enumerate(_typed(document.get(f"{kind}s") or [], list[Json], f"{kind}s")):
            where = f"{kind}s[{index}]"
            name = _typed(named.get("name") or "", str, f"{where}.name")
            if (kind, name) in entries:
                raise AccessError(f"it has more than one {kind} named {name!r}", "remove or rename one")
            entries[kind, name] = _entry(named.get(kind) or {}, f"{where}.{kind}", folder)
    return entries


def _entry(raw: Any, where: str, folder: Path) -> Json:
    entry = {
        key: _typed(value, _TYPES.get(key, Any), f"{where}.{key}")
        for key, value in _typed(raw, Json, where).items()
        if value not in (None, "", [], {})
    }
    for key in entry.keys() & _FILES:
        entry[key] = os.path.normpath(folder / entry[key])
    if os.sep in (command := str(entry.get("exec", {}).get("command"))):
        entry["exec"] = entry["exec"] | {"command": os.path.normpath(folder / command)}
    return entry


def _typed(value: Any, expected: Any, where: str) -> Any:
    if expected is bytes and isinstance(value, str):
        value = "".join(value.splitlines())
    try:
        return msgspec.convert(value, expected)
    except msgspec.ValidationError:
        cause = {bytes: "is not base64", str: "is not text in quotes"}.get(expected, "is wrong")
        raise AccessError(f"{where} {cause}", "mend that field") from None
