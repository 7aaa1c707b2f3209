"""Message templates: `{i} copies {n:bytes}`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hlologic.datalog.core import Column
from hlologic.datalog.hints import did_you_mean
from hlologic.datalog.values import Row, Value
from hlologic.errors import RuleError
from hlologic.lint.places import Places
from hlologic.lint.quantities import format_bytes
from hlologic.lint.tags import Tag
from hlologic.source import Span

_PIECE = re.compile(r"\{\{|\}\}|\{([^{}:]*)(?::([^{}]*))?\}|[{}]")
_NAMED = ("Instruction", "Computation", "Module")
_NUMERIC = ("number", "unsigned", "float")


class Format(NamedTuple):
    applies_to: tuple[str, ...]
    write: Callable[[Places, str, Value], str]


def _source(places: Places, i: int, prefix: str, otherwise: str) -> str:
    source = places.source([i])
    return f"{prefix}{source}" if source else otherwise


FORMATS = {
    "shape": Format(
        ("Instruction", "Shape"),
        lambda p, type_, v: str(p.facts.shape(v if type_ == "Shape" else p.facts.shape_id(v))),
    ),
    "opcode": Format(("Instruction",), lambda p, _, i: p.facts.opcodes[i]),
    "op_name": Format(("Instruction",), lambda p, _, i: p.facts.op_name(i) or p.facts.names[i]),
    "source": Format(("Instruction",), lambda p, _, i: _source(p, i, "", "an unknown source line")),
    "at": Format(("Instruction",), lambda p, _, i: _source(p, i, " at ", "")),
    "file": Format(_NAMED, lambda p, type_, v: p.place(type_, v).file),
    "line": Format(_NAMED, lambda p, type_, v: str(p.place(type_, v).line)),
    "bytes": Format(_NUMERIC, lambda _, __, n: format_bytes(n)),
    "count": Format(_NUMERIC, lambda _, __, n: f"{n:,}"),
}


class Field(NamedTuple):
    column: int | None  # None stands for `{items}`
    type: str = ""
    format: str = ""


class Template(NamedTuple):
    pieces: Sequence[str | Field]

    @property
    def columns(self) -> list[int]:
        return [p.column for p in self.pieces if isinstance(p, Field) and p.column is not None]

    @property
    def has_items(self) -> bool:
        return Field(None) in self.pieces

    def render(self, places: Places, row: Row, items: str = "", *, names: bool = True) -> str:
        """Fill in a row. Without `names`, the copies of one finding come out alike."""
        written = []
        for piece in self.pieces:
            if isinstance(piece, str):
                written.append(piece)
            elif piece.column is None:
                written.append(items)
            elif piece.format:
                written.append(FORMATS[piece.format].write(places, piece.type, row[piece.column]))
            elif names or piece.type not in _NAMED:
                written.append(places.spell(piece.type, row[piece.column]))
        return "".join(written)


def parse_template(tag: Tag, columns: Sequence[Column], *, items: bool = False) -> Template:
    pieces: list[str | Field] = []
    for text, start in tag.lines:
        if pieces:
            pieces.append("\n")
        position = 0
        for found in _PIECE.finditer(text):
            span = start._replace(column=start.column + found.start(), width=len(found[0]))
            pieces += text[position : found.start()], _piece(found, columns, items, span)
            position = found.end()
        if text:
            pieces.append(text[position:])
    return Template(pieces)


def _piece(found: re.Match[str], columns: Sequence[Column], items: bool, span: Span) -> str | Field:
    name, wanted = found[1], found[2] or ""
    if name is None:
        if len(found[0]) == 2:
            return found[0][0]
        raise span.error(
            RuleError, f"this `{found[0]}` has no partner", f"write `{found[0] * 2}` for a brace"
        )
    if name == "items" and items and not wanted:
        return Field(None)
    names = [column.name for column in columns]
    if name not in names:
        hint = did_you_mean(name, names, f"its columns are {', '.join(names)}")
        if name == "items":
            hint = "`{items}` belongs in the @message of a check that has an @item"
        raise span.error(RuleError, f"the check's relation has no column `{name}`", hint)
    column = columns[names.index(name)]
    if wanted and wanted not in FORMATS:
        hint = did_you_mean(wanted, FORMATS, f"the formats are {', '.join(FORMATS)}")
        raise span.error(RuleError, f"there is no format `{wanted}`", hint)
    if wanted and value_type(column) not in FORMATS[wanted].applies_to:
        allowed = " or ".join(FORMATS[wanted].applies_to)
        raise span.error(RuleError, f"the format `{wanted}` is for {allowed}, but `{name}` is {column.type}")
    return Field(names.index(name), value_type(column), wanted)


def value_type(column: Column) -> str:
    """One of the four types that stand for a part of a module, or else the column's primitive kind."""
    return column.type if column.type in (*_NAMED, "Shape") else column.kind
