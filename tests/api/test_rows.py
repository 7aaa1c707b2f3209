import copy
import pickle
from decimal import Decimal
from itertools import islice

import pytest

import hlologic
from tests.cli.samples import CLEAN, DEMO, unrolled


@pytest.fixture(scope="module")
def demo():
    return hlologic.load(DEMO)


def test_order_is_that_of_the_text(demo):
    lines = [row.i.line for row in demo["opcode"]]
    assert lines == sorted(lines)
    assert len(lines) == len(demo["opcode"]) > 30


def test_a_huge_relation_is_counted_searched_and_streamed():
    n = 20_000
    rows = hlologic.loads(unrolled(n - 1))["reachable"]
    assert len(rows) == n * (n + 1) // 2
    assert rows
    assert ("copy.3", "copy.19000") in rows
    assert ("copy.19000", "copy.3") not in rows
    assert [row[1].name for row in islice(rows, 2)] == ["copy.0", "copy.1"]
    assert repr(rows).endswith("(20 of 200,010,000 rows)")


def test_membership_takes_handles_or_names_and_never_ids(demo):
    rows = demo["opcode"]
    exp = demo.instruction("exp")
    assert (exp, "exponential") in rows
    assert ("main/exp", "exponential") in rows
    assert ("state", "parameter") in rows
    for absent in [(exp, "add"), ("nothing", "add"), (exp._id, "exponential"), (exp,), None, (exp, ["x"])]:
        assert absent not in rows


def test_equality_with_sets(demo):
    rows = demo.query('opcode(w, "while")')
    assert rows == set(rows) == rows
    assert rows == {("producer",), ("consumer",)} == rows
    assert rows == {"producer", "consumer"}
    assert rows != {("producer",), ("main/producer",)}
    assert rows != {("producer",)}
    assert rows != list(rows)
    assert {("producer",)} <= rows <= {("producer",), ("consumer",), ("exp",)}
    assert rows - demo.query('opcode(w, "while"), w = "producer"') == {(demo.instruction("consumer"),)}


def test_rows_of_two_loads_compare_by_name(demo):
    other = hlologic.load(DEMO)
    assert demo["operand"] == other["operand"]
    assert demo.query('opcode(i, "send")') != other.query('opcode(i, "recv")')


def test_a_goal_without_variables_is_true_or_false(demo):
    assert demo.query('reachable("x", "out")')
    assert repr(demo.query('reachable("out", "x")')) == "false"


def test_positions(demo):
    rows = demo["opcode"]
    listed = list(rows)
    for index in (0, -1, slice(2, 5), slice(None, None, -3), slice(9, 2), slice(-100, -200, -1)):
        assert rows[index] == listed[index]
    with pytest.raises(IndexError):
        rows[len(listed)]
    with pytest.raises(TypeError, match=r"row\.op"):
        rows["op"]


def test_variables_that_python_reserves(demo):
    rows = demo.query("module(from, index)")
    assert rows.columns == ("from", "index")
    assert rows[0].index == "demo"


def test_records_are_tuples(demo):
    rows = demo.with_rules('.type P = [a: number, b: symbol] .decl r(p: P) r([1, "x"]). r(nil).')["r"]
    assert rows == {((1, "x"),), (None,)}
    assert ((2, "x"),) not in rows
    assert "[1, x]" in repr(rows)


def test_notebook_table_keeps_text_as_text():
    db = hlologic.loads(CLEAN.replace("negate(x)", 'negate(x), metadata={op_name="<script>&"}'))
    html = db["op_name"]._repr_html_()
    assert "<td>main/y</td><td>&lt;script&gt;&amp;</td>" in html
    assert "<script>" not in html


def test_pandas(demo):
    pytest.importorskip("pandas")
    assert demo["trip_count"].to_pandas().to_dict("list") == {
        "w": ["main/producer", "main/consumer"],
        "n": [10, 10],
    }
    assert list(demo["control_pred"].to_pandas().columns) == ["i", "p"]


