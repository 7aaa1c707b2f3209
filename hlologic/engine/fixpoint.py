"""Semi-naive evaluation of one stratum, a row at a time until its relations prove dense."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from time import perf_counter
from typing import Any

from hlologic.datalog.core import Atom
from hlologic.datalog.values import Row
from hlologic.engine.bit_fixpoint import BitFixpoint, row_columns
from hlologic.engine.context import Context
from hlologic.engine.sinks import Sink, empty_store
from hlologic.engine.stores.base import Store
from hlologic.engine.stores.bit_store import BitStore
from hlologic.engine.stratum import Stratum
from hlologic.engine.trigger import Trigger

_FIRST_DENSITY_CHECK = 2000
_DENSE_START = 50_000


def evaluate_fixpoint(
    context: Context, stratum: Stratum, starts: Mapping[str, Sequence[Store]]
) -> Mapping[str, Store]:
    """`starts` holds each relation's facts, and what its rules that do not recurse derive."""
    is_huge = any(isinstance(s, BitStore) and s.size() > _DENSE_START for s in chain(*starts.values()))
    if (is_huge or context.strategy.prefer_bits) and (columns := row_columns(context, stratum)):
        return BitFixpoint(context, stratum, columns, starts).run()
    return _Fixpoint(context, stratum).run(starts)


class _Fixpoint:
    def __init__(self, context: Context, stratum: Stratum) -> None:
        self._stratum = stratum
        self._stores = {name: empty_store(definition.relation) for name, definition in stratum.items()}
        self._outer = context
        self._context = context.seeing(self._stores)
        self._sinks = {name: Sink(self._context, stratum[name].relation, self._stores) for name in stratum}
        self._triggers: dict[str, list[Trigger]] = {}
        self._pending: dict[str, list[Any]] = {}
        self._derived = 0

    def run(self, starts: Mapping[str, Sequence[Store]]) -> Mapping[str, Store]:
        for name, stores in starts.items():
            self._context.budget.blame(name, self._stratum[name].relation.span)
            self._add(name, self._context.collect(chain(*stores)))
        next_check = _FIRST_DENSITY_CHECK
        while self._pending:
            if self._derived >= next_check:
                next_check = self._derived * 5 // 4
                if dense := self._as_bit_rows():
                    return dense.run()
            name = next(iter(self._pending))
            batches = self._pending.pop(name)
            triggers = self._triggers[name] if name in self._triggers else self._triggers_of(name)
            if triggers:
                self._fire(
                    name,
                    triggers,
                    batches[0] if len(batches) == 1 else self._context.collect(chain(*batches)),
                )
        for store in self._stores.values():
            store.growing = False
        return self._stores

    def _fire(self, name: str, triggers: list[Trigger], new: Collection[Row]) -> None:
        if self._stratum[name].relation.subsumptions:
            new = list(filter(self._stores[name].membership(), new))
        for trigger in triggers:
            started = perf_counter()
            rows = trigger.fire(new)
            trigger.meter.add(started, self._add(trigger.clause.relation, rows) if rows else 0)

    def _add(self, name: str, rows: set[Row]) -> int:
        new = self._sinks[name].add(rows)
        count = len(new)
        if count:
            self._derived += count
            self._pending.setdefault(name, []).append(new)
        return count

    def _triggers_of(self, name: str) -> list[Trigger]:
        self._triggers[name] = [
            Trigger(self._context, clause, place, self._stores)
            for clause in self._stratum.clauses_reading(self._context, name)
            for place, literal in enumerate(clause.body)
            if isinstance(literal, Atom) and literal.relation == name
        ]
        return self._triggers[name]

    def _as_bit_rows(self) -> BitFixpoint | None:
        """Change over if the largest relation has enough rows for each key to pay for the width of a bit row."""
        columns = row_columns(self._outer, self._stratum)
        if not columns:
            return None
        name = max(self._stores, key=lambda name: len(self._stores[name]))
        store, column = self._stores[name], columns[name]
        keys = store.distinct(tuple(c for c in range(store.arity) if c != column))
        sample = [row[column] for row, _ in zip(store, range(200), strict=False)]
        numeric = all(type(value) is int and value >= 0 for value in sample)
        distinct = store.distinct((column,))
        width = min(max(sample), max(1 << 16, 64 * distinct)) if numeric else distinct
        if len(store) < keys * max(3, width / (4000 if keys * width < 1 << 31 else 800)):
            return None
        for grown in self._stores.values():
            grown.growing = False
        return BitFixpoint(self._outer, self._stratum, columns, {n: [s] for n, s in self._stores.items()})
