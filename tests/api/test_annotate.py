import subprocess
import sys
from pathlib import Path

import pytest

import hlologic
from tests.cli.running import run
from tests.reference.counted_loops import Loop, limits, module_text

MISCOUNTED = Path(__file__).parents[2] / "fixtures/loops/miscounted.hlo"
TEN = [Loop("s32", 0, "LT", 10)]
COUNT = '"known_trip_count":{"n":"10"}'
QUOTED_COUNT = COUNT.replace('"', '\\"')
CONFIGS = [
    ("{}", f"{{{COUNT}}}"),
    ('{ "a" : [1, {"known_trip_count": 2}] }', f'{{ "a" : [1, {{"known_trip_count": 2}}],{COUNT} }}'),
    ('{"known_trip_count":{"n":"3"},"z":1.50}', f'{{{COUNT},"z":1.50}}'),
    ('{"known_trip_count":{}}', f"{{{COUNT}}}"),
    ('{"knownTripCount": {"n": 3}}', '{"knownTripCount": {"n":"10"}}'),
    ('{"known_trip_count": {"n": 10}}', '{"known_trip_count": {"n": 10}}'),
    (r'"{\"a\":\"caf\303\251\"}"', rf'"{{\"a\":\"caf\303\251\",{QUOTED_COUNT}}}"'),
    ('""', f'"{{{QUOTED_COUNT}}}"'),
]


def configured(config, loops=TEN):
    return module_text(loops, f", backend_config={config}")


@pytest.mark.parametrize(
    ("loop", "count"),
    [
        (Loop("s32", 0, "LT", 10), 10),
        (Loop("s32", 0, "LT", 1_000_000), 1_000_000),
        (Loop("s32", 10, "LT", 1_000_000), 999_990),
        (Loop("s32", 10, "LE", 1_000_000), 999_991),
        (Loop("s32", 5, "LE", 4, 2), 0),
        (Loop("s64", 0, "LT", 2**63 - 1), 2**63 - 1),
    ],
)
def test_a_count_is_added(loop, count):
    result = hlologic.loads(module_text([loop])).annotate()
    assert result.changed
    assert result.text == configured(f'{{"known_trip_count":{{"n":"{count}"}}}}', [loop])


@pytest.mark.parametrize("direction", ["LE", "LT"])
def test_a_loop_that_is_endless_or_too_long_for_an_int64_is_left_alone(direction):
    low, high = limits("s64")
    text = module_text([Loop("s64", low, direction, high)])
    result = hlologic.loads(text).annotate()
    assert (result.text, result.changed, len(result.warnings)) == (text, False, direction == "LT")


@pytest.mark.parametrize(
    ("before", "after"),
    [(f"{{{COUNT}}}", "{}"), (f'{{{COUNT}, "z":1}}', '{"z":1}'), (f'{{"a":1, {COUNT}}}', '{"a":1}')],
)
def test_a_wrong_count_goes_if_the_right_one_does_not_fit(before, after):
    loops = [Loop("u64", 0, "LT", 2**63)]
    assert hlologic.loads(configured(before, loops)).annotate().text == configured(after, loops)


@pytest.mark.parametrize(("before", "after"), CONFIGS)
def test_a_count_is_merged_into_a_config_once(before, after):
    result = hlologic.loads(configured(before)).annotate()
    assert (result.text, result.changed) == (configured(after), before != after)
    assert not hlologic.loads(result.text).annotate().changed


@pytest.mark.parametrize("config", ["{mode = 76 : ui8}", '"opaque"', '"[1]"'])
def test_a_config_that_is_not_json_is_kept_with_a_warning(config):
    result = hlologic.loads(configured(config)).annotate()
    assert result.text == configured(config)
    assert "not a JSON object" in result.warnings[0].message


def test_a_group_is_refused():
    with pytest.raises(hlologic.HlologicError, match="several texts"):
        hlologic.loads(module_text(TEN), module_text(TEN)).annotate()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_keeps_every_other_byte(tmp_path, encoding):
    text = f"// café\n{MISCOUNTED.read_text()}// -----\n{MISCOUNTED.read_text()}".replace("\n", "\r\n")
    path = tmp_path / "two.hlo"
    path.write_bytes(text.encode(encoding))
    for said in ("changed 2 loops\n", "unchanged\n"):
        assert tuple(run("annotate", path, "-o", path)) == (0, "", said)
        assert path.read_bytes() == text.replace('"n":"3"', '"n":"4"').encode(encoding)


def test_the_command_prints_the_module():
    result = run("annotate", "-", stdin=module_text(TEN))
    assert tuple(result) == (0, configured(f"{{{COUNT}}}"), "changed 1 loop\n")


def test_bad_input_leaves_the_output_alone(tmp_path):
    (tmp_path / "out").write_text("kept")
    assert run("annotate", "-", "-o", tmp_path / "out", stdin="HloModule m\nENTRY {").code == 2
    assert (tmp_path / "out").read_text() == "kept"


@pytest.mark.shared
def test_the_miscompile_is_found_and_repaired(shared):
    db = hlologic.load(shared / "cases/trip_count_mismatch.bad.hlo")
    assert [finding.instruction for finding in db.check(select=["trip-count-mismatch"])] == ["while.5"]
    assert not hlologic.loads(db.annotate().text).check(select=["trip-count-mismatch"])


@pytest.mark.jax
def test_jaxlib_reads_what_is_written():
    texts = [module_text(TEN), *(configured(before) for before, _ in CONFIGS)]
    script = (
        "import sys; from jaxlib._hlo import hlo_module_from_text as parse\n"
        "print(sum('10' in parse(text).to_string().split('backend_config')[1] for text in sys.argv[1:]))"
    )
    annotated = [hlologic.loads(text).annotate().text for text in texts]
    done = subprocess.run(
        [sys.executable, "-c", script, *annotated], capture_output=True, text=True, check=True
    )
    assert int(done.stdout) == len(texts)
