"""The `hlologic` process."""

import atexit
import os
import sys
from contextlib import suppress

from hlologic.cli import main


def run() -> None:
    # Python gives None for a stream that the shell has closed. Writing to this standard output fails.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    code = main()
    # Taking apart the objects of a large module, only to exit, can last as long as the analysis did.
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)


if __name__ == "__main__":
    run()
