"""JSON documents that are written as their parts arrive, so that memory does not grow with a run."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import IO, Any

_KEPT_IN_MEMORY = 1 << 20


class JsonArray:
    """Writes an array, one item on each line."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self.length = 0
        stream.write("[")

    def begin_item(self) -> None:
        self._stream.write(",\n" if self.length else "\n")
        self.length += 1

    def extend(self, items: Iterable[Any]) -> None:
        for item in items:
            self.begin_item()
            self._stream.write(json.dumps(item))

    def close(self) -> None:
        self._stream.write("\n]" if self.length else "]")


class DeferredArray(JsonArray):
    """An array that comes later in its document than what is being written. A long one waits on disk."""

    def __init__(self) -> None:
        from tempfile import SpooledTemporaryFile

        super().__init__(SpooledTemporaryFile(_KEPT_IN_MEMORY, "w+", encoding="ascii"))  # noqa: SIM115

    def write_to(self, out: IO[str]) -> None:
        self.close()
        with self._stream as spool:
            spool.seek(0)
            out.writelines(spool)
