"""Counts the pairs of a closure whose edges follow its numbering, in one pass and with short rows.

A node that only one edge leads to is reached through that edge alone, so it needs no bit. It adds to the weight of
the next *junction*, a node that several edges lead to. Rows hold junctions only, and go after their last use.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, compress, count, repeat
from operator import itemgetter, not_
from struct import pack

from hlologic.engine.graphs import components
from hlologic.engine.stores.aged import aged
from hlologic.engine.stores.edges import Edges, Path, farthest_in
from hlologic.engine.stores.indexing import grouped

_FIRST_BITS = (None,) * 6
"""So many are weighed one at a time, which is mostly all."""
_Reach = tuple[int, int, int]
"""What a node reaches: a row of junctions, their weight, and how many more nodes, which have no bit yet."""
_ITSELF, _NOTHING = (0, 0, 1), (0, 0, 0)
_NO_BIT = -1
_BINARY_DIGITS = [(b"0" * 2**k + b"1" * 2**k) * (128 >> k) for k in range(8)]
"""For each `k`, a table from a byte to its bit `k`, as text."""


def count_in_forest(path: Path, width: int) -> int | None:
    """Where no two paths join the same nodes, sizes add up and no row is needed."""
    steps = path.lone_steps(width)
    if not steps or len(steps) >= width:
        return None
    if len(set(steps.sources)) == len(steps):
        downwards = _by_source(steps, falling=False)
    elif len(set(steps.targets)) == len(steps):
        downwards = _by_source(steps.reversed, falling=True)
    else:
        return None
    sizes = [1] * width
    for node, parent in downwards:
        sizes[node] += sizes[parent]
    return sum(sizes) - width * (steps is path.base)


def _by_source(steps: Edges, falling: bool) -> Iterable[tuple[int, int]]:
    """The sources are all different. They mostly stand in order already."""
    sources = sorted(steps.sources, reverse=falling)
    if sources == steps.sources:
        return steps
    return zip(sources, map(dict(steps).__getitem__, sources), strict=True)


def count_by_junctions(path: Path, bases: Sequence[int]) -> int | None:
    """None if the numbering is of no help. `bases` gives each node's block, which no edge leaves."""
    width = len(bases)
    if steps := path.lone_steps(width):
        return _Junctions(steps, bases).sweep({}) - width * (steps is path.base)
    if path.base.identity_width == width and path.after.falls_strictly:
        return _count_in_two_layers(path.before, path.after, bases)
    return None


