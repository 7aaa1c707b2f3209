"""Solves a closure whose edges follow its numbering, in one pass that drops each row after its last use.

Fresh memory costs more than the unions do, and all the rows of a large graph take hundreds of megabytes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, count

from hlologic.engine.bits import union
from hlologic.engine.graphs import components
from hlologic.engine.stores.aged import aged
from hlologic.engine.stores.edges import Edges, Path


def count_in_forest(path: Path, width: int) -> int | None:
    """Where no two paths join the same nodes, sizes add up and no row is needed."""
    steps = _lone_steps(path, width)
    if not steps or len(steps) >= width:
        return None
    sizes = [1] * width
    if len(parents := dict(steps)) == len(steps):
        for source in sorted(parents):
            sizes[source] += sizes[parents[source]]
    elif len(parents := dict(steps.reversed)) == len(steps):
        for target in sorted(parents, reverse=True):
            sizes[target] += sizes[parents[target]]
    else:
        return None
    return sum(sizes) - width * (steps is path.base)


def _lone_steps(path: Path, width: int) -> Edges | None:
    """The steps, if the pairs are their reflexive closure, or that without its diagonal where they are the base."""
    steps = path.before or path.after
    is_lone = not (path.before and path.after) and (steps is path.base or path.base.identity_width == width)
    return steps if is_lone and steps.falls_strictly else None


class Sweeps:
    def __init__(self, bases: Sequence[int], farthest: Callable[[], Sequence[int]]) -> None:
        """For each node, the position at which its row starts and the highest that an edge joins it to."""
        self._bases, self._farthest = bases, farthest
        self._width = len(bases)

    def rows(self, path: Path) -> list[int]:
        if path.before and path.after and all(edges.falls for edges in path):
            return self._rows_in_two_layers(path)
        if path.base.identity_width == self._width and (steps := _lone_steps(path, self._width)):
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

    def count(self, path: Path) -> int | None:
        """The number of pairs, or None if the numbering is of no help."""
        width = self._width
        if steps := _lone_steps(path, width):
            return sum(self._sizes(steps, self._farthest(), [0] * width)) - width * (steps is path.base)
        if path.base.identity_width == width and path.after.falls_strictly:
            return self._count_in_two_layers(path.before, path.after)
        return None

    def _sizes(self, steps: Edges, last_use: Sequence[int], rows: list[int]) -> list[int]:
        """How many nodes each one reaches. Leaves in `rows` those whose last use is yet to come."""
        sizes = [1] * self._width
        for node, base, targets in zip(count(), self._bases, steps.lists(self._width)):
            row = 1 << node - base
            if len(targets) == 1:
                (target,) = targets
                row |= rows[target]
                sizes[node] += sizes[target]
                if last_use[target] == node:
                    rows[target] = 0
            elif targets:
                # Counting a long row costs more than uniting two, so only count what they have in common.
                nearest = max(targets)
                held, size = rows[nearest], sizes[nearest]
                for target in targets:
                    if target != nearest and not held >> target - base & 1:
                        size += sizes[target] - (sizes[target] > 1 and (held & rows[target]).bit_count())
                        held |= rows[target]
                    if last_use[target] == node:
                        rows[target] = 0
                row |= held
                sizes[node] += size
            if last_use[node] > node:
                rows[node] = row
        return sizes

    def _count_in_two_layers(self, before: Edges, after: Edges) -> int:
        """Steps before the base add nothing, except where they lead to one that is not also a step after it."""
        width, extra = self._width, _extra(before, after)
        extended, last_use = set(extra.sources), list(self._farthest())
        changed: dict[int, Sequence[int]] = {}
        is_unchanged = changed.keys().isdisjoint
        for node, targets in enumerate(before.lists(width)):
            if node in extended or not is_unchanged(targets):
                changed[node] = targets
                last_use[node] = width
                for target in targets:
                    last_use[target] = width
        rows = [0] * width
        sizes = self._sizes(after, last_use, rows)
        if any(source <= target for source, target in extra if target in changed):
            changed = _without_cycles(changed, rows, sizes)
        _recount_in_order(changed, rows, sizes)
        return sum(sizes)


def _extra(edges: Edges, others: Edges) -> Edges:
    """The edges that are not among the others, and maybe a few that are."""
    own = Edges.joined(part for part in edges.parts if part not in others.parts)
    if 2 * len(own) < len(edges):
        return own
    pairs = set(own).difference(others)
    return Edges.of([source for source, _ in pairs], [target for _, target in pairs])


def _without_cycles(
    successors: Mapping[int, Sequence[int]], rows: list[int], sizes: list[int]
) -> dict[int, Sequence[int]]:
    """The graph in topological order. One node of a cycle takes the rows and edges of all, and the rest follow."""
    inner = {node: tuple(filter(successors.__contains__, targets)) for node, targets in successors.items()}
    ordered: dict[int, Sequence[int]] = {}
    for first, *others in components(inner, inner.__getitem__):
        if others or first in inner[first]:
            members = {first, *others}
            rows[first] = union(map(rows.__getitem__, members))
            sizes[first] = rows[first].bit_count()
            ordered[first] = list(set(chain(*map(successors.__getitem__, members))) - members)
            ordered.update(dict.fromkeys(others, (first,)))
        else:
            ordered[first] = successors[first]
    return ordered


def _recount_in_order(successors: Mapping[int, Sequence[int]], rows: list[int], sizes: list[int]) -> None:
    """Add their successors' rows to some nodes' rows. Each node's successors come before it, or don't change."""
    last_use = {target: node for node, targets in successors.items() for target in targets}
    known: Sequence[int] = ()
    reached = population = 0
    for node, targets in successors.items():
        if len(targets) == 1:
            known, reached, population = targets, rows[targets[0]], sizes[targets[0]]
        elif targets != known:  # Neighbours often have the same.
            known, reached = targets, union(map(rows.__getitem__, targets))
            population = reached.bit_count()
        own = rows[node]
        sizes[node] += population - (own & reached).bit_count()
        rows[node] = own | reached if node in last_use else 0
        for target in targets:
            if last_use[target] == node:
                rows[target] = 0
