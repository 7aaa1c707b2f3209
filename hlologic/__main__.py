"""The `hlologic` process."""

import atexit
import os
import sys
from contextlib import suppress

from hlologic.cli import main


def run() -> None:
    code = main()
    # Taking apart the objects of a large module, only to exit, can last as long as the analysis did.
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(code)


if __name__ == "__main__":
    run()
