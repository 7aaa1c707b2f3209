"""Stops a runaway program, and names the rule that ran away."""

from __future__ import annotations

import time
from typing import Protocol

from hlologic.datalog.hints import written
from hlologic.errors import HlologicError, LimitError
from hlologic.source import Span

_HINT = "pyDatalog is far slower than the native engine; if the work is meant, raise the `{}` limit"


class Limits(Protocol):
    @property
    def rows(self) -> int | None: ...
    @property
    def seconds(self) -> float | None: ...
    @property
    def integer_bits(self) -> int | None: ...


class Budget:
    def __init__(self, limits: Limits | None) -> None:
        self.limits = limits
        self._rows, self._started = 0, 0.0
        self._name, self._span = "", Span("<goal>", 1)

    def restart(self) -> None:
        self._rows, self._started = 0, time.monotonic()

    def blame(self, name: str, span: Span) -> None:
        self._name, self._span = name, span

    def spend(self) -> None:
        self._rows += 1
        rows = self.limits.rows if self.limits else None
        if rows is not None and self._rows > rows:
            raise self.error(LimitError, f"passed the limit of {rows:,} rows", _HINT.format("rows"))
        self.check_time()

    def check_time(self) -> None:
        seconds = self.limits.seconds if self.limits else None
        if seconds is not None and time.monotonic() - self._started > seconds:
            raise self.error(
                LimitError, f"passed the time limit of {seconds:g} seconds", _HINT.format("seconds")
            )

    def check_size(self, product: int) -> None:
        bits = self.limits and self.limits.integer_bits
        if bits and product.bit_length() > bits:
            raise self.error(LimitError, f"made an integer past the limit of {bits:,} bits")

    def error(self, kind: type[HlologicError], what: str, hint: str | None = None) -> HlologicError:
        subject = f"the rule for `{written(self._name)}`" if self._name else "the goal"
        return self._span.error(kind, f"{subject} {what}", hint)
