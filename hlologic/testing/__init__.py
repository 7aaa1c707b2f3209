"""Assertions on programs, and differential testing of imperative code against the rules.

Generated modules, here and in `hlologic.testing.strategies`, need the `testing` extra.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hlologic.testing._assertions import assert_no_findings, assert_rows
    from hlologic.testing._differential import Agreement, Disagreement, assert_agrees

__all__ = ["Agreement", "Disagreement", "assert_agrees", "assert_no_findings", "assert_rows"]


def __getattr__(name: str) -> Any:
    # Every run of pytest imports this package for its plugin, so each name is imported at its first use.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "_assertions" if name in ("assert_no_findings", "assert_rows") else "_differential"
    return getattr(import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return __all__
