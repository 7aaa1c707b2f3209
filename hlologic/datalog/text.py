"""Reads rule files and fact files as people really have them."""

from __future__ import annotations

import os
from io import BufferedIOBase, BytesIO

from hlologic.datalog.compiled import RuleSource
from hlologic.datalog.limits import MAX_FILE_BYTES
from hlologic.errors import LimitError, RuleError
from hlologic.source import BYTE_ORDER_MARK, decode_exactly


def read_rules(path: str | os.PathLike[str]) -> RuleSource:
    return RuleSource(normalize(read_text(path, MAX_FILE_BYTES)), os.fspath(path))


def read_text(path: str | os.PathLike[str], limit: int) -> str:
    name = os.fspath(path)
    try:
        with open(name, "rb") as file:
            return read_stream(file, name, limit)
    except OSError as error:
        raise RuleError(f"cannot read the file: {error.strerror}", file=name) from None


def read_stream(file: BufferedIOBase, name: str, limit: int) -> str:
    """The text, unzipped if need be, with its line endings as they are."""
    data = _read_some(file, limit)
    if data.startswith(b"\x1f\x8b") and len(data) <= limit:
        data = _unzip(data, name, limit)
    if len(data) > limit:
        raise LimitError(f"the file holds more than {limit >> 20:,} MiB", file=name)
    return decode_exactly(data, name, RuleError)[0].removeprefix(BYTE_ORDER_MARK)


def _read_some(file: BufferedIOBase, limit: int) -> bytes:
    """Stops soon after the limit."""
    chunks: list[bytes] = []
    size = 0
    while size <= limit and (chunk := file.read(1 << 22)):
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks)


def _unzip(data: bytes, name: str, limit: int) -> bytes:
    import gzip
    import zlib

    try:
        return _read_some(gzip.GzipFile(fileobj=BytesIO(data)), limit)
    except (OSError, EOFError, zlib.error) as error:
        raise RuleError(f"cannot unzip the file: {error}", file=name) from None


def normalize(text: str) -> str:
    """Ends lines with `\\n`. A lone `\\r` is data, unless no line ends in any other way."""
    text = text.removeprefix(BYTE_ORDER_MARK)
    if "\r" in text:
        return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    return text
