"""Print the rows that answer a goal.

A goal is written like a rule's body: 'opcode(i, "copy"), operand(i, 0, o)'.
"""

from __future__ import annotations

import argparse
from contextlib import ExitStack, closing

from hlologic.cli import _batch, _options
from hlologic.errors import HlologicError


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_inputs(parser)
    add = parser.add_argument
    add("goal", metavar="GOAL", help="atoms and comparisons, joined by commas")
    add("--format", choices=("table", "json", "csv", "parquet"), default="table", help="default: table")
    add("-o", "--output", metavar="FILE", help="write here, not to standard output")
    add("--count", action="store_true", help="print only how many rows there are")
    _options.add_rules(parser)
    _batch.add_options(parser)
    _options.add_engine(parser)


def run(args: argparse.Namespace) -> int:
    from hlologic.batch.sweep import find_units
    from hlologic.batch.work import Querying, Result
    from hlologic.cli import _answers
    from hlologic.lint.findings import Notice

    _batch.protect_inputs(args)
    task = Querying(args.goal, args.count)
    with ExitStack() as stack:
        if args.format == "parquet" and not args.output:
            raise HlologicError("--format parquet needs -o FILE")
        out = stack.enter_context(_batch.output(None if args.format == "parquet" else args.output))
        printer = _answers.JsonAnswers(out, args.count) if args.format == "json" else None
        failed = False
        try:
            ruleset = _options.ruleset(args, quiet=True)
            warnings = task.validate(ruleset)
            units = find_units(args.paths, group=args.group, every_stage=args.every_stage)
            printer = printer or _answers.tabular(args, out, task.columns(ruleset), len(units) > 1, stack)
            printer.add(Result("", warnings=list(map(Notice.of, warnings))))
            for result in stack.enter_context(closing(_batch.results(args, units, task, ruleset))):
                printer.add(result)
                failed |= bool(result.errors)
        except HlologicError as error:
            if args.format != "json" or printer is None:
                raise
            printer.add(Result("", errors=[Notice.of(error)]))
            failed = True
        printer.finish()
    return 2 if failed else 0
