"""Write a module's relations as Soufflé facts or as Parquet.

As facts, each relation is DIR/NAME.facts, and DIR/schema.dl declares and loads them; several modules get a
folder each. As Parquet, each relation is DIR/NAME.parquet, with the file as its first column.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from hlologic.cli import _options
from hlologic.errors import HlologicError

if TYPE_CHECKING:
    from hlologic.api.context import Context
    from hlologic.api.ruleset import Ruleset
    from hlologic.lint.findings import Notice


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_inputs(parser)
    add = parser.add_argument
    add("-D", "--output-dir", required=True, metavar="DIR", help="where the files go")
    add("--format", choices=("souffle", "parquet"), default="souffle", help="default: souffle")
    add("--relation", action="append", metavar="NAMES", help="write these, not all the base relations")
    _options.add_rules(parser)
    _options.add_engine(parser)


def run(args: argparse.Namespace) -> int:
    from hlologic.facts import Facts
    from hlologic.lint.selection import listed
    from hlologic.lint.text import print_notices

    ruleset = _options.ruleset(args)
    base = Facts([])
    names = list(dict.fromkeys(listed(args.relation))) or [n for n in ruleset.compiled.docs if n in base]
    for name in names:
        ruleset.key(name)
    errors: list[Notice] = []
    try:
        (_write_parquet if args.format == "parquet" else _write_souffle)(args, ruleset, names, errors)
    finally:
        print_notices(sys.stderr, "error", errors)
    return 2 if errors else 0


def _modules(
    args: argparse.Namespace, ruleset: Ruleset, errors: list[Notice]
) -> Iterator[tuple[str, Context, bool]]:
    """Yield each module or group with its label, and whether it is the only one."""
    from hlologic.batch.sweep import fetch, find_units
    from hlologic.batch.work import Checking, Job, Result, contexts

    job = Job(Checking(), ruleset.recipe, args.engine, _options.limits(args), args.group)
    units = find_units(args.paths, group=args.group, every_stage=args.every_stage)
    for contents in map(fetch, units):
        if isinstance(contents, Result):
            errors += contents.errors
            continue
        for label, context in contexts(contents, ruleset, job, errors):
            _options.print_warnings(context.facts.warnings)
            yield label, context, args.group or (len(units) == 1 and label == contents[0].file)


def _write_souffle(
    args: argparse.Namespace, ruleset: Ruleset, names: Sequence[str], errors: list[Notice]
) -> None:
    from hlologic.api.export import write_facts
    from hlologic.lint.findings import Notice

    taken: set[str] = set()
    for label, context, alone in _modules(args, ruleset, errors):
        name = os.path.basename(label).replace("#", ".")
        while name in taken:
            name += "_"
        taken.add(name)
        folder = args.output_dir if alone else os.path.join(args.output_dir, f"{name}.d")
        try:
            _options.print_warnings(write_facts(context, names, folder))
        except HlologicError as error:
            errors.append(Notice.of(error, label))


def _write_parquet(
    args: argparse.Namespace, ruleset: Ruleset, names: Sequence[str], errors: list[Notice]
) -> None:
    from hlologic.api.export import exported_rows
    from hlologic.batch.parquet import ParquetFile
    from hlologic.datalog.core import Column
    from hlologic.lint.findings import Notice

    with ExitStack() as stack:
        files: dict[str, ParquetFile] = {}
        for label, context, _ in _modules(args, ruleset, errors):
            try:
                tables = {name: exported_rows(context, name) for name in names}
            except HlologicError as error:
                errors.append(Notice.of(error, label))
                continue
            for name, rows in tables.items():
                if name not in files:
                    # `file` is the key of every join, so a relation's own column of that name gives way.
                    own = ruleset.compiled.program.relations[ruleset.key(name)].columns
                    columns = [c._replace(name=f"{name}_file") if c.name == "file" else c for c in own]
                    os.makedirs(args.output_dir, exist_ok=True)
                    path = os.path.join(args.output_dir, f"{name}.parquet")
                    file = ParquetFile(path, [Column("file", "symbol", "symbol"), *columns])
                    files[name] = stack.enter_context(closing(file))
                files[name].add((label, *row) for row in rows)
        for file in files.values():
            file.commit()
