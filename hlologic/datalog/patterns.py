"""The regular expressions of `match`. Soufflé's are those of C++, which differ from Python's in a few corners."""

from __future__ import annotations

import re
from functools import lru_cache

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
    **{letter: f"\\{letter}" for letter in "dsw"},
}
_PIECE = r"(?s)\\.|\[(\^?)((?:\[:\w++:\]|\\.|[^\]\\])*+)(\]?)|\{[0-9]++(?:,[0-9]*+)?\}|[{.]"
_MEMBER = r"(?s)\[:(\w++):\]|\\.|[\[&|~]|(?<=-)-"


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Raises ValueError with the cause."""
    try:
        return re.compile(re.sub(_PIECE, _piece, pattern), re.ASCII)
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        cause = error.msg if isinstance(error, re.error) else error
        raise ValueError(f"{pattern[:80]!r} is not a regular expression: {cause}") from None


def _piece(match: re.Match[str]) -> str:
    negated, members, closed = match.groups()
    if match[0] == "{":  # Python would take it for a plain brace.
        raise ValueError(r"`{` starts no count; a brace is `\\{`")
    if members is None:
        return r"[^\n\r]" if match[0] == "." else match[0]
    if not closed:
        raise ValueError("`[` is never closed")
    if not members:
        return r"[\s\S]" if negated else "(?!)"
    return f"[{negated}{re.sub(_MEMBER, _member, members)}]"


def _member(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[0] if match[0].startswith("\\") else f"\\{match[0]}"
    if match[1] not in _CLASSES:
        raise ValueError(f"there is no class {match[0]}")
    return _CLASSES[match[1]]
