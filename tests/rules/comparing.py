"""Rows of the rules and of the twins, both by name, so that they can be compared."""

from pathlib import Path

import hlologic
from hlologic.hlo import read_modules

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"


def load_fixture(name):
    return hlologic.load(FIXTURES / f"{name}.hlo", group=True)


def named(rows):
    return {tuple(value if isinstance(value, int | str) else value.name for value in row) for row in rows}


def assert_twin_agrees(db, module, twin, numbers=()):
    """The twin is named after its relation. `numbers` lists the columns that are not instructions."""
    expected = {
        tuple(value if column in numbers else module.names[value] for column, value in enumerate(row))
        for row in twin(module)
    }
    rows = db[twin.__name__]
    assert named(rows) == expected
    assert len(rows) == len(expected)


def read_both(text):
    """A module as the rules see it, and as the twins do."""
    (module,) = read_modules(text)
    return hlologic.loads(text), module


def assert_markers_hold(check):
    """The check fires on just the instructions that its fixture marks with `expect`."""
    lines = (FIXTURES / "checks" / f"{check}.hlo").read_text().splitlines()
    marked = {number + 1 for number, line in enumerate(lines, 1) if line.strip() == f"// expect: {check}"}
    assert marked
    assert {finding.line for finding in load_fixture(f"checks/{check}").check(select=[check])} == marked
