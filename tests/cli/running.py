"""Runs the command line, in this process or in another."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from hlologic.cli import main

COMMAND = [sys.executable, "-m", "hlologic"]


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments, stdin=""):
    """A fault of our own is raised, so that a test cannot mistake it for a refusal."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    with (
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(data))),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        code = main([str(argument) for argument in arguments])
    result = Result(code, out.getvalue(), err.getvalue())
    assert "internal error" not in result.out + result.err, result.out + result.err
    return result


def spawn(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    done = subprocess.run([*COMMAND, *map(str, arguments)], text=True, check=False, **options)
    return Result(done.returncode, done.stdout, done.stderr)
