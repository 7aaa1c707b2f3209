from pathlib import Path

from tests.cli.running import run

LOOP = Path(__file__).parents[2] / "fixtures/loops/early_exit.hlo"


def test_a_goal_that_holds_exits_with_zero():
    result = run("why", LOOP, 'trip_bound("loop", 100)')
    assert result.code == 0
    assert f"{LOOP}:19  limit = s32[] constant(100)" in result.out


def test_a_goal_that_fails_exits_with_one():
    result = run("why", "-", 'trip_count("loop", n)', stdin=LOOP.read_text())
    assert result.code == 1
    assert result.out.startswith("no trip_count(loop, _)")


def test_full_shows_internal_relations():
    assert "run_bound(" in run("why", LOOP, "trip_bound(w, n)", "--full").out
    assert "run_bound(" not in run("why", LOOP, "trip_bound(w, n)").out


def test_it_takes_rules(tmp_path):
    (rules := tmp_path / "a.dl").write_text('.decl loop(w: Instruction)\nloop(w) :- opcode(w, "while").')
    assert run("why", LOOP, "loop(w)", "--rules", rules).out.startswith(f"loop(loop)  [{rules}:2]")


def test_a_wrong_name_is_an_error():
    result = run("why", LOOP, 'trip_count("lop", n)')
    assert (result.code, result.out) == (2, "")
    assert "did you mean `loop`?" in result.err
