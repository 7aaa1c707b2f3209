"""Semi-naive evaluation of one stratum, a row at a time until its relations prove dense."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import chain
from time import perf_counter, thread_time
from typing import Any

from hlologic.datalog.core import Atom
from hlologic.datalog.values import Row
from hlologic.engine.bit_fixpoint import BitFixpoint
from hlologic.engine.bits import NotDenseError
from hlologic.engine.context import Context
from hlologic.engine.layout import Layout, choose_layout
from hlologic.engine.sinks import Sink, empty_store
from hlologic.engine.stores.base import Store
from hlologic.engine.stores.bit_store import BitStore
from hlologic.engine.stores.table import Table
from hlologic.engine.stratum import Stratum
from hlologic.engine.trigger import Trigger

_FIRST_DENSITY_CHECK = 2000
_LEAST_ROWS_IN_A_ROUND = 4
_LEAST_PACE = 2e-6
_DENSE_START = 50_000


def evaluate_fixpoint(
    context: Context, stratum: Stratum, starts: Mapping[str, Sequence[Store]]
) -> Mapping[str, Store]:
    """`starts` holds each relation's facts, and what its rules that do not recurse derive."""
    is_huge = any(isinstance(s, BitStore) and s.size() > _DENSE_START for s in chain(*starts.values()))
    strategy = context.strategy
    if strategy.bits and (is_huge or strategy.prefer_bits) and (layout := choose_layout(stratum)):
        return BitFixpoint(context, stratum, layout.columns, starts).run()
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
        self._subsumed = {name for name in stratum if stratum[name].relation.subsumptions}
        self._derived = self._rounds = 0

    def run(self, starts: Mapping[str, Sequence[Store]]) -> Mapping[str, Store]:
        for name, stores in starts.items():
            self._context.budget.blame(name, self._stratum[name].relation.span)
            self._add(name, self._context.collect(chain(*stores)))
        pending, next_check = self._pending, _FIRST_DENSITY_CHECK
        started = thread_time()
        while pending:
            if self._derived >= next_check:
                next_check = self._derived * 5 // 4
                pace = max(_LEAST_PACE, (thread_time() - started) / self._derived)
                if (dense := self._as_bit_rows()) is not None:
                    if (finished := dense.race(pace)) is not None:
                        return finished
                    next_check = self._derived * 4
            self._rounds += 1
            name = next(iter(pending))
            batches = pending.pop(name)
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
        if name in self._subsumed:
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
        is_early = self._rounds < 3 * (
            len(self._stratum) - 1
        )  # Some relations have yet to show what they are like.
        if is_early or self._derived < _LEAST_ROWS_IN_A_ROUND * self._rounds:
            return None
        if self._layout is None or not self._layout.pays_for(self._stores):
            return None
        starts = {name: [Table(store.arity, list(store))] for name, store in self._stores.items()}
        try:
            return BitFixpoint(self._outer, self._stratum, self._layout.columns, starts)
        except NotDenseError:
            return None

    @cached_property
    def _layout(self) -> Layout | None:
        return choose_layout(self._stratum) if self._outer.strategy.bits else None
