"""Bit rows that are stored."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from hlologic.datalog.values import Row, Value
from hlologic.engine.bits import Codec, union
from hlologic.engine.stores.base import Columns, Getter, Key, key_of
from hlologic.engine.stores.bit_store import BitStore, other_columns, without_column
from hlologic.engine.stores.table import Table


class BitTable(BitStore):
    """Stored bit rows. No row is zero. Whoever changes `rows` calls `changed` before it is indexed again."""

    def __init__(self, arity: int, column: int, codec: Codec) -> None:
        super().__init__(arity, column, codec)
        self.rows: dict[Key, int] = {}
        self._size: int | None = None
        self._all: int | None = None

    def changed(self) -> None:
        self._key_tables, self._extents = {}, {}
        self._table = self._size = self._all = None

    def factorised(self, rows: Iterable[Row]) -> Iterator[tuple[Key, int]]:
        """Rows in this table's form, without adding them."""
        pick, column = key_of(other_columns(self.arity, self.column)), self.column
        groups: dict[Key, list[Value]] = {}
        for row in rows:
            groups.setdefault(pick(row), []).append(row[column])
        return zip(groups, map(self.codec.encode, groups.values()), strict=True)

    def merge(self, rows: Iterable[tuple[Key, int]]) -> None:
        held = self.rows
        for key, row in rows:
            held[key] = held[key] | row if key in held else row
        self.changed()

    def __len__(self) -> int:
        if self._size is None:
            self._size = sum(map(int.bit_count, self.rows.values()))
        return self._size

    def is_empty(self) -> bool:
        return not self.rows

    def _all_values(self) -> int:
        if self._all is None:
            self._all = union(self.rows.values())
        return self._all

    def width(self) -> int:
        return self._all_values().bit_length() or 1

    def distinct(self, columns: Columns) -> float:
        keys = self.key_table(self.column).distinct(
            without_column(tuple(c for c in columns if c != self.column), self.column)
        )
        return (
            max(1, min(len(self), keys * self._all_values().bit_count())) if self.column in columns else keys
        )

    def rows_over(self, column: int) -> Getter:
        return self.rows.get

    def keys_over(self, column: int) -> Collection[Row]:
        return list(zip(self.rows) if self.arity == 2 else self.rows)


class NewRows(BitTable):
    """The rows that a rule has yet to see. A plan reads its keys first, and sees them change with no new binding."""

    def key_table(self, column: int) -> Table:
        return Table(self.arity - 1, self.keys_over(column))

    def projection(self, key: Columns, out: Columns) -> Getter:
        if key or out != other_columns(self.arity, self.column):
            return super().projection(key, out)
        rows = self.rows
        return (lambda _, __: zip(rows)) if self.arity == 2 else lambda _, __: rows
