"""A module with many counted loops, each with a condition and a body of its own."""

from __future__ import annotations

STATE = "(s32[], f32[8]{0})"


def loop_count(k: int) -> int:
    """How many times loop `k` of `generated_loops` runs."""
    start, step, bound = _counter(k)
    return len(range(start, bound, step))


def generated_loops(loops: int = 2000) -> str:
    """The loops run one after another on one array. Loop `k` is named `while.k`."""
    computations, entry = [], ["  %x.0 = f32[8]{0} parameter(0)"]
    for k in range(loops):
        start, step, bound = _counter(k)
        computations.append(f"""\
%body.{k} (state.{k}: (s32[], f32[8])) -> (s32[], f32[8]) {{
  %state.{k} = {STATE} parameter(0)
  %i.{k} = s32[] get-tuple-element(%state.{k}), index=0
  %step.{k} = s32[] constant({step})
  %next.{k} = s32[] add(%i.{k}, %step.{k})
  %data.{k} = f32[8]{{0}} get-tuple-element(%state.{k}), index=1
  %sine.{k} = f32[8]{{0}} sine(%data.{k})
  ROOT %result.{k} = {STATE} tuple(%next.{k}, %sine.{k})
}}

%condition.{k} (tested.{k}: (s32[], f32[8])) -> pred[] {{
  %tested.{k} = {STATE} parameter(0)
  %counter.{k} = s32[] get-tuple-element(%tested.{k}), index=0
  %bound.{k} = s32[] constant({bound})
  ROOT %less.{k} = pred[] compare(%counter.{k}, %bound.{k}), direction=LT
}}
""")
        entry.append(f"""\
  %start.{k} = s32[] constant({start})
  %initial.{k} = {STATE} tuple(%start.{k}, %x.{k})
  %while.{k} = {STATE} while(%initial.{k}), condition=%condition.{k}, body=%body.{k}
  {"ROOT " if k == loops - 1 else ""}%x.{k + 1} = f32[8]{{0}} get-tuple-element(%while.{k}), index=1""")
    header = "ENTRY %main (x.0: f32[8]) -> f32[8] {"
    return "\n".join(["HloModule generated_loops\n", *computations, header, *entry, "}\n"])


def _counter(k: int) -> tuple[int, int, int]:
    return k % 7 - 3, k % 4 + 1, 10 + k
