"""What generated code calls: aggregates, guarded functors, and the union of many bit rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import repeat
from math import fsum
from typing import Any

from hlologic.datalog.values import Value
from hlologic.engine import bits
from hlologic.engine.clauses import Fold
from hlologic.engine.plan import BitRow, Plan

Run = Callable[..., Iterator[Any]]
"""A compiled plan: takes the parameters, then the seed rows if there are any."""

_FEW_KEYS = 24


class FunctorError(Exception):
    """A functor raised. Whether that is the rule's fault is decided by running it again carefully."""

    def __init__(self, name: str, arguments: tuple[Value, ...], cause: Exception) -> None:
        super().__init__(name)
        self.name, self.arguments, self.cause = name, arguments, cause


def guarded(name: str, function: Callable[..., Value]) -> Callable[..., Value]:
    def call(*arguments: Value) -> Value:
        try:
            return function(*arguments)
        except Exception as error:
            raise FunctorError(name, arguments, error) from error

    return call


def guarded_generator(name: str, function: Callable[..., Iterable[Value]]) -> Callable[..., Iterator[Value]]:
    def generate(*arguments: Value) -> Iterator[Value]:
        try:
            yield from function(*arguments) or ()
        except Exception as error:
            raise FunctorError(name, arguments, error) from error

    return generate


def _mean(values: Iterable[Value]) -> float | None:
    listed = list(values)
    return _float_sum(listed) / len(listed) if listed else None


def _float_sum(values: Iterable[float]) -> float:
    listed = list(values)
    try:
        return fsum(listed)  # Exact, so that the order of the rows cannot show in the result.
    except (OverflowError, ValueError):
        return sum(listed)


def _extreme(pick: Callable[[int], int]) -> Callable[[Iterable[int]], int | None]:
    return lambda rows: pick(row) if (row := bits.union(rows)) else None


_OVER_VALUES: dict[str, Callable[[Any], Value]] = {
    "count": sum,
    "sum": sum,
    "min": partial(min, default=None),
    "max": partial(max, default=None),
    "mean": _mean,
    "some": any,
    "none": lambda ones: not any(ones),
}
_OVER_BIT_ROWS: dict[str, Callable[[Any], Value]] = {
    "count": lambda rows: sum(map(int.bit_count, rows)),
    "min": _extreme(bits.lowest),
    "max": _extreme(lambda row: row.bit_length() - 1),
}


def reducer(fold: Fold, plan: Plan) -> Callable[[Iterator[Any]], Value]:
    """From the target's values or bit rows, or from a 1 for each match, to the result; None if there is none."""
    if plan.sorted:
        return lambda values: next(values, None)
    if fold.op == "sum" and fold.kind == "float":
        return _float_sum
    return (_OVER_BIT_ROWS if plan.row else _OVER_VALUES)[fold.op]


def image(operand: BitRow, codec: bits.Codec) -> Callable[[int], int]:
    """A function from a bit row of keys to the union of their rows."""
    assert operand.across
    store, key_codec = operand.store, operand.across.codec
    get, decode = store.bit_rows(operand.key, operand.column, codec), key_codec.decode

    @lru_cache(2048)
    def unite(keys: int, start: int = 0) -> int:
        if keys.bit_count() <= _FEW_KEYS:
            return bits.union(map(get, decode(keys << start), repeat(0)))
        # Rows often differ in a few bits only, and then all but a few of their halves have been seen.
        half = 1 << (keys.bit_length() - 1).bit_length() - 1
        return unite(keys & (1 << half) - 1, start) | unite(keys >> half, start + half)

    # Keys with no row cost time and hide that two unions are the same.
    present = store.values(operand.key[0])
    if present is None:
        return unite
    mask = bits.from_positions([code for code in map(key_codec.known, present) if code is not None])
    return (lambda keys: unite(keys & mask)) if key_codec is bits.IDENTITY else unite
