"""Run checks on modules.

Exits with 1 if there are findings, and with 2 if any file could not be checked.
"""

from __future__ import annotations

import argparse
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Any, TextIO

from hlologic import __version__
from hlologic.cli import _batch, _options
from hlologic.errors import HlologicError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from hlologic.lint.catalog import Check


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_inputs(parser)
    add = parser.add_argument
    add("--format", choices=("text", "json", "sarif"), default="text", help="default: text")
    add("-o", "--output", metavar="FILE", help="write here, not to standard output")
    add("--no-fold", action="store_true", help="in text, list every copy of a finding")
    add("--baseline", metavar="FILE", help="report only the findings that this file does not accept")
    add("--update-baseline", action="store_true", help="accept all of this run's findings, into that file")
    _options.add_checks(parser)
    _options.add_rules(parser)
    _batch.add_options(parser)
    _options.add_engine(parser)


def run(args: argparse.Namespace) -> int:
    _batch.protect_inputs(args)
    with _batch.output(args.output) as out:
        return _check(args, out)


def _check(args: argparse.Namespace, out: TextIO) -> int:
    from hlologic.batch.sweep import find_units
    from hlologic.batch.work import Checking
    from hlologic.lint.baseline import Baseline
    from hlologic.lint.findings import Notice, Report
    from hlologic.lint.selection import Selection

    try:
        ruleset = _options.ruleset(args, quiet=True)
        task = Checking(**_options.check_keywords(args))
        checks = Selection(ruleset.checks, *task).checks
        path = args.baseline or _options.settings(args).baseline
        if args.update_baseline and not path:
            raise HlologicError("--update-baseline needs --baseline FILE")
        baseline = Baseline.read(path) if path and not args.update_baseline else Baseline()
    except (HlologicError, OSError) as error:
        printer = _printer(args, out, [])
        printer.add(Report(), [Notice.of(error)])
        printer.finish()
        return 2

    printer = _printer(args, out, checks)
    printer.add(Report(warnings=list(map(Notice.of, ruleset.warnings))))
    reported = known = errors = 0
    try:
        with closing(
            _batch.results(
                args, find_units(args.paths, group=args.group, every_stage=args.every_stage), task, ruleset
            )
        ) as results:
            for result in results:
                if args.update_baseline:
                    baseline.accept(result.findings)
                new = [] if args.update_baseline else baseline.new(result.findings)
                printer.add(Report(new, result.skipped, result.warnings), result.errors)
                reported += len(new)
                known += len(result.findings) - len(new)
                errors += len(result.errors)
        if path and args.update_baseline:
            if errors:
                raise HlologicError("the baseline is not written, because the run is incomplete", file=path)
            baseline.write(path)
    except HlologicError as error:
        printer.add(Report(), [Notice.of(error)])
        errors += 1
    printer.finish(known)
    return 2 if errors else 1 if reported else 0


def _printer(args: argparse.Namespace, out: TextIO, checks: Sequence[Check]) -> Any:
    if args.format == "json":
        from hlologic.lint.json_output import JsonPrinter

        return JsonPrinter(out)
    if args.format == "sarif":
        from hlologic.lint.sarif import SarifPrinter

        return SarifPrinter(out, checks, __version__)
    from hlologic.lint.text import TextPrinter

    return TextPrinter(out, sys.stderr, {check.id: check.fix for check in checks}, folding=not args.no_fold)
