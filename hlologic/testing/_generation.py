"""Draws groups of modules from a hypothesis strategy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Any

from hlologic.api.tables import optional
from hlologic.hlo import Module, read_modules

_BATCH = 50
_PROBES = 50


def draw(strategy: Any, seed: int) -> Iterator[Sequence[Module]]:
    """Distinct examples, until the strategy runs out. They come in batches, so that an early stop saves the rest."""
    hypothesis = optional("hypothesis", "testing")
    settings = hypothesis.settings(
        max_examples=_BATCH,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    seen: dict[tuple[str, ...], None] = {}

    def collect(example: Any) -> None:
        texts = (example,) if isinstance(example, str) else example
        if not isinstance(texts, tuple | list) or not all(isinstance(text, str) for text in texts):
            raise TypeError(f"a strategy must give HLO text or a tuple of texts, not {example!r}")
        seen[tuple(texts)] = None

    for batch in count():
        known = len(seen)
        hypothesis.seed(f"{seed} {batch}")(settings(hypothesis.given(strategy)(collect)))()
        if len(seen) == known:
            return
        for texts in list(seen)[known:]:
            yield [module for text in texts for module in read_modules(text, "<generated>")]


def suited_to(has_rows: Callable[[Sequence[Module]], bool], seed: int) -> Iterator[Sequence[Module]]:
    """Single modules, unless it takes a group for the goal to have rows."""
    optional("hypothesis", "testing")
    from hlologic.testing.strategies import counted_loops, groups, modules

    singles = draw(modules() | counted_loops(), seed)
    passed: list[Sequence[Module]] = []
    for examples in (singles, draw(groups(), seed)):
        probed = []
        for example in islice(examples, _PROBES):
            probed.append(example)
            if has_rows(example):
                yield from probed
                yield from examples
                return
        passed = passed or probed
    yield from passed
    yield from singles