def test_arrow_keeps_types_when_empty_and_numbers_when_large(demo):
    pytest.importorskip("pyarrow")
    assert [str(kind) for kind in demo.query("trip_count(w, n), n < 0").to_arrow().schema.types] == [
        "string",
        "int64",
    ]
    db = hlologic.loads(f"HloModule m\nENTRY e {{ c = u64[] constant({2**64 - 1}) }}")
    assert db["int_constant"].to_arrow().to_pylist() == [{"i": "e/c", "v": Decimal(2**64 - 1)}]


def test_a_missing_extra_is_named(demo, monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, "pandas", None)
    with pytest.raises(hlologic.HlologicError, match=r"hlologic\[pandas\]"):
        demo["opcode"].to_pandas()


def test_every_set_operator_reads_names_as_equality_does(demo):
    rows, named = demo["trip_count"], {("producer", 10), ("exp", 1)}
    producer, consumer = rows
    assert rows - named == {consumer}
    assert named - rows == {("exp", 1)}
    assert rows | named == named | rows == {producer, consumer, ("exp", 1)}
    assert rows ^ named == named ^ rows == {consumer, ("exp", 1)}
    assert len(rows & named) == 1
    assert not rows <= named and not rows >= named


def test_every_set_operator_compares_two_loads_by_name(demo):
    rows, other = demo["trip_count"], hlologic.load(DEMO)
    same, fewer = other["trip_count"], other.query("trip_count(w, n)", w="producer")
    producer, consumer = rows
    assert rows <= same <= rows and rows >= same and fewer < rows and not rows <= fewer
    assert not rows - same and not rows ^ same and not rows.isdisjoint(same)
    assert rows - fewer == rows ^ fewer == fewer ^ rows == {consumer}
    assert rows & fewer == {producer}
    assert rows | fewer == {producer, consumer}


def test_a_row_of_plain_values_can_be_pickled_and_the_rest_says_what_to_send(demo):
    (row,) = pickle.loads(pickle.dumps(list(demo.query("trip_count(_, n), from = 1"))))
    assert (row, row.n) == ((10, 1), 10)
    for bound in (demo, demo["opcode"], demo["opcode"][0]):
        assert copy.deepcopy(bound) == copy.copy(bound) == bound
        with pytest.raises(TypeError, match="cannot leave"):
            pickle.dumps(bound)


def test_a_record_holds_handles_and_never_ids(demo):
    db = demo.with_rules("""
        .type Use = Read {by: Instruction} | Unread {}
        .type Path = [last: Instruction, use: Use, before: Path]
        .decl path(p: Path)
        path([i, $Read(u), [o, $Unread(), nil]]) :- opcode(i, "exponential"), operand(u, _, i), operand(i, 0, o).
    """)
    exp, add, x = map(db.instruction, ["exp", "add", "main/x"])
    value = (exp, ("Read", add), (x, ("Unread",), None))
    assert [row.p for row in db["path"]] == [value]
    assert (value,) in db["path"]
    assert db.query("path(p)", p=value)
    assert "[main/exp, $Read(main/add), [main/x, $Unread, nil]]" in repr(db["path"])


@pytest.mark.parametrize("engine", ["native", "pydatalog"])
def test_a_functor_takes_and_gives_handles(engine):
    rules = """
        .functor last_user(i: Instruction): Instruction
        .decl next(i: Instruction, u: Instruction)
        next(i, @last_user(i)) :- opcode(i, "exponential").
    """
    db = hlologic.load(DEMO, engine=engine)
    mine = db.with_rules(rules, functors={"last_user": lambda i: i.users[-1]}).with_rules(".decl more()")
    assert mine["next"] == {("exp", "add")}
    assert mine.why('next("exp", "add")')
    with pytest.raises(hlologic.RuleError, match="expected Instruction"):
        db.with_rules(rules, functors={"last_user": lambda i: 10**6})["next"]


def test_an_integer_of_any_length_prints(demo):
    rows = demo.query("x = 10 ^ 5000, s = to_string(x)")
    assert repr(rows).count("1" + "0" * 5000) == rows._repr_html_().count("1" + "0" * 5000) == 2


def test_an_empty_frame_has_the_types_of_a_full_one(demo):
    pytest.importorskip("pandas")
    empty, full = (demo.query(f"trip_count(w, n), n > {n}, x = 0.5").to_pandas() for n in (99, 0))
    assert (len(empty), list(empty.dtypes)) == (0, list(full.dtypes))
