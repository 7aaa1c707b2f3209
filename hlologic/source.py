"""Users' text: decoding it, naming places in it, and writing it back safely."""

from __future__ import annotations

import codecs
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple, TypeVar

from hlologic.errors import HlologicError

E = TypeVar("E", bound=HlologicError)

BYTE_ORDER_MARK = "\ufeff"
# What web pages and chat tools put where a space was typed, or between two characters.
_ODD_SPACES = "\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000" + BYTE_ORDER_MARK
# The UTF-32 marks come first because one of them starts with a UTF-16 mark.
_MARKED_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE = 512
_drafts: dict[str, int] = {}  # Each file being written, and the process that writes it.


class Span(NamedTuple):
    """A stretch of one line. `excerpt` is that whole line, for showing a caret."""

    file: str
    line: int
    column: int = 1
    width: int = 1
    excerpt: str = ""

    def error(self, kind: type[E], message: str, hint: str | None = None) -> E:
        return kind(
            message,
            file=self.file,
            line=self.line,
            column=self.column,
            excerpt=self.excerpt,
            width=self.width,
            hint=hint,
        )


def decode(data: bytes, file: str, kind: type[HlologicError] = HlologicError, *, spaces: bool = True) -> str:
    """Return a file's text, with `\\n` line ends and no byte-order mark, or raise `kind` if it is binary.

    Non-breaking spaces become spaces unless `spaces` is false, as it should be where they may be data.
    """
    text = decode_exactly(data, file, kind)[0].removeprefix(BYTE_ORDER_MARK)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return plain_spaces(text) if spaces else text


def decode_exactly(data: bytes, file: str, kind: type[HlologicError] = HlologicError) -> tuple[str, str]:
    """Return a file's text and an encoding that turns the text back into the very same bytes."""
    encoding = guess_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            line = data[: error.start].decode(encoding).count("\n") + 1
            message = f"the file is cut short or damaged: it stops being {encoding.upper()} text here"
            raise kind(message, file=file, line=line) from None
        if re.search(rb"[\x00-\x08\x0e-\x19]", data[:_SAMPLE]):
            raise kind("the file is binary data, not text", file=file, line=1) from None
        encoding = "latin-1"
        text = data.decode(encoding)
    nul = text.find("\0")
    if nul >= 0:
        line = text.count("\n", 0, nul) + 1
        raise kind("the file is binary data, not text: it holds a NUL byte", file=file, line=line)
    return text, encoding


def guess_encoding(data: bytes) -> str:
    for mark, encoding in _MARKED_ENCODINGS:
        if data.startswith(mark):
            return encoding
    # Unmarked UTF-16 of mostly ASCII text has a zero in every other byte.
    even, odd = data[0:_SAMPLE:2], data[1:_SAMPLE:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > 0.9 * len(zeros) and 0 not in letters:
            return encoding
    return "utf-8"


def plain_spaces(text: str) -> str:
    """Turn non-breaking and other unusual spaces into plain ones. Every character keeps its offset."""
    if not text.isascii():
        for space in _ODD_SPACES:
            text = text.replace(space, " ")
    return text


def cache_folder() -> str | None:
    """Where this user's caches go, or None if nothing is to be kept on disk."""
    chosen = os.environ.get("HLOLOGIC_CACHE_DIR")
    if chosen is not None:
        return chosen or None
    home = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    )
    return os.path.join(home, "hlologic") if os.path.isabs(home) else None


@contextmanager
def open_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once the block has ended well.

    A link is followed, and an existing file keeps its permissions. Failures are `HlologicError`s.
    """
    try:
        mode = os.stat(path).st_mode if os.path.exists(path) else None
        if mode is not None and not stat.S_ISREG(mode):
            with open(path, "wb") as stream:  # A device or a pipe cannot be replaced.
                yield stream
            return
        target = os.path.realpath(path)
        temporary = os.path.join(os.path.dirname(target), f".hlologic-{os.urandom(8).hex()}.tmp")
        _drafts[temporary] = os.getpid()
        try:
            with open(temporary, "xb") as stream:
                if mode is not None:
                    os.chmod(temporary, stat.S_IMODE(mode))
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(temporary, target)
        finally:
            with suppress(OSError):
                os.unlink(temporary)
            del _drafts[temporary]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HlologicError(f"cannot write: {error.strerror or error}", file=os.fspath(path)) from None


def remove_drafts() -> None:
    """For a process that is about to die without leaving its blocks."""
    for path, writer in list(_drafts.items()):
        if writer == os.getpid():
            with suppress(OSError):
                os.unlink(path)


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace a file with `content`, whole or not at all. Text is written as UTF-8, line ends untouched."""
    with open_atomically(path) as stream:
        stream.write(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)
