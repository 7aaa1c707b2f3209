import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from hlologic import hlo
from hlologic.errors import HloError
from tests.hlo.paths import contents, grammar_only, no_grammar

HERE = Path(__file__).parent


def read(text):
    (module,) = hlo.read_modules(text)
    return module


def operand_names(module, name):
    return [module.names[o] for o in module.operands[module.names.index(name)]]


def test_line_breaks_and_comments_mean_nothing():
    module = read("""HloModule m ENTRY e { x = f32[2,3] parameter(0) y = f32[2,3] parameter(1) // z = f32[] abs(x)
      j =
        f32[4, /* rows */ 3] /* a ) */
        {0,1} concatenate(x, // or y)
                          y)
        , dimensions=
        {0} ROOT
      out = f32[4,3] negate(j) }""")
    assert module.names == ["x", "y", "j", "out"]
    assert module.instruction(2)[1:5] == ("concatenate", module.shapes[2], (0, 1), {"dimensions": "{0}"})
    assert str(module.shapes[2]) == "f32[4,3]{0,1}"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("dim_labels", "b01f_01io->b01f"),
        ("padding", "0_0_1x-1_2"),
        ("replica_groups", "[2,4] <= [4,2] T(1,0)"),
        ("replica_groups", "mesh['x'=2,'y'=4], device_ids=([4,2]T(1,0)) {'y'}"),
        ("literal", "s32[2]{0} {5, 6}"),
        ("literal", "pred[] true"),
        ("backend_config", "{map = affine_map<(d0 -> d0>, note = it's // raw}"),
        ("backend_config", r'"{\"a\":\"}, b=\\\"}"'),
        ("backend_config", '{\n"a": 1\n}'),
        ("metadata", '{op_name="two\nlines /*"}'),
        ("outfeed_shape", "(f32[2]{0}, s32[])"),
        ("from_the_future", "'x y'"),
    ],
)
def test_an_attribute_is_kept_as_written(key, value):
    module = read(
        f"ENTRY e {{\n a = f32[] novel(), {key}={value}, last=1\n b = f32[] novel(a), {key}={value}\n}}"
    )
    assert module.instruction_attributes == [{key: value, "last": "1"}, {key: value}]


def test_a_computation_written_in_place_comes_before_its_caller():
    module = read("""ENTRY e {
      row = f32[8] parameter(0)
      zero = f32[] constant(0)
      ROOT top = f32[] reduce(row, zero), to_apply={
        a = f32[] parameter(0)
        ROOT b = f32[] call(a), to_apply={ ROOT c = f32[] parameter(0) }
      }, dimensions={0}, control-predecessors={zero}
    }""")
    assert module.names == ["c", "a", "b", "row", "zero", "top"]
    assert [(c.start, c.stop, c.root) for c in module.computations] == [(0, 1, 0), (1, 3, 2), (3, 6, 5)]
    assert module.instruction(5)[3:] == (
        (3, 4),
        module.instruction_attributes[5],
        None,
        (4,),
        (("to_apply", 0, 1),),
    )
    assert module.literals == {0: "0", 1: "0", 3: "0", 4: "0"}


def test_operands_written_in_place_are_instructions():
    module = read(
        "ENTRY e { x = s32[] parameter(0) y = add(s32[] multiply(x, s32[] constant(3)), negate(x)) }"
    )
    assert module.opcodes == ["parameter", "constant", "multiply", "negate", "add"]
    assert module.operands == [(), (), (0, 1), (0,), (2, 3)]
    assert hlo.instruction_text(module, 1) == "constant@1 = s32[] constant(3)"


def test_keywords_and_opcodes_can_be_names():
    module = read(
        "ENTRY %ENTRY { %ROOT = f32[] parameter(0)\n ROOT add = add(%ROOT, %ROOT)\n ROOTS = abs(add) }"
    )
    assert module.names == ["ROOT", "add", "ROOTS"]
    assert module.computations[0][:4] == ("ENTRY", 0, 3, 1)
    assert module.name == "module_ENTRY"


def test_a_repeated_shape_may_differ_where_xla_allows_it():
    module = read("""ENTRY e () -> (f32[2], token[]) {
      a = f32[?,3]{0,1} parameter(0)
      b = f32[2,3] abs(f32[2,3]{1,0} a)
      c = (f32[2], u32[]) recv(after-all()), channel_id=1
      d = f32[2] recv-done((f32[2], u32[], token[]) c), channel_id=1
    }""")
    assert operand_names(module, "b") + operand_names(module, "d") == ["a", "c"]


def test_bare_instructions_get_parameters_and_a_warning():
    module = read("%s = f32[2] add(f32[2] %a, f32[2] %b)\n%t = f32[2] negate(%s)")
    assert module.opcodes == ["parameter", "parameter", "add", "negate"]
    assert operand_names(module, "s") == ["a", "b"]
    assert "excerpt" in module.warnings[0].message


def test_no_cut_of_a_module_reads_without_a_word():
    text = (HERE / "attributes.hlo").read_text().rstrip()
    for end in range(0, len(text), 3):
        (result,) = hlo.read_each(text[:end])
        assert isinstance(result, HloError) or result.warnings, text[:end]


def test_a_bad_part_of_a_split_file_spares_the_others():
    good = "ENTRY e {\n a = f32[] parameter(0)\n}\n"
    first, second, third = hlo.read_each(
        f"// RUN\n// -----\n{good}// -----\nENTRY e {{\n// -----\n{good}", "f"
    )
    assert (first.line, second.line, third.line) == (3, 7, 9)
    assert isinstance(second, HloError)


def test_inferred_shapes():
    stated = 0
    for module in hlo.read_modules((HERE / "inferred.hlo").read_text()):
        for name, shape, operands in zip(module.names, module.shapes, module.operands, strict=True):
            if name.endswith("_is"):
                assert module.shapes[operands[0]] is shape, name
                stated += 1
    assert stated == 33


def test_equal_shapes_are_one_object_even_through_pickle():
    module = read("ENTRY e { a = (f32[2,3]) parameter(0) b = ( f32[2, 3]{1,0} ) parameter(1) }")
    assert module.shapes[0] is module.shapes[1] is pickle.loads(pickle.dumps(module)).shapes[0]


def test_one_odd_line_is_all_that_the_grammar_reads(monkeypatch):
    from hlologic.hlo import grammar

    parsed, parse = [], grammar._parse
    monkeypatch.setattr(grammar, "_parse", lambda *arguments: parsed.append(1) or parse(*arguments))
    lines = [f"  a{k + 1} = f32[] negate(a{k})\n" for k in range(50)]
    lines[20] = "  a21 = f32[] negate(negate(a20))\n"
    assert len(read(f"ENTRY e {{\n  a0 = f32[] parameter(0)\n{''.join(lines)}}}").names) == 52
    assert len(parsed) == 1


def test_an_ordinary_module_does_not_import_lark():
    code = "import sys, hlologic.hlo as h; h.read_modules(open(sys.argv[1]).read()); sys.exit('lark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, HERE / "attributes.hlo"], check=False).returncode == 0


@pytest.mark.shared
def test_real_dumps_need_no_grammar_and_read_the_same_with_it(shared):
    data = (shared / "xla/models/llama31_405b_bf16_16x8.hlo").read_bytes()
    with no_grammar():
        fast = read(data)
    with grammar_only():
        assert contents(read(data)) == contents(fast)
    assert len(fast.names) == 1814
