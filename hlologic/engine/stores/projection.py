"""Columns of other relations, one after another. Repeats are removed only if something reads it as a set."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, compress
from operator import itemgetter
from typing import NamedTuple

from hlologic.datalog.values import Value
from hlologic.engine.limits import collector_paused
from hlologic.engine.stores.aged import aged
from hlologic.engine.stores.base import Columns, Store
from hlologic.engine.stores.edges import Edges
from hlologic.engine.stores.indexing import keys_in
from hlologic.engine.stores.table import ColumnTable

WORTH_PUTTING_OFF = 1000
"""A copy of more rows than this is made only when it is read as a set."""


class Part(NamedTuple):
    store: Store
    columns: Columns
    name: str
    """Of the store, for plans to show."""


def leaves(parts: Iterable[Part]) -> list[Part]:
    """The same rows, from stores that are not projections themselves, each part once."""
    found: list[Part] = []
    for part in parts:
        if isinstance(part.store, Projection):
            found += (x._replace(columns=tuple(x.columns[c] for c in part.columns)) for x in part.store.parts)
        else:
            found.append(part)
    return list(dict.fromkeys(found))


class Projection(ColumnTable):
    def __init__(self, parts: Sequence[Part], different: range = range(0)) -> None:
        """`different` are some places, counting repeats, at which no two rows are equal."""
        super().__init__(len(parts[0].columns), 0, lambda column: self._without_repeats[column])
        self.parts = parts
        self._different = different

    @cached_property
    def _with_repeats(self) -> Sequence[Sequence[Value]]:
        return self.listed(tuple(range(self.arity)))

    @cached_property
    def _without_repeats(self) -> Sequence[Sequence[Value]]:
        columns = self._with_repeats
        if self.arity == 1:
            return [aged(dict.fromkeys(columns[0]))]
        if len(self) == len(columns[0]):
            return columns
        with collector_paused():
            rows = dict.fromkeys(keys_in(columns))
            kept = [aged(map(itemgetter(column), rows)) for column in range(self.arity)]
            rows.clear()
        return kept

    @cached_property
    def _length(self) -> int:
        store, picked, _ = self.parts[0]
        if len(self.parts) == 1 and store.is_unique(picked):
            return len(store)
        if self.arity == 1:
            return len(self._without_repeats[0])
        columns, start, stop = self._with_repeats, self._different.start, self._different.stop
        with collector_paused():
            if 2 * (stop - start) <= len(columns[0]):
                return len(set(keys_in(columns)))
            others = set(keys_in([[*column[:start], *column[stop:]] for column in columns]))
            may_repeat = map(set(map(itemgetter(0), others)).__contains__, columns[0][start:stop])
            places = list(compress(self._different, may_repeat))
            others.difference_update(keys_in([map(column.__getitem__, places) for column in columns]))
            return stop - start + len(others)

    def __len__(self) -> int:
        return self._length

    def size(self) -> float:
        return self.parts[0].store.size() if self.unfolded else len(self)

    @cached_property
    def unfolded(self) -> Part | None:
        """The one source, if it has hardly more rows, so that a plan may as well read that and share its indexes."""
        store, columns, _ = self.parts[0]
        if len(self.parts) > 1 or len(set(columns)) < len(columns) or store.size() <= WORTH_PUTTING_OFF:
            return None
        return self.parts[0] if 2 * store.distinct(tuple(sorted(columns))) > store.size() else None

    def is_empty(self) -> bool:
        return all(store.is_empty() for store, _, _ in self.parts)

    def _make_edges(self, columns: Columns) -> Edges:
        return Edges.joined(store.edges(tuple(picked[c] for c in columns)) for store, picked, _ in self.parts)

    def listed(self, columns: Columns) -> list[Sequence[Value]]:
        pieces = [store.listed(tuple(picked[c] for c in columns)) for store, picked, _ in self.parts]
        return (
            pieces[0] if len(pieces) == 1 else [aged(chain(*column)) for column in zip(*pieces, strict=True)]
        )
