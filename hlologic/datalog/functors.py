"""The built-in functors. A key is a name, with `.kind` added where the kind changes the meaning."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count
from struct import Struct
from typing import cast

from hlologic.datalog.core import CheckedProgram, Functor
from hlologic.datalog.limits import MAX_DIGITS, MAX_POWER_BITS, MAX_SYMBOL_LENGTH
from hlologic.datalog.patterns import compile_pattern
from hlologic.datalog.values import Row, Value

MASK = (1 << 32) - 1
_SIGN = 1 << 31
_SINGLE = Struct("<f")
NAN = math.nan  # One object, so that sets of rows hold it once.


def single(x: float) -> float:
    """The nearest 32-bit float."""
    try:
        return _SINGLE.unpack(_SINGLE.pack(float(x)))[0] if x == x else NAN
    except OverflowError:
        return math.inf if x > 0 else -math.inf


def signed(x: int) -> int:
    return ((x + _SIGN) & MASK) - _SIGN


def decimal_text(number: int) -> str:
    try:
        return str(number)
    except ValueError:  # Python refuses to print more than 4,300 digits of an int.
        from decimal import Decimal

        return f"{Decimal(number):f}"


def _divide(a: int, b: int) -> int:
    if not b:
        raise ZeroDivisionError("division by zero")
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _remainder(a: int, b: int) -> int:
    return a - b * _divide(a, b)


def _power(a: int, b: int) -> int:
    if b < 0:
        return _divide(1, a) if b % 2 else abs(_divide(1, a))
    if abs(a) > 1 and (b > MAX_POWER_BITS or b * math.log2(abs(a)) > MAX_POWER_BITS):
        raise OverflowError(f"the result of `^` has more than {MAX_POWER_BITS:,} bits")
    return int(a**b)


def _float_divide(a: float, b: float) -> float:
    return single(a / b if b else a * math.copysign(math.inf, b))


def _float_power(a: float, b: float) -> float:
    try:
        return single(math.pow(a, b))
    except OverflowError:
        return -math.inf if a < 0 and b % 2 == 1 else math.inf
    except ValueError:
        return NAN if a else math.inf


def _cat(*parts: str) -> str:
    if sum(map(len, parts)) > MAX_SYMBOL_LENGTH:
        raise OverflowError(f"the result of `cat` has more than {MAX_SYMBOL_LENGTH:,} characters")
    return "".join(parts)


def _substr(text: str, start: int, length: int) -> str:
    return "" if start < 0 else text[start:] if length < 0 else text[start : start + length]


def _to_number(text: str) -> int:
    """Reads a leading integer and ignores the rest, as Soufflé does."""
    match = re.match(r"\s*([-+]?)(0x[0-9a-fA-F]+|0b[01]+|[0-9]+)", text)
    if not match:
        raise ValueError(f"{text[:80]!r} is not a number")
    sign, digits = match.groups()
    if len(digits) > MAX_DIGITS:
        raise OverflowError(f"a number has more than {MAX_DIGITS} digits")
    return int(sign + digits, 0 if digits[1:2] in ("x", "b") else 10)


def read_float(text: str) -> float:
    """Decimal or hexadecimal, as C reads it."""
    try:
        return single(float.fromhex(text) if "x" in text.lower() else float(text))
    except OverflowError:
        return -math.inf if text.lstrip().startswith("-") else math.inf


def _to_float(text: str) -> float:
    hexadecimal = r"0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(?:p[-+]?[0-9]+)?"
    decimal = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
    match = re.match(rf"(?ai)\s*[-+]?(?:{hexadecimal}|{decimal}|inf|nan)", text)
    if not match:
        raise ValueError(f"{text[:80]!r} is not a float")
    return read_float(match[0])


def _truncate(x: float) -> int:
    if not math.isfinite(x):
        raise ValueError(f"{x} has no integer value")
    return int(x)


def _range(start: int, stop: int, step: int | None = None) -> Iterable[int]:
    if step == 0:
        return (start,) if start != stop else ()
    return range(start, stop, step or (1 if start <= stop else -1))


def _float_range(start: float, stop: float, step: float | None = None) -> Iterator[float]:
    step = (1.0 if start <= stop else -1.0) if step is None else step
    while start < stop if step > 0 else start > stop if step < 0 else start != stop:
        yield start
        start, previous = single(start + step), start
        if start == previous or not step:
            return


_TOTAL: dict[str, Callable[..., Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "neg": operator.neg,
    "min": min,
    "max": max,
    "band": lambda a, b: signed(a & b),
    "bor": lambda a, b: signed(a | b),
    "bxor": lambda a, b: signed(a ^ b),
    "bnot": lambda a: signed(~a),
    "bshl": lambda a, b: signed(a << (b & 31)),
    "bshr": lambda a, b: signed(a) >> (b & 31),
    "bshru": lambda a, b: signed((a & MASK) >> (b & 31)),
    "land": lambda a, b: 1 if a and b else 0,
    "lor": lambda a, b: 1 if a or b else 0,
    "lxor": lambda a, b: 1 if bool(a) != bool(b) else 0,
    "lnot": lambda a: 0 if a else 1,
    "+.unsigned": lambda a, b: (a + b) & MASK,
    "-.unsigned": lambda a, b: (a - b) & MASK,
    "*.unsigned": lambda a, b: (a * b) & MASK,
    "^.unsigned": lambda a, b: pow(a, b, MASK + 1),
    "band.unsigned": operator.and_,
    "bor.unsigned": operator.or_,
    "bxor.unsigned": operator.xor,
    "bnot.unsigned": lambda a: a ^ MASK,
    "bshl.unsigned": lambda a, b: (a << (b & 31)) & MASK,
    "bshr.unsigned": lambda a, b: a >> (b & 31),
    "bshru.unsigned": lambda a, b: a >> (b & 31),
    "+.float": lambda a, b: single(a + b),
    "-.float": lambda a, b: single(a - b),
    "*.float": lambda a, b: single(a * b),
    "/.float": _float_divide,
    "^.float": _float_power,
    "neg.float": lambda a: single(-a),
    "strlen": len,
    "substr": _substr,
    "contains": lambda part, text: 1 if part in text else 0,
    "range": _range,
    "range.float": _float_range,
    # A conversion's kind is that of its argument.
    "to_number": int,
    "to_number.unsigned": signed,
    "to_unsigned": lambda a: a & MASK,
    "to_float": single,
    "to_string.float": lambda a: f"{a:f}",
    # `as` between numeric kinds keeps the bits.
    "float_bits": lambda a: int.from_bytes(_SINGLE.pack(a), "little"),
    "bits_float": lambda a: single(_SINGLE.unpack((a & MASK).to_bytes(4, "little"))[0]),
}
_FALLIBLE: dict[str, Callable[..., Value]] = {
    "/": _divide,
    "%": _remainder,
    "^": _power,
    "cat": _cat,
    "match": lambda pattern, text: 1 if compile_pattern(pattern).fullmatch(text) else 0,
    "to_string": decimal_text,
    "to_number.symbol": _to_number,
    "to_number.float": _truncate,
    "to_unsigned.symbol": lambda a: _to_number(a) & MASK,
    "to_unsigned.float": lambda a: _truncate(a) & MASK,
    "to_float.symbol": _to_float,
}
BUILT_IN = {
    **{key: Functor(function) for key, function in _TOTAL.items()},
    **{key: Functor(function, fallible=True) for key, function in _FALLIBLE.items()},
}


class _Ordinals:
    """`ord`. Numbers symbols as Soufflé does: those of the program, those of the facts, and then any other."""

    def __init__(self, symbols: Sequence[str], facts: Iterable[Iterable[Row]]) -> None:
        self.symbols = symbols
        self._unread = chain(symbols, (v for rows in facts for row in rows for v in row if type(v) is str))
        self._numbers: dict[Value, int] = {}

    def __call__(self, value: Value) -> int:
        for symbol in self._unread:
            self._numbers.setdefault(symbol, len(self._numbers))
        return self._numbers.setdefault(value, len(self._numbers))


def counters(symbols: Sequence[str] = (), facts: Iterable[Iterable[Row]] = ()) -> dict[str, Functor]:
    """`ord` and `autoinc`, which have state."""
    return {"ord": Functor(_Ordinals(symbols, facts)), "autoinc": Functor(count().__next__, volatile=True)}


def for_one_run(program: CheckedProgram, facts: Iterable[Iterable[Row]]) -> CheckedProgram:
    """The program with counters of its own, so that no earlier run sways this one."""
    symbols = cast(_Ordinals, program.functors["ord"].function).symbols
    return program._replace(functors={**program.functors, **counters(symbols, facts)})
