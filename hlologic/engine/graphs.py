"""Graph orders, without recursion: dependency chains can be longer than Python's stack."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)

_DONE = 1 << 62


def components(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> Iterator[list[Node]]:
    """Tarjan's strongly connected components, each after those that it reaches, with its members in post-order."""
    lowest: dict[Node, int] = {}
    finished: list[Node] = []
    for root in roots:
        if root in lowest:
            continue
        lowest[root] = len(lowest)
        path = [(root, iter(successors(root)), lowest[root], len(finished))]
        while path:
            node, unvisited, number, start = path[-1]
            for successor in unvisited:
                if successor not in lowest:
                    lowest[successor] = len(lowest)
                    path.append((successor, iter(successors(successor)), lowest[successor], len(finished)))
                    break
                if lowest[successor] < lowest[node]:
                    lowest[node] = lowest[successor]
            else:
                path.pop()
                finished.append(node)
                if lowest[node] == number:
                    component = finished[start:]
                    del finished[start:]
                    for member in component:
                        lowest[member] = _DONE
                    yield component
                elif lowest[node] < lowest[path[-1][0]]:
                    lowest[path[-1][0]] = lowest[node]
