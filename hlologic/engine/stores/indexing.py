"""Indexes over columns."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any


def grouped(keys: Iterable[Any], items: Iterable[Any], into: Any = None) -> dict[Any, list[Any]]:
    """Each key's items. Read the result with `get`, as a subscript would add the key."""
    groups: dict[Any, list[Any]] = defaultdict(list) if into is None else into
    deque(map(list.append, map(groups.__getitem__, keys), items), 0)
    return groups


def keys_in(columns: Sequence[Iterable[Any]]) -> Iterable[Any]:
    """Each row's key: the bare value for one column, else a tuple."""
    return columns[0] if len(columns) == 1 else zip(*columns, strict=True)


class Chains:
    """An index for keys with few rows each. A list for each would cost more than the rows, mostly in the collector."""

    def __init__(self, columns: Sequence[Sequence[Any]]) -> None:
        self.last: dict[Any, int] = {}
        """The last place of each key."""
        self.previous: list[int | None] = []
        """For each place, the one before it that has the same key."""
        self._columns = columns

    def refresh(self) -> None:
        """Take in what has been appended to the columns."""
        columns, last, previous = self._columns, self.last, self.previous
        start = len(previous)
        if start < len(columns[0]):
            for place, key in enumerate(keys_in([c[start:] for c in columns] if start else columns), start):
                previous.append(last.get(key))
                last[key] = place

    def places(self, key: Any) -> list[int]:
        found, place = [], self.last.get(key)
        while place is not None:
            found.append(place)
            place = self.previous[place]
        return found

    def clear(self) -> None:
        self.last.clear()
        self.previous.clear()
