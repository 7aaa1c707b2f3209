"""Solves a closure whose edges follow its numbering, in one pass that drops each row after its last use.

Fresh memory costs more than the unions do, and all the rows of a large graph take hundreds of megabytes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count

from hlologic.engine.stores.aged import aged
from hlologic.engine.stores.edges import Path


class Sweeps:
    def __init__(self, bases: Sequence[int], farthest: Callable[[], Sequence[int]]) -> None:
        """For each node, the position at which its row starts and the highest that an edge joins it to."""
        self._bases, self._farthest = bases, farthest
        self._width = len(bases)

    def rows(self, path: Path) -> list[int]:
        if path.before and path.after and all(edges.falls for edges in path):
            return self._rows_in_two_layers(path)
        if path.base.identity_width == self._width and (steps := path.lone_steps(self._width)):
            rows = aged()
            for node, base, targets in zip(count(), self._bases, steps.lists(self._width)):
                row = 1 << node - base
                for target in targets:
                    row |= rows[target]
                rows.append(row)
            return rows
        is_sparse = len(path.after) + len(path.base) < self._width
        bits = [0] * self._width
        for node in {*path.after.targets, *path.base.targets} if is_sparse else range(self._width):
            bits[node] = 1 << node - self._bases[node]
        return path.rows(bits)

    def _rows_in_two_layers(self, path: Path) -> list[int]:
        last_use, width = self._farthest(), self._width
        inner, outer = [0] * width, aged([0] * width)
        for node, base, befores, bases, afters in zip(count(), self._bases, *(e.lists(width) for e in path)):
            row = 1 << node - base
            for target in afters:
                row |= inner[target]
            inner[node], row = row, 0
            for target in bases:
                row = row | inner[target] if row else inner[target]
            for target in befores:
                if other := outer[target]:
                    row = row | other if row and row is not other else other
            outer[node] = row
            for target in afters:
                if last_use[target] == node:
                    inner[target] = 0
        return outer
