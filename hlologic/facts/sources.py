"""The few forms that base relations take, and the register of their extractors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

from hlologic.datalog.values import FactSource, Row, Value
from hlologic.facts.group import Group, positions

Extractor = Callable[[Group], FactSource]
Lookup = Callable[[Value], Sequence[Row]]

EXTRACTORS: dict[str, Extractor] = {}


def relation(extract: Extractor) -> Extractor:
    """Register a function as the extractor of the relation that it is named after."""
    EXTRACTORS[extract.__name__] = extract
    return extract


def indexed(rows: Callable[[], Iterable[Row]], column: int) -> Lookup:
    """A lookup through an index that is built at the first call."""

    @cache
    def index() -> dict[Value, list[Row]]:
        found = defaultdict(list)
        for row in rows():
            found[row[column]].append(row)
        return found

    return lambda value: index().get(value, ())


def listed(rows: Iterable[Row]) -> FactSource:
    """A relation small enough to make at once."""
    made = list(rows)
    columns = range(len(made[0]) if made else 0)
    return FactSource(lambda: made, len(made), {k: indexed(lambda: made, k) for k in columns})


def keyed(
    keys: Collection[int], rows_of: Lookup, size: int | None = None, index: Iterable[int] = ()
) -> FactSource:
    """A relation whose rows are made for one id of column 0 at a time. Only `keys` can have any.

    `keys` must answer `in` quickly. `index` lists the other columns that get a lookup.
    """

    @cache
    def rows() -> list[Row]:
        return [row for key in keys for row in rows_of(key)]

    lookups = {k: indexed(rows, k) for k in index}
    lookups[0] = lambda key: rows_of(key) if key in keys else ()
    return FactSource(rows, len(keys) if size is None else size, lookups)


def dense(
    size: int,
    column: Callable[[], Sequence[Value]],
    index: Callable[[], dict[Value, list[int]]] | None = None,
) -> FactSource:
    """A relation with one value for every id. `column` gives the values, and `index` the ids of each."""
    values = cache(column)
    ids = cache(index or (lambda: positions(values())))
    return FactSource(
        lambda: list(enumerate(values())),
        size,
        {
            0: lambda i: ((i, values()[i]),) if 0 <= i < size else (),
            1: cache(lambda value: [(i, value) for i in ids().get(value, ())]),
        },
    )
