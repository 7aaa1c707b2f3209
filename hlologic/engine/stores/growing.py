"""Tables under a fixpoint."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from hlologic.datalog.values import Row, Value
from hlologic.engine.stores import table
from hlologic.engine.stores.base import Columns, Finder, Getter, Key, RowSet, Store, key_of
from hlologic.engine.stores.indexing import Chains, grouped
from hlologic.engine.stores.table import ColumnTable, Table


class GrowingTable(ColumnTable):
    """Columns that generated code appends to.

    One index, on the columns of `identity`, tells which rows are new. While the rows so far differ in fewer than
    all columns, it is on those alone, and serves lookups too. Code that meets a row against that leaves it in
    `misfits`, and must be generated again after `settle`. Other indexes catch up when they are read.
    """

    def __init__(self, arity: int) -> None:
        self.columns: list[list[Value]] = [[] for _ in range(arity)]
        super().__init__(arity, 0, self.columns.__getitem__)
        self.growing = True
        self.identity: Columns = tuple(range(arity))
        self.held: dict[Key, int] = {}
        """The place of each row, by its identity."""
        self.misfits: RowSet = {}
        self._asked: dict[Columns, None] = {}
        self._refuted: set[Columns] = set()
        self._lagging: dict[Columns, Chains] = {}
        self._measured_size = 0

    def __len__(self) -> int:
        return len(self.columns[0])

    def start(self, columns: Sequence[Iterable[Value]]) -> None:
        """Take the first rows, which are all different."""
        for held, given in zip(self.columns, columns, strict=True):
            held += given
        if not self.tighten():
            self._identify_by(self.identity)

    def settle(self) -> None:
        self._refuted.add(self.identity)
        for held, given in zip(self.columns, zip(*self.misfits, strict=True), strict=True):
            held += given
        self.misfits.clear()
        if not self.tighten():
            self._identify_by(tuple(range(self.arity)))

    def tighten(self) -> bool:
        """Look for a better identity, and say if there is one."""
        if len(self) < table.SAMPLE:
            return False
        self.forget_statistics()
        singles = [(column,) for key in (*self._asked, range(self.arity)) for column in key]
        asked = sum(map(len, self._asked))
        for by in dict.fromkeys((*singles[:asked], *self._asked, *singles[asked:])):
            if by in self._refuted or not self._can_compare(set(range(self.arity)) - set(by)):
                continue
            if by == self.identity:
                return False
            if self.distinct(by) >= len(self) and self._identify_by(by):
                return True
            self._refuted.add(by)
        return False

    def _identify_by(self, by: Columns) -> bool:
        held = dict(zip(self._keys_in_order(by), count()))
        if len(held) < len(self):
            return False
        self.identity, self.held = by, held
        return True

    def clear(self) -> None:
        parts: list[Any] = [*self.columns, self.held, *self._lagging.values()]
        for container in parts:
            container.clear()

    def is_looked_up(self) -> bool:
        return bool(self._asked)

    def may_crowd(self, key: Columns) -> bool:
        """Whether rows to come may share a key, for all that is known."""
        return self.growing and not set(key).issuperset(self.identity)

    def has_lagging_indexes(self) -> bool:
        return bool(self._lagging)

    def finish(self, keep_indexes: bool = True) -> None:
        self.growing = False
        self.forget_statistics()
        self.note_unique(self.identity)
        for key, lagging in self._lagging.items():
            if keep_indexes and len(lagging.following) == len(self):
                self._adopt(key, lagging)
            else:
                lagging.clear()
        self._lagging = {}
        if not keep_indexes:
            self.held.clear()
            return
        self._keys[self.identity] = self.held
        if len(self) >= table.SAMPLE:
            self._finders[self.identity] = Finder("one", self.identity, self.held, self.column)

    def _remeasure(self) -> None:
        if self.growing and len(self) > 2 * self._measured_size:
            self.forget_statistics()

    def forget_statistics(self) -> None:
        self._measured_size = len(self)
        self._counts, self._distinct, self._common = {}, {}, {}

    def distinct(self, columns: Columns) -> float:
        if set(columns).issuperset(self.identity) and self.identity not in self._refuted:
            return max(1, len(self))
        self._remeasure()
        return super().distinct(columns)

    def common_values(self, column: int) -> Mapping[Value, float]:
        self._remeasure()
        return super().common_values(column)

    def has_index(self, key: Columns) -> bool:
        return (key in self._lagging or not self.may_crowd(key)) if self.growing else super().has_index(key)

    def finder(self, key: Columns, listing: bool) -> Finder | None:
        if not self.growing:
            return super().finder(key, listing)
        if not key:
            return Finder("all", (), self.columns[0], self.column)
        if len(key) < self.arity:
            self._asked[key] = None
        if set(key).issuperset(self.identity):
            return Finder("one", self.identity, self.held, self.column)
        lagging = self._lagging_index(key)
        return Finder("chained", key, lagging, self.column, lagging.refresh)

    def _lagging_index(self, key: Columns) -> Chains:
        if key not in self._lagging:
            self._lagging[key] = Chains([self.columns[column] for column in key])
        return self._lagging[key]

    def places(self, key: Columns) -> Callable[[Key], Sequence[int]]:
        if not self.growing or not key:
            return super().places(key)
        lagging = self._lagging_index(key)
        return lambda value: lagging.refresh() or lagging.places(value)  # type: ignore[func-returns-value]


class RowTable(Store):
    """Rows that come and go. Its indexes change in place, so that compiled rules stay bound to them."""

    def __init__(self, arity: int) -> None:
        super().__init__(arity)
        self.growing = True
        self.rows: RowSet = {}
        self.removed: set[Row] = set()
        """Rows that remain may have been derived from these, so proofs need them."""
        self._indexes: dict[Columns, dict[Key, list[Row]]] = {}
        self._snapshot = Table(arity, ())

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __contains__(self, row: object) -> bool:
        return row in self.rows

    def membership(self) -> Callable[[Row], object]:
        return self.rows.__contains__

    def _measured(self) -> Table:
        if len(self.rows) > 2 * len(self._snapshot):
            self._snapshot = Table(self.arity, list(self.rows))
        return self._snapshot

    def distinct(self, columns: Columns) -> float:
        if columns in self._indexes or len(columns) == self.arity:
            return len(self._indexes.get(columns, self.rows)) or 1
        return self._measured().distinct(columns)

    def common_values(self, column: int) -> Mapping[Value, float]:
        return self._measured().common_values(column)

    def values(self, column: int) -> None:
        return None

    def index_cost(self, key: Columns, probes: float) -> float:
        is_ready = key in self._indexes or len(key) in (0, self.arity)
        return probes if is_ready else probes + 2 * len(self.rows)

    def index(self, key: Columns) -> Getter:
        if key not in self._indexes:
            self._indexes[key] = grouped(map(key_of(key), self.rows), self.rows)
        return self._indexes[key].get

    def add(self, rows: Iterable[Row]) -> list[Row]:
        """Add rows, and return those that are new."""
        held, new = self.rows, []
        for row in rows:
            if row not in held:
                held[row] = None
                new.append(row)
        for key, index in self._indexes.items():
            grouped(map(key_of(key), new), new, index)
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

    def finished(self) -> Table:
        return PrunedTable(self.arity, self.rows, self.removed)


class PrunedTable(Table):
    def __init__(self, arity: int, rows: Collection[Row], removed: Collection[Row]) -> None:
        super().__init__(arity, rows)
        self.removed = removed
