import itertools
import json
import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import hlologic
from hlologic.api.costs import Total
from tests.cli.running import run
from tests.rules.comparing import FIXTURES

STEP = FIXTURES / "costs/step.hlo"
KIB, MIB = 1024, 1024**2


def annotated(count):
    config = f'backend_config={{"known_trip_count":{{"n":"{count}"}}}}'
    return re.sub(r"body=(refine|layer)", rf"\g<0>, {config}", STEP.read_text())


def entry(*lines, before=""):
    return hlologic.loads(before + "ENTRY main {\n" + "\n".join(lines) + "\n}")


def flops(*lines):
    ((_, n),) = entry(*lines)["matrix_flops"]
    return n


def test_totals_are_weighted_by_loops():
    product = 2 * 64 * 1024 * 1024
    assert hlologic.load(STEP).costs().opcodes == {
        "all-gather": Total(1, 12, 4 * MIB, 48 * MIB),
        "all-reduce": Total(1, 1, 256 * KIB, 256 * KIB),
        "copy": Total(1, 12, 256 * KIB, 3 * MIB),
        "dot": Total(1, 12, 256 * KIB, 3 * MIB, product, 12 * product),
    }


def test_an_unknown_loop_is_listed_apart():
    costs = hlologic.load(STEP).costs()
    assert costs.unknown == {"all-reduce": Total(1, None, 256 * KIB, None)}
    assert [(loop.instruction.name, *loop[1:]) for loop in costs.loops] == [
        ("scan", 12, "exact", 12),
        ("solve", None, "unknown", None),
    ]
    assert "The trip count of solve at model.py:22 is unknown." in str(costs)


def test_an_annotation_counts_only_where_the_loop_cannot_be_counted():
    costs = hlologic.loads(annotated(5)).costs()
    assert costs.opcodes["all-gather"].executions == 12
    assert costs.opcodes["all-reduce"] == Total(2, 6, 512 * KIB, 1536 * KIB)
    assert not costs.unknown
    assert "solve at model.py:22, 5, is taken from its known_trip_count" in str(costs)


def test_a_loop_with_no_trips_costs_nothing():
    assert hlologic.loads(annotated(0)).costs().opcodes["all-reduce"] == Total(2, 1, 512 * KIB, 256 * KIB)


def test_a_branch_has_only_a_bound():
    costs = entry(
        "flag = pred[] parameter(0)",
        "x = f32[8] parameter(1)",
        "y = f32[8] conditional(flag, x, x), true_computation=copying, false_computation=keeping",
        before="copying { p = f32[8] parameter(0) \n c = f32[8] copy(p) }\nkeeping { p = f32[8] parameter(0) }\n",
    ).costs()
    assert (costs.opcodes, costs.at_most) == ({}, {"copy": Total(1, 1, 32, 32)})


def test_an_unknown_size_is_not_zero():
    costs = entry(
        "x = f32[?] parameter(0)", "y = f32[?] copy(x)", "c = f32[] constant(1)", "d = f32[] copy(c)"
    ).costs()
    assert (costs.opcodes, costs.unknown) == ({"copy": Total(1, 1, 4, 4)}, {"copy": Total(1)})


def test_only_copies_that_reach_memory_count():
    db = next(iter(hlologic.load_each(FIXTURES / "checks/parameter-relayout.hlo")))
    counted = {item.instruction.qualified_name for item in db.costs().instructions}
    assert {
        "at_the_root/inner",
        "copied_twice/second",
        "one_of_two_results/inner",
        "main/prefetch",
    } <= counted
    assert not {"in_the_middle/inner", "copied_twice/first", "main/fetched"} & counted


def test_grouping_by_replica_groups_ignores_their_spelling():
    groups = hlologic.load(STEP).costs(by="replica_groups").groups
    assert {group[:3] for group in groups} == {
        ("{{0,1,2,3}}", "all-gather", "exact"),
        ("{{0,1,2,3}}", "all-reduce", "exact"),
        ("{{0,1},{2,3}}", "all-reduce", "unknown"),
    }


def test_a_copy_without_metadata_has_the_line_of_its_loop():
    groups = hlologic.load(STEP).costs(by="source").groups
    assert [(group.key, group.opcode) for group in groups if group.certainty == "exact"] == [
        ("model.py:12", "all-gather"),
        ("model.py:15", "copy"),
        ("model.py:24", "all-reduce"),
        ("model.py:12", "dot"),
    ]


def test_an_unknown_grouping_is_an_error():
    with pytest.raises(hlologic.HlologicError, match="cannot be grouped by `line`"):
        hlologic.load(STEP).costs(by="line")


