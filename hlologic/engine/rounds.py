"""Semi-naive evaluation in rounds, for a stratum in which a relation chooses, merges or removes rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from time import perf_counter
from typing import Any

from hlologic.datalog.core import Atom
from hlologic.datalog.values import Row
from hlologic.engine.context import Context
from hlologic.engine.sinks import Sink, empty_store
from hlologic.engine.stores.base import Store
from hlologic.engine.stratum import Stratum
from hlologic.engine.trigger import Trigger


def evaluate_rounds(
    context: Context, stratum: Stratum, starts: Mapping[str, Sequence[Store]]
) -> Mapping[str, Store]:
    return _Rounds(context, stratum).run(starts)


class _Rounds:
    def __init__(self, context: Context, stratum: Stratum) -> None:
        self._stratum = stratum
        self._stores = {name: empty_store(definition.relation) for name, definition in stratum.items()}
        self._context = context.seeing(self._stores)
        self._sinks = {name: Sink(self._context, stratum[name].relation, self._stores) for name in stratum}
        self._triggers: dict[str, list[Trigger]] = {}
        self._pending: dict[str, list[Any]] = {}

    def run(self, starts: Mapping[str, Sequence[Store]]) -> Mapping[str, Store]:
        for name, stores in starts.items():
            self._context.budget.blame(name, self._stratum[name].relation.span)
            self._add(name, self._context.collect(chain(*stores)))
        while self._pending:
            name = next(iter(self._pending))
            batches = self._pending.pop(name)
            if triggers := self._triggers_of(name):
                new = batches[0] if len(batches) == 1 else self._context.collect(chain(*batches))
                self._fire(name, triggers, new)
        return {name: store.finished() for name, store in self._stores.items()}

    def _fire(self, name: str, triggers: list[Trigger], new: Collection[Row]) -> None:
        if self._stratum[name].relation.subsumptions:
            new = list(filter(self._stores[name].membership(), new))
        started = perf_counter()
        for trigger in triggers:
            if rows := trigger.fire(new):
                trigger.meter.rows += self._add(trigger.clause.relation, rows)
            now = perf_counter()
            trigger.meter.seconds += now - started
            started = now

    def _add(self, name: str, rows: Collection[Row]) -> int:
        new = self._sinks[name].add(rows)
        if count := len(new):
            self._pending.setdefault(name, []).append(new)
        return count

    def _triggers_of(self, name: str) -> list[Trigger]:
        if name not in self._triggers:
            self._triggers[name] = [
                Trigger(self._context, clause, place, self._stores)
                for clause in self._stratum.clauses_reading(self._context, name)
                for place, literal in enumerate(clause.body)
                if isinstance(literal, Atom) and literal.relation == name
            ]
        return self._triggers[name]
