import subprocess
import sys
from pathlib import Path

import pytest

import hlologic
from hlologic.testing import assert_no_findings, assert_rows

ROOT = Path(__file__).resolve().parents[2]
DEMO = ROOT / "fixtures" / "demo.hlo"
RULES, DECAY = (ROOT / "examples" / f"exp_in_loop.{suffix}" for suffix in ("dl", "hlo"))


def failure(assertion, *arguments, **options):
    with pytest.raises(AssertionError) as caught:
        assertion(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize("held", [Path, str, Path.read_text, hlologic.load, lambda path: [path]])
def test_a_finding_comes_with_rows_source_and_proof(held):
    assert_no_findings(held(DECAY))
    said = failure(assert_no_findings, held(DECAY), rules=RULES)
    for part in ("decay.py:7", "Rows of `invariant_exp`", "Why `invariant-exp` fires", "exponential(rate)"):
        assert part in said


def test_a_selected_check_that_is_skipped_is_not_clean():
    assert "not run" in failure(assert_no_findings, DECAY, "layout")
    assert "for tpu modules" in failure(assert_no_findings, DECAY, "tile-padding", backend="cpu")
    assert_no_findings(DECAY, "layout", stage="optimized")
    with pytest.raises(hlologic.RuleError, match="no check to run"):
        assert_no_findings(DECAY, "layout", "layout")


def test_exactly_these_rows():
    assert_rows(DEMO, "trip_count", {"producer": 10, "consumer": 10})
    said = failure(assert_rows, DEMO, "trip_count", [("producer", 10), ("consumer", 9)])
    for part in ("consumer  10", "consumer  9", "pipeline.py:19: consumer", "do not derive (consumer, 9)"):
        assert part in said
    assert "no instruction is called `gone`" in failure(assert_rows, DEMO, 'opcode(i, "sine")', ["gone"])


def test_a_misspelt_opcode_cannot_pass():
    with pytest.raises(hlologic.RuleError, match="all-gather"):
        assert_rows(DEMO, 'opcode(i, "all_gather")', [])


def test_the_fixture_follows_the_settings_of_the_project(tmp_path):
    (tmp_path / "pyproject.toml").write_text(f"[tool.hlologic]\nrules = ['{RULES}']\n")
    (tmp_path / "test_it.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    loaded = {m for m in sys.modules if m.startswith(('hlologic', 'jax', 'lark'))}\n"
        "    assert loaded == {'hlologic', 'hlologic.testing', 'hlologic.testing.plugin'}\n"
        f"def test_decay(hlo):\n    hlo.assert_no_findings({str(DECAY)!r})\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout
    assert "Why `invariant-exp` fires" in done.stdout