def test_json():
    result = run("costs", STEP, "--format", "json")
    found = json.loads(result.out)
    assert (result.code, found["version"]) == (0, 1)
    assert found["opcodes"]["copy"] == {
        "instructions": 1,
        "executions": 12,
        "bytes": 256 * KIB,
        "loop_weighted_bytes": 3 * MIB,
    }
    assert found["unknown"]["all-reduce"]["loop_weighted_bytes"] is None


def test_a_module_with_nothing_to_count():
    assert str(entry("x = f32[] parameter(0)").costs()) == "No collectives, copies or matrix products."


def test_flops_of_products():
    operands = "a = f32[2,3,5] parameter(0)", "b = f32[2,7,5] parameter(1)"
    axes = "lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}"
    assert flops(*operands, f"c = f32[2,3,7] dot(a, b), {axes}") == 2 * 2 * 3 * 7 * 5
    numbers = {
        "rhs_contracting_dimensions": ["2"],
        "rhs_batch_dimensions": ["0"],
        "lhs_batch_dimensions": ["0"],
    }
    config = json.dumps({"gemm_backend_config": {"dot_dimension_numbers": numbers}})
    call = f'(f32[2,3,7], s8[4096]) custom-call(a, b), custom_call_target="__cublas$gemm", backend_config={config}'
    assert entry(*operands, f"c = {call}").costs().opcodes == {"dot": Total(1, 1, 168, 168, 420, 420)}


def test_a_ragged_product_uses_one_group_for_each_row():
    operands = "a = f32[11,5] parameter(0)", "b = f32[3,5,7] parameter(1)", "sizes = s32[3] parameter(2)"
    axes = "lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={0}, rhs_group_dims={0}"
    assert flops(*operands, f"c = f32[11,7] ragged-dot(a, b, sizes), {axes}") == 2 * 11 * 5 * 7


@pytest.mark.parametrize(
    ("target", "operands", "result"),
    [("Forward", "x, k", "2,8,5"), ("BackwardInput", "y, k", "2,10,4"), ("BackwardFilter", "x, y", "3,4,5")],
)
def test_flops_of_cudnn_convolutions(target, operands, result):
    call = f"c = (f32[{result}], u8[0]) custom-call({operands}), window={{size=3}}, dim_labels=b0f_0io->b0f"
    arrays = "x = f32[2,10,4] parameter(0)", "k = f32[3,4,5] parameter(1)", "y = f32[2,8,5] parameter(2)"
    assert flops(*arrays, f'{call}, custom_call_target="__cudnn$conv{target}"') == 2 * 2 * 8 * 5 * 3 * 4


small = st.integers(1, 4)


@given(st.integers(1, 9), small, small, small, small, st.integers(-2, 5), st.integers(-2, 5))
def test_a_convolution_works_only_where_its_window_meets_data(size, taps, stride, holes, spread, low, high):
    results = ((size - 1) * holes + low + high - (taps - 1) * spread) // stride + 1
    assume(results > 0)
    data = {low + k * holes for k in range(size)}
    pairs = sum(o * stride + k * spread in data for o, k in itertools.product(range(results), range(taps)))
    window = f"size={taps} stride={stride} pad={low}_{high} lhs_dilate={holes} rhs_dilate={spread}"
    labels = "dim_labels=b0f_0io->b0f, feature_group_count=2"
    assert 2 * 3 * 2 * 10 * pairs == flops(
        f"x = f32[3,{size},4] parameter(0)",
        f"k = f32[{taps},2,10] parameter(1)",
        f"y = f32[3,{results},10] convolution(x, k), window={{{window}}}, {labels}",
    )


@pytest.mark.shared
@pytest.mark.parametrize("stripped", [False, True])
def test_a_flax_step_costs_what_was_counted_by_other_means(shared, stripped):
    (expected,) = json.loads((shared / "cases/costs.json").read_text())["modules"]
    text = (shared / "cases" / expected["file"]).read_text()
    if stripped:
        text, removed = re.subn(r', backend_config=\{.*"known_trip_count".*\}', "", text)
        assert removed == 3
    found = json.loads(run("costs", "-", "--format", "json", stdin=text).out)
    assert {op: total for op, total in found["opcodes"].items() if op not in ("copy", "dot")} == expected[
        "collectives"
    ]
    for ours, theirs in (("loops", "loops"), ("instructions", "per_instruction")):
        by_name = {row["name"]: row for row in found[ours]}
        assert all(row.items() <= by_name[row["name"]].items() for row in expected[theirs])
    assert {loop["basis"] for loop in found["loops"]} == {"exact"}
