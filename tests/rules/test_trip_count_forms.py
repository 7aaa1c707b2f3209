"""Counters in disguise, and loops that only look counted."""

from pathlib import Path

import pytest

import hlologic

FIXTURES = Path(__file__).parents[2] / "fixtures"
HELPERS = """
any {
  a = pred[] parameter(0)
  b = pred[] parameter(1)
  ROOT c = pred[] or(a, b)
}
parity {
  a = pred[] parameter(0)
  b = pred[] parameter(1)
  ROOT c = pred[] xor(a, b)
}
plus_one {
  a = s32[] parameter(0)
  one = s32[] constant(1)
  ROOT b = s32[] add(a, one)
}
same {
  ROOT a = s32[] parameter(0)
}
"""


def loop(test, update="add(i, one)", second="copy(j)", start="zero", other="ten", kinds=("s32[]", "s32[]")):
    """A loop over (i, j). The arguments are lines, split by `;`, of which the last has no name or shape."""
    state = f"({', '.join(kinds)})"
    constants = {"zero": 0, "one": 1, "two": 2, "ten": 10, "thousand": 1000}
    common = "".join(f"  {name} = s32[] constant({v})\n" for name, v in constants.items())
    common += '  data = pred[] custom-call(), custom_call_target="data"\n'
    opening = f"  state = {state} parameter(0)\n{common}"
    opening += "  i = get-tuple-element(state), index=0\n  j = get-tuple-element(state), index=1\n"

    def lines(name, kind, text):
        *before, last = text.split("; ")
        last = last if "(" in last else f"copy({last})"
        return "".join(f"  {line}\n" for line in [*before, f"{name} = {kind} {last}"])

    return hlologic.loads(
        f"HloModule forms\n{HELPERS}"
        f"condition {{\n{opening}{lines('ROOT test', 'pred[]', test)}}}\n"
        f"body {{\n{opening}{lines('next', kinds[0], update)}{lines('next_j', kinds[1], second)}"
        "  ROOT result = tuple(next, next_j)\n}\n"
        f"ENTRY main {{\n  input = s32[] parameter(0)\n{common}"
        f"{lines('start', kinds[0], start)}{lines('other', kinds[1], other)}  initial = tuple(start, other)\n"
        "  ROOT loop = while(initial), condition=condition, body=body\n}\n"
    )


def verdict(db):
    for relation, form in [("trip_count", "{}"), ("trip_bound", "at most {}")]:
        for _, n in db[relation]:
            return form.format(n)
    return "endless" if db["loop_never_ends"] else "unknown"


def less(a="i", b="thousand"):
    return f"compare({a}, {b}), direction=LT"


def widened(t):
    return f"wide = {t}[] convert(i); "


def each_lane(combiner="any", size=4):
    return (
        f"n = s32[{size}] broadcast(thousand), dimensions={{}}; lanes = {less('i', 'n')}; no = pred[] constant(false); "
        f"reduce(lanes, no), dimensions={{0}}, to_apply={combiner}"
    )


def batched(size=4, start="broadcast(zero), dimensions={}", guard=None):
    guard = guard or f"n = s32[{size}] broadcast(thousand), dimensions={{}}; go = {less('i', 'n')}"
    ones = f"ones = s32[{size}] broadcast(one), dimensions={{}}"
    update = f"{guard}; {ones}; more = add(i, ones); select(go, more, i)"
    return {"update": update, "start": start, "kinds": (f"s32[{size}]", "s32[]")}


