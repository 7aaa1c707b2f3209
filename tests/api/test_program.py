import pickle

import pytest

import hlologic
from hlologic import LimitError, Limits, Program, RuleError

PATHS = """
.decl edge(a: number, b: number)
.input edge
.decl path(a: number, b: number)
path(a, b) :- edge(a, b).
path(a, c) :- path(a, b), edge(b, c).
"""
EXPECTED = {(1, 2), (1, 3), (2, 3)}


def test_a_program_runs_on_many_sets_of_facts():
    program = hlologic.Program(PATHS)
    first, second = program.run(edge=[(1, 2), (2, 3), (1, 2)]), program.run(edge=([n, n] for n in [5]))
    assert list(first["path"]) == sorted(EXPECTED)
    assert [(row.a, row.b) for row in second["path"]] == [(5, 5)]
    assert list(first) == ["edge", "path"]
    assert "edge" in first and first.get("nothing") is None


def test_a_goal():
    results = Program(PATHS).run(edge=[(1, 2), (2, 3)])
    assert [row.b for row in results.query("path(a, b), !edge(a, b)", a=1)] == [3]


def test_files(tmp_path):
    (tmp_path / "paths.dl").write_text(PATHS)
    (tmp_path / "edge.facts").write_text("1\t2\n2\t3\n")
    assert set(Program(tmp_path / "paths.dl").run(edge=tmp_path / "edge.facts")["path"]) == EXPECTED
    with pytest.raises(RuleError, match="pass Path"):
        Program("paths.dl")


def test_tables_go_by_name_or_else_by_position():
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    named = {"b": [2, 3], "note": ["x", "y"], "a": [1, 2]}
    plain = pandas.DataFrame([(1, 2), (2, 3)])
    for table in (pandas.DataFrame(named), arrow.table(named), plain, plain.to_numpy()):
        assert set(Program(PATHS).run(edge=table)["path"]) == EXPECTED
    with pytest.raises(RuleError, match="has the columns"):
        Program(PATHS).run(edge=pandas.DataFrame({"b": [1], "c": [2]}))
    with pytest.raises(RuleError, match="not a number"):
        Program(PATHS).run(edge=pandas.DataFrame({"a": [1, None], "b": [2, 3]}))


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({}, "no facts were given for the input `edge`"),
        ({"edge": [], "pth": []}, "did you mean `path`"),
        ({"edge": [(1, 2), (1, "2")]}, "row 1 of the facts for `edge`: in column `b`, '2' is not a number"),
        ({"edge": [(1, 2.0)]}, "2.0 is not a number"),
        ({"edge": [(1, 2, 3)]}, "not a tuple of 2 values"),
        ({"edge": (1, 2)}, "not a tuple of 2 values"),
        ({"edge": "edge.facts"}, "must be rows, not str"),
        ({"edge": None}, "must be rows"),
    ],
)
def test_bad_facts(facts, cause):
    with pytest.raises(RuleError, match=cause):
        Program(PATHS).run(**facts)


def test_records_are_tuples_on_the_way_in_and_out():
    rules = ".type P = [a: number, rest: P] .functor flip(p: P): P .decl p(p: P) .decl q(p: P) q(@flip(x)) :- p(x)."
    results = Program(rules, functors={"flip": lambda p: (-p[0], p[1])}).run(p=[((1, None),)])
    assert list(results["q"]) == [((-1, None),)]


def test_a_functor_that_fails_names_its_rule():
    rules = (
        ".functor size(s: symbol): number\n.decl word(s: symbol) .decl n(n: number)\nn(@size(s)) :- word(s)."
    )
    assert list(Program(rules, functors={"size": len}).run(word=["ab", "cd"])["n"]) == [(2,)]
    with pytest.raises(RuleError, match="invalid literal") as caught:
        Program(rules, functors={"size": int}).run(word=["ab"])["n"]
    assert caught.value.line == 3


def test_autoinc_starts_afresh_in_each_run():
    program = Program(".decl a(n: number) .decl id(n: number, id: number) id(n, autoinc()) :- a(n).")
    for _ in range(2):
        assert sorted(row.id for row in program.run(a=[7, 8, 9])["id"]) == [0, 1, 2]


def test_limits():
    with pytest.raises(LimitError, match="1,000 rows"):
        Program(".decl n(x: number) n(0). n(x + 1) :- n(x).", limits=Limits(rows=1000)).run()["n"]


def test_warnings_point_at_the_caller():
    with pytest.warns(UserWarning, match="cross product") as caught:
        Program(".decl a(x: number) .decl b(x: number, y: number) b(x, y) :- a(x), a(y).")
    assert caught[0].filename == __file__


def test_a_pickled_program_needs_no_file(tmp_path):
    (tmp_path / "paths.dl").write_text(PATHS)
    (tmp_path / "main.dl").write_text('.include "paths.dl" .functor f(n: number): number edge(2, @f(-3)).')
    data = pickle.dumps(Program(tmp_path / "main.dl", functors={"f": abs}))
    (tmp_path / "paths.dl").unlink()
    assert pickle.loads(data).run(edge=[(1, 2)])["path"] == EXPECTED


def test_rows_may_be_dicts_or_arrays_and_a_table_may_be_blank():
    pandas, numpy = pytest.importorskip("pandas"), pytest.importorskip("numpy")
    program = Program(PATHS)
    assert program.run(edge=[{"b": 2, "a": 1, "note": ""}, numpy.array([2, 3])])["path"] == EXPECTED
    assert not program.run(edge=pandas.DataFrame([]))["path"]
    with pytest.raises(RuleError, match="has no `b`"):
        program.run(edge=[{"a": 1}])
