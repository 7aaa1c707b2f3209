"""A recursive rule, run on the new rows of one of its atoms."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from hlologic.datalog.core import Atom
from hlologic.datalog.values import Row
from hlologic.engine.clauses import Clause
from hlologic.engine.context import Context
from hlologic.engine.planner import Task
from hlologic.engine.runtime import Run
from hlologic.engine.stores.base import Store
from hlologic.engine.stores.table import Table

REPLAN_GROWTH = 4
"""A plan is made again when what it reads has grown this many times."""


class Trigger:
    def __init__(self, context: Context, clause: Clause, place: int, growing: Mapping[str, Store]) -> None:
        seed = clause.body[place]
        assert isinstance(seed, Atom)
        self.clause = clause
        self.meter = context.journal.meter(clause)
        self._context = context
        self._task = Task(clause.body[:place] + clause.body[place + 1 :], clause.head, seed=seed)
        others = [
            growing[x.relation] for x in self._task.body if isinstance(x, Atom) and x.relation in growing
        ]
        self._others = [store.rows if isinstance(store, Table) else store for store in others]
        self._budget, self._place = context.budget, (clause.relation, clause.span)
        self._run: Run | None = None
        self._horizon = self._seen = 0

    def fire(self, new: Collection[Row]) -> Collection[Row]:
        size = self._seen = self._seen + len(new)
        for rows in self._others:
            if not rows:
                return ()
            size += len(rows)
        if self._run is None or size > self._horizon:
            plan = self._context.planner().tuples(self._task._replace(calls=self._seen))
            self._run = self._context.compile(self.clause, plan)()
            self._horizon = REPLAN_GROWTH * max(size, 64)
        self._budget.blamed = self._place
        return self._context.gather(self._run(new))
