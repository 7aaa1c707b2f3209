"""Evaluates an `order-by` cycle: one generated loop runs all its rules for one stage, then for the next."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import groupby
from operator import sub
from time import perf_counter
from typing import NamedTuple

from hlologic.datalog.core import Atom, Var
from hlologic.datalog.values import Value
from hlologic.engine.access import Access
from hlologic.engine.clauses import Clause, atoms
from hlologic.engine.codegen import Writer
from hlologic.engine.context import Context
from hlologic.engine.graphs import components
from hlologic.engine.inserting import insert
from hlologic.engine.plan import Plan, Test
from hlologic.engine.planner import Task
from hlologic.engine.staging import (
    cyclic_atoms,
    guard_of,
    holds_at_every_stage,
    order_column,
    stages_of,
    without_stages,
)
from hlologic.engine.stores.base import Store
from hlologic.engine.stores.growing import GrowingTable
from hlologic.engine.stratum import Stratum
from hlologic.engine.trigger import horizon_for, patience_for

_STAGE = Var("#stage")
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
        self.blame = (clause.relation, clause.span)
        self.guard: Atom | None = None
        """A test of the stage alone, taken out of the body so that neighbouring rules can share it."""
        self.timed_seconds = 0.0


class _Block(NamedTuple):
    guard: Atom | None
    rules: Sequence[_StagedRule]
    recursing: Sequence[str]
    """The relations for which the rules run until nothing is new."""


class _Cycle:
    def __init__(self, context: Context, stratum: Stratum, passing: Collection[str]) -> None:
        self._stratum, self._passing = stratum, passing
        dropped = {name: order_column(stratum, name) for name in passing}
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
            body = [
                x for x in staged.clause.body if not holds_at_every_stage(context, x, staged.variable, stages)
            ]
            if guard := guard_of(context, stratum, body, staged.variable):
                body.remove(guard)
                staged.guard = Atom(
                    guard.relation, tuple(_STAGE if isinstance(a, Var) else a for a in guard.args)
                )
            staged.clause = staged.clause._replace(body=tuple(body))
        self._stages = sorted(stages, reverse=any(d.relation.order_falls for d in stratum.values()))
        self._horizons = dict.fromkeys(stratum, horizon_for(0))
        self._gained = [0] * len(self._rules)
        self._spent = self._gained[:]
        self._timing: tuple[_StagedRule | None, float] = (None, 0.0)

    def run(self, starts: Mapping[str, Sequence[Store]]) -> Mapping[str, Store]:
        for name, stores in starts.items():
            self._context.budget.blame(name, self._stratum[name].relation.span)
            self._context.start(self._tables[name], stores)
        done, seconds, patience, run = 0, 0.0, patience_for(0), None
        while done < len(self._stages):
            if seconds > patience:
                patience, run = patience_for(seconds), None
                for name in self._tables:
                    self._forget_plans(name)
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
        budget, new = self._context.budget, list(map(sub, self._gained, self._spent))
        if any(new):
            self._spent, running = self._gained[:], budget.blamed
            budget.blamed = self._rules[new.index(max(new))].blame
            budget.spend(sum(new))
            budget.check()
            budget.blamed = running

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
                self._forget_plans(name)
        return is_stale

    def _forget_plans(self, name: str) -> None:
        self._tables[name].forget_statistics()
        for rule in self._rules:
            if name in rule.reads:
                rule.plans.clear()

    def _compile(self) -> Callable[[Sequence[Value], bool], Value | None]:
        """The function returns the stage at which it met a misfit, which must then run again."""

        def needed_first(name: str) -> Iterable[str]:
            return sorted(other for r in self._rules if r.clause.relation == name for other in r.same_stage)

        writer = Writer(self._context.functors, self._context.budget, self._spend)
        code = writer.code
        stage = writer.declare(_STAGE.name)
        code.open(f"for {stage} in stages")
        writer.tick()
        beginning = code.mark()
        blocks = [block for names in components(self._stratum, needed_first) for block in self._layer(names)]
        for guard, guarded in groupby(blocks, lambda block: block.guard):
            with writer.scope():
                self._write_guard(writer, guard)
                for block in guarded:
                    self._write_block(writer, block)
        code.line(f"if timed: timed = {code.constant(self._time)}(None)")
        for name in self._passing:
            table = self._tables[name]
            parts: list[object] = [table] if table.has_lagging_indexes() else [*table.columns, table.held]
            clears = "; ".join(f"{code.shared(part)}.clear()" for part in parts)
            code.line_at(beginning, f"if {code.shared(table.held)}: {clears}")
        return code.finish(["stages", "timed"])()

    def _layer(self, names: Sequence[str]) -> list[_Block]:
        """The rules of relations that depend on each other within a stage."""
        rules = [rule for rule in self._rules if rule.clause.relation in names]
        recursive = [rule for rule in rules if rule.same_stage.intersection(names)]
        blocks = [_Block(rule.guard, [rule], ()) for rule in rules if rule not in recursive]
        if recursive:
            is_shared = all(rule.guard == recursive[0].guard for rule in recursive)
            blocks.append(_Block(recursive[0].guard if is_shared else None, recursive, names))
        return blocks

    def _write_guard(self, writer: Writer, guard: Atom | None) -> None:
        if guard:
            access = Access(guard, self._context.store(guard.relation), False, None)
            writer.test(Test(access.atom, access.store, access.key([_STAGE.name]), False))

    def _write_block(self, writer: Writer, block: _Block) -> None:
        code, names = writer.code, block.recursing
        with writer.scope():
            if len(names) == 1 and names[0] in self._passing:
                self._write_worklist(writer, block)
                return
            if names:
                total = " + ".join(f"len({code.shared(self._tables[name].held)})" for name in names)
                before = code.assigned("-1")
                code.open(f"while {before} != ({before} := {total})")
                writer.tick()
            for rule in block.rules:
                self._write_rule(writer, block, rule)

    def _write_worklist(self, writer: Writer, block: _Block) -> None:
        (name,) = block.recursing
        code, columns = writer.code, self._tables[name].columns
        row, lists = [code.local() for _ in columns], ", ".join(map(code.shared, columns))
        # A list's iterator also gives what is appended on the way.
        code.open(f"for {', '.join(row)} in {lists if len(row) == 1 else f'zip({lists})'}")
        writer.tick()
        for rule in block.rules:
            for place, literal in enumerate(rule.clause.body):
                if isinstance(literal, Atom) and literal.relation == name:
                    self._write_rule(writer, block, rule, (place, literal, row))

    def _write_rule(
        self,
        writer: Writer,
        block: _Block,
        rule: _StagedRule,
        fed: tuple[int, Atom, Sequence[str]] | None = None,
    ) -> None:
        code, clause, context = writer.code, rule.clause, self._context
        place, stage = fed[0] if fed else None, writer.values[_STAGE.name]
        if place not in rule.plans:
            body = [literal for n, literal in enumerate(clause.body) if n != place]
            task = Task(body, clause.head, (rule.variable,), len(self._stages), seed=fed[1] if fed else None)
            rule.plans[place] = context.planner().tuples(task)
            context.journal.note(clause.relation, clause.span, rule.plans[place])
        with writer.scope():
            self._write_guard(writer, None if block.guard else rule.guard)
            writer.values[rule.variable] = stage
            code.line(f"if timed: {code.constant(self._time)}({code.shared(rule)})")
            if fed:
                writer.bind(list(zip(fed[1].args, fed[2], strict=True)))
            beginning, ticks = code.mark(), writer.ticks_written
            count = f"{code.shared(self._gained)}[{self._rules.index(rule)}] += 1"
            row = writer.body(rule.plans[place])
            insert(writer, self._tables[clause.relation], row, count, f"{count}; return {stage}")
            writer.refresh_at(beginning)
            if writer.ticks_written > ticks:  # Nothing else can fail.
                code.line_at(beginning, f"{code.shared(context.budget)}.blamed = {code.constant(rule.blame)}")