class _Weights:
    """How many nodes each junction of a block stands for."""

    def __init__(self) -> None:
        self.of_bits: list[int] = []
        self._planes: list[int] = []
        """Plane `k` has the bits whose weight has bit `k`."""
        self._planed = 0

    def total(self, row: int) -> int:
        total, weights = 0, self.of_bits
        for _ in _FIRST_BITS:
            top = row.bit_length() - 1
            total += weights[top]
            if not (row := row ^ 1 << top):
                return total
        if row.bit_length() > self._planed:
            self._extend_planes()
        return total + sum((row & plane).bit_count() << k for k, plane in enumerate(self._planes))

    def _extend_planes(self) -> None:
        new = self.of_bits[self._planed :]
        octets, depth = pack(f"<{len(new)}Q", *new), max(new).bit_length()
        self._planes += [0] * (depth - len(self._planes))
        for k in range(depth):
            digits = octets[k // 8 :: 8].translate(_BINARY_DIGITS[k % 8])
            self._planes[k] |= int(digits[::-1], 2) << self._planed
        self._planed = len(self.of_bits)


class _Junctions:
    def __init__(self, steps: Edges, bases: Sequence[int]) -> None:
        width = len(bases)
        self._lists, self._bases = steps.lists(width), bases
        self._blocks: dict[int, _Weights] = defaultdict(_Weights)
        self.last_use = farthest_in([steps], width)
        """The width, for a node whose reach is wanted after the sweep."""
        self._reaches: list[_Reach] = aged(repeat(_ITSELF, width))
        self._bits = aged(repeat(_NO_BIT, width))

    def weights(self, node: int) -> _Weights:
        return self._blocks[self._bases[node]]

    def with_bit(self, node: int) -> _Reach:
        row, held, alone = reach = self._reaches[node]
        if alone:
            weights = self._blocks[self._bases[node]].of_bits
            bit = self._bits[node] = len(weights)
            weights.append(alone)
            reach = self._reaches[node] = row | 1 << bit, held + alone, 0
        return reach

    def sweep(self, noted: dict[int, _Reach]) -> int:
        """The number of pairs. Fills in the reach of the nodes that are keys of `noted`."""
        last_use, reaches, blocks, bases, total = self.last_use, self._reaches, self._blocks, self._bases, 0
        for node, targets in enumerate(self._lists):
            if not targets:
                total += 1
                continue
            row = held = 0
            alone = 1
            for target in targets:
                other, weight, unshared = reaches[target]
                if last_use[target] == node:
                    alone += unshared
                    reaches[target] = _NOTHING
                elif unshared:
                    other, weight, _ = self.with_bit(target)
                if not row:
                    row, held = other, weight
                elif other:
                    if weight > held:
                        row, other, held = other, row, weight
                    if (other := row | other) != row:
                        held += blocks[bases[node]].total(other ^ row)
                        row = other
            if last_use[node]:
                reaches[node] = row, held, alone
            if node in noted:
                noted[node] = row, held, alone
            total += held + alone
        return total

    def owners(self, nodes: Iterable[int]) -> list[int]:
        """For these nodes at least, the bit that stands for each, if any."""
        bits, last_use = self._bits[:], self.last_use
        for node in reversed(range(min(nodes, default=0), len(bits))):
            if bits[node] == _NO_BIT and (user := last_use[node]):
                bits[node] = bits[user]
        return bits


def _count_in_two_layers(before: Edges, after: Edges, bases: Sequence[int]) -> int:
    """Steps before the base add nothing, except where they lead to one that is not also a step after it."""
    detours = _Detours(before, after, len(bases))
    junctions = _Junctions(after, bases)
    for end in chain.from_iterable(detours.ends):
        junctions.last_use[end] = len(bases)
    reaches = dict.fromkeys(detours.of_nodes, _ITSELF)
    total = junctions.sweep(reaches)
    gains, owners = detours.gains(junctions), junctions.owners(reaches)
    for (node, (row, held, alone)), number in zip(reaches.items(), detours.of_nodes.values(), strict=True):
        gained, weight, _ = gains[number]
        if owners[node] != _NO_BIT and gained >> owners[node] & 1:
            weight -= held + alone
        elif common := row & gained:
            weight -= junctions.weights(node).total(common)
        total += weight
    return total


class _Detours:
    """What nodes gain by the steps that only go before the base. Most nodes share that with a neighbour."""

    def __init__(self, before: Edges, after: Edges, width: int) -> None:
        ordinary, extra = _split(before, after)
        lists, numbers = aged(ordinary.lists(width)), dict[tuple[int, ...], int]()
        self.of_nodes = of_nodes = {
            node: numbers.setdefault((*targets, *lists[node]), len(numbers))
            for node, targets in grouped(extra.sources, extra.targets).items()
        }
        self.ends = list(numbers)
        """The nodes that each detour leads to. The detours after these only unite others."""
        self._homes = dict(zip(of_nodes.values(), of_nodes, strict=True))
        """A node of each detour's block."""
        self._following: dict[int, Sequence[int]] = {}
        # The filter is lazy, so it sees the nodes that are added on the way.
        for node in compress(count(), map(not_, map(of_nodes.keys().isdisjoint, lists))):
            if node not in of_nodes:
                for target in lists[node]:
                    if (other := of_nodes.get(target)) is not None and of_nodes.setdefault(
                        node, other
                    ) != other:
                        self._following[len(self._homes)] = of_nodes[node], other
                        of_nodes[node] = len(self._homes)
                        self._homes[len(self._homes)] = node
        for number, ends in enumerate(self.ends):
            if not of_nodes.keys().isdisjoint(ends):
                self._following[number] = [of_nodes[end] for end in ends if end in of_nodes]

    def gains(self, junctions: _Junctions) -> dict[int, _Reach]:
        def united(number: int, parts: Iterable[_Reach]) -> _Reach:
            (row, held, _), *others = sorted(parts, key=itemgetter(1), reverse=True)
            whole = row
            for other, _, _ in others:
                whole |= other
            if whole != row:
                held += junctions.weights(self._homes[number]).total(whole ^ row)
            return whole, held, 0

        gains = {n: united(n, map(junctions.with_bit, ends)) for n, ends in enumerate(self.ends)}
        get = self._following.get
        for cycle in components(self._following, lambda number: get(number, ())):
            reached = {other for number in cycle for other in (number, *get(number, ())) if other in gains}
            if reached != {cycle[0]} or len(cycle) > 1:
                gains.update(dict.fromkeys(cycle, united(cycle[0], map(gains.__getitem__, reached))))
        return gains


def _split(edges: Edges, others: Edges) -> tuple[Edges, Edges]:
    """The edges that are among the others, and those that are not. Each may have some of the other kind."""
    own = Edges.joined(part for part in edges.parts if part not in others.parts)
    if 2 * len(own) < len(edges):
        return Edges.joined(part for part in edges.parts if part in others.parts), own
    pairs = set(own).difference(others)
    return edges, Edges.of([source for source, _ in pairs], [target for _, target in pairs])
