"""Lookups by a key and a range of one more column."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from operator import itemgetter

from hlologic.datalog.values import Row, Value
from hlologic.engine.stores.base import Getter, Key

_FINDERS = {">": bisect_right, ">=": bisect_left, "<": bisect_left, "<=": bisect_right}


def range_getter(
    rows_by_key: Getter, column: int, lower: str | None, upper: str | None, descending: bool
) -> Callable[[Key, Value, Value], Iterable[Row]]:
    """A function from a key and two bounds to the rows between them, in order. A bound with no operator is ignored."""
    pick = itemgetter(column)
    find_start, find_stop = _FINDERS.get(lower or ""), _FINDERS.get(upper or "")
    buckets: dict[Key, list[Row]] = {}

    def get(key: Key, low: Value, high: Value) -> Iterable[Row]:
        rows = buckets.get(key)
        if rows is None:
            unsorted: list[Row] = rows_by_key(key, ())
            if len(unsorted) > 1:
                rows = buckets[key] = sorted(unsorted, key=pick)
            else:
                return unsorted  # The plan still tests the bounds.
        start = find_start(rows, low, key=pick) if find_start else 0
        stop = find_stop(rows, high, key=pick) if find_stop else len(rows)
        if stop - start < 16:
            return rows[start:stop][::-1] if descending else rows[start:stop]
        # The reader may want only the first, so don't copy the rest.
        return map(rows.__getitem__, range(stop - 1, start - 1, -1) if descending else range(start, stop))

    return get
