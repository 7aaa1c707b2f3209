"""Makes every bit row of a closure, in one pass where its edges follow its numbering."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count

from hlologic.engine.stores.aged import aged
from hlologic.engine.stores.edges import Edges, Path


def all_rows(path: Path, bases: Sequence[int], farthest: Callable[[], Sequence[int]]) -> list[int]:
    """For each node, `bases` has the position at which its row starts."""
    width = len(bases)
    if path.before and path.after and all(edges.falls for edges in path):
        return _rows_in_two_layers(path, bases, farthest())
    if path.base.identity_width == width and (steps := path.lone_steps(width)):
        return _reflexive_rows(steps, bases)
    is_sparse = len(path.after) + len(path.base) < width
    bits = [0] * width
    for node in {*path.after.targets, *path.base.targets} if is_sparse else range(width):
        bits[node] = 1 << node - bases[node]
    return path.rows(bits)


def _reflexive_rows(steps: Edges, bases: Sequence[int]) -> list[int]:
    rows = aged()
    for node, base, targets in zip(count(), bases, steps.lists(len(bases))):
        row = 1 << node - base
        for target in targets:
            row |= rows[target]
        rows.append(row)
    return rows


def _rows_in_two_layers(path: Path, bases: Sequence[int], last_use: Sequence[int]) -> list[int]:
    """Drops each inner row after its last use, as fresh memory costs more than the unions do."""
    width = len(bases)
    inner, outer = [0] * width, aged([0] * width)
    for node, start, befores, middles, afters in zip(count(), bases, *(edges.lists(width) for edges in path)):
        row = 1 << node - start
        for target in afters:
            row |= inner[target]
        inner[node], row = row, 0
        for target in middles:
            row = row | inner[target] if row else inner[target]
        for target in befores:
            if other := outer[target]:
                row = row | other if row and row is not other else other
        outer[node] = row
        for target in afters:
            if last_use[target] == node:
                inner[target] = 0
    return outer
