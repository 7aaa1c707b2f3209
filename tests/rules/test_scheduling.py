import pytest
from hypothesis import given

import hlologic
from hlologic.testing.strategies import modules
from tests.reference import scheduling
from tests.rules.comparing import FIXTURES, assert_twin_agrees, load_fixture, named, read_both

STREAMS = {"query": 0, "key": 1, "value": 2, "scaled": 1, "bias": 0, "scores": 0, "mixed": 2, "out": 2}


def test_concurrent_products_get_streams_of_their_own_and_the_rest_follow_their_operands():
    assert dict(named(load_fixture("graph/streams")["stream"])) == STREAMS


def test_each_member_of_a_group_has_its_own_streams():
    text = (FIXTURES / "graph/streams.hlo").read_text()
    db = hlologic.loads(text, text)
    assert sorted((i.name, n) for i, n in db["stream"]) == sorted([*STREAMS.items()] * 2)
    assert all(a.module == b.module for a, b in db["stream_before"])


def test_a_stream_orders_instructions_that_no_dependency_does():
    db = load_fixture("graph/streams")
    before = named(db["stream_before"])
    assert {("query", "bias"), ("bias", "scores"), ("bias", "mixed")} <= before & named(db["concurrent"])
    assert not {("query", "key"), ("key", "query"), ("query", "query")} & before


def test_matrix_products_are_a_policy():
    db = load_fixture("graph/streams").with_rules('matrix_product(i) :- opcode(i, "abs").')
    assert dict(named(db["stream"])) == STREAMS | {"bias": 3, "out": 3}


def test_fused_and_library_products_count():
    db = hlologic.loads("""
    fused {
      p = f32[4] parameter(0)
      ROOT inner = f32[] dot(p, p), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    }
    ENTRY main {
      x = f32[4] parameter(0)
      fusion = f32[] fusion(x), kind=kOutput, calls=fused
      gemm = f32[] custom-call(x, x), custom_call_target="__cublas$gemm"
      fp8 = f32[] custom-call(x, x), custom_call_target="__cublas$lt$matmul$f8"
      solve = f32[] custom-call(x, x), custom_call_target="__cublas$triangularSolve"
    }""")
    assert dict(named(db["stream"])) == {"fusion": 0, "gemm": 1, "fp8": 2, "solve": 0}


FUSABLE = {("after", "joined"), ("joined", "rounded"), ("rounded", "out"), ("joined", "out")}


@pytest.mark.parametrize(
    ("policy", "gained", "lost"),
    [
        ("", set(), set()),
        (
            'fusable(i) :- custom_call_target(i, "kernel").',
            {("shifted", "outside"), ("outside", "after"), ("shifted", "joined")},
            set(),
        ),
        ('never_fuse(i) :- opcode(i, "floor").', set(), FUSABLE - {("after", "joined")}),
        (
            'should_not_fuse(p, c) :- operand(c, _, p), opcode(p, "floor").',
            set(),
            {("rounded", "out"), ("joined", "out")},
        ),
    ],
)
def test_one_bad_path_forbids_fusion(policy, gained, lost):
    db = load_fixture("graph/fusion_paths").with_rules(policy)
    assert named(db["can_fuse_on_all_paths"]) == (FUSABLE | gained) - lost


def test_an_expensive_producer_is_not_repeated_unless_the_policy_says_so():
    db = hlologic.loads("""ENTRY main {
      x = f32[4] parameter(0)
      costly = f32[4] exponential(x)
      once = f32[4] tanh(costly)
      ROOT out = f32[4] add(costly, once)
    }""")
    assert named(db["can_fuse_on_all_paths"]) == {("once", "out")}
    eager = db.with_rules("should_fuse(p, c) :- operand(c, _, p).")
    assert named(eager["can_fuse_on_all_paths"]) == {("once", "out"), ("costly", "once"), ("costly", "out")}


@given(modules(max_steps=20, max_depth=0) | modules())
def test_rules_agree_with_the_twins(text):
    db, module = read_both(text)
    assert_twin_agrees(db, module, scheduling.stream, [1])
    assert_twin_agrees(db, module, scheduling.stream_before)
    assert_twin_agrees(db, module, scheduling.can_fuse_on_all_paths)
