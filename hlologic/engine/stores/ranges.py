"""Lookups by a key and a range of one more column."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hlologic.datalog.values import Value
from hlologic.engine.stores.base import Key

_FINDERS = {">": bisect_right, ">=": bisect_left, "<": bisect_left, "<=": bisect_right}
_FEW = 4


def range_getter(
    find: Callable[[Key], Iterable[Any]],
    pick: Callable[[Any], Value],
    lower: str | None,
    upper: str | None,
    descending: bool,
) -> Callable[[Key, Value, Value], Iterable[Any]]:
    """A function from a key and two bounds to the rows or places between them, in the order of `pick`.

    A bound with no operator is ignored. So are both where there are only a few, as the plan still tests them.
    """
    find_start, find_stop = _FINDERS.get(lower or ""), _FINDERS.get(upper or "")
    buckets: dict[Key, tuple[Sequence[Any], Sequence[Value]]] = {}

    def get(key: Key, low: Value, high: Value) -> Iterable[Any]:
        if key not in buckets:
            found = sorted(find(key), key=pick)
            if len(found) <= _FEW:
                return found[::-1] if descending else found
            buckets[key] = found, list(map(pick, found))
        items, values = buckets[key]
        start = find_start(values, low) if find_start else 0
        stop = find_stop(values, high) if find_stop else len(values)
        if stop - start < 16:
            return items[start:stop][::-1] if descending else items[start:stop]
        # The reader may want only the first, so don't copy the rest.
        return map(items.__getitem__, range(stop - 1, start - 1, -1) if descending else range(start, stop))

    return get
