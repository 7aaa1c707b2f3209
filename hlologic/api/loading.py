"""From files, texts and JAX programs to databases."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from hlologic import inputs
from hlologic.api.context import Context
from hlologic.api.database import Database
from hlologic.engine import Limits
from hlologic.errors import HloError, HlologicError
from hlologic.facts import Facts
from hlologic.hlo.ir import Module


def load(
    *programs: Any, group: bool = False, engine: str = "native", limits: Limits | None = None
) -> Database:
    """Read a path, or a JAX `Lowered` or `Compiled`. Several arguments form one group.

    A folder or a file split by `// -----` holds unrelated modules, unless `group` joins them.
    """
    parts = [[module for one in _expanded(program) for module in inputs.read(one)] for program in programs]
    return _joined(parts, group, engine, limits)


def loads(*texts: str, group: bool = False, engine: str = "native", limits: Limits | None = None) -> Database:
    """Read HLO text. Several arguments form one group."""
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(
                f"loads() takes text, not {type(text).__name__}; load() takes paths and JAX programs"
            )
        if "{" not in text and os.path.exists(text):
            raise HloError("expected HLO text, but this is a path", hint="to read a file, use hlologic.load")
    names = ["<string>"] if len(texts) == 1 else [f"<string {n}>" for n in range(len(texts))]
    return _joined(list(map(inputs.read_text, texts, names)), group, engine, limits)


def load_each(*programs: Any, engine: str = "native", limits: Limits | None = None) -> Iterator[Database]:
    """Yield one database for each module of a folder or a split file, reading each when it is reached."""
    for program in programs:
        for one in _expanded(program):
            for module in inputs.read_each(one):
                if isinstance(module, HlologicError):
                    raise module
                yield _database([module], engine, limits, stacklevel=3)


def _expanded(program: Any) -> Sequence[Any]:
    return inputs.find_files(program) if isinstance(program, str | os.PathLike) else [program]


def _joined(parts: Sequence[Sequence[Module]], group: bool, engine: str, limits: Limits | None) -> Database:
    if not parts:
        raise TypeError("there is nothing to load: give at least one argument")
    for modules in parts:
        if len(modules) > 1 and not group:
            raise HloError(
                f"this is the second of {len(modules)} unrelated modules",
                file=modules[1].file,
                line=modules[1].line,
                hint="use load_each() for one database each, or group=True if they run together",
            )
    return _database([module for modules in parts for module in modules], engine, limits, stacklevel=4)


def _database(modules: Sequence[Module], engine: str, limits: Limits | None, stacklevel: int) -> Database:
    """A module that may be cut short must not give clean answers in silence."""
    facts = Facts(list(modules))
    for warning in facts.warnings:
        warnings.warn(f"{warning.file}:{warning.line}: {warning.message}", stacklevel=stacklevel)
    return Database(Context(facts, engine_name=engine, limits=limits))
