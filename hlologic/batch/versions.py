"""Telling one installation of hlologic from another."""

from __future__ import annotations

from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

import hlologic
from hlologic import library


@cache
def rules_version() -> str:
    """The release and a digest of its built-in rules. Machines that share a run must agree on it."""
    digest = sha256()
    for file in library.rule_files():
        digest.update(Path(file).read_bytes())
    return f"{hlologic.__version__} (rules {digest.hexdigest()[:8]})"


@cache
def code_version() -> str:
    """Changes with any edit to this installation, as a checkout gets between releases."""
    files = sorted(
        path for path in Path(hlologic.__file__).parent.rglob("*") if path.suffix in (".py", ".lark")
    )
    # jaxlib writes the HLO of StableHLO and of protos, and another release may write it differently.
    if (jaxlib := find_spec("jaxlib")) and jaxlib.origin:
        files.append(Path(jaxlib.origin))
    return repr(
        [(path.name, status.st_size, status.st_mtime_ns) for path in files for status in [path.stat()]]
    )
