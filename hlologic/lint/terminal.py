"""Colour, and keeping users' text from acting on a terminal."""

from __future__ import annotations

import os
import re
from typing import TextIO

_CODES = {"error": "1;31", "warning": "1;33", "bold": "1", "gutter": "1;34", "dim": "2", "good": "1;32"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


class Style:
    def __init__(self, colour: bool) -> None:
        self.colour = colour

    @staticmethod
    def of(stream: TextIO) -> Style:
        """Colour on a terminal, as the NO_COLOR and FORCE_COLOR conventions allow."""
        if os.environ.get("NO_COLOR"):
            return Style(False)
        forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
        return Style(forced or (stream.isatty() and os.environ.get("TERM") != "dumb"))

    def __call__(self, role: str, text: str) -> str:
        return f"\x1b[{_CODES[role]}m{printable(text)}\x1b[0m" if self.colour else printable(text)
