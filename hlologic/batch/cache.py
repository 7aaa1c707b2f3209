"""Results kept between runs. An entry is a checksum and JSON: never a pickle, and never code."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from hlologic import inputs
from hlologic.batch.versions import code_version
from hlologic.batch.work import Job, Result, decode
from hlologic.lint.findings import Notice

FORMAT = "results-v1"
_DAY = 24 * 60 * 60
_KEPT_DAYS = 30
_ENTRY = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]+\.tmp)?")


class Cache:
    def __init__(self, folder: str | os.PathLike[str], job: Job) -> None:
        self._folder = os.path.join(folder, FORMAT)
        self._job = sha256(ascii((job, code_version())).encode())
        self._writable = True

    def key(self, contents: Sequence[inputs.Content]) -> str:
        digest = self._job.copy()
        for content in contents:
            # The name is part of a result, and can give the stage.
            digest.update(ascii((content._replace(data=b""), len(content.data))).encode())
            digest.update(content.data)
        return digest.hexdigest()

    def get(self, key: str) -> Result | None:
        """A missing, unreadable or damaged entry is a miss, and the work is done again."""
        try:
            with open(os.path.join(self._folder, key), "rb") as stream:
                checksum, _, payload = stream.read().partition(b"\n")
            return decode(json.loads(payload)) if checksum == _checksum(key, payload) else None
        except (OSError, ValueError, TypeError, RecursionError):
            return None

    def put(self, key: str, data: Sequence[Any]) -> Notice | None:
        """Store an encoded result. The first failure gives a warning, and ends writing for this run."""
        if not self._writable:
            return None
        payload = json.dumps(data).encode()
        path = os.path.join(self._folder, key)
        draft = f"{path}.{os.urandom(6).hex()}.tmp"
        try:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            # No fsync, which would cost more than most modules do: the checksum catches a torn entry.
            with open(draft, "xb") as stream:
                stream.write(_checksum(key, payload) + b"\n" + payload)
            os.replace(draft, path)
        except OSError as error:
            self._writable = False
            with suppress(OSError):
                os.unlink(draft)
            return Notice(self._folder, None, f"results are not being cached: {error.strerror}")
        return None

    def prune(self) -> None:
        """Remove old entries, looking at most once a day."""
        stamp, now = Path(self._folder, "pruned"), time.time()
        with suppress(OSError):
            if stamp.exists() and stamp.stat().st_mtime > now - _DAY:
                return
            stamp.touch()
            for entry in os.scandir(self._folder):
                if _ENTRY.fullmatch(entry.name) and entry.stat().st_mtime < now - _KEPT_DAYS * _DAY:
                    os.unlink(entry.path)


def _checksum(key: str, payload: bytes) -> bytes:
    return sha256(key.encode() + payload).hexdigest().encode()
