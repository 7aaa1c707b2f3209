"""Run the test programs of a Soufflé checkout through `hlologic run`, and list the failures by cause.

    python benchmarks/souffle_suite.py PATH/TO/souffle [--only NAME ...]

Exits with 1 if under 95% pass, or if a wrong answer is not explained by `ord`, `autoinc` or a free choice.
"""

import argparse
import gzip
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PASSED = "passed"
WRONG = "WRONG ANSWER"
TARGET = 0.95


class Case(NamedTuple):
    name: str
    program: Path
    facts: Path
    expected: Path


def cases(checkout: Path, categories: list[str]) -> Iterator[Case]:
    for category in categories:
        for folder in sorted((checkout / "tests" / category).iterdir()):
            program = folder / f"{folder.name}.dl"
            if not program.is_file():
                continue
            # A program with several sets of facts keeps each, with its answers, in a folder of its own.
            variants = sorted(path.parent for path in folder.glob(f"*/{folder.name}.out"))
            for variant in variants:
                yield Case(f"{category}/{folder.name}/{variant.name}", program, variant, variant)
            if not variants:
                yield Case(f"{category}/{folder.name}", program, folder / "facts", folder)


def lines(content: bytes) -> list[bytes]:
    return sorted((gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).splitlines())


def differences(case: Case, printed: bytes, output: Path) -> list[str]:
    # A few programs write a large file for which the checkout holds no answer.
    names = [path.name for path in case.expected.glob("*.csv")]
    wrong = [
        name
        for name in sorted(names)
        if not (output / name).exists()
        or lines((case.expected / name).read_bytes()) != lines((output / name).read_bytes())
    ]
    stdout = case.expected / f"{case.program.stem}.out"
    return wrong + ["standard output"] * (
        lines(stdout.read_bytes() if stdout.exists() else b"") != lines(printed)
    )


def run(case: Case, seconds: float) -> tuple[str, str]:
    """The outcome, and its detail."""
    with tempfile.TemporaryDirectory() as output:
        command = [
            sys.executable,
            "-m",
            "hlologic",
            "run",
            "-w",
            case.program,
            "-F",
            case.facts,
            "-D",
            output,
        ]
        try:
            result = subprocess.run(
                command, capture_output=True, timeout=seconds, cwd=output, input=b"", check=False
            )
        except subprocess.TimeoutExpired:
            return "too slow", f"over {seconds:g} s"
        errors = result.stderr.decode(errors="replace").splitlines() or [""]
        if result.returncode == 2:
            return "stopped with an error", errors[0].replace(f"{case.program.parent}/", "")
        if result.returncode:
            return "CRASHED", errors[-1]
        wrong = differences(case, result.stdout, Path(output))
    if not wrong:
        return PASSED, ""
    text = re.sub(r"(?s)//[^\n]*|/\*.*?\*/", "", case.program.read_text(errors="replace"))
    if re.search(r"\b(ord|autoinc)\s*\(|\$(?!\s*\w)", text):
        return "differs, and uses `ord` or `autoinc`", ", ".join(wrong)
    if "choice-domain" in text:
        return "differs, and `choice-domain` leaves the choice open", ", ".join(wrong)
    return WRONG, ", ".join(wrong)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--categories", nargs="+", default=["evaluation", "example"])
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--timeout", type=float, default=120, metavar="SECONDS")
    args = parser.parse_args()

    outcomes = defaultdict(list)
    times = {}
    for case in cases(args.checkout.resolve(), args.categories):
        if not args.only or case.program.stem in args.only:
            start = time.perf_counter()
            outcome, detail = run(case, args.timeout)
            times[case.name] = time.perf_counter() - start
            outcomes[outcome].append(f"{case.name}: {detail}")
    if not times:
        parser.error("no test programs were found")
    passed = len(outcomes.pop(PASSED, []))
    for outcome, entries in sorted(outcomes.items()):
        print(f"{outcome} ({len(entries)})", *entries, sep="\n  ")
    slowest = sorted(times, key=times.__getitem__, reverse=True)[:8]
    print("slowest:", ", ".join(f"{name} {times[name]:.1f} s" for name in slowest))
    print(f"{passed} of {len(times)} passed ({passed / len(times):.1%})")
    return int(passed < TARGET * len(times) or WRONG in outcomes or "CRASHED" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
