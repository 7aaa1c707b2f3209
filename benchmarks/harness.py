"""Timing and printing for the benchmarks."""

import gc
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import truediv
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

HLOLOGIC = [shutil.which("hlologic", path=Path(sys.executable).parent) or "hlologic"]

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 1, 2)])
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=sys.stderr)
"""


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    code: int
    output: str


def best_of(repeats: int, *jobs: Callable[[], object]) -> list[float]:
    """Each job's shortest time. The jobs take turns, so that a busy spell falls on all of them."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats):
        for job, taken in zip(jobs, times, strict=True):
            gc.collect()
            started = time.perf_counter()
            result = job()
            taken.append(time.perf_counter() - started)
            del result  # Freeing it is not part of the job.
    return [min(taken) for taken in times]


def after(prepare: Callable[[], Any], job: Callable[[Any], object], repeats: int) -> float:
    """The shortest time of a job, each time on something newly prepared."""
    return min(best_of(1, partial(job, prepare()))[0] for _ in range(repeats))


def in_turns(repeats: int, *jobs: tuple[Callable[[], Any], Callable[[Any], object]]) -> list[list[float]]:
    """The times of pairs of a preparation and a job, which take turns. The first turn only warms up."""
    turns = [[after(prepare, job, 1) for prepare, job in jobs] for _ in range(repeats + 1)]
    return list(map(list, zip(*turns[1:], strict=True)))


def judged(ours: Iterable[float], theirs: Iterable[float], target: float) -> str:
    """The median ratio of neighbouring times. Shortest times favour the short job, which a quiet spell can cover."""
    ratio = median(map(truediv, ours, theirs))
    return f"{ratio:.1f}x" + " MISSED" * (ratio > target)


def process(command: Sequence[object], codes: Iterable[int] = (0,)) -> Finished:
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launcher, capture_output=True, text=True, check=True)
    seconds, peak, code = done.stderr.split()
    if int(code) not in codes:
        raise SystemExit(f"{command} ended with {code}:\n{done.stdout[-2000:]}")
    megabytes = int(peak) / (2**20 if sys.platform == "darwin" else 2**10)
    return Finished(float(seconds), megabytes, int(code), done.stdout)


def quickest(repeats: int, *commands: Sequence[object], codes: Iterable[int] = (0,)) -> list[float]:
    """Each command's shortest time, taking turns."""
    turns = [[process(command, codes).seconds for command in commands] for _ in range(repeats)]
    return list(map(min, zip(*turns, strict=True)))


def python(code: str, *arguments: object) -> list[object]:
    return [sys.executable, "-c", code, *arguments]


def heading(title: str, *columns: str) -> None:
    print(f"\n{title} ({os.cpu_count()} cores, Python {platform.python_version()})\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g} s" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def against(work: str, ours: float, peer_name: str, peer: float, target: float) -> None:
    """A row for a target of at most this many times the peer's time."""
    ratio = ours / peer
    shown = (
        (f"{ratio:.2f}x", f"{target:g}x")
        if target >= 1
        else (f"{1 / ratio:,.1f}x faster", f"{1 / target:,.0f}x faster")
    )
    row(work, ours, peer_name, peer, *shown, "met" if ratio <= target else "MISSED")


COMPARISON = ("Work", "hlologic", "Peer", "Its time", "Ratio", "Target", "")
