"""Generated programs are small, so these lower the thresholds until they take the paths of large ones."""

import random

import pytest
from hypothesis import settings

from tests.engine.test_generated import compare
from tests.reference.programs import generate

THRESHOLDS = {
    "ordering._WORTH_SORTING": 0,
    "ordering._WORTH_BIT_ROWS": 0,
    "planner._WORTH_SEARCHING": 0,
    "planner.WORTH_BIT_ROWS": 0,
    "flat.WORTH_BIT_ROWS": 0,
    "flat._STORED_BITS": 0,
    "flat._SPARSE": 0,
    "fixpoint._FIRST_DENSITY_CHECK": 4,
    "fixpoint._LEAST_ROWS_IN_A_ROUND": 0,
    "fixpoint._DENSE_START": 0,
    "layout._rows_that_pay": lambda store, column: 0,
    "limits._TICKS_PER_CHECK": 3,
    "bit_fixpoint._GRACE_SECONDS": -1,
    "closures._MOST_SPELLED_OUT": 0,
    "context._CHUNK": 3,
    "evaluator._MOST_NESTED": 1,
    "runtime._FEW_KEYS": 1,
    "stores.bit_store._SORTED_AT_ONCE": 3,
    "stores.closure._BLOCKS_FROM": 0,
    "stores.closure._MANY_SEARCHES": 0,
    "stores.closure._AFFORDABLE_BITS": 1,
    "stores.junctions._FIRST_BITS": (),
    "grouping._ROWS_FOR_A_LOOKUP": 1000,
    "stores.table.SMALL": 2,
    "stores.sampling._FEWEST_DRAWS": 2,
    "collecting._MOST_UNCHECKED": 3,
    "stores.projection.WORTH_PUTTING_OFF": 0,
    "trigger._FIRST_HORIZON": 0,
    "trigger._LEAST_PATIENCE": 0,
    "fixpoint._MOST_FED_BACK": 1,
    "codegen._MOST_DEPTH": 6,
    "reading._LONG_LOOP": 0,
    "stores.table._EAGER_BITS": 0,
}


def compare_with_low_thresholds(seed):
    rng = random.Random(seed)
    case = generate(rng)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in THRESHOLDS.items():
            if rng.random() < 0.6:
                patch.setattr(f"hlologic.engine.{name}", value)
        compare(case, rng.choice(["auto", "auto", "bits"]), rng)


@pytest.mark.parametrize("first", range(3))
def test_the_paths_for_large_relations_agree_with_the_naive_evaluator(first):
    for seed in range(first, settings.default.max_examples, 3):
        try:
            compare_with_low_thresholds(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
