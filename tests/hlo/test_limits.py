import pytest

from hlologic import hlo
from hlologic.errors import HlologicError, LimitError
from hlologic.facts import Facts
from hlologic.hlo import limits


def entry(*lines):
    return "HloModule m\nENTRY e {\n  x0 = f32[] parameter(0)\n  " + "\n  ".join(lines) + "\n}\n"


def read_all(text):
    """Read a text, and all its facts but the members of its groups."""
    modules = hlo.read_modules(text)
    for error in hlo.validate(modules[0]):
        raise error
    facts = Facts(modules)
    for name in facts:
        facts[name].rows()
    return facts


DEEP = {
    "tuple shapes": lambda n: entry(f"y = {'(' * n}f32[]{')' * n} parameter(1)"),
    "inferred tuples": lambda n: entry(*(f"x{k + 1} = tuple(x{k})" for k in range(n))),
    "operands": lambda n: entry(f"y = {'abs(' * n}x0{')' * n}"),
    "computations": lambda n: entry("y = f32[] call(), to_apply={ " * n + "z = f32[] op()" + "}" * n),
    "json": lambda n: entry("y = f32[] abs(x0), backend_config=" + '{"a":' * n + "1" + "}" * n),
}


@pytest.mark.parametrize("kind", DEEP)
def test_nesting_is_read_up_to_the_limit_and_refused_past_it(kind):
    assert read_all(DEEP[kind](limits.NESTING)).instruction_count > 1
    for depth in (limits.NESTING + 3, 3000):
        with pytest.raises(LimitError, match=f"limit of {limits.NESTING}") as caught:
            read_all(DEEP[kind](depth))
        assert caught.value.line >= 4


@pytest.mark.parametrize(
    "text",
    [
        entry(*(f"x{k + 1} = tuple(x{k}, x{k})" for k in range(60))),
        entry(f"y = f32[{'1,' * limits.RANK}1] parameter(1)"),
        entry("y = f32[] all-reduce(x0), replica_groups=[1000000,1000000]<=[1000000000000]"),
        entry("y = f32[] all-reduce(x0), replica_groups=mesh['x'=1000000000000] {'x'}"),
    ],
    ids=["doubling tuples", "rank", "iota", "mesh"],
)
def test_a_short_text_cannot_ask_for_huge_work(text):
    with pytest.raises(LimitError, match="limit of"):
        read_all(text)


GROUPS = entry(*(f"y{k} = f32[] all-reduce(x0), replica_groups=[1,{k}]<=[{k}]" for k in range(40, 50)))


@pytest.mark.parametrize("limit", ["FILE_BYTES", "LINE_CHARACTERS", "ALL_GROUP_MEMBERS", "GROUP_ROWS"])
def test_a_size_limit_refuses(limit, monkeypatch):
    assert read_all(GROUPS).instruction_count == 11
    monkeypatch.setattr(limits, limit, 50)
    with pytest.raises(LimitError, match="limit of 50"):
        read_all(GROUPS)


def test_two_thousand_nested_calls_need_no_recursion():
    calls = "".join(f"c{k + 1} {{\n ROOT a = call(), to_apply=c{k}\n}}\n" for k in range(2000))
    assert read_all("c0 {\n ROOT a = f32[] constant(0)\n}\n" + calls).computation_count == 2001


PLACES = [
    "@",
    "title\n@\nHloModule m",
    "HloModule m, input_output_alias={@}\nENTRY e { a = f32[] op() }",
    "HloModule m\nFileNames @",
    "HloModule m\ne (@",
    "HloModule m\ne (a: f32[], b: (@) -> f32[] {",
    "```\n@\n```",
    entry("y = f32[4]{0:@} abs(x0)"),
    entry("y = f32[] abs(x0), backend_config={@}, frontend_attributes={@}, window={@}, dim_labels=@"),
    entry("@"),
    entry("y = f32[@] abs(x0)"),
    entry("y = (@) abs(x0)"),
    entry("y = f32[] abs(@)"),
    entry("y = f32[1] constant({@})"),
    entry("y = f32[] abs(x0), a=@"),
    entry("y = f32[] abs(x0), sharding={maximal @}"),
    entry("y = f32[] abs(x0), replica_groups=mesh[@] {}"),
    entry("y = f32[] abs(x0), metadata={@}"),
]
FILLERS = [" ", "a", "0", "(", "{", "'", "\\", "/*", '\\"', "a = ", ") -> "]


@pytest.mark.usefixtures("no_hang")
@pytest.mark.parametrize("place", range(len(PLACES)))
def test_no_pattern_is_quadratic_on_a_long_line(place):
    for filler in FILLERS:
        text = PLACES[place].replace("@", filler * (100_000 // len(filler)))
        try:
            assert read_all(text).instruction_count <= 2
        except HlologicError as error:
            assert error.line and len(str(error)) < 1000
