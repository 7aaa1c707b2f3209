"""What people leave around a text: a fence, a string literal, log prefixes, colours or a title.

It is overwritten with spaces and never removed, so that every offset and line number holds.
"""

from __future__ import annotations

import re
from collections.abc import Callable

Stretch = tuple[int, int]

# `re` compiles these at their first use, which a clean file never comes to.
_OPENING = r'''(?m)^[ \t]*+(```++|~~~++)[^\n`]*+$|R"(\w{0,16})\(|("""|\'\'\')\\?'''
_TIME = r"\d\d:\d\d:\d++(?:[.,]\d++)?+"  # Until it is set up, Abseil writes 00:00 and the Unix time.
_LOG_PREFIX = (
    rf"(?m)^(?:\d{{4}}-\d\d-\d\dT{_TIME}Z )?+"
    rf"(?:[IWEF]\d{{4}} {_TIME} ++(?:\d++ ++)?+|\d{{4}}-\d\d-\d\d {_TIME}: [IWEF] )"
    r"[^\s\]]++\]"
)
_COLOUR = r"\x1b\[[0-9;]*+[mK]"
_LOOKS_LIKE_CODE = r"(?m)\w\(|:-|\{|^[ \t]*+(?:\.\w|#[a-z])"
_LONGEST_PREFIX = 300


def unwrapped(text: str, start: str) -> str:
    """Blank what stands around a text whose first line begins with a match of the pattern `start`.

    A title that could be a mistyped statement stays, so that it is reported and not lost.
    """
    text = without_log_prefixes(without_colours(text))
    beginning = re.compile(rf"(?<!\S)(?:{start})")
    stretches = quoted_stretches(text, lambda inside: beginning.match(inside.lstrip()) is not None)
    if stretches:
        return _only(text, stretches)
    anchor = beginning.search(text)
    if not anchor or re.compile(_LOOKS_LIKE_CODE).search(text, 0, anchor.start()):
        return text
    return _only(without_prefix_like(text, anchor.start()), [(anchor.start(), len(text))])


def without_colours(text: str) -> str:
    return re.sub(_COLOUR, _blank, text) if "\x1b" in text else text


def without_log_prefixes(text: str) -> str:
    return re.sub(_LOG_PREFIX, _blank, text)


def quoted_stretches(text: str, is_wanted: Callable[[str], bool]) -> list[Stretch]:
    """The insides of the Markdown fences, C++ raw strings and Python long strings that are wanted."""
    stretches, position = [], 0
    opening = re.compile(_OPENING)
    while found := opening.search(text, position):
        fence, delimiter, quotes = found.groups()
        closing = fence or quotes or f'){delimiter}"'
        end = text.find(closing, found.end())
        end = len(text) if end < 0 else end
        inside = text[found.end() : end]
        if is_wanted(inside):
            stretches.append((found.end(), end))
        elif fence and "```" not in inside and "~~~" not in inside:
            stretches += [(found.end() + a, found.end() + b) for a, b in quoted_stretches(inside, is_wanted)]
        position = end + len(closing)
    return stretches


def without_prefix_like(text: str, offset: int) -> str:
    """If something stands before `offset` on its line, blank its like from each line."""
    prefix = text[text.rfind("\n", 0, offset) + 1 : offset].strip()
    if not prefix or len(prefix) > _LONGEST_PREFIX:
        return text
    # Times, counters and line numbers differ from line to line, and so does the padding around them.
    pieces = re.findall(r"[0-9]+|\s+|.", prefix)
    like = "".join(
        "[0-9]++" if p[0] in "0123456789" else r"[ \t]++" if p.isspace() else re.escape(p) for p in pieces
    )
    return re.sub(rf"(?m)^[ \t]*+{like}", _blank, text)


def _only(text: str, stretches: list[Stretch]) -> str:
    pieces, position = [], 0
    for start, end in [*stretches, (len(text), len(text))]:
        pieces += [re.sub(r"[^\n]++", _blank, text[position:start]), text[start:end]]
        position = end
    return "".join(pieces)


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])
