"""Columns of other relations, one after another. Repeats are removed only if something reads it as a set."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter

from hlologic.datalog.values import Value
from hlologic.engine.stores.base import Columns, Store
from hlologic.engine.stores.table import ColumnTable, unique_column

Part = tuple[Store, Columns]


class Projection(ColumnTable):
    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__(len(parts[0][1]), 0, lambda column: self._without_repeats[column])
        self._parts = parts

    @cached_property
    def _without_repeats(self) -> Sequence[Sequence[Value]]:
        columns = self.listed(tuple(range(self.arity)))
        if self.arity == 1:
            return [list(dict.fromkeys(columns[0]))]
        if unique_column(columns) is not None:
            return columns
        rows = dict.fromkeys(zip(*columns, strict=True))
        if len(rows) == len(columns[0]):
            return columns
        return [list(map(itemgetter(column), rows)) for column in range(self.arity)]

    def __len__(self) -> int:
        return len(self._without_repeats[0])

    def is_empty(self) -> bool:
        return all(store.is_empty() for store, _ in self._parts)

    def listed(self, columns: Columns) -> list[Sequence[Value]]:
        pieces = [store.listed(tuple(picked[c] for c in columns)) for store, picked in self._parts]
        return (
            pieces[0] if len(pieces) == 1 else [list(chain(*column)) for column in zip(*pieces, strict=True)]
        )
