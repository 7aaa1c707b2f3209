"""Print a script that makes a shell complete commands and flags.

For bash or zsh, add this to its start-up file: eval "$(hlologic completion bash)"
"""

from __future__ import annotations

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))


def run(args: argparse.Namespace) -> int:
    import shtab

    from hlologic.cli import whole_parser

    parser = whole_parser()
    # shtab learns what to offer from an attribute on each action, and argparse has no public list of them.
    for commands in parser._actions:
        for command in commands.choices.values() if isinstance(commands.choices, dict) else ():
            for action in command._actions:
                if action.metavar == "DIR":
                    action.complete = shtab.DIRECTORY
                elif action.metavar in ("PATH", "FILE") or not (action.option_strings or action.choices):
                    action.complete = shtab.FILE
    print(shtab.complete(parser, args.shell))
    return 0
