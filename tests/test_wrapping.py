import pytest

from hlologic.wrapping import unwrapped
from tests.hlo.test_cleaning import FORMS

START = r"//|\.decl "
RULES = "/// Edges.\n.decl edge(a: number, b: number)\n\nedge(1, 2).\n"
WRAPPERS = {
    **{
        name: FORMS[name]
        for name in FORMS.keys() - {"crlf", "cr", "bom", "nbsp", "title like code", "title and notes"}
    },
    "heading": (lambda text: f"# My rules\n{text}", 1),
    "highlighted": (lambda text: text.replace(".decl", "\x1b[1;34m.decl\x1b[0m"), 0),
}


@pytest.mark.parametrize("form", sorted(WRAPPERS))
def test_only_the_text_is_left_and_on_its_own_lines(form):
    wrap, above = WRAPPERS[form]
    result = unwrapped(wrap(RULES), START)
    assert len(result) == len(wrap(RULES))
    lines = [line.split() for line in result.rstrip().split("\n")]
    assert lines == [[]] * above + [line.split() for line in RULES.splitlines()]


@pytest.mark.parametrize("above", ["edge(0, 1)", ".dcl node", "#inclde x", "a :- b", "ENTRY e {"])
def test_a_mistyped_statement_is_not_taken_for_a_title(above):
    assert unwrapped(f"{above}\n{RULES}", START) == f"{above}\n{RULES}"


@pytest.mark.usefixtures("no_hang")
@pytest.mark.parametrize("filler", [" ", "a", "0", "`", '"', 'R"', "\x1b[0", "I0000 ", "> 1", "```\n"])
def test_no_pattern_is_quadratic_on_a_long_line(filler):
    text = f"{filler * (200_000 // len(filler))}{RULES}"
    assert len(unwrapped(text, START)) == len(text)
