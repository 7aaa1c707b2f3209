"""Runs rules that do not recurse straight into columns, and removes repeated rows afterwards."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, repeat
from operator import itemgetter
from time import perf_counter

from hlologic.datalog.values import Value
from hlologic.engine.clauses import Clause
from hlologic.engine.context import Context
from hlologic.engine.plan import Plan
from hlologic.engine.stores import table
from hlologic.engine.stores.base import RowSet
from hlologic.engine.stores.table import ColumnTable, Table, unique_column

_MOST_UNCHECKED = 1 << 17
"""Past this many rows, repeats are removed as they come, so that they cannot fill the memory."""


def collect(context: Context, arity: int, clauses: Sequence[Clause], plans: Sequence[Plan]) -> Table:
    collector = _Collector(context, arity)
    for clause, plan in zip(clauses, plans, strict=True):
        started = perf_counter()
        collector.run(clause, plan)
        context.journal.meter(clause).add(started, 0)
    found = collector.finish()
    for clause, before, after in zip(clauses, [0, *collector.totals], collector.totals, strict=False):
        context.budget.blame(clause.relation, clause.span)
        context.budget.spend(after - before)
        context.journal.meter(clause).rows += after - before
    return found


class _Collector:
    def __init__(self, context: Context, arity: int) -> None:
        self._context = context
        self._columns: list[list[Value]] = [[] for _ in range(arity)]
        self._ends: list[int] = []
        """Where in the columns each finished rule stopped."""
        self._rows: RowSet = {}
        self.totals: list[int] = []
        """How many different rows there were after each rule."""

    def run(self, clause: Clause, plan: Plan) -> None:
        writer = self._context.writer(clause, plan, self._watch)
        for column, value in zip(self._columns, writer.body(plan), strict=True):
            writer.code.line(f"{writer.code.constant(column)}.append({value})")
        run = writer.code.finish(())()
        self._context.budget.blame(clause.relation, clause.span)
        run()
        self._ends.append(len(self._columns[0]))
        self._watch()

    def _watch(self) -> None:
        if len(self._columns[0]) > _MOST_UNCHECKED:
            self._move_to_rows()
            self._context.budget.foresee(len(self._rows))

    def _move_to_rows(self) -> None:
        rows = zip(zip(*self._columns, strict=True), repeat(None))
        for start, stop in zip([0, *self._ends], self._ends, strict=False):
            self._rows.update(islice(rows, stop - start))
            self.totals.append(len(self._rows))
        self._rows.update(rows)
        for held in (*self._columns, self._ends):
            held.clear()

    def finish(self) -> Table:
        columns, size = self._columns, len(self._columns[0])
        if not self._rows and size >= table.SAMPLE and (unique := unique_column(columns)) is not None:
            self.totals = self._ends
            found = ColumnTable(len(columns), size, columns.__getitem__)
            found.note_unique(unique)
            return found
        kept = [] if self._rows or size < table.SAMPLE else [column[:] for column in columns]
        self._move_to_rows()
        rows = self._rows
        if not kept:
            return Table(len(columns), rows)
        if len(rows) < size:
            kept = [list(map(itemgetter(column), rows)) for column in range(len(columns))]
        return ColumnTable(len(columns), len(rows), kept.__getitem__)
