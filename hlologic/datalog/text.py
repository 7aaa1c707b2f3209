"""Reads rule files and fact files as people really have them."""

from __future__ import annotations

import codecs
import os
from io import BufferedIOBase, BytesIO

from hlologic.datalog.compiled import RuleSource
from hlologic.datalog.limits import MAX_FILE_BYTES
from hlologic.errors import LimitError, RuleError

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def read_rules(path: str | os.PathLike[str]) -> RuleSource:
    return RuleSource(read_text(path, MAX_FILE_BYTES), os.fspath(path))


def read_text(path: str | os.PathLike[str], limit: int) -> str:
    """The file's text, unzipped if need be, with `\\n` for every line ending."""
    name = os.fspath(path)
    try:
        with open(name, "rb") as file:
            data = file.read() if 0 < os.fstat(file.fileno()).st_size <= limit else _read_some(file, limit)
    except OSError as error:
        raise RuleError(f"cannot read the file: {error.strerror}", file=name) from None
    if data.startswith(b"\x1f\x8b"):
        data = _unzip(data, name, limit)
    if len(data) > limit:
        raise LimitError(f"the file holds more than {limit >> 20:,} MiB", file=name)
    return decode(data, name)


def _read_some(file: BufferedIOBase, limit: int) -> bytes:
    """Stops soon after the limit."""
    chunks: list[bytes] = []
    while len(chunks) << 20 <= limit and (chunk := file.read(1 << 20)):
        chunks.append(chunk)
    return b"".join(chunks)


def _unzip(data: bytes, name: str, limit: int) -> bytes:
    import gzip
    import zlib

    try:
        return _read_some(gzip.GzipFile(fileobj=BytesIO(data)), limit)
    except (OSError, EOFError, zlib.error) as error:
        raise RuleError(f"cannot unzip the file: {error}", file=name) from None


def decode(data: bytes, name: str) -> str:
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and data[:2].count(0) == 1 and len(data) % 2 == 0:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        return normalize(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"the file is not {encoding.upper()} text: it has the byte 0x{data[error.start]:02x}"
        raise RuleError(message, file=name, line=line, hint="save it as UTF-8") from None


def normalize(text: str) -> str:
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    return text
