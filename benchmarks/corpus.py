"""Time `hlologic check` on a corpus: one job against two, a cached second run, and a Dask cluster.

    python benchmarks/corpus.py [FOLDER...] [--xla GIT_DIR] [--modules 2000]

The modules come from the HLO files in the folders, and from the tests in a clone of XLA. Each run is a whole
process, and all must print the same bytes. Exits with 1 if they do not, or if a target is missed.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hlologic import hlo, inputs

RAW_STRING = re.compile(r'R"(\w*)\((\s*HloModule.*?)\)\1"', re.DOTALL)
PART_SEPARATOR = re.compile(r"^// -----[ \t]*$", re.MULTILINE)
TWO_JOBS_TARGET = 1.7
CACHE_TARGET = 10


class Run(NamedTuple):
    seconds: float
    output: bytes


def folder_texts(folders: list[str]) -> Iterator[str]:
    for file in (file for folder in folders for file in inputs.find_files(folder)):
        yield from PART_SEPARATOR.split(Path(file).read_text(errors="replace"))


def xla_texts(git_dir: str) -> Iterator[str]:
    """The modules that XLA's C++ tests hold as raw strings, in an order that mixes the tests."""
    command = ["git", "-C", git_dir, "grep", "-h", "", "HEAD", "--", "*_test.cc"]
    texts = [
        found[2]
        for found in RAW_STRING.finditer(subprocess.check_output(command, text=True, errors="replace"))
    ]
    random.Random(0).shuffle(texts)
    yield from texts


def is_valid(text: str) -> bool:
    parts = list(hlo.read_each(text, "candidate"))
    return len(parts) == 1 and isinstance(parts[0], hlo.Module) and not hlo.validate(parts[0])


def write_corpus(folder: Path, args: argparse.Namespace) -> None:
    distinct: dict[str, None] = {}
    for source in (folder_texts(args.folders), xla_texts(args.xla) if args.xla else ()):
        for text in source:
            if len(distinct) < args.modules and text not in distinct and is_valid(text):
                distinct[text] = None
    if not distinct:
        sys.exit("no modules: name a folder of HLO files, or a clone of XLA with --xla")
    texts = list(distinct)
    random.Random(0).shuffle(texts)
    folder.mkdir()
    size = sum((folder / f"{n:05}.hlo").write_text(texts[n % len(texts)]) for n in range(args.modules))
    print(
        f"{args.modules:,} modules, {len(texts):,} of them distinct, {size / 1e6:.1f} MB; {os.cpu_count()} cores"
    )


def check(*arguments: object) -> Run:
    command = [
        sys.executable,
        "-m",
        "hlologic",
        "check",
        "--format",
        "json",
        "--no-config",
        *map(str, arguments),
    ]
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    seconds = time.perf_counter() - start
    if done.returncode not in (0, 1):
        sys.exit(f"the run failed:\n{done.stdout[-2000:].decode()}")
    return Run(seconds, done.stdout)


def on_dask(corpus: Path) -> Run:
    from distributed import LocalCluster

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        return check(corpus, "--no-cache", "--scheduler", cluster.scheduler_address)


def measure(scratch: Path, repeats: int) -> dict[str, Run]:
    corpus, cache = scratch / "corpus", scratch / "results"
    check(next(corpus.iterdir()))  # The first start compiles the library.
    runs: dict[str, Run] = {}
    for _ in range(repeats):
        shutil.rmtree(cache, ignore_errors=True)
        for name, flags in {
            "1 job": ("--jobs", 1, "--no-cache"),
            "2 jobs": ("--jobs", 2, "--no-cache"),
            "2 jobs, filling the cache": ("--jobs", 2, "--cache-dir", cache),
            "2 jobs, from the cache": ("--jobs", 2, "--cache-dir", cache),
        }.items():
            run = check(corpus, *flags)
            runs[name] = min(runs.get(name, run), run)
    if importlib.util.find_spec("distributed"):
        runs["Dask, 2 workers"] = on_dask(corpus)
    else:
        print("Dask is not installed, so it is not measured")
    return runs


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="*", metavar="FOLDER")
    parser.add_argument("--xla", metavar="GIT_DIR", default=os.environ.get("XLA_GIT_DIR"))
    parser.add_argument("--modules", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=1, help="keep the best of this many runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HLOLOGIC_CACHE_DIR"] = scratch
        write_corpus(Path(scratch, "corpus"), args)
        runs = measure(Path(scratch), args.repeats)
    print("\n| Run | Seconds | Same output |\n|---|---|---|")
    same = {name: run.output == runs["1 job"].output for name, run in runs.items()}
    for name, run in runs.items():
        print(f"| {name} | {run.seconds:.2f} | {'yes' if same[name] else 'NO'} |")
    two_jobs = runs["1 job"].seconds / runs["2 jobs"].seconds
    cached = runs["2 jobs, filling the cache"].seconds / runs["2 jobs, from the cache"].seconds
    print(f"\nTwo jobs are {two_jobs:.2f} times as fast as one (target {TWO_JOBS_TARGET}).")
    print(f"The cached run is {cached:.1f} times as fast as the first (target {CACHE_TARGET}).")
    return 0 if all(same.values()) and two_jobs >= TWO_JOBS_TARGET and cached >= CACHE_TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
