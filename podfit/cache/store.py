"""Summaries of one kind of object, by name and by index."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Generic, TypeVar

from podfit.api.base import Json

T = TypeVar("T")

# (namespace, name); the namespace of a cluster-scoped object is empty.
Name = tuple[str, str]


class Store(Generic[T]):
    """Each index maps a summary to a value; lookups by it stay inside one namespace unless told otherwise."""

    def __init__(
        self,
        summarize: Callable[[Json], T],
        indexes: Mapping[str, Callable[[T], Hashable]] | None = None,
        *,
        cluster_wide: Collection[str] = (),
    ) -> None:
        self.summarize = summarize
        self._items: dict[Name, T] = {}
        self._indexers = [(index, indexer, index in cluster_wide) for index, indexer in (indexes or {}).items()]
        self._index: defaultdict[tuple[str, str, Hashable], dict[Name, T]] = defaultdict(dict)
        self.revision = 0
        """Goes up with each change, so that derived values can be cached."""

    def __len__(self) -> int:
        return len(self._items)

    def get(self, namespace: str, name: str) -> T | None:
        return self._items.get((namespace, name))

    def names(self) -> list[Name]:
        return list(self._items)

    def values(self) -> list[T]:
        return list(self._items.values())

    def by(self, index: str, namespace: str, value: Hashable) -> list[T]:
        """For a cluster-wide index the namespace is empty."""
        return list(self._index.get((index, namespace, value), {}).values())

    def in_namespace(self, namespace: str) -> list[T]:
        return self.by("", namespace, None)

    def add(self, raw: Json) -> T:
        item = self.summarize(raw)
        self.put(name_of(raw), item)
        return item

    def put(self, name: Name, item: T | None) -> T | None:
        """Stores the item, or removes the name if it is None. Returns what was there."""
        old = self._items.get(name)
        entries = [] if item is None else self._entries(name, item)
        for entry in () if old is None else self._entries(name, old):
            if entry not in entries:
                del self._index[entry][name]
                if not self._index[entry]:
                    del self._index[entry]
        if item is None:
            self._items.pop(name, None)
        else:
            self._items[name] = item
            for entry in entries:
                self._index[entry][name] = item
        self.revision += item != old
        return old

    def _entries(self, name: Name, item: T) -> list[tuple[str, str, Hashable]]:
        entries: list[tuple[str, str, Hashable]] = [("", name[0], None)]
        for index, indexer, cluster_wide in self._indexers:
            # Nobody asks for the many that lack a property, and an entry for each would be paid for in memory.
            if (value := indexer(item)) is not False:
                entries.append((index, "" if cluster_wide else name[0], value))
        return entries


def name_of(raw: Json) -> Name:
    metadata = raw["metadata"]
    return (metadata.get("namespace", ""), metadata["name"])