FLAG = {"other": "constant(true)", "kinds": ("s32[]", "pred[]")}
CASES = {
    "bound in the state": (dict(test=less(b="j")), "10"),
    "bound rewritten with its own value": (
        dict(test=less(b="j"), second="thousand", other="thousand"),
        "1000",
    ),
    "bound rewritten with another value": (dict(test=less(b="j"), second="two"), "2"),
    "bound that the body lowers": (dict(test=less(b="j"), second="subtract(j, one)"), "5"),
    "bound that the body raises": (dict(test=less(b="j"), second="add(j, one)"), "unknown"),
    "bound from the entry": (dict(test=less(b="j"), other="input"), "unknown"),
    "start from the entry": (dict(test=less(), start="input"), "unknown"),
    "step in the state": (dict(test=less(), update="add(j, i)", other="two"), "500"),
    "step from the entry": (dict(test=less(), update="add(i, j)", other="input"), "unknown"),
    "no trips, whatever the step": (dict(test=less(b="zero"), update="add(i, j)", other="input"), "0"),
    "elements that swap": (dict(test=less(b="ten"), update="j", second="i"), "1"),
    "test of the next value": (dict(test=f"k = add(i, one); {less('k')}"), "999"),
    "test of a multiple": (dict(test=f"k = multiply(two, i); {less('k')}"), "500"),
    "test of what remains": (dict(test=f"k = subtract(thousand, i); {less('zero', 'k')}"), "1000"),
    "test of a square": (dict(test=f"k = multiply(i, i); {less('k')}"), "32"),
    "two additions": (dict(test=less(), update="k = add(i, one); add(k, one)"), "500"),
    "widened": (dict(test=f"{widened('s64')}n = s64[] constant(1000); {less('wide', 'n')}"), "1000"),
    "widened, with a bound out of reach": (
        dict(test=f"{widened('s64')}n = s64[] constant(4294967296); {less('wide', 'n')}"),
        "endless",
    ),
    "narrowed, so it wraps": (dict(test=f"{widened('s8')}k = s32[] convert(wide); {less('k')}"), "endless"),
    "narrowed in the body": (
        dict(test=less(), update="k = add(i, one); narrow = s8[] convert(k); convert(narrow)"),
        "unknown",
    ),
    "widened in the body": (
        dict(test=less(), update=f"{widened('s64')}n = s64[] constant(1); k = add(wide, n); convert(k)"),
        "1000",
    ),
    "made unsigned": (
        dict(test=f"{widened('u32')}n = u32[] constant(9); {less('wide', 'n')}", start="negate(one)"),
        "0",
    ),
    "through a float": (dict(test=f"{widened('f16')}k = s32[] convert(wide); {less('k')}"), "unknown"),
    "type that agrees": (dict(test=less() + ", type=SIGNED"), "1000"),
    "type that disagrees": (dict(test=less() + ", type=UNSIGNED"), "unknown"),
    "always false": (dict(test="constant(false)"), "0"),
    "always true": (dict(test="constant(true)"), "endless"),
    "negated": (dict(test="done = compare(i, thousand), direction=GE; not(done)"), "1000"),
    "two tests": (dict(test=f"a = {less()}; n = add(thousand, j); b = {less(b='n')}; and(b, a)"), "1000"),
    "either test": (dict(test=f"a = {less()}; n = add(thousand, j); b = {less(b='n')}; or(b, a)"), "1010"),
    "and data": (dict(test=f"a = {less()}; and(a, data)"), "at most 1000"),
    "or data": (dict(test=f"a = {less()}; or(a, data)"), "unknown"),
    "doubling, and data": (
        dict(test=f"a = {less()}; and(data, a)", update="add(i, i)", start="one"),
        "at most 10",
    ),
    "one go at most": (dict(test=less(), update="thousand", start="input"), "at most 1"),
    "flag set by the body": (dict(test="j", second=less("next"), **FLAG), "1000"),
    "flag and data": (dict(test="j", second=f"a = {less('next')}; and(a, data)", **FLAG), "at most 1000"),
    "flag that the body keeps": (dict(test="j", **FLAG), "endless"),
    "opaque update": (dict(test=less(), update='custom-call(i), custom_call_target="f"'), "unknown"),
    "sharding note": (
        dict(test=less(), update='k = add(i, one); custom-call(k), custom_call_target="Sharding"'),
        "1000",
    ),
    "collective update": (dict(test=less(), update="k = add(i, one); collective-permute(k)"), "unknown"),
    "step in both branches": (
        dict(
            test=less(),
            update="conditional(data, i, i), true_computation=plus_one, false_computation=plus_one",
        ),
        "1000",
    ),
    "step in one branch": (
        dict(
            test=less(), update="conditional(data, i, i), true_computation=plus_one, false_computation=same"
        ),
        "unknown",
    ),
    "step in the branch that an index out of range takes": (
        dict(test=less(), update="conditional(ten, i, i), branch_computations={same, plus_one}"),
        "1000",
    ),
    "elided start": (dict(test=each_lane(), **batched(start="constant({...})")), "unknown"),
    "batched": (dict(test=each_lane(), **batched()), "1000"),
    "batched from a literal": (dict(test=each_lane(), **batched(start="constant({5, 5, 5, 5})")), "995"),
    "batched, lanes differ": (dict(test=each_lane(), **batched(start="constant({5, 5, 0, 5})")), "unknown"),
    "batched, no lanes": (dict(test=each_lane(size=0), **batched(size=0)), "unknown"),
    "batched, lanes cancel": (dict(test=each_lane("parity"), **batched()), "unknown"),
    "batched, stopping too soon": (
        dict(
            test=each_lane(),
            **batched(guard=f"m = s32[4] constant({{999, 999, 999, 999}}); go = {less('i', 'm')}"),
        ),
        "unknown",
    ),
}


