"""Merges plugins' results into an SPD.

An annotation records which entries each plugin wrote, and when. Only those entries are ever removed,
and a result older than the record is ignored.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from podfit.api.annotations import PLUGIN_ENTRIES
from podfit.api.base import Json
from podfit.api.profile_summaries import StoredSpd
from podfit.api.spd import Declaration, Indicators, PluginResult

# Each list: the part of the SPD that holds it, and the fields of an entry that an update replaces.
_LISTS = {
    "businessIndicator": ("spec", ("indicators",)),
    "systemIndicator": ("spec", ("indicators",)),
    "extendedIndicator": ("spec", ("indicators", "baselinePercent")),
    "businessStatus": ("status", ("current",)),
    "aggMetrics": ("status", ("items",)),
}


class _Written(BaseModel):
    at: float = 0
    entries: dict[str, list[str]] = {}


_BY_PLUGIN = TypeAdapter(dict[str, _Written])


def merge_results(spd: StoredSpd, results: Iterable[PluginResult]) -> StoredSpd:
    """A copy of the SPD with the results in it. It equals the SPD if they bring nothing new."""
    parts = {"spec": dict(spd.spec), "status": dict(spd.status)}
    by_plugin = _written_by(spd)
    for result in sorted(results, key=lambda result: (result.at, result.plugin)):
        if result.at >= by_plugin.get(result.plugin, _Written()).at:
            _merge(parts, result, by_plugin)
    notes = spd.annotations
    if by_plugin != _written_by(spd):
        notes = {key: value for key, value in notes.items() if key != PLUGIN_ENTRIES}
        if by_plugin := {plugin: written for plugin, written in sorted(by_plugin.items()) if written.entries}:
            notes[PLUGIN_ENTRIES] = _BY_PLUGIN.dump_json(by_plugin).decode()
    return spd._replace(annotations=notes, spec=parts["spec"], status=parts["status"])


def combine(first: PluginResult, second: PluginResult) -> PluginResult:
    """One plugin's two results as one. Where both have an entry, the newer wins."""
    older, newer = sorted((first, second), key=lambda result: result.at)
    old, new = older.indicators.to_json(), newer.indicators.to_json()
    lists = {name: list({_key(entry): entry for entry in old[name] + new[name]}.values()) for name in _LISTS}
    return newer.model_copy(update={"indicators": Indicators.model_validate(lists)})


def plugins_that_wrote(spd: StoredSpd) -> list[str]:
    return list(_written_by(spd))


def undeclared(indicators: Indicators, declaration: Declaration) -> Iterator[str]:
    """The entries that a merge would leave out, named for a message."""
    declared = declaration.to_json()
    for list_name, entries in indicators.to_json().items():
        for key in map(_key, entries):
            if not _is_declared(list_name, key, declared):
                yield f"{list_name} {key!r}"


def _merge(parts: dict[str, Json], result: PluginResult, by_plugin: dict[str, _Written]) -> None:
    declared, offered = result.declaration.to_json(), _without_nulls(result.indicators.to_json())
    before = by_plugin.get(result.plugin, _Written())
    owned: dict[str, list[str]] = {}
    changed = False
    for name, (part, payload) in _LISTS.items():
        stored = parts[part].get(name) or []
        # Two plugins' names can begin alike, and they must not take turns at an entry.
        taken = {
            key for plugin, each in by_plugin.items() if plugin != result.plugin for key in each.entries.get(name, ())
        }
        fresh = {_key(entry): entry for entry in offered[name] if _may_write(name, _key(entry), declared, taken)}
        written = set(before.entries.get(name, ()))
        retired = {key for key in written if not _is_declared(name, key, declared)}
        entries = _updated([entry for entry in stored if _key(entry) not in retired], fresh, payload)
        if entries != stored:
            parts[part][name] = entries
            changed = True
        if keys := (written - retired) | fresh.keys():
            owned[name] = sorted(keys)
    if changed or owned != before.entries:
        _disown(by_plugin, owned)
        by_plugin[result.plugin] = _Written(at=result.at, entries=owned)


def _updated(stored: list[Json], fresh: dict[str, Json], payload: tuple[str, ...]) -> list[Json]:
    def replace(entry: Json) -> Json:
        if _key(entry) not in fresh:
            return entry
        return {field: value for field, value in entry.items() if field not in payload} | fresh[_key(entry)]

    present = set(map(_key, stored))
    return [*map(replace, stored), *(entry for key, entry in fresh.items() if key not in present)]


def _disown(by_plugin: dict[str, _Written], taken: dict[str, list[str]]) -> None:
    """An entry belongs to its last writer, so that retiring the plugin before it leaves the entry alone."""
    for written in by_plugin.values():
        left = {name: sorted({*keys} - {*taken.get(name, ())}) for name, keys in written.entries.items()}
        written.entries = {name: keys for name, keys in left.items() if keys}


def _key(entry: Json) -> str:
    return str(entry["name"]) if "name" in entry else f"{entry.get('scope') or ''}/{entry['aggregator']}"


def _is_declared(list_name: str, key: str, declared: Json) -> bool:
    """As in Katalyst, a name covers those that begin with it, and a scope only itself."""
    if list_name == "aggMetrics":
        return key.rpartition("/")[0] in declared[list_name]
    return key.startswith(tuple(declared[list_name]))


def _may_write(list_name: str, key: str, declared: Json, taken: set[str]) -> bool:
    """An entry that another plugin has `taken` goes only to one that declares its very name."""
    if key in taken and list_name != "aggMetrics":
        return key in declared[list_name]
    return _is_declared(list_name, key, declared)


def _written_by(spd: StoredSpd) -> dict[str, _Written]:
    try:
        return _BY_PLUGIN.validate_json(spd.annotations.get(PLUGIN_ENTRIES, "{}"))
    except ValidationError:
        return {}


def _without_nulls(value: Any) -> Any:
    """A merge patch cannot store a null, so an entry with one would look unwritten for ever."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
