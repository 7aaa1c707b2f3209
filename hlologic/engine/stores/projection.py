"""Some columns of another relation. Its rows are made only if something reads them as rows."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from hlologic.datalog.values import Row, Value
from hlologic.engine.stores.base import Columns, Store, projected
from hlologic.engine.stores.table import Table


class Projection(Table):
    def __init__(self, source: Store, columns: Columns) -> None:
        super().__init__(len(columns), ())
        del self.rows
        self._source, self._columns = source, columns

    @cached_property
    def rows(self) -> Collection[Row]:  # type: ignore[override]
        return dict.fromkeys(projected(self._source, self._columns))

    def is_empty(self) -> bool:
        return self._source.is_empty()

    def listed(self, columns: Columns) -> list[list[Value]]:
        return self._source.listed(tuple(self._columns[column] for column in columns))
