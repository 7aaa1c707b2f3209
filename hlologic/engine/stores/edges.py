"""Searches and unions over a graph of bit positions."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, repeat
from operator import ge, itemgetter, le
from typing import NamedTuple

from hlologic.engine.bits import union
from hlologic.engine.graphs import components


class Edges:
    """Edges between bit positions."""

    def __init__(self, sources: list[int], targets: list[int]) -> None:
        self.sources, self.targets = sources, targets
        self._reversed: Edges | None = None

    def __len__(self) -> int:
        return len(self.sources)

    def plus(self, other: Edges) -> Edges:
        return Edges([*self.sources, *other.sources], [*self.targets, *other.targets])

    def equals(self, other: Edges) -> bool:
        if len(self) != len(other):
            return False
        if (self.sources, self.targets) == (other.sources, other.targets):
            return True
        return set(zip(self.sources, self.targets, strict=True)) == set(
            zip(other.sources, other.targets, strict=True)
        )

    def reversed(self) -> Edges:
        if self._reversed is None:
            self._reversed = Edges(self.targets, self.sources)
        return self._reversed

    @cached_property
    def successors(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for source, target in zip(self.sources, self.targets, strict=True):
            if source in found:
                found[source].append(target)
            else:
                found[source] = [target]
        return found

    def search(self, starts: Iterable[int], most: int | None = None) -> set[int]:
        seen = set(starts)
        if self:
            get, stack = self.successors.get, list(seen)
            while stack and (most is None or len(seen) < most):
                for target in get(stack.pop(), ()):
                    if target not in seen:
                        seen.add(target)
                        stack.append(target)
        return seen

    def step(self, starts: Iterable[int]) -> Iterable[int]:
        return chain.from_iterable(map(self.successors.get, starts, repeat(())))

    def gather(self, rows: list[int]) -> list[int]:
        """For each node, the union of its successors' rows."""
        if self.sources is self.targets and list(self.sources) == list(range(len(rows))):
            return rows[:]
        gathered = [0] * len(rows)
        for source, target in zip(self.sources, self.targets, strict=True):
            row = gathered[source]
            gathered[source] = row | rows[target] if row else rows[target]
        return gathered

    def propagate(self, rows: list[int]) -> None:
        """Add to each node's row the rows of all that it reaches."""
        falling = all(map(ge, self.sources, self.targets))
        if falling or all(
            map(le, self.sources, self.targets)
        ):  # The numbering is a topological order already.
            edges: Iterable[tuple[int, int]] = zip(self.sources, self.targets, strict=True)
            if not falling or self.sources != sorted(self.sources):
                edges = sorted(edges, key=itemgetter(0), reverse=not falling)
            for source, target in edges:
                rows[source] |= rows[target]
            return
        get = self.successors.get
        for component in components(self.successors, lambda node: get(node, ())):
            row = union(map(rows.__getitem__, chain(component, self.step(component))))
            for node in component:
                rows[node] = row


class Path(NamedTuple):
    """The relation, read from one of its columns to the other."""

    before: Edges
    base: Edges
    after: Edges

    def reversed(self) -> Path:
        return Path(self.after.reversed(), self.base.reversed(), self.before.reversed())

    def search(self, start: int, most: int | None = None) -> set[int]:
        return self.after.search(self.base.step(self.before.search([start], most)), most)

    def rows(self, bits: list[int]) -> list[int]:
        """For each node, the union of the bits of its ends. Uses up `bits`."""
        before, after = (
            (self.after, self.before)
            if self.after is self.base and not self.before
            else (self.before, self.after)
        )
        if after:  # When the steps are the base itself they commute, as above, which saves this pass.
            after.propagate(bits)
        rows = self.base.gather(bits)
        bits.clear()
        if before:
            before.propagate(rows)
        return rows
