"""Very large inputs and runaway rules, each as a whole process with its peak memory.

    python -m benchmarks.scale MODELS [SECTION ...]

MODELS is a folder with mixtral_8x7b_2x8.hlo, from XLA's benchmarks.
"""

import argparse
import re
import tempfile
from pathlib import Path

from benchmarks.harness import HLOLOGIC, heading, process, row

CHECK = [*HLOLOGIC, "check", "--no-cache", "--stage", "scheduled"]
COLUMNS = ("Work", "Time", "Peak memory", "Outcome")


def repeated(text, copies):
    """One module with this many renamed copies of every computation, and an entry that calls each old entry."""
    body = text[text.index("\n") :]
    signature = re.search(r"^ENTRY %(\S+) \((.*)\) -> (.*) \{$", body, re.MULTILINE)
    entry = body[signature.start() :]
    shapes = {int(n): shape for shape, n in re.findall(r" = (\S+) parameter\((\d+)\)", entry)}
    arguments = ", ".join(f"p{n}" for n in sorted(shapes))
    parts, calls = ["HloModule repeated"], []
    for copy in range(copies):
        renamed = re.sub(r"%([\w.-]+)", rf"%\1.c{copy}", body.replace("ENTRY ", ""))
        parts.append(
            re.sub(
                r"channel_id=(\d+)", lambda n, copy=copy: f"channel_id={int(n[1]) + copy * 10**6}", renamed
            )
        )
        calls.append(f"  r{copy} = {signature[3]} call({arguments}), to_apply=%{signature[1]}.c{copy}")
    parameters = [f"  p{n} = {shapes[n]} parameter({n})" for n in sorted(shapes)]
    return "\n".join([*parts, "ENTRY main {", *parameters, *calls, "}\n"])


def chain(length):
    steps = (f"  %n{n} = f32[8]{{0}} negate(%n{n - 1})" for n in range(1, length))
    return "\n".join(["HloModule chain", "ENTRY %main {", "  %n0 = f32[8]{0} parameter(0)", *steps, "}\n"])


def nested_calls(depth):
    parts = ["HloModule nested", "c0 {\n  p = s32[] parameter(0)\n  ROOT r = s32[] negate(p)\n}"]
    for n in range(1, depth + 1):
        mark = "ENTRY " * (n == depth)
        parts.append(
            f"{mark}c{n} {{\n  p = s32[] parameter(0)\n  ROOT r = s32[] call(p), to_apply=c{n - 1}\n}}"
        )
    return "\n".join(parts) + "\n"


def report(work, command, codes=(0, 1)):
    finished = process(command, codes)
    lines = finished.output.strip().splitlines() or [""]
    outcome = re.sub(r"^.*?:\d+: ", "", lines[0]) if finished.code == 2 else lines[-1]
    row(work, finished.seconds, f"{finished.megabytes:,.0f} MB", outcome[:90])
    return finished


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def large(mixtral, folder):
    heading("Large modules", *COLUMNS)
    tenfold = saved(folder, "tenfold.hlo", repeated(mixtral.read_text(), 10))
    for name, command, goal in [
        ("`check`", CHECK, []),
        ("Count `reachable`", [*HLOLOGIC, "query", "--no-cache", "--count"], ["reachable(a, b)"]),
    ]:
        one = report(f"{name}, Mixtral", [*command, mixtral, *goal])
        ten = report(f"{name}, ten times its size", [*command, tenfold, *goal])
        row("Growth", f"{ten.seconds / one.seconds:.1f}x", f"{ten.megabytes / one.megabytes:.1f}x", "")


def deep(mixtral, folder):
    heading("Deep modules", *COLUMNS)
    query = [*HLOLOGIC, "query", "--no-cache", "--count"]
    long = saved(folder, "chain.hlo", chain(500_000))
    report("`check`, a chain of 500,000", [*CHECK, long])
    for goal in ('reachable("n10", b)', 'concurrent("n10", b)'):
        report(f"`{goal}` on it", [*query, long, goal])
    nested = saved(folder, "nested.hlo", nested_calls(2000))
    report("`check`, 2,000 nested calls", [*CHECK, nested])
    report("`executions(i, n)` on it", [*query, nested, "executions(i, n)"])


def runaways(mixtral, folder):
    heading("Runaway rules, with the default limits", *COLUMNS)
    for step in ("x + 1", "x * x"):
        program = saved(
            folder, "runaway.dl", f".decl n(x: number)\nn(2).\nn({step}) :- n(x).\n.printsize n\n"
        )
        report(f"`n({step}) :- n(x).`", [*HLOLOGIC, "run", program], codes=[2])
    for names in ("ab", "abc"):
        head = f"product({', '.join(names)})"
        declaration = f".decl product({', '.join(f'{name}: Instruction' for name in names)})"
        rules = saved(
            folder, "product.dl", f"{declaration}\n{head} :- {', '.join(f'opcode({n}, _)' for n in names)}.\n"
        )
        command = [
            *HLOLOGIC,
            "query",
            "--no-cache",
            "--count",
            "--format",
            "json",
            "--rules",
            rules,
            mixtral,
            head,
        ]
        finished = process(command, codes=[2])
        outcome = re.search(r"the rule for [^\"]*", finished.output)[0]
        row(
            f"A cross product of {len(names)} on Mixtral",
            finished.seconds,
            f"{finished.megabytes:,.0f} MB",
            outcome[:90],
        )


SECTIONS = {section.__name__: section for section in (large, deep, runaways)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", type=Path)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for section in arguments.sections or SECTIONS:
            SECTIONS[section](arguments.models / "mixtral_8x7b_2x8.hlo", Path(scratch))
