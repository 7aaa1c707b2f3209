"""The regular expressions and the grammar give the same IR, and it is what the text was made from."""

from hypothesis import given
from hypothesis import strategies as st

from hlologic import hlo
from hlologic.hlo.shapes import Layout, array, tuple_of
from tests.hlo.paths import contents, grammar_only, no_grammar

NAMES = st.lists(
    st.sampled_from(["a", "b", "add", "f32x", "ROOTS", "x.1-clone", "_", "tuple", "parameter", "T"]),
    min_size=1,
    max_size=6,
    unique=True,
)
ATTRIBUTES = {
    "dimensions": "{0, 1}",
    "metadata": '{op_name="f(x), y=} // /*" source_line=3}',
    "backend_config": "{a = it's (raw}",
    "replica_groups": "[2,2]<=[2,2]T(1,0)",
    "sharding": "{{replicated}, /*index=1*/{maximal device=0}}",
    "padding": "0_0x-1_2",
    "literal": "s32[2]{0} {5, 6}",
    "channel_id": "7",
}
ODD_GAPS = [" ", "  ", "\n", "\t", " /* ), */ ", " // ) x = y(\n"]


@st.composite
def arrays(draw):
    sizes = draw(st.lists(st.sampled_from([0, 1, 128, None]), max_size=3))
    layout = Layout(
        tuple(draw(st.permutations(range(len(sizes))))),
        draw(st.sampled_from([(), ((8, 128), (None, 1))])),
        draw(st.sampled_from([0, 4])),
        draw(st.sampled_from([0, 5])),
    )
    dynamic = [0] if sizes and draw(st.booleans()) else []
    return array(draw(st.sampled_from(["f32", "s4", "pred", "token"])), sizes, layout, dynamic)


SHAPES = st.recursive(arrays(), lambda inner: st.lists(inner, max_size=3).map(tuple_of), max_leaves=4)


@st.composite
def modules(draw, gaps):
    """A module's text, and the name, shape, operands and attributes of each of its instructions."""

    def gap():
        return draw(st.sampled_from(gaps))

    def name(text):
        return draw(st.sampled_from(["", "%"])) + text

    text, expected = "HloModule m\n", []
    for c in range(draw(st.integers(1, 2))):
        first, names = len(expected), draw(NAMES)
        body = ""
        for own in names:
            shape = draw(SHAPES)
            earlier = range(first, len(expected))
            operands = tuple(draw(st.lists(st.sampled_from(earlier), max_size=3))) if earlier else ()
            keys = draw(st.lists(st.sampled_from(sorted(ATTRIBUTES)), max_size=2, unique=True))
            shaped = draw(st.booleans())
            inside = f",{gap()}".join(
                (f"{expected[o][1]}{gap()}" if shaped else "") + name(expected[o][0]) for o in operands
            )
            tail = "".join(f"{gap().strip(' ')},{gap()}{key}={ATTRIBUTES[key]}" for key in keys)
            root = f"ROOT{gap()}" if own == names[-1] and draw(st.booleans()) else ""
            body += f"  {root}{name(own)}{gap()}={gap()}{shape}{gap()}op({inside}){tail}"
            body += draw(st.sampled_from(["\n", *gaps]))
            expected.append((own, shape, operands, {key: ATTRIBUTES[key] for key in keys}))
        signature = f"(p: {shape}){gap()}->{gap()}{shape}{gap()}" if draw(st.booleans()) else ""
        text += f"{name(f'c{c}')}{gap()}{signature}{{{gap()}{body}}}\n"
    return text, expected


def check(text, expected):
    (module,) = hlo.read_modules(text)
    columns = module.names, module.shapes, module.operands, module.instruction_attributes
    assert list(zip(*columns, strict=True)) == expected
    with grammar_only():
        assert contents(hlo.read_modules(text)[0]) == contents(module)


@given(modules([" "]))
def test_plain_text(case):
    with no_grammar():
        hlo.read_modules(case[0])
    check(*case)


@given(modules([" "] * 6 + ODD_GAPS))
def test_text_with_odd_spacing_and_comments(case):
    check(*case)


def test_a_comment_inside_a_layout():
    text = "ENTRY e {\n  a = f32[2,3]{0, // 7}\n1} op()\n}\n"
    check(text, [("a", array("f32", [2, 3], Layout((0, 1)), []), (), {})])
