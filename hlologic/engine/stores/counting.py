"""Counts the pairs of a closure whose edges follow its numbering, in one pass and with short rows.

A node that only one edge leads to is reached through that edge alone, so it needs no bit. It adds to the weight of
the next *junction*, a node that several edges lead to. Rows hold junctions only, and go after their last use.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Sequence
from itertools import chain, compress, count
from operator import itemgetter, not_
from struct import pack

from hlologic.engine.bits import union
from hlologic.engine.graphs import components
from hlologic.engine.stores.edges import Edges, Path, farthest_in

_FIRST_BITS = (None,) * 6
"""So many are weighed one at a time, which is mostly all."""
_NO_BIT = -1
_BINARY_DIGITS = [(b"0" * 2**k + b"1" * 2**k) * (128 >> k) for k in range(8)]
"""For each `k`, a table from a byte to its bit `k`, as text."""


def count_in_forest(path: Path, width: int) -> int | None:
    """Where no two paths join the same nodes, sizes add up and no row is needed."""
    steps = path.lone_steps(width)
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


def count_by_junctions(path: Path, bases: Sequence[int]) -> int | None:
    """None if the numbering is of no help. `bases` gives each node's block, which no edge leaves."""
    width = len(bases)
    if steps := path.lone_steps(width):
        return _Junctions(steps, bases).sweep() - width * (steps is path.base)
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
        """The width, for a node whose row is wanted after the sweep."""
        self.rows = [0] * width
        """The junctions that each node reaches."""
        self.held = [0] * width
        """The weight of each row."""
        self._alone = [1] * width
        """How many nodes are reached through this one only, and have no bit yet."""
        self.bits = [_NO_BIT] * width
        self.noted: list[tuple[int, int, int]] = []

    def weights(self, node: int) -> _Weights:
        return self._blocks[self._bases[node]]

    def give_bit(self, node: int) -> None:
        if alone := self._alone[node]:
            weights = self._blocks[self._bases[node]].of_bits
            bit = self.bits[node] = len(weights)
            weights.append(alone)
            self.rows[node] |= 1 << bit
            self.held[node] += alone
            self._alone[node] = 0

    def sweep(self, to_note: Container[int] = ()) -> int:
        """The number of pairs. Leaves some nodes in `noted`, with their rows and how many nodes they reach."""
        last_use, rows, helds, alones = self.last_use, self.rows, self.held, self._alone
        blocks, bases, total = self._blocks, self._bases, 0
        for node, targets in enumerate(self._lists):
            row = held = 0
            alone = 1
            for target in targets:
                if last_use[target] == node:
                    other = rows[target]
                    alone += alones[target]
                    rows[target] = alones[target] = 0
                else:
                    if alones[target]:
                        self.give_bit(target)
                    other = rows[target]
                if not row:
                    row, held = other, helds[target]
                elif other:
                    if helds[target] > held:
                        row, other, held = other, row, helds[target]
                    if (other := row | other) != row:
                        held += blocks[bases[node]].total(other ^ row)
                        row = other
            if last_use[node]:
                rows[node], helds[node], alones[node] = row, held, alone
            total += held + alone
            if node in to_note:
                self.noted.append((node, row, held + alone))
        return total

    def owners(self) -> list[int]:
        """For each node, the bit that stands for it, if any."""
        bits, width = self.bits[:], len(self.bits)
        for node, user in zip(reversed(range(width)), reversed(self.last_use), strict=True):
            if user and bits[node] == _NO_BIT:
                bits[node] = bits[user]
        return bits


def _count_in_two_layers(before: Edges, after: Edges, bases: Sequence[int]) -> int:
    """Steps before the base add nothing, except where they lead to one that is not also a step after it."""
    detours = _Detours(before, after, len(bases))
    junctions = _Junctions(after, bases)
    ends = dict.fromkeys(chain.from_iterable(detours.ends))
    for end in ends:
        junctions.last_use[end] = len(bases)
    total = junctions.sweep(detours.of_nodes)
    for end in ends:
        junctions.give_bit(end)
    gains, owners = detours.gains(junctions), junctions.owners()
    for node, row, size in junctions.noted:
        gained, weight = gains[detours.of_nodes[node]]
        if owners[node] != _NO_BIT and gained >> owners[node] & 1:
            weight -= size
        elif common := row & gained:
            weight -= junctions.weights(node).total(common)
        total += weight
    return total


class _Detours:
    """What nodes gain by the steps that only go before the base. Most nodes share that with a neighbour."""

    def __init__(self, before: Edges, after: Edges, width: int) -> None:
        self.ends: list[Sequence[int]] = []
        """For each detour, the nodes that it leads to."""
        self._joined: dict[int, Iterable[int]] = {}
        """The parts of each detour that only unites others."""
        self._numbers: dict[Hashable, int] = {}
        lists = list(before.lists(width))
        self.of_nodes = of_nodes = {
            node: self._number(tuple(lists[node])) for node in set(_extra(before, after).sources)
        }
        # The filter is lazy, so it sees the nodes that are added on the way.
        for node in compress(count(), map(not_, map(of_nodes.keys().isdisjoint, lists))):
            if node not in of_nodes:
                found = [of_nodes[target] for target in lists[node] if target in of_nodes]
                of_nodes[node] = found[0] if found.count(found[0]) == len(found) else self._join(found)

    def _number(self, ends: tuple[int, ...]) -> int:
        number = self._numbers.setdefault(ends, len(self.ends))
        if number == len(self.ends):
            self.ends.append(ends)
        return number

    def _join(self, parts: Sequence[int]) -> int:
        self._joined[len(self.ends)] = parts
        self.ends.append(())
        return len(self.ends) - 1

    def gains(self, junctions: _Junctions) -> dict[int, tuple[int, int]]:
        """The row of each detour, and its weight."""
        of_nodes, rows, helds = self.of_nodes, junctions.rows, junctions.held
        following = [
            self._joined.get(number) or [of_nodes[end] for end in ends if end in of_nodes]
            for number, ends in enumerate(self.ends)
        ]
        members = {number: node for node, number in of_nodes.items()}
        gains: dict[int, tuple[int, int]] = {}
        for cycle in components(range(len(following)), following.__getitem__):
            parts = [(rows[end], helds[end]) for number in cycle for end in self.ends[number]]
            parts += [gains[other] for number in cycle for other in following[number] if other in gains]
            heaviest, weight = max(parts, key=itemgetter(1))
            row = union(map(itemgetter(0), parts))
            if row != heaviest:
                weight += junctions.weights(members[cycle[0]]).total(row ^ heaviest)
            for number in cycle:
                gains[number] = row, weight
        return gains


def _extra(edges: Edges, others: Edges) -> Edges:
    """The edges that are not among the others, and maybe a few that are."""
    own = Edges.joined(part for part in edges.parts if part not in others.parts)
    if 2 * len(own) < len(edges):
        return own
    pairs = set(own).difference(others)
    return Edges.of([source for source, _ in pairs], [target for _, target in pairs])
