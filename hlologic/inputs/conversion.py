"""StableHLO and protos to HLO text. jaxlib does it in a subprocess, because bad input can abort it."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import subprocess
import sys

from hlologic.errors import HloError, LimitError
from hlologic.hlo import limits

_WORKER = os.path.join(os.path.dirname(__file__), "jaxlib_worker.py")
_UNNAMED_FILE = re.compile(r'(^[0-9]++ |source_file=)"-"', re.MULTILINE)
_DESCRIPTIONS = {"stablehlo": "StableHLO (MLIR)", "proto": "a binary HLO proto"}


def to_hlo_text(kind: str, data: bytes, file: str) -> str:
    what = _DESCRIPTIONS[kind]
    if importlib.util.find_spec("jaxlib") is None:
        hint = 'pip install "hlologic[jax]", or save lowered.as_text("hlo") instead'
        raise HloError(
            f"this is {what}, not HLO text, and converting it needs jaxlib", file=file, line=1, hint=hint
        )
    # Flags meant for the user's own program, such as --xla_dump_to, must not act here.
    environment = {key: value for key, value in os.environ.items() if key != "XLA_FLAGS"}
    try:
        done = subprocess.run(
            [sys.executable, "-P", _WORKER, kind],
            input=data,
            capture_output=True,
            env=environment,
            timeout=limits.CONVERSION_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        message = f"jaxlib took more than the limit of {limits.CONVERSION_SECONDS} seconds to convert this"
        raise LimitError(message, file=file) from None
    except OSError as error:
        raise HloError(f"cannot start Python to convert {what}: {error}", file=file) from None
    if done.returncode == 0:
        # MLIR without locations of its own is located in "-", which is the user's file.
        name = json.dumps(file, ensure_ascii=False)
        return _UNNAMED_FILE.sub(lambda found: found[1] + name, done.stdout.decode("utf-8", "replace"))
    lines = done.stderr.decode("utf-8", "replace").strip().splitlines() or ["it gave no reason"]
    reason = (lines[-1] if done.returncode > 0 else f"it aborted: {lines[0]}")[:400]
    place = re.search(r":([0-9]{1,9}):[0-9]+", reason) if kind == "stablehlo" else None
    raise HloError(
        f"jaxlib cannot read this as {what}: {reason}", file=file, line=int(place[1]) if place else 1
    )
