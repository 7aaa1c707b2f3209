import pytest
from hypothesis import given

import hlologic
from hlologic.testing.strategies import modules
from tests.reference import dependencies
from tests.rules.comparing import assert_twin_agrees, load_fixture, named, read_both


def reached(db, name):
    return {row.b.name for row in db.query("reachable(a, b)", a=name)}


@pytest.mark.parametrize(
    ("producer", "consumers"),
    [
        ("one", "one sum grown product spare"),
        ("two", "two sum flipped grown product spare"),
        ("sum", "sum grown product spare"),
        ("flipped", "flipped grown product spare"),
        ("grown", "grown product spare"),
        ("product", "product"),
        ("spare", "spare"),
    ],
)
def test_paths_run_from_producer_to_consumer_along_control_edges_too(producer, consumers):
    assert reached(load_fixture("graph/control_edge"), producer) == set(consumers.split())


def test_connected_and_concurrent_are_symmetric_and_exclude_each_other():
    db = load_fixture("graph/control_edge")
    connected, concurrent = named(db["connected"]), named(db["concurrent"])
    assert {("one", "spare"), ("spare", "one"), ("sum", "sum")} <= connected - concurrent
    assert {("flipped", "sum"), ("sum", "flipped")} <= concurrent - connected


def test_diamond():
    db = load_fixture("graph/diamond")
    expected = {"a": "abcde", "b": "bd", "c": "cde", "d": "d", "e": "e"}
    assert {name: "".join(sorted(reached(db, name))) for name in "abcde"} == expected
    assert named(db["executes_before"]) == {(a, b) for a in expected for b in expected[a] if a != b}


def test_reachability_stays_within_a_computation():
    db = load_fixture("graph/shared_callee")
    assert reached(db, "x") == {"x", "of_x", "both"}
    assert not db.query('concurrent("x", "twice")')


def test_dependence_enters_and_leaves_a_callee_without_joining_its_callers():
    db = load_fixture("graph/shared_callee")
    assert named(db.query('depends_on(b, "x")')) == {("x",), ("v",), ("twice",), ("of_x",), ("both",)}
    assert named(db.query('depends_on(b, "twice")')) == {("twice",), ("of_x",), ("of_y",), ("both",)}


def test_dependence_goes_round_a_loop():
    db = load_fixture("groups/clean")
    assert db.query("depends_on(b, a)", b="producer/produce/send.1", a="producer/produce/next")
    assert not db.reachable("producer/produce/next", "producer/produce/send.1")


def test_dominators_of_a_diamond():
    db = load_fixture("graph/diamond")
    assert named(db["immediate_dominator"]) == {("a", "b"), ("a", "c"), ("a", "d"), ("c", "e")}
    # Paths from `c` end at `d` or at `e`, so nothing post-dominates `c` or `a`.
    assert named(db["immediate_post_dominator"]) == {("d", "b")}


@given(modules())
def test_rules_agree_with_the_twins(text):
    db, module = read_both(text)
    for twin in (
        dependencies.reachable,
        dependencies.connected,
        dependencies.concurrent,
        dependencies.executes_before,
        dependencies.depends_on,
        dependencies.immediate_dominator,
        dependencies.immediate_post_dominator,
        dependencies.dominates,
        dependencies.post_dominates,
    ):
        assert_twin_agrees(db, module, twin)


def unavoidable(ends, edges, nodes):
    """Dominance by its definition: the pairs `(d, i)` where without `d`, no path from an end leads to `i`."""
    rows = set()
    for d in nodes:
        found = ends - {d}
        while more := {b for a, b in edges if a in found and b != d} - found:
            found |= more
        rows |= {(d, i) for i in nodes - found}
    return rows


@given(modules(max_depth=0))
def test_dominators_meet_their_definition(text):
    db = hlologic.loads(text)
    nodes, edges = {name for _, _, name in db["instruction"]}, named(db["dependency"])
    sources = nodes - {b for _, b in edges}
    sinks = (nodes - {a for a, _ in edges}) | {root.name for _, root in db["root"]}
    assert named(db["dominates"]) == unavoidable(sources, edges, nodes)
    assert named(db["post_dominates"]) == unavoidable(sinks, {(b, a) for a, b in edges}, nodes)


@pytest.mark.shared
def test_the_pairs_of_a_real_model_are_counted(shared):
    db = hlologic.load(shared / "xla/models/llama31_405b_bf16_16x8.hlo")
    sizes = [len(computation.instructions) for computation in db.modules[0].computations]
    assert len(db["reachable"]) == 205_852
    assert len(db["executes_before"]) == 205_852 - sum(sizes)
    assert len(db["connected"]) == 2 * 205_852 - sum(sizes)
    assert len(db["connected"]) + len(db["concurrent"]) == sum(n * n for n in sizes)
