"""The values of constants."""

from __future__ import annotations

import re

from hlologic.hlo.document import Fault
from hlologic.hlo.shapes import ELEMENT_TYPES, Shape
from hlologic.hlo.tokens import maybe_integer, quoted, without_comments

_NAN_PAYLOAD = re.compile(r"(?<=nan)\(0x[0-9a-fA-F]++\)")
_ELEMENT = re.compile(r"[^\s,{}()]++")
_NUMBER = re.compile(
    r"-?(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?+|inf|nan)|true|false|\.\.\."
)
_DIGITS = re.compile(r"[0-9]++")
_BOOLEANS = {"true": 1, "false": 0}
_INTEGRAL = ("pred", "signed", "unsigned")


def check(shape: Shape, text: str) -> None:
    """Raise `Fault` unless `text` can be the value of a constant of this shape."""
    if _is_small_index(shape, text):
        return
    elements = _elements(text)
    distinct = dict.fromkeys(elements)
    for element in distinct:
        if not _NUMBER.fullmatch(element):
            raise Fault(f"{quoted(element)} is not a value that a constant can hold")
    if "..." in distinct or shape.element_count is None or shape.element_type not in ELEMENT_TYPES:
        return
    kind = ELEMENT_TYPES[shape.element_type].kind
    given = len(elements) // 2 if kind == "complex" else len(elements)
    # XLA's own tests give arrays a lone value, and its parser lets that pass.
    is_lone_value = 1 in (given, len(elements)) and "{" not in text
    if given != shape.element_count and not shape.dynamic and not is_lone_value:
        raise Fault(f"the constant has {given} elements, but {shape.plain_text} has {shape.element_count}")
    if kind in _INTEGRAL:
        for element in distinct:
            _integer_value(shape.element_type, element)


def integer_values(shape: Shape, text: str) -> list[int]:
    """The elements of an integer or pred array in row-major order. Empty for any other, or if left out."""
    if _is_small_index(shape, text):
        return [int(text)]
    if shape.element_type not in ELEMENT_TYPES or ELEMENT_TYPES[shape.element_type].kind not in _INTEGRAL:
        return []
    elements = _elements(text)
    if "..." in elements or len(elements) != shape.element_count:
        return []
    return [_integer_value(shape.element_type, element) for element in elements]


def _is_small_index(shape: Shape, text: str) -> bool:
    """The commonest constant by far."""
    return (
        shape.element_type == "s32"
        and not shape.dimensions
        and len(text) < 10
        and bool(_DIGITS.fullmatch(text))
    )


def _elements(text: str) -> list[str]:
    return _ELEMENT.findall(_NAN_PAYLOAD.sub("", without_comments(text)))


def _integer_value(element_type: str, text: str) -> int:
    kind, bits = ELEMENT_TYPES[element_type]
    value = _BOOLEANS[text] if kind == "pred" and text in _BOOLEANS else maybe_integer(text)
    if value is None:
        raise Fault(f"{quoted(text)} is not a value of the type {element_type}")
    if kind == "pred":
        return int(value != 0)
    low = -(1 << bits - 1) if kind == "signed" else 0
    if bits == 64 and -(1 << 63) <= value < 1 << 64:
        return (value - low) % (1 << 64) + low  # XLA reads 64 bits, and lets the type give them a sign.
    if not low <= value < low + (1 << bits):
        raise Fault(f"{value} does not fit in {element_type}: its range is {low} to {low + (1 << bits) - 1}")
    return value
