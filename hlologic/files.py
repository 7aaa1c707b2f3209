"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose content takes the place of `path` only if the block ends normally."""
    mode = None
    with suppress(FileNotFoundError):
        mode = os.stat(path).st_mode
    if mode is not None and not stat.S_ISREG(mode):
        # A device or a pipe, such as /dev/stdout, must be written to and never renamed over.
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".hlologic-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            yield stream
        if mode is not None:
            os.chmod(draft, stat.S_IMODE(mode))
        os.replace(draft, target)
    except OSError as error:
        if error.filename in (None, draft):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            os.unlink(draft)


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    with replacing(path) as stream:
        stream.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
