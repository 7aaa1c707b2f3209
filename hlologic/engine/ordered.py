"""Evaluates an `order-by` cycle: one generated loop runs all its rules for one stage, then for the next."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from time import perf_counter

from hlologic.datalog.core import Atom
from hlologic.datalog.values import Value
from hlologic.engine.clauses import Clause, atoms
from hlologic.engine.codegen import Writer
from hlologic.engine.context import Context
from hlologic.engine.graphs import components
from hlologic.engine.inserting import insert
from hlologic.engine.plan import Plan
from hlologic.engine.planner import Task
from hlologic.engine.staging import (
    cyclic_atoms,
    holds_at_every_stage,
    order_column,
    stages_of,
    without_stages,
)
from hlologic.engine.stores.base import Store
from hlologic.engine.stores.growing import GrowingTable
from hlologic.engine.stratum import Stratum
from hlologic.engine.trigger import horizon_for

_MOST_STAGES_AT_ONCE = 128
"""Between runs, plans are fitted to the sizes. The first stage of each is timed rule by rule, for the profile."""


def evaluate_ordered(
    context: Context, stratum: Stratum, starts: Mapping[str, Sequence[Store]], passing: Collection[str]
) -> Mapping[str, Store]:
    """The `passing` relations have no starts, hold one stage at a time, and are left out of the result."""
    return _Cycle(context, stratum, passing).run(starts)


class _StagedRule:
    def __init__(self, clause: Clause, variable: str, same_stage: set[str]) -> None:
        self.clause, self.variable, self.same_stage = clause, variable, same_stage
        self.reads = {atom.relation for atom in atoms(clause.body)}
        self.plans: dict[int | None, Plan] = {}
        """By the place of the atom whose rows are fed in."""
        self.timed_seconds = 0.0


class _Cycle:
    def __init__(self, context: Context, stratum: Stratum, passing: Collection[str]) -> None:
        self._stratum, self._passing = stratum, passing
        dropped = {name: order_column(stratum, name) for name in passing if stratum[name].arity > 1}
        self._tables = {name: GrowingTable(d.arity - (name in dropped)) for name, d in stratum.items()}
        self._context = context = context.seeing(self._tables)
        self._rules: list[_StagedRule] = []
        stages: set[Value] = set()
        for name, definition in stratum.items():
            for rule in definition.relation.rules:
                if (name in passing or stratum.recurses(rule)) and not context.cannot_fire(rule, stratum):
                    clause = definition.clause(rule)
                    variable = clause.head[order_column(stratum, name)]
                    stages.update(stages_of(context, stratum, clause, variable))
                    same_stage = {other for other, is_same in cyclic_atoms(stratum, rule) if is_same}
                    self._rules.append(_StagedRule(without_stages(clause, dropped), variable, same_stage))
        for staged in self._rules:
            body = (
                x for x in staged.clause.body if not holds_at_every_stage(context, x, staged.variable, stages)
            )
            staged.clause = staged.clause._replace(body=tuple(body))
        self._stages = sorted(stages, reverse=any(d.relation.order_falls for d in stratum.values()))
        self._horizons = dict.fromkeys(stratum, horizon_for(0))
        self._gained = [0] * len(self._rules)
        self._spent = 0
        self._timing: tuple[_StagedRule | None, float] = (None, 0.0)

    def run(self, starts: Mapping[str, Sequence[Store]]) -> Mapping[str, Store]:
        for name, stores in starts.items():
            self._context.budget.blame(name, self._stratum[name].relation.span)
            self._context.start(self._tables[name], stores)
        done, seconds, run = 0, 0.0, None
        while done < len(self._stages):
            if self._reorganise() or run is None:
                run = self._compile()
            some = self._stages[done : done + min(done + 1, _MOST_STAGES_AT_ONCE)]
            started = perf_counter()
            unfinished = run(some, True)
            self._time(None)
            seconds += perf_counter() - started
            done += len(some) if unfinished is None else some.index(unfinished)
            self._spend()
        timed = sum(rule.timed_seconds for rule in self._rules) or 1
        for rule, gained in zip(self._rules, self._gained, strict=True):
            meter = self._context.journal.meter(rule.clause)
            meter.seconds += seconds * rule.timed_seconds / timed
            meter.rows += gained
        for table in self._tables.values():
            table.finish()
        return {name: table for name, table in self._tables.items() if name not in self._passing}

    def _spend(self) -> None:
        before, self._spent = self._spent, sum(self._gained)
        self._context.budget.spend(self._spent - before)

    def _time(self, rule: _StagedRule | None) -> None:
        (last, since), now = self._timing, perf_counter()
        if last:
            last.timed_seconds += now - since
        self._timing = rule, now

    def _reorganise(self) -> bool:
        """Say whether the code no longer fits the tables."""
        is_stale = False
        for name, table in self._tables.items():
            if table.misfits:
                table.settle()
                is_stale = True
            if len(table) > self._horizons[name]:
                self._horizons[name], is_stale = horizon_for(len(table)), True
                if name not in self._passing:
                    table.tighten()
                for rule in self._rules:
                    if name in rule.reads:
                        rule.plans.clear()
        return is_stale

    def _compile(self) -> Callable[[Sequence[Value], bool], Value | None]:
        """The function returns the stage at which it met a misfit, which must then run again."""

        def needed_first(name: str) -> Iterable[str]:
            return sorted(other for r in self._rules if r.clause.relation == name for other in r.same_stage)

        writer = Writer(self._context.functors, self._context.budget, self._spend)
        code = writer.code
        stage = code.local()
        code.open(f"for {stage} in stages")
        writer.tick()
        beginning = code.mark()
        for names in components(self._stratum, needed_first):
            self._write_layer(writer, stage, names)
        code.line(f"if timed: timed = {code.constant(self._time)}(None)")
        for name in self._passing:
            table = self._tables[name]
            parts = [table] if table.has_lagging_indexes() else [*table.columns, table.held]
            clears = "; ".join(f"{code.shared(part)}.clear()" for part in parts)
            code.line_at(beginning, f"if {code.shared(table.held)}: {clears}")
        return code.finish(["stages", "timed"])()

    def _write_layer(self, writer: Writer, stage: str, names: Sequence[str]) -> None:
        """The relations that depend on each other within a stage."""
        code = writer.code
        rules = [rule for rule in self._rules if rule.clause.relation in names]
        recursive = [rule for rule in rules if rule.same_stage.intersection(names)]
        for rule in rules:
            if rule not in recursive:
                self._write_rule(writer, stage, rule)
        if not recursive:
            return
        with writer.scope():
            if len(names) == 1 and names[0] in self._passing:
                self._write_worklist(writer, stage, names[0], recursive)
                return
            total = " + ".join(f"len({code.shared(self._tables[name].held)})" for name in names)
            before = code.assigned("-1")
            code.open(f"while {before} != ({before} := {total})")
            writer.tick()
            for rule in recursive:
                self._write_rule(writer, stage, rule)

    def _write_worklist(self, writer: Writer, stage: str, name: str, rules: Sequence[_StagedRule]) -> None:
        code, columns = writer.code, self._tables[name].columns
        row, lists = [code.local() for _ in columns], ", ".join(map(code.shared, columns))
        # A list's iterator also gives what is appended on the way.
        code.open(f"for {', '.join(row)} in {lists if len(row) == 1 else f'zip({lists})'}")
        writer.tick()
        for rule in rules:
            for place, literal in enumerate(rule.clause.body):
                if isinstance(literal, Atom) and literal.relation == name:
                    self._write_rule(writer, stage, rule, (place, literal, row))

    def _write_rule(
        self,
        writer: Writer,
        stage: str,
        rule: _StagedRule,
        fed: tuple[int, Atom, Sequence[str]] | None = None,
    ) -> None:
        code, clause, context = writer.code, rule.clause, self._context
        place = fed[0] if fed else None
        if place not in rule.plans:
            body = [literal for n, literal in enumerate(clause.body) if n != place]
            task = Task(body, clause.head, (rule.variable,), len(self._stages), seed=fed[1] if fed else None)
            rule.plans[place] = context.planner().tuples(task)
            context.journal.note(clause.relation, clause.span, rule.plans[place])
        code.line(f"if timed: {code.constant(self._time)}({code.shared(rule)})")
        with writer.scope():
            writer.values[rule.variable] = stage
            if fed:
                writer.bind(list(zip(fed[1].args, fed[2], strict=True)))
            code.line(
                f"{code.shared(context.budget)}.blamed = {code.constant((clause.relation, clause.span))}"
            )
            beginning = code.mark()
            count = f"{code.shared(self._gained)}[{self._rules.index(rule)}] += 1"
            row = writer.body(rule.plans[place])
            insert(writer, self._tables[clause.relation], row, count, f"{count}; return {stage}")
            writer.refresh_at(beginning)
