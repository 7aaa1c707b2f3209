"""Modules and rules for tests of the facade, which should not hang on what the built-in checks report."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEMO = ROOT / "fixtures" / "demo.hlo"

COPIES = """\
HloModule copies

ENTRY main {
  x = f32[4,8]{1,0} parameter(0)
  big = f32[1024,1024]{1,0} parameter(1)
  same = f32[4,8]{1,0} copy(x), metadata={source_file="model.py" source_line=7}
  turned = f32[4,8]{0,1} copy(x)
  large = f32[1024,1024]{1,0} copy(big), metadata={source_file="model.py" source_line=9}
  ROOT all = (f32[4,8]{1,0}, f32[4,8]{0,1}, f32[1024,1024]{1,0}) tuple(same, turned, large)
}
"""

CLEAN = "HloModule clean\nENTRY main {\n  x = f32[] parameter(0)\n  ROOT y = f32[] negate(x)\n}\n"

IDLE_COPY = """\
/// The smallest copy worth reporting.
/// @parameter idle-bytes 1
.decl idle_bytes(n: number)

/// A copy that changes nothing.
///
/// Fix: drop it.
/// @check idle-copy
/// @cost n
/// @message {i} copies {o} ({n:bytes}){i:at}
.decl idle_copy(i: Instruction, o: Instruction, n: number)
idle_copy(i, o, n) :-
    opcode(i, "copy"), operand(i, 0, o), layout(i, l), layout(o, l),
    shape(i, s), byte_size(s, n), idle_bytes(least), n >= least.
"""

IDLE = ("--rules", "idle.dl", "--select", "idle-copy")


def unrolled(layers, prefix="copy", line=7):
    """A chain of copies that all come from one line."""
    source = f'metadata={{source_file="model.py" source_line={line}}}'
    body = "".join(f"  {prefix}.{n + 1} = f32[64] copy({prefix}.{n}), {source}\n" for n in range(layers))
    return f"HloModule {prefix}s\nENTRY main {{\n  {prefix}.0 = f32[64] parameter(0)\n{body}}}\n"


def populate(folder):
    (folder / "copies.hlo").write_text(COPIES)
    (folder / "clean.hlo").write_text(CLEAN)
    (folder / "idle.dl").write_text(IDLE_COPY)
    return folder
