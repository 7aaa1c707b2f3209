"""Costs as tables for people to read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from hlologic.lint.quantities import counted, format_bytes
from hlologic.lint.terminal import printable

if TYPE_CHECKING:
    from hlologic.api.costs import Costs, Group, Loop

_TITLES = {
    "exact": "",
    "at_most": "At most, under a conditional or a loop that may stop early:\n",
    "unknown": "Not counted above, because a trip count or a size is unknown:\n",
}
_LOOP_NOTES = {
    "annotated": "taken from its known_trip_count",
    "bound": "an upper bound",
}
_GROUPS_WIDTH = 60
_LOOPS_NAMED = 10


def cost_text(costs: Costs) -> str:
    sections = []
    for certainty, title in _TITLES.items():
        if groups := [group for group in costs.groups if group.certainty == certainty]:
            sections.append(title + _table(groups, costs.by))
    if not sections:
        sections.append(
            "No collectives."
            if costs.by == "replica_groups"
            else "No collectives, copies or matrix products."
        )
    if doubtful := [loop for loop in costs.loops if loop.basis != "exact"]:
        notes = list(map(_loop_note, doubtful[:_LOOPS_NAMED]))
        if len(doubtful) > _LOOPS_NAMED:
            notes.append(
                f"... and {counted(len(doubtful) - _LOOPS_NAMED, 'more loop')}; the JSON form lists all"
            )
        sections.append("\n".join(notes))
    return "\n\n".join(sections)


def with_si_prefix(n: int) -> str:
    units = ("", " k", " M", " G", " T", " P", " E")
    rounded = Decimal(f"{Decimal(n):.3g}")
    power = min(len(units) - 1, rounded.adjusted() // 3)
    return f"{(rounded / 1000**power).normalize():f}{units[power]}"


def _table(groups: Sequence[Group], by: str) -> str:
    labels = ["opcode"] if by == "opcode" else [by.replace("_", " "), "opcode"]
    rows = [[*labels, "instructions", "executions", "bytes", "loop-weighted bytes", "loop-weighted FLOPs"]]
    for key, opcode, _, total in groups:
        rows.append(
            [
                *([] if by == "opcode" else [group_label(key, by)]),
                opcode,
                f"{total.instructions:,}",
                _or_unknown("{:,}".format, total.executions),
                _or_unknown(format_bytes, total.bytes),
                _or_unknown(format_bytes, total.loop_weighted_bytes),
                "" if total.flops is None else _or_unknown(with_si_prefix, total.loop_weighted_flops),
            ]
        )
    if all(group.total.flops is None for group in groups):
        rows[0][-1] = ""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = (
        [(cell.ljust if k < len(labels) else cell.rjust)(widths[k]) for k, cell in enumerate(row)]
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in aligned)


def _or_unknown(write: Callable[[int], str], n: int | None) -> str:
    return "?" if n is None else write(n)


def group_label(key: str, by: str) -> str:
    if by == "source":
        return printable(key).replace("\n", " ") or "(no source line)"
    if len(key) <= _GROUPS_WIDTH:
        return key
    first = key.partition("}")[0]
    size = f"... ({key.count('{') - 1:,} of {first.count(',') + 1:,})"
    return key[: _GROUPS_WIDTH - len(size)].rpartition(",")[0] + size


def _loop_note(loop: Loop) -> str:
    source = loop.instruction.source
    name = printable(loop.instruction.name + (f" at {source[0]}:{source[1]}" if source else ""))
    if loop.trip_count is None:
        return f"The trip count of {name} is unknown."
    return f"The trip count of {name}, {loop.trip_count:,}, is {_LOOP_NOTES[loop.basis]}."
