"""Lists that the garbage collector has already passed over.

It walks every item of a new list twice, and again when the list is a little older. For long columns of numbers that
was a tenth of a question's time. A list that grew old while it was empty is left alone until a full collection.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any

_waiting: deque[list[Any]] = deque([] for _ in range(4096))


def aged(items: Iterable[Any] = ()) -> list[Any]:
    _waiting.append([])
    found = _waiting.popleft()
    found.extend(items)
    return found
