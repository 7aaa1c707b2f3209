"""Fuzz the HLO reader with atheris: `python benchmarks/fuzz_hlo.py -max_total_time=600 [FOLDER...]`.

Any input may be refused with one of our own errors. A finding is any other exception, a hang, or a text that
the regular expressions and the grammar read differently. Arguments go to libFuzzer; the modules in
`fixtures/` and `tests/hlo/` are the seeds, and findings are saved in a temporary folder.
"""

import random
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

with atheris.instrument_imports(include=["hlologic"]):
    from hlologic import hlo
    from hlologic.errors import HloError, LimitError
    from hlologic.facts import Facts
    from hlologic.hlo import grammar, inference  # noqa: F401 (loaded on demand, which is too late to instrument)
    from tests.hlo.paths import contents, grammar_only

LONGEST_INPUT = 3000
TOKEN = re.compile(rb"[\w.\-]+|\s+|.", re.DOTALL)
ODD_TOKENS = [
    b"-1",
    b"0",
    b"?",
    b"<=",
    b"/*",
    b"*/",
    b"//",
    b"...",
    b"\n// -----\n",
    b"```\n",
    b"9" * 19,
    b"%",
]
SEEDS = [
    part
    for folder in ("fixtures", "tests/hlo")
    for path in sorted((ROOT / folder).rglob("*.hlo"))
    for part in path.read_bytes().split(b"// -----\n")
    if len(part) <= LONGEST_INPUT
]
VOCABULARY = sorted({token for seed in SEEDS for token in TOKEN.findall(seed)})


def read_everything(data: bytes) -> None:
    results = list(hlo.read_each(data, "fuzz.hlo"))
    modules = [result for result in results if isinstance(result, hlo.Module)]
    for result in results:
        str(result)
    if len(modules) == len(results):
        with grammar_only():
            again = [result for result in hlo.read_each(data, "fuzz.hlo") if isinstance(result, hlo.Module)]
        if len(again) == len(modules):
            assert list(map(contents, again)) == list(map(contents, modules))
    for module in modules:
        hlo.validate(module)
    facts = Facts(modules)
    for name in facts:
        with suppress(HloError, LimitError):
            rows = facts[name].rows()
            assert len(set(rows)) == len(rows), name
    for i in range(facts.instruction_count):
        facts.span(i)


def mutate(data: bytes, most: int, seed: int) -> bytes:
    """Mostly change whole tokens, since coverage says nothing of what a regular expression wants."""
    chance = random.Random(seed)
    tokens = TOKEN.findall(data)
    if not tokens or chance.random() < 0.2:
        return atheris.Mutate(data, most)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(tokens) + 1)
        new = chance.choice(chance.choice([VOCABULARY, ODD_TOKENS, tokens or ODD_TOKENS]))
        tokens[at : at + chance.choice([0, 1, 1, 1, 2, 5])] = chance.choice([[], [new], [new]])
    return b"".join(tokens)[:most]


if __name__ == "__main__":
    work = Path(tempfile.mkdtemp(prefix="fuzz-hlo-"))
    (work / "corpus").mkdir()
    for number, seed in enumerate(SEEDS):
        (work / "corpus" / str(number)).write_bytes(seed)
    defaults = [f"-max_len={LONGEST_INPUT}", "-timeout=20", f"-artifact_prefix={work}/", str(work / "corpus")]
    atheris.Setup([sys.argv[0], *defaults, *sys.argv[1:]], read_everything, custom_mutator=mutate)
    atheris.Fuzz()
