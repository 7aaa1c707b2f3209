"""Generated programs, against the interpreter."""

from hypothesis import assume, given

import hlologic
from hlologic.hlo import read_modules
from tests.reference.interpreter import Run
from tests.reference.loop_programs import programs


def numbered(db, relation):
    rows = db[relation]
    by_number = {row[0]._id: row[1] for row in rows}
    assert len(by_number) == len(rows)
    return by_number


@given(programs(wild=True))
def test_nothing_derived_is_contradicted_by_a_run(text):
    db, (module,) = hlologic.loads(text), read_modules(text)
    counts, bounds = numbered(db, "trip_count"), numbered(db, "trip_bound")
    exact, most = numbered(db, "executions"), numbered(db, "executions_bound")
    constants = numbered(db, "constant_value")
    assert counts.items() <= bounds.items()
    assert exact.items() <= most.items()
    for argument in (-3, 0, 2):
        run = Run(module, [argument], fuel=8000)
        assert run.endless not in bounds
        assert all(run.trips[w] <= {n} for w, n in counts.items())
        assert all(max(run.trips[w], default=0) <= n for w, n in bounds.items())
        assert all(run.values[i] <= {v} for i, v in constants.items())
        assert all(run.executions[i] <= n for i, n in most.items())
        if run.finished:
            assert all(run.executions[i] == n for i, n in exact.items())
            assert not any(run.trips[row.w._id] for row in db["loop_never_ends"])


@given(programs(wild=False))
def test_counted_programs_are_derived_in_full(text):
    db, (module,) = hlologic.loads(text), read_modules(text)
    run = Run(module)
    if run.endless is not None:
        assert run.endless in {row.w._id for row in db._context.library_rows("endless_run")}
    assume(run.finished)
    # Only a conditional, which disguises a value here, leaves its branches without an exact count.
    exact = numbered(db, "executions")
    for w in run.trips:
        for call in module.calls[w]:
            root = module.computations[call.callee].root
            assert exact[root] == run.executions[root]
