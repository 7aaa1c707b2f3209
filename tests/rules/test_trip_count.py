"""Counted loops of every type, against oracles that run them or count their failing tests."""

import random
import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hlologic
from benchmarks.generated_loops import generated_loops, loop_count
from tests.reference.counted_loops import (
    DIRECTIONS,
    INTEGER_TYPES,
    Loop,
    count_by_bisection,
    count_by_running,
    limits,
    module_text,
)

S64_MIN, S64_MAX = limits("s64")


def derived(loops):
    """Each loop's count, or None where it is shown never to end. Its form must make no difference."""
    plain, compiled, disguised = (answers(loops, form) for form in ("plain", "compiled", "disguised"))
    assert plain == compiled == disguised
    return plain[0]


def answers(loops, form):
    db = hlologic.loads(module_text(loops, form=form))
    counts = {w.name: n for w, n in db["trip_count"]}
    endless = {row.w.name: None for row in db["loop_never_ends"]}
    described = {
        (w.name, *rest) for name in ("induction_variable", "loop_never_ends") for w, *rest in db[name]
    }
    assert not counts.keys() & endless.keys()
    assert {w.name: n for w, n in db["trip_bound"]} == counts
    return [(counts | endless).get(f"while.{k}", "unknown") for k in range(len(loops))], described


@pytest.mark.parametrize(
    ("loop", "count"),
    [
        (Loop("s32", 0, "LT", 10), 10),
        (Loop("s32", 0, "LT", 1_000_000), 1_000_000),
        (Loop("s32", 10, "LT", 1_000_000), 999_990),
        (Loop("s32", 10, "LE", 1_000_000), 999_991),
        (Loop("s64", S64_MIN, "LE", S64_MAX), None),
        (Loop("s64", S64_MIN, "LT", S64_MAX), 2**64 - 1),
        (Loop("s32", -10, "LT", 0, 3), 4),
        (Loop("s32", 0, "LT", 1, 2), 1),
        (Loop("s32", 5, "LE", 4, 2), 0),
        (Loop("u8", 250, "NE", 4, 2), 5),
        (Loop("u64", 0, "NE", 1, 3), pow(3, -1, 2**64)),
        (Loop("s32", 0, "LT", 10, 0), None),
        (Loop("u32", 9, "GE", 0, 1, "subtract"), None),
        (Loop("s32", 1, "LT", 1000, 2, "multiply"), 10),
        (Loop("s32", 1, "LT", 2**31 - 1, 1, "shift-left"), None),
        (Loop("u64", 1, "NE", 0, 1, "shift-left"), 64),
        (Loop("s8", -128, "NE", 0, 1, "shift-right-logical"), 8),
        (Loop("s8", -128, "NE", 0, 1, "shift-right-arithmetic"), None),
        (Loop("s32", 1000, "GT", 0, 10, "divide"), 4),
        (Loop("s32", 1, "NE", 0, -1, "multiply"), None),
        (Loop("u8", 3, "NE", 1, 3, "multiply"), "unknown"),  # 63 steps are more than it has bits
        (Loop("s32", 1, "NE", 0, 40, "shift-left"), "unknown"),
    ],
)
def test_known_answers(loop, count):
    assert derived([loop]) == [count]


@pytest.mark.parametrize("integer_type", ["s1", "u1", "s2", "u2"])
def test_every_loop_of_the_narrowest_types(integer_type):
    low, high = limits(integer_type)
    values = range(low, high + 1)
    loops = [Loop(integer_type, *rest) for rest in product(values, DIRECTIONS, values, values)]
    assert derived(loops) == list(map(count_by_running, loops))


@pytest.mark.parametrize("integer_type", ["s4", "u4", "s8", "u8"])
def test_sweep_agrees_with_running(integer_type):
    low, high = limits(integer_type)
    pick = random.Random(integer_type).choice
    edges = [low, 1, high - 1, high]
    triples = [*product(edges, repeat=3), *([pick(range(low, high + 1)) for _ in "abc"] for _ in range(30))]
    loops = [
        Loop(integer_type, start, direction, bound, step, pick(["add", "subtract"]), pick([False, True]))
        for (start, bound, step), direction in product(triples, DIRECTIONS)
    ]
    expected = list(map(count_by_running, loops))
    assert derived(loops) == expected
    assert list(map(count_by_bisection, loops)) == expected


def counted_loops(integer_type):
    low, high = limits(integer_type)
    near = st.sampled_from([low, 0, high]).flatmap(lambda v: st.integers(max(low, v - 9), min(high, v + 9)))
    value = st.integers(low, high) | near
    update = st.sampled_from(["add", "subtract"])
    direction = st.sampled_from(DIRECTIONS)
    return st.builds(Loop, st.just(integer_type), value, direction, value, value, update, st.booleans())


@settings(max_examples=settings().max_examples // 6)
@given(st.lists(st.one_of(*map(counted_loops, INTEGER_TYPES)), min_size=40, max_size=40))
def test_any_width_agrees_with_bisection(loops):
    assert derived(loops) == list(map(count_by_bisection, loops))


def test_induction_variable_has_a_signed_step():
    loops = [
        Loop("s32", -10, "LT", 0, 3),
        Loop("u8", 9, "GT", 0, 1, "subtract"),
        Loop("u8", 9, "GT", 0, 255),
        Loop("s32", 1, "LT", 9, 2, "multiply"),
        Loop("s32", 1, "LT", 9, 0),
    ]
    rows = hlologic.loads(module_text(loops))["induction_variable"]
    assert rows == {("while.0", 0, -10, 3), ("while.1", 0, 9, -1), ("while.2", 0, 9, -1)}


@pytest.mark.parametrize(
    ("config", "claimed"),
    [
        ('{"known_trip_count":{"n":"7"}}', 7),
        ('{"known_trip_count":{"n":7}}', 7),
        ('{"knownTripCount":{"n":"7"}}', 7),
        (r'"{\"known_trip_count\":{\"n\":\"7\"}}"', 7),
        ('{"known_trip_count":{}}', 0),
        ('{\n  "knownTripCount": { }\n}', 0),
        (r'"{\"known_trip_count\":{}}"', 0),
        ('{"other":{"known_trip_count":{}},"known_trip_count":{"n":"7"}}', 7),
    ],
)
def test_an_annotation_is_reported_and_never_believed(config, claimed):
    text = module_text([Loop("s32", 0, "LT", 10)], f", backend_config={config}")
    assert hlologic.loads(text)["trip_count"] == {("while.0", 10)}
    db = hlologic.loads(text.replace("constant(0)", "parameter(0)"))
    assert db["annotated_trip_count"] == {("while.0", claimed)}
    assert not db["trip_count"]
    assert not db["trip_bound"]


def test_the_benchmark_module():
    counts = {w.name: n for w, n in hlologic.loads(generated_loops(30))["trip_count"]}
    assert counts == {f"while.{k}": loop_count(k) for k in range(30)}


@pytest.mark.shared
@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("xla/models/llama31_405b_bf16_16x8.hlo", {"while": 126, "while.1": 126}),
        ("cases/flax_train_step.hlo", {"while.105": 6, "while.108": 6, "while.107": 4}),
    ],
)
def test_real_models_without_their_annotations(shared, path, counts):
    db = hlologic.loads(re.sub("known_trip_count", "removed", (shared / path).read_text()))
    assert {w.name: n for w, n in db["trip_count"]} == counts
