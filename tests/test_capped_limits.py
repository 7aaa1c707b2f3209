"""Each stated limit at its real value, in a process whose memory and processor time are capped."""

import gzip
import sys
from pathlib import Path

import pytest

from hlologic.datalog import limits as rule_limits
from hlologic.hlo import limits
from tests.cli.running import spawn
from tests.hlo.test_limits import DEEP, entry

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"),
    pytest.mark.usefixtures("project"),
]
MEMORY, SECONDS = 1 << 30, 30
DECLARED = ".decl r(n: number)\n.output r\n"


def refusal(*arguments):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    result = spawn(*arguments, preexec_fn=cap)
    assert result.code == 2
    assert result.err.startswith("error: input") and len(result.err) < 1000
    return result.err


def sparse(name, size):
    with open(name, "wb") as stream:
        stream.truncate(size)


def bomb(name, size):
    Path(name).write_bytes(gzip.compress(b" " * (1 << 20)) * (size >> 20) + gzip.compress(b" "))


def groups(count, size):
    return entry(
        *(f"y{k} = f32[] all-reduce(x0), replica_groups=[1,{size(k)}]<=[{size(k)}]" for k in range(count))
    )


MODULES = {
    **{kind: (lambda kind=kind: DEEP[kind](3000), limits.NESTING) for kind in DEEP},
    "line": (lambda: entry("x" * limits.LINE_CHARACTERS), limits.LINE_CHARACTERS),
    "tuple": (lambda: entry(*(f"x{k + 1} = tuple(x{k}, x{k})" for k in range(60))), limits.TUPLE_SHAPES),
    "rank": (lambda: entry(f"y = f32[{'1,' * 100_000}1] parameter(1)"), limits.RANK),
    "one group": (lambda: groups(1, lambda _: 10**12), limits.GROUP_MEMBERS),
    "all groups": (lambda: groups(99, lambda k: 10**6 + k), limits.ALL_GROUP_MEMBERS),
    "group rows": (lambda: groups(99, lambda _: 10**6), limits.GROUP_ROWS),
}


@pytest.mark.parametrize("kind", MODULES)
def test_a_module(kind):
    text, limit = MODULES[kind]
    Path("input").write_text(text())
    relation = "backend_config" if kind == "json" else "replica_group"
    assert f"limit of {limit:,}" in refusal("facts", "input", "--relation", relation, "-D", "facts")


@pytest.mark.parametrize(("write", "limit"), [(sparse, limits.FILE_BYTES), (bomb, limits.DECOMPRESSED_BYTES)])
def test_the_size_of_a_module(write, limit):
    write("input", limit + 1)
    assert f"limit of {limit:,}" in refusal("check", "input")


def doubling(first, step):
    return first + "".join(step.format(k=k, next=k + 1) for k in range(60))


RULES = {
    "nesting": (f"r({'-(' * 9000}1{')' * 9000}).", rule_limits.MAX_DEPTH),
    "size": ("r(x) :- " + "r(x), " * 20_000 + "r(x).", rule_limits.MAX_RULE_NODES),
    "conditions": ("r(x) :- " + "r(x), " * 600 + "r(x).", rule_limits.MAX_CONDITIONS),
    "alternatives": ("r(x) :- " + "(r(x); x = 1), " * 60 + "r(x).", rule_limits.MAX_ALTERNATIVES),
    "expansion": (
        "r(x) :- " + "(r(x); x = 1), " * 12 + "r(x), " * 400 + "r(x).",
        rule_limits.MAX_EXPANDED_NODES,
    ),
    "components": (
        doubling(".comp C0 {}\n", ".comp C{next} {{ .init a = C{k} .init b = C{k} }}\n") + ".init c = C60",
        rule_limits.MAX_INSTANCES,
    ),
    "includes": ('.include "input"', rule_limits.MAX_INSTANCES),
    "macros": (
        doubling("#define M0 1\n", "#define M{next} M{k}+M{k}\n") + "r(M60).",
        rule_limits.MAX_MACRO_TOKENS,
    ),
    "digits": (f"r({'9' * 100_000}).", rule_limits.MAX_DIGITS),
    "power": ("r(9 ^ 999999999).", rule_limits.MAX_POWER_BITS),
    "cat": (
        '.decl s(t: symbol)\ns("a").\ns(cat(t, t)) :- s(t).\nr(strlen(t)) :- s(t).',
        rule_limits.MAX_SYMBOL_LENGTH,
    ),
}


@pytest.mark.parametrize("kind", RULES)
def test_rules(kind):
    text, limit = RULES[kind]
    Path("input").write_text(DECLARED + text)
    assert str(limit) in refusal("run", "input").replace(",", "")


@pytest.mark.parametrize("write", [sparse, bomb])
@pytest.mark.parametrize(
    ("name", "limit"), [("input", rule_limits.MAX_FILE_BYTES), ("input.facts", rule_limits.MAX_FACT_BYTES)]
)
def test_the_size_of_rules_and_facts(write, name, limit):
    Path("input").write_text('.decl e(n: number)\n.input e(filename="input.facts")\n.output e')
    write(name, limit + 1)
    assert f"{limit >> 20:,} MiB" in refusal("run", "input")
