"""A linear recursion over two columns, `before* · base · after*`, solved as a graph and never enumerated."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain, compress, count, repeat
from operator import gt, lt, not_, sub

from hlologic.datalog.values import Row, Value
from hlologic.engine.bits import IDENTITY, Codec, Interned, from_positions
from hlologic.engine.limits import Budget
from hlologic.engine.stores.base import Columns, Getter
from hlologic.engine.stores.bit_store import BitStore
from hlologic.engine.stores.edges import Edges, Path

_AFFORDABLE_BITS = 1 << 32
"""All rows are computed at once only if they fit in this, which is about 570 MB. Otherwise each is a search."""
_BLOCKS_FROM = 4096
_MANY_SEARCHES = 500
_SAMPLED_SEARCHES, _SAMPLED_DEPTH = 6, 200


class Closure(BitStore):
    def __init__(self, parts: Sequence[Edges], interned: Interned, budget: Budget) -> None:
        """`parts` are the pairs before, at the base and after, which it uses up. Equal parts should be one object."""
        edges = list({id(part): part for part in parts}.values())
        columns = list(
            {id(ends): ends for part in edges for ends in (part.sources, part.targets) if ends}.values()
        )
        codec: Codec = interned
        if all(type(column[0]) is int and min(column) >= 0 for column in columns):
            self._width = max(map(max, columns)) + 1
            if self._width <= max(1 << 16, 16 * sum(map(len, columns))):
                codec = IDENTITY
        if codec is interned:
            coded = {id(column): list(map(interned.code, column)) for column in columns}
            for part in edges:
                part.sources, part.targets = coded.get(id(part.sources), []), coded.get(id(part.targets), [])
            self._width = len(interned.values)
        forward = Path(*parts)
        steps = forward.after or forward.before
        # Where edges rise, a node's ancestors have lower positions than it has, so those rows are the short ones.
        rising = sum(map(lt, steps.sources[:64], steps.targets)) >= sum(
            map(gt, steps.sources[:64], steps.targets)
        )
        super().__init__(2, 0 if rising else 1, codec)
        self._budget = budget
        self._edges = [part for part in edges if part.sources is not part.targets]
        self._paths = (forward.reversed(), forward)
        self._rows: list[list[int] | None] = [None, None]
        self._searched = [0.0, 0.0]
        self._getters = (self._getter(0), self._getter(1))
        self._length: int | None = None

    def native_codec(self, column: int) -> Codec | None:
        return self.codec

    def width(self) -> int:
        return self._width

    def bit_rows_cost(self, key: Columns, column: int, codec: Codec, probes: float) -> float:
        is_dearer = column != self.column and self._rows[column] is None
        return super().bit_rows_cost(key, column, codec, probes) + is_dearer * min(
            probes * 100, self._width * 10
        )

    def expect(self, key: Columns, probes: float) -> bool:
        if key and probes > _MANY_SEARCHES:
            self._searched = [math.inf, math.inf]
        return False

    def is_empty(self) -> bool:
        return not self._paths[0].base

    @cached_property
    def _bases(self) -> list[int]:
        """For each position, the first of its block: no edge leaves a block, so its rows can start there."""
        if self._width <= _BLOCKS_FROM:
            return [0] * self._width
        farthest = list(range(self._width))
        for edges in self._edges:
            for low, high in zip(edges.sources, edges.targets, strict=True):
                if low > high:
                    low, high = high, low
                if high > farthest[low]:
                    farthest[low] = high
        ends = list(compress(count(1), map(not_, map(sub, accumulate(farthest, max), count()))))
        starts = [0, *ends[:-1]]
        return list(chain.from_iterable(map(repeat, starts, map(sub, ends, starts))))

    @cached_property
    def _is_affordable(self) -> bool:
        return (
            self._width <= _BLOCKS_FROM
            or sum(n * n for n in Counter(self._bases).values()) <= _AFFORDABLE_BITS
        )

    def _all_rows(self, column: int) -> list[int]:
        """Every row over a column, each starting at its block."""
        rows = self._rows[column]
        if rows is None:
            bits = [1 << offset for offset in map(sub, count(), self._bases)]
            rows = self._rows[column] = self._paths[column].rows(bits)
            self._budget.check()
        return rows

    def _getter(self, column: int) -> Getter:
        known, path, work = self.codec.known, self._paths[column], self._width + sum(map(len, self._edges))

        @lru_cache(16)
        def search(start: int) -> int:
            found = path.search(start)
            self._searched[column] += len(found) + 20
            self._budget.check()
            return from_positions(found)

        def get(value: Value, default: int) -> int:
            start: int | None = known(value)
            if start is None or start >= self._width:
                return 0
            rows = self._rows[column]
            if rows is None:
                if self._searched[column] < work / 2 or not self._is_affordable:
                    return search(start)
                rows = self._all_rows(column)
            base = self._bases[start]
            return rows[start] << base if base else rows[start]

        return get

    def rows_over(self, column: int) -> Getter:
        return self._getters[column]

    def membership(self) -> Callable[[Row], object]:
        known, has, width = self.codec.known, self.codec.has, self._width

        def contains(row: Row) -> object:
            for column, rows in enumerate(self._rows):
                if rows is not None:
                    start, end = known(row[1 - column]), known(row[column])
                    if start is None or end is None or start >= width or end < self._bases[start]:
                        return False
                    return rows[start] >> (end - self._bases[start]) & 1
            return has(self._getters[self.column](row[1 - self.column], 0), row[self.column])

        return contains

    def _starts(self, column: int) -> set[int]:
        path = self._paths[column]
        return path.before.reversed().search(path.base.sources)

    def keys_over(self, column: int) -> Collection[Row]:
        return list(zip(self.codec.decode(from_positions(self._starts(column)))))

    def values(self, column: int) -> Collection[Value] | None:
        return self.key_table(1 - column).values(0)

    def __len__(self) -> int:
        if self._length is None:
            with self._budget:
                if self._is_affordable:
                    rows = self._rows[1 - self.column] or self._all_rows(self.column)
                    self._length = sum(map(int.bit_count, rows))
                else:
                    self._length = self._count_in_stripes()
        return self._length

    def _count_in_stripes(self) -> int:
        """Count as many ends at a time as are affordable, keeping no rows."""
        paths = self._paths[self.column], self._paths[1 - self.column]
        ends, path = min(
            (({*p.base.targets, *p.after.targets}, p) for p in paths), key=lambda pair: len(pair[0])
        )
        block_sizes, total = Counter(self._bases), 0
        remaining = sorted(ends, reverse=True)
        while remaining:
            bits, taken, cost = [0] * self._width, Counter[int](), 0
            while remaining and cost <= _AFFORDABLE_BITS // 2:
                base = self._bases[remaining[-1]]
                bits[remaining.pop()] = 1 << taken[base]
                taken[base] += 1
                cost += block_sizes[base]
            total += sum(map(int.bit_count, path.rows(bits)))
            self._budget.check()
        return total

    @cached_property
    def _estimated_size(self) -> float:
        path = self._paths[1]
        starts = path.before.sources or path.base.sources
        sizes = [
            len(path.search(start, _SAMPLED_DEPTH))
            for start in starts[:: len(starts) // _SAMPLED_SEARCHES + 1]
        ]
        mean = sum(size if size < _SAMPLED_DEPTH else self._width / 3 for size in sizes) / len(sizes)
        return self.distinct((0,)) * max(1, mean)

    def size(self) -> float:
        if self._length is not None or self._width <= 256:
            return len(self)
        return self._estimated_size

    def distinct(self, columns: Columns) -> float:
        if len(columns) == 1:
            path = self._paths[1 - columns[0]]
            return min(self._width, len(path.base) + len(path.before))
        return max(1, self.size()) if columns else 1
