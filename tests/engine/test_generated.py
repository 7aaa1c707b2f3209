"""The engine against the naive evaluator, on generated programs."""

import random

import pytest
from hypothesis import given, settings

from hlologic.datalog import RuleSource, compile_goal, compile_program
from hlologic.datalog.core import Var
from hlologic.datalog.fact_files import fact_source
from hlologic.engine import Engine, Limits
from tests.reference import naive
from tests.reference.programs import FUNCTORS, generate, programs

STORES = ["auto", "sets", "bits"]


def compare(case, store, shuffle=None):
    written = compile_program([RuleSource(case.text())], functors=FUNCTORS)
    compiled = compile_program([RuleSource(case.text(shuffle))], functors=FUNCTORS) if shuffle else written
    relations = compiled.program.relations

    def fresh_engine():
        facts = {name: fact_source(rows) for name, rows in case.facts.items()}
        return Engine(compiled.program, facts, Limits(seconds=20), store=store)

    engine = fresh_engine()
    # Last first, so that each relation is also computed for the sake of another.
    found = {name: set(engine.relation(name)) for name in reversed(list(relations))}
    chosen = {name: found[name] for name in relations if relations[name].choice_domains}
    expected = naive.Evaluation(written.program, case.facts, chosen)
    for name, rows in expected.rows.items():
        assert found[name] == rows, name
        assert len(engine.relation(name)) == len(rows), name
        assert list(engine.relation(name).ordered()) == sorted(rows), name
        assert all(row in engine.relation(name) for row in rows), name

    # An engine that has computed nothing yet may answer from the bound columns alone.
    for text in case.goals:
        goal = compile_goal(compiled, text)
        columns = [Var(column.name) for column in goal.columns]
        answers = set().union(*(expected.answers(columns, body, {}) for body in goal.bodies))
        assert set(engine.query(goal)) == answers, text
        assert chosen or set(fresh_engine().query(goal)) == answers, text
    for name, rows in expected.rows.items():
        if name.startswith("r") and rows and (width := len(relations[name].columns)) and not chosen:
            low, high = min(rows), max(rows)
            mixed = (*low[:-1], high[-1])
            assert fresh_engine().holds(name, mixed) == (mixed in rows), (name, mixed)
            for column in {0, width - 1}:
                selected = sorted(fresh_engine().select(name, {column: high[column]}))
                assert selected == sorted(row for row in rows if row[column] == high[column]), (name, column)


@given(programs())
def test_every_store_agrees_with_the_naive_evaluator(case):
    for store in STORES:
        compare(case, store)


@pytest.mark.parametrize("store", STORES)
def test_shuffled_rules_and_bodies_agree_with_the_naive_evaluator(store):
    # Plain seeds give larger programs than hypothesis starts with.
    for seed in range(STORES.index(store), 2 * settings.default.max_examples, len(STORES)):
        rng = random.Random(seed)
        case = generate(rng)
        try:
            compare(case, store, rng)
        except Exception as error:
            error.add_note(f"seed {seed}: {case!r}")
            raise
