"""The heads of statements: an instruction up to its attributes, and a computation up to its brace.

This is what both the regular expressions and the grammar produce, before any name is resolved.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hlologic.hlo.shapes import Shape


class Reference(NamedTuple):
    shape: Shape | None
    name: str
    offset: int


class Expression(NamedTuple):
    shape: Shape | None
    opcode: str
    operands: Sequence[Reference | Expression]
    literal: str | None
    offset: int


class InstructionHead(NamedTuple):
    is_root: bool
    name: str
    expression: Expression
    end: int


class ComputationHead(NamedTuple):
    is_entry: bool
    name: str
    result: Shape | None
    end: int
