"""Evaluates an `order-by` cycle: all its rules for one value of the ordering column, then for the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from time import perf_counter

from hlologic.datalog.core import Atom, Var
from hlologic.datalog.values import Value
from hlologic.engine.clauses import Clause, Literal, atoms, runnable, tidy, variables
from hlologic.engine.context import Context
from hlologic.engine.graphs import components
from hlologic.engine.planner import Task
from hlologic.engine.runtime import Run
from hlologic.engine.sinks import Sink, empty_store
from hlologic.engine.stores.base import Store
from hlologic.engine.stratum import Stratum
from hlologic.engine.trigger import horizon_for


class _StagedRule:
    def __init__(self, context: Context, stratum: Stratum, clause: Clause, sink: Sink) -> None:
        self.name = clause.relation
        self._context, self._clause, self._sink = context, clause, sink
        self._place = (clause.relation, clause.span)
        self._meter = context.journal.meter(clause)
        self._variable = clause.head[_order_column(stratum, clause.relation)]
        cyclic = [atom for atom in atoms(clause.body) if atom.relation in stratum]
        self.same_stage = {
            atom.relation
            for atom in cyclic
            if atom.args[_order_column(stratum, atom.relation)] == Var(self._variable)
        }
        self.stages = self._stages(stratum)
        self._run: Run | None = None
        self._watched = [(context.store(name), 0) for name in {atom.relation for atom in cyclic}]

    def _stages(self, stratum: Stratum) -> set[Value]:
        """The values for which the rule may fire, by the atoms from outside the cycle."""
        outside = [x for x in self._clause.body if all(atom.relation not in stratum for atom in atoms([x]))]
        direct = [x for x in outside if isinstance(x, Atom) and self._variable in variables(x)]
        found: list[set[Value]] = []
        bodies: list[Sequence[Literal]] = [[atom] for atom in direct]
        for body in bodies or [runnable(outside)[0]]:
            plan = self._context.planner().tuples(Task(tidy(body, [self._variable]), (self._variable,)))
            run = self._context.compile(self._clause, plan)()
            self._context.budget.blame(self.name, self._clause.span)
            found.append({value for (value,) in self._context.collect(run())})
        return set.intersection(*found)

    def fire(self, stage: Value) -> int:
        started = perf_counter()
        for store, horizon in self._watched:
            if len(store) > horizon:
                self._run = None
        if self._run is None:
            task = Task(self._clause.body, self._clause.head, (self._variable,), len(self.stages))
            self._run = self._context.compile(self._clause, self._context.planner().tuples(task))()
            self._watched = [(store, horizon_for(len(store))) for store, _ in self._watched]
        self._context.budget.blamed = self._place
        rows = self._context.gather(self._run(stage))
        gained = len(self._sink.add(rows)) if rows else 0
        self._meter.add(started, gained)
        return gained


def _order_column(stratum: Stratum, name: str) -> int:
    column = stratum[name].relation.order_column
    assert column is not None
    return column


def evaluate_ordered(
    context: Context, stratum: Stratum, starts: Mapping[str, Sequence[Store]]
) -> Mapping[str, Store]:
    stores = {name: empty_store(definition.relation) for name, definition in stratum.items()}
    context = context.seeing(stores)
    sinks = {name: Sink(context, definition.relation, stores) for name, definition in stratum.items()}
    for name, found in starts.items():
        sinks[name].add(context.collect(chain(*found)))
    rules = [
        _StagedRule(context, stratum, definition.clause(rule), sinks[definition.name])
        for definition, rule in stratum.recursive_rules()
        if not context.cannot_fire(rule, stratum)
    ]

    def needed_first(name: str) -> Iterable[str]:
        return sorted(other for rule in rules if rule.name == name for other in rule.same_stage)

    layers = []
    for names in components(stratum, needed_first):
        members = [rule for rule in rules if rule.name in names]
        layers.append((members, any(rule.same_stage.intersection(names) for rule in members)))
    tick = context.budget.tick
    for stage in sorted(set().union(*(rule.stages for rule in rules))):
        tick()
        for members, recurses in layers:
            while True:
                gained = 0
                for rule in members:
                    if stage in rule.stages:
                        gained += rule.fire(stage)
                if not (gained and recurses):
                    break
    for store in stores.values():
        store.growing = False
    return stores
