"""Lookups by a key and a range of one more column."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from typing import Any

from hlologic.datalog.values import Value
from hlologic.engine.stores.base import Key

BISECTORS = {">": bisect_right, ">=": bisect_left, "<": bisect_left, "<=": bisect_right}
"""For each comparison, what finds the end of the values that pass it."""


class SortedBuckets(dict[Key, tuple[list[Any], list[Value]]]):
    """For a key, its rows or places in the order of `pick`, and their values."""

    def __init__(self, find: Callable[[Key], Iterable[Any]], pick: Callable[[Any], Value]) -> None:
        self._find, self._pick = find, pick

    def __missing__(self, key: Key) -> tuple[list[Any], list[Value]]:
        items = sorted(self._find(key), key=self._pick)
        bucket = items, list(map(self._pick, items))
        if len(items) > 1:
            self[key] = bucket
        return bucket