@pytest.mark.parametrize(("parts", "expected"), CASES.values(), ids=CASES)
def test_form(parts, expected):
    assert verdict(loop(**parts)) == expected


def test_a_state_that_is_not_a_tuple():
    db = hlologic.loads(f"""HloModule bare
        {HELPERS}
        condition {{
          i = s32[] parameter(0)
          n = s32[] constant(500)
          ROOT test = pred[] compare(i, n), direction=LT
        }}
        flip {{
          a = pred[] parameter(0)
          ROOT b = pred[] not(a)
        }}
        ENTRY main {{
          zero = s32[] constant(0)
          counted = s32[] while(zero), condition=condition, body=plus_one
          no = pred[] constant(false)
          ROOT once = pred[] while(no), condition=flip, body=flip
        }}""")
    assert db["trip_count"] == {("counted", 500), ("once", 1)}
    assert not db["induction_variable"]


def test_a_bound_from_the_entry_through_an_outer_loop():
    text = (FIXTURES / "loops/nested.hlo").read_text()
    db = hlologic.loads(text)
    assert db["trip_count"] == {("steps", 4), ("layers", 6)}
    assert db["induction_variable"] == {("steps", 0, 0, 1), ("layers", 0, 0, 1)}
    changed_outside = hlologic.loads(text.replace("tuple(same_depth,", "tuple(i,"))
    assert changed_outside["trip_count"] == {("steps", 4)}
    assert changed_outside["trip_bound"] == {("steps", 4)}


def test_callers_must_agree():
    text = (FIXTURES / "loops/two_callers.hlo").read_text()
    db = hlologic.loads(text)
    assert not db["trip_count"]
    assert db["trip_bound"] == {("loop", 5)}
    assert db["induction_variable"] == {("loop", 0, 0, 1)}
    assert hlologic.loads(text.replace("constant(5)", "constant(3)"))["trip_count"] == {("loop", 3)}
    for unknown in ("parameter(1)", 'custom-call(), custom_call_target="f"'):
        assert not hlologic.loads(text.replace("constant(5)", unknown))["trip_bound"]


def test_a_caller_that_hides_its_arguments_leaves_the_count_unknown():
    text = (FIXTURES / "loops/two_callers.hlo").read_text()
    opaque = 'custom-call(first, three), custom_call_target="f", called_computations={repeat}'
    assert not hlologic.loads(text.replace("call(first, five), to_apply=repeat", opaque))["trip_bound"]


def test_a_loop_whose_shapes_disagree_is_unknown():
    db = hlologic.loads("""HloModule unwrapping
        body {
          state = ((s32[])) parameter(0)
          ROOT inner = (s32[]) get-tuple-element(state), index=0
        }
        condition {
          state = (s32[]) parameter(0)
          i = s32[] get-tuple-element(state), index=0
          ROOT test = pred[] compare(i, i), direction=LT
        }
        ENTRY main {
          initial = (s32[]) parameter(0)
          ROOT loop = (s32[]) while(initial), condition=condition, body=body
        }""")
    assert verdict(db) == "unknown"
    assert db["value_returned"] == {"initial"}


def test_messages():
    (finding,) = hlologic.load(FIXTURES / "loops/miscounted.hlo").check(select=["trip-count-mismatch"])
    assert finding.message == (
        "loop has known_trip_count 3, but its true count is 4: it counts in s32 from -10 in steps of 3 while i < 0"
    )
    (finding,) = loop("compare(thousand, i), direction=NE", "add(i, two)", start="one").check(
        select=["loop-never-ends"]
    )
    assert finding.message == (
        "loop never ends: it counts in s32 from 1 in steps of 2 while i != 1000, which never fails"
    )
