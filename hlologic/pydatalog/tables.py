"""A relation's rows, held both as pyDatalog's facts and as a set for the host."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from hlologic.datalog.values import Row
from hlologic.pydatalog.budget import Budget
from hlologic.pydatalog.session import Session


class Answers(set[Row]):
    def ordered(self) -> Iterator[Row]:
        return iter(sorted(self))


class Table:
    def __init__(self, session: Session, arity: int, budget: Budget) -> None:
        self._session, self._budget = session, budget
        self.predicate = session.predicate(arity)
        self.rows = Answers()
        self.is_growing = True

    def add(self, rows: Iterable[Row]) -> set[Row]:
        """Returns the rows that are new."""
        new = set(rows) - self.rows
        for row in new:
            self._budget.spend()
            self._session.add_row(self.predicate, row)
        self.rows |= new
        return new

    def remove(self, rows: set[Row]) -> None:
        for row in rows:
            self._session.remove_row(self.predicate, row)
        self.rows -= rows

    def fan_out(self, key: tuple[int, ...]) -> float:
        """About how many rows agree in these columns. pyDatalog takes atoms in the order that it is given."""
        if self.is_growing:
            return 8 / len(key) if key else 1e6
        return len(self.rows) / max(1, len({tuple(row[n] for n in key) for row in self.rows}))
