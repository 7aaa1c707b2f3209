"""Rows held one by one, with hash indexes made as plans ask for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from math import isqrt
from operator import itemgetter
from random import Random
from typing import Any

from hlologic.datalog.values import Row, Value
from hlologic.engine.bits import Codec
from hlologic.engine.stores.base import Columns, Getter, Key, RowSet, Store, key_of, matching

_SAMPLE = 200
_EAGER_BITS = 1 << 28
"""Bit rows for all keys are made at once if they take no more than this."""


def group(rows: Iterable[Row], pick: Callable[[Row], Key], into: dict[Key, Any]) -> dict[Key, Any]:
    get = into.get
    for row in rows:
        bucket = get(value := pick(row))
        if bucket is None:
            into[value] = [row]
        else:
            bucket.append(row)
    return into


class Table(Store):
    """Rows that no longer change."""

    def __init__(self, arity: int, rows: Collection[Row]) -> None:
        super().__init__(arity)
        self.rows = rows
        self._indexes: dict[Columns, dict[Key, Any]] = {}
        self._bit_rows: dict[tuple[Columns, int, Codec], Getter] = {}
        self._restrictions: dict[tuple[tuple[int, Value], ...], Table] = {}
        self._values: dict[int, Collection[Value]] = {}
        self._sample: list[Row] = []
        self._sampled_size = 0
        self._counts: dict[Columns, Counter[Key]] = {}
        self._distinct: dict[Columns, float] = {}
        self._common: dict[int, dict[Value, float]] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __contains__(self, row: object) -> bool:
        return row in self._as_set()

    def _as_set(self) -> Collection[Row]:
        if not isinstance(self.rows, set | frozenset | dict):
            self.rows = dict.fromkeys(self.rows)
        return self.rows

    def membership(self) -> Callable[[Row], object]:
        return self._as_set().__contains__

    def _refresh_sample(self) -> None:
        size = len(self.rows)
        if size <= 2 * self._sampled_size:
            return
        rows = self.rows if isinstance(self.rows, list) else list(self.rows)
        # Even steps would miss that neighbouring rows share a key. The root of the size is enough to see pairs.
        draw = Random(0).random
        draws = range(max(_SAMPLE, 4 * isqrt(size)))
        self._sample = rows if size <= _SAMPLE else [rows[n] for n in {int(draw() * size) for _ in draws}]
        self._sampled_size = size
        self._counts, self._distinct, self._common = {}, {}, {}

    def _sample_counts(self, columns: Columns) -> Counter[Key]:
        if columns not in self._counts:
            self._counts[columns] = Counter(map(key_of(columns), self._sample))
        return self._counts[columns]

    def distinct(self, columns: Columns) -> float:
        size = len(self.rows)
        if not columns or size <= 1:
            return 1
        if len(columns) == self.arity:
            return size
        if columns in self._indexes:
            return len(self._indexes[columns]) or 1
        self._refresh_sample()
        if columns not in self._distinct:
            counts = self._sample_counts(columns)
            if len(counts) == len(self._sample):
                self._distinct[columns] = size
            elif len(self._sample) == size or 10 * list(counts.values()).count(1) < len(self._sample):
                self._distinct[columns] = len(counts)
            else:  # The sample says only that it missed many values.
                known = self.values(columns[0]) if len(columns) == 1 else None
                self._distinct[columns] = len(known or set(map(key_of(columns), self.rows)))
        return self._distinct[columns]

    def common_values(self, column: int) -> Mapping[Value, float]:
        if len(self.rows) < _SAMPLE:
            return {}
        self._refresh_sample()
        if column not in self._common:
            counts = self._sample_counts((column,))
            self._common[column] = {value: n / len(self._sample) for value, n in counts.items() if n >= 4}
        return self._common[column]

    def restricted(self, constants: Mapping[int, Value]) -> tuple[Store, Collection[int]]:
        if self.growing:
            return self, ()
        name = tuple(constants.items())
        if name not in self._restrictions:
            self._restrictions[name] = Table(self.arity, list(matching(self, constants)))
        return self._restrictions[name], constants

    def has_index(self, key: Columns) -> bool:
        return key in self._indexes or (len(key) == self.arity and isinstance(self.rows, set | dict))

    def index_cost(self, key: Columns, probes: float) -> float:
        return probes if not key or self.has_index(key) else probes + 2 * len(self.rows)

    def index(self, key: Columns) -> Getter:
        if key not in self._indexes:
            self._indexes[key] = self._unique_index(key) or group(self.rows, key_of(key), {})
        return self._indexes[key].get

    def _unique_index(self, key: Columns) -> dict[Key, Any] | None:
        """Most keys pick one row, and then the index can be built without a Python loop."""
        if self.growing or len(self.rows) < _SAMPLE or self.distinct(key) < len(self.rows):
            return None
        index = dict(zip(map(key_of(key), self.rows), zip(self.rows), strict=True))
        return index if len(index) == len(self.rows) else None

    def rows_by(self, key: Columns) -> Getter:
        return self.index(key) if key else lambda _, __: self.rows

    def values(self, column: int) -> Collection[Value] | None:
        if self.growing:
            return None
        if column not in self._values:
            self._values[column] = self._indexes.get((column,)) or set(map(itemgetter(column), self.rows))
        return self._values[column]

    def bit_rows_cost(self, key: Columns, column: int, codec: Codec, probes: float) -> float:
        return 0 if (key, column, codec) in self._bit_rows else 3 * len(self.rows)

    def bit_rows(self, key: Columns, column: int, codec: Codec) -> Getter:
        if (key, column, codec) not in self._bit_rows:
            if key and self.distinct(key) * (self.extent(column) or self.distinct((column,))) <= _EAGER_BITS:
                self.index(key)
                pick = itemgetter(column)
                buckets = self._indexes[key].items()
                getter: Getter = {value: codec.encode(list(map(pick, rows))) for value, rows in buckets}.get
            else:
                getter = super().bit_rows(key, column, codec)
            self._bit_rows[key, column, codec] = getter
        return self._bit_rows[key, column, codec]


class GrowingTable(Table):
    """A table under a fixpoint. Its indexes change in place, so that compiled rules stay bound to them."""

    rows: RowSet

    def __init__(self, arity: int) -> None:
        super().__init__(arity, {})
        self.growing = True
        self.removed: set[Row] = set()
        """Rows that remain may have been derived from these, so proofs need them."""

    def add(self, rows: Iterable[Row]) -> list[Row]:
        """Add rows, and return those that are new."""
        held, new = self.rows, []
        for row in rows:
            if row not in held:
                held[row] = None
                new.append(row)
        for key, index in self._indexes.items():
            group(new, key_of(key), index)
        return new

    def remove(self, rows: set[Row]) -> None:
        self.removed |= rows
        for row in rows:
            del self.rows[row]
        for key, index in self._indexes.items():
            for value in set(map(key_of(key), rows)):
                index[value] = [row for row in index[value] if row not in rows]
                if not index[value]:
                    del index[value]
