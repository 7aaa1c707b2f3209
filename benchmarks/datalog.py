"""`hlologic run` on plain Datalog, beside Soufflé, clingo, DuckDB and pyDatalog.

    python -m benchmarks.datalog [SECTION ...]

Uses the `souffle` on PATH, if there is one. Needs the `bench` extra.
"""

import argparse
import itertools
import re
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import hlologic
from benchmarks import peers, workloads
from benchmarks.harness import COMPARISON, HLOLOGIC, against, best_of, heading, process, row

NAMES = [make.__name__ for make in workloads.WORKLOADS]
PYDATALOG_SCALE = 0.02


def written(folder, scale=1.0):
    target = folder / f"scale-{scale}"
    if not target.exists():
        process([sys.executable, "-m", "benchmarks.workloads", target, "--scale", scale])
    return [target / name for name in NAMES]


def run(command, workload):
    """The time of a whole process, and all that it printed and wrote."""
    with tempfile.TemporaryDirectory() as out:
        finished = process([*command, "-F", workload, "-D", out])
        return finished.seconds, (finished.output, sorted(Path(out, "digest.csv").read_text().splitlines()))


def ours(workload):
    return run([*HLOLOGIC, "run", "-w", workload / "program.dl"], workload)


def size_of(result):
    return int(result[0].split()[-1])


def souffle(folder, repeats):
    heading("Whole processes, beside Soufflé's interpreter on one thread", *COMPARISON)
    for workload in written(folder):
        if not shutil.which("souffle"):
            row(workload.name, min(ours(workload)[0] for _ in range(repeats)), "no `souffle` on PATH")
            continue
        command = ["souffle", "-w", "-j1", workload / "program.dl"]
        mine, theirs = zip(*[(ours(workload), run(command, workload)) for _ in range(repeats)], strict=True)
        assert mine[0][1] == theirs[0][1], f"{workload.name}: the outputs differ"
        against(
            f"`{workload.name}` ({size_of(mine[0][1]):,} rows)",
            min(mine)[0],
            "Soufflé",
            min(theirs)[0],
            1 / 2,
        )


def peer(name, workload, size):
    finished = process([sys.executable, "-m", "benchmarks.peers", name, workload])
    assert int(finished.output.split()[-1]) == size, f"{name} disagrees on {workload.name}"
    return finished.seconds


def others(folder, repeats):
    small = f"at scale {PYDATALOG_SCALE}"
    columns = ("hlologic", "Soufflé, compiled", "clingo", "DuckDB", f"hlologic {small}", f"pyDatalog {small}")
    heading("Whole processes, beside other engines on one thread", "Workload", *columns)
    for workload, little in zip(written(folder), written(folder, PYDATALOG_SCALE), strict=True):
        seconds, result = min(ours(workload) for _ in range(repeats))
        compiled = "no `souffle` on PATH"
        if shutil.which("souffle"):
            compiled, theirs = run([peers.souffle_compiled(workload / "program.dl"), "-j1"], workload)
            assert theirs == result
        sql = (
            peer("duckdb", workload, size_of(result)) if workload.name in peers.DUCKDB else "not expressible"
        )
        little_seconds, little_result = ours(little)
        slow = peer("pydatalog", little, size_of(little_result))
        row(
            f"`{workload.name}`",
            seconds,
            compiled,
            peer("clingo", workload, size_of(result)),
            sql,
            little_seconds,
            slow,
        )


def reorderings(program):
    """The program with the literals of every body in each order; the nth variant takes each body's nth order."""

    def reorder(body, n):
        literals = re.findall(r"(?:[^,({]|\([^)]*\)|\{[^}]*\})+", body)
        orders = list(itertools.permutations(literal.strip() for literal in literals))
        inner = ", ".join(orders[n % len(orders)])
        return re.sub(r"\{(.*)\}", lambda found: "{" + reorder(found[1], n) + "}", inner)

    for n in range(6):
        yield re.sub(
            r":- (.*)\.$", lambda found, n=n: f":- {reorder(found[1], n)}.", program, flags=re.MULTILINE
        )


def shuffles(folder, repeats):
    heading("Every order of each body, evaluation alone", "Workload", "Fastest", "Slowest", "Ratio")
    for workload in written(folder):
        text, facts = (workload / "program.dl").read_text(), dict(peers.read_facts(workload))
        main, answers = re.search(r"\.printsize (\w+)", text)[1], set()

        def evaluate(program, facts=facts, main=main, answers=answers):
            results = program.run(**facts)
            answers.add((len(results[main]), tuple(results["digest"])))

        times = best_of(repeats, *(partial(evaluate, hlologic.Program(each)) for each in reorderings(text)))
        assert len(answers) == 1
        row(f"`{workload.name}`", min(times), max(times), f"{max(times) / min(times):.2f}x")


def growth(folder, repeats):
    heading(
        "From scale 0.3 to scale 3, whole processes",
        "Workload",
        "Before",
        "After",
        "Time grew",
        "Rows grew",
        "Facts grew",
    )
    for small, large in zip(written(folder, 0.3), written(folder, 3.0), strict=True):
        (before, few), (after, many) = (min(ours(each) for _ in range(repeats)) for each in (small, large))
        facts = [sum(len(rows) for _, rows in peers.read_facts(each)) for each in (small, large)]
        ratios = (after / before, size_of(many) / size_of(few), facts[1] / facts[0])
        row(f"`{small.name}`", before, after, *(f"{ratio:.1f}x" for ratio in ratios))


SECTIONS = {section.__name__: section for section in (souffle, others, shuffles, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the workloads and Soufflé's binaries here"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for section in arguments.sections or SECTIONS:
            SECTIONS[section](arguments.keep or Path(scratch), arguments.repeats)
