"""Reads rule files into tokens, following `.include` and running the C preprocessor where a file needs it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from hlologic.datalog.compiled import RuleSource
from hlologic.datalog.lexer import tokens
from hlologic.datalog.limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_INSTANCES
from hlologic.datalog.syntax import Token
from hlologic.datalog.text import normalize, read_rules
from hlologic.errors import LimitError, RuleError

_PREPROCESSOR_LINE = r"(?m)^[ \t]*#[ \t]*(?:include|define|undef|if|ifdef|ifndef|pragma|error|warning)\b"


def read_tokens(
    sources: Sequence[RuleSource], include_dirs: Sequence[str], macros: Mapping[str, str]
) -> list[list[Token]]:
    reader = _Reader(include_dirs, macros)
    return [reader.tokens(source, 0) for source in sources]


class _Reader:
    def __init__(self, include_dirs: Sequence[str], macros: Mapping[str, str]) -> None:
        self.include_dirs = include_dirs
        self.macros = macros
        self.seen_once: set[str] = set()
        self.included = 0

    def tokens(self, source: RuleSource, depth: int) -> list[Token]:
        if len(source.text) > MAX_FILE_BYTES:
            raise LimitError(f"rules are limited to {MAX_FILE_BYTES >> 20} MiB a file", file=source.file)
        text = normalize(source.text)
        if "```" in text:  # Copied from Markdown.
            text = re.sub(r"(?m)^```[\w-]*[ \t]*$", "", text)
        if self.macros or "RAM_DOMAIN_SIZE" in text or ("#" in text and re.search(_PREPROCESSOR_LINE, text)):
            from hlologic.datalog.preprocessor import preprocess

            text = preprocess(text, source.file, self.include_dirs, self.macros)
        stream = tokens(text, source.file)
        if ".include" not in text and ".once" not in text:
            return list(stream)
        result: list[Token] = []
        for token in stream:
            if token.kind == ".include":
                result += self._include(next(stream), depth + 1)[:-1]
            elif token.kind != ".once":
                result.append(token)
            elif (path := os.path.realpath(token.span.file)) in self.seen_once:
                return [*result, token._replace(kind="$END")]
            else:
                self.seen_once.add(path)
        return result

    def _include(self, name: Token, depth: int) -> list[Token]:
        if name.kind != "STRING":
            raise name.span.error(RuleError, "`.include` takes a file name in double quotes")
        self.included += 1
        if depth > MAX_DEPTH or self.included > MAX_INSTANCES:
            message = f"includes nest more than {MAX_DEPTH} deep, or number more than {MAX_INSTANCES:,}"
            raise name.span.error(
                LimitError, message, "a file that may include itself needs `.once` at its top"
            )
        folders = [os.path.dirname(name.span.file), *self.include_dirs, ""]
        for folder in folders:
            if os.path.isfile(path := os.path.join(folder, name.text)):
                return self.tokens(read_rules(path), depth)
        searched = ", ".join(dict.fromkeys(folder or "." for folder in folders))
        raise name.span.error(RuleError, f"cannot find `{name.text}` to include", f"looked in {searched}")
