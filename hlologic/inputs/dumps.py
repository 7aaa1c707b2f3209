"""What the names of the files in an `--xla_dump_to` folder say."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

_EXTENSION = r"\.(?:txt|hlo|hlo\.pb)(?:\.gz)?"
_DUMP_FILE = re.compile(rf"((?:.*?\.)??module_[0-9]{{4,}})(\..*?)({_EXTENSION})")
_FINAL = re.compile(
    r"(?:^|\.)(?:(cpu|tpu|gpu)_|(?:sm_|gfx)[0-9a-z.]*+_(gpu)_|\w*_(gpu)_)?after_optimizations$"
)
_FIRST = re.compile(r"(?:^|\.)before_optimizations$")
_STEP = re.compile(r"\.([0-9]{4,})\.([^.]*[^.0-9][^.]*)\.(?:after_(.+?)(?:\.before_.*)?|([^.]+))$")
_REPORT = re.compile(r"_optimizations-|\.(?:thunk_\w+|gpu_target_config|flagfile)$")
_AFTER_LAYOUTS = re.compile(r"(?:after|post)[-_]layout[-_]assignment|after_scheduling")


class Form(IntEnum):
    """In the order in which the compiler writes them."""

    FIRST = 0
    OTHER = 1
    STEP = 2
    FINAL = 3


class DumpFile(NamedTuple):
    name: str
    form: Form
    number: int = 0
    pipeline: str = ""
    after: str = ""  # the pass that has just run
    backend: str | None = None


def is_dump_file(name: str) -> bool:
    """Whether a name is of XLA's making, be the file HLO or not. A bare `module_0001.hlo` is not."""
    return re.search(rf"(?:^|\.)module_[0-9]{{4,}}+(?!{_EXTENSION}$)\.", name) is not None


def modules(names: Iterable[str]) -> dict[str, list[DumpFile]]:
    """Sort the names that may hold HLO by module, each module's in the compiler's order."""
    by_number = defaultdict(list)
    for name in sorted(names, key=lambda name: (".pb" in name[-6:], name)):  # Text is preferred to a proto.
        found = _DUMP_FILE.fullmatch(name)
        if found and is_dump_file(name) and not _REPORT.search(found[2]):
            by_number[found[1]].append((found[2], *_describe(name, found[2])))
    result: dict[str, dict[str, DumpFile]] = defaultdict(dict)
    for number, files in by_number.items():
        # Two runs can share a number, and XLA drops a module's name from a file name that is too long.
        known = sorted({module for _, module, _ in files if module}, key=len, reverse=True)
        stepped = [module for _, module, file in files if module and file.form == Form.STEP]
        for rest, module, file in files:
            owner = (
                module
                or (*(name for name in known if rest.startswith(f"{name}.")), *stepped, *known, rest)[0]
            )
            result[number + owner].setdefault(rest, file)
    return {
        module: sorted(files.values(), key=lambda file: (file.form, file.number))
        for module, files in sorted(result.items())
    }


def _describe(name: str, rest: str) -> tuple[str, DumpFile]:
    """Split `.jit_f.before_optimizations` into the module's name and what the file holds."""
    if found := _FINAL.search(rest):
        return rest[: found.start()], DumpFile(name, Form.FINAL, backend=found[1] or found[2] or found[3])
    if found := _FIRST.search(rest):
        return rest[: found.start()], DumpFile(name, Form.FIRST)
    if found := _STEP.search(rest):
        return rest[: found.start()], DumpFile(name, Form.STEP, int(found[1]), found[2], found[3] or found[4])
    return "", DumpFile(name, Form.OTHER)


def origin(path: str) -> tuple[str | None, str | None]:
    """The backend and the stage that a file's name and its neighbours give, where they do."""
    folder, name = os.path.split(path)
    stem = re.sub(rf"{_EXTENSION}$", "", name)
    file = _describe(name, stem)[1]
    stage = {Form.FIRST: "unoptimized", Form.FINAL: "optimized"}.get(file.form)
    if file.backend or not is_dump_file(name):
        return file.backend, stage
    try:
        status = os.stat(folder or ".")
        family = _families(os.path.abspath(folder), status.st_mtime_ns, status.st_size).get(stem, [file])
    except OSError:
        family = [file]
    backend = next((other.backend for other in family if other.backend), None)
    return backend, _stage_of_step(file, family) if file.form == Form.STEP else stage


@lru_cache(maxsize=8)
def _families(folder: str, *version: int) -> dict[str, list[DumpFile]]:
    """The files of the same module, by each name without its extension. A folder is listed once."""
    families = modules(os.listdir(folder)).values()
    return {re.sub(rf"{_EXTENSION}$", "", file.name): family for family in families for file in family}


def _stage_of_step(step: DumpFile, family: list[DumpFile]) -> str | None:
    """Layouts count from layout assignment on. A pipeline named after it has steps on both sides of it."""
    assigned = [other.number for other in family if other.after == "layout-assignment"]
    if assigned:
        return "optimized" if step.number >= assigned[0] else "unoptimized"
    later = [other.number for other in family if _AFTER_LAYOUTS.search(other.pipeline)]
    return "optimized" if later and step.number >= later[0] else None
