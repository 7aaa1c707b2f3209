import json
from pathlib import Path

import pytest

from tests.cli.running import run
from tests.cli.samples import COPIES, IDLE, unrolled

pytestmark = pytest.mark.usefixtures("project")


def check(text, *flags):
    Path("step.hlo").write_text(text)
    return run("check", "step.hlo", *IDLE, "--baseline", "baseline.json", *flags)


def test_a_baseline_survives_renames_and_moved_lines():
    assert check(unrolled(3), "--update-baseline").code == 0
    assert json.loads(Path("baseline.json").read_text())["version"] == 1
    result = check("\n\n" + unrolled(3, prefix="other", line=50))
    assert (result.code, result.out) == (0, "No findings, besides 3 in the baseline.\n")


def test_one_more_copy_of_an_accepted_finding_is_new():
    check(unrolled(3), "--update-baseline")
    result = check(unrolled(4), "--format", "json")
    assert (result.code, len(result.json["findings"]), result.json["baselined"]) == (1, 1, 3)


def test_the_new_one_of_two_alike_is_the_one_on_a_new_line():
    check(unrolled(1), "--update-baseline")
    [finding] = check(unrolled(2).replace("line=7", "line=3", 1), "--format", "json").json["findings"]
    assert finding["source"]["line"] == 3


def test_a_larger_copy_is_new():
    check(COPIES, "--update-baseline")
    [finding] = check(COPIES.replace("1024,1024", "2048,1024"), "--format", "json").json["findings"]
    assert finding["instruction"] == "large"


def test_an_incomplete_run_leaves_the_baseline_alone():
    check(COPIES, "--update-baseline")
    before = Path("baseline.json").read_bytes()
    result = check("HloModule cut", "--update-baseline")
    assert result.code == 2
    assert "baseline is not written" in result.err
    assert Path("baseline.json").read_bytes() == before


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "--update-baseline"),
        ("{", "not valid JSON"),
        ("[]", "not a baseline"),
        ('{"version": 2}', "version 2"),
        ('{"version": 1, "accepted": [{"check": "x"}]}', "lacks"),
    ],
)
def test_a_bad_baseline_is_an_error(content, words):
    if content is not None:
        Path("baseline.json").write_text(content)
    result = check(COPIES)
    assert result.code == 2
    assert "baseline.json" in result.err
    assert words in result.err


@pytest.mark.parametrize(
    ("content", "replaced"),
    [
        ("", True),
        ("{}", True),
        ('{"version": 1, "acc', True),
        ('{"version": 2}', True),
        ('<<<<<<< HEAD\n{"version": 1, "accepted": [', True),
        ('{"name": "site", "version": "1.0.0"}', False),
        ('{"version": 1, "findings": []}', False),
        ('{"editor.tabSize": 4, // a comment\n}', False),
    ],
)
def test_an_update_replaces_only_a_baseline(content, replaced):
    Path("old.json").write_text(content)
    result = run("check", "copies.hlo", "--baseline", "old.json", "--update-baseline")
    assert (result.code, Path("old.json").read_text() != content) == (0 if replaced else 2, replaced)


PROGRAM = """
import jax, jax.numpy as jnp
{padding}
def {outer}({argument}):
    def {inner}(ring, t):
        old = ring[t % 64]
        ring = ring.at[t % 64].set(jnp.sin(ring[(t + 1) % 64]))
        return ring, old.sum() + jax.pure_callback(abs, jax.ShapeDtypeStruct((), jnp.int32), t)
    return jax.lax.scan({inner}, {argument}, jnp.arange(100))

text = jax.jit({outer}).lower(jnp.zeros((64, {width}))).compile().as_text()
"""


@pytest.mark.jax
def test_a_baseline_holds_after_jax_functions_are_renamed():
    def check_program(file, *flags, **names):
        scope = {}
        exec(compile(PROGRAM.format(**names), file, "exec"), scope)
        Path("step.hlo").write_text(scope["text"])
        return run("check", "step.hlo", "--baseline", "baseline.json", "--format", "json", *flags)

    first = {"outer": "train", "inner": "step", "argument": "buffer", "padding": "", "width": 8192}
    renamed = {**first, "outer": "fit", "inner": "advance", "argument": "history", "padding": "\n" * 9}
    accepted = check_program("model.py", "--update-baseline", **first).json["baselined"]
    assert accepted > 0
    result = check_program("renamed.py", **renamed)
    assert "jit_fit" in Path("step.hlo").read_text()
    assert (result.code, result.json["baselined"]) == (0, accepted)
    assert check_program("renamed.py", **{**renamed, "width": 16384}).code == 1
