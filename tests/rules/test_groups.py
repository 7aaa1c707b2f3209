import re

import pytest
from hypothesis import given

import hlologic
from benchmarks.generated_channels import generate
from hlologic.hlo import read_modules
from hlologic.testing.strategies import groups
from tests.reference import groups as twins
from tests.rules.comparing import FIXTURES, assert_markers_hold, load_fixture, named

CHANNEL_CHECKS = [
    f"channel-{name}"
    for name in [
        *("missing", "repeated", "id-shared", "shape-mismatch"),
        *("device-mismatch", "same-device", "misplaced", "nest-mismatch"),
    ]
]
GROUP_CHECKS = [*CHANNEL_CHECKS, "companion-same-device"]


def sets_of(db):
    return sorted(sorted(member.name for member in members) for members in db.companion_sets())


def members_of(name):
    return (FIXTURES / f"{name}.hlo").read_text().split("// -----")


@pytest.mark.parametrize(
    ("fixture", "sets"),
    [
        ("clean", [["while.1", "while.2"]]),
        ("nested", [["inner.1", "inner.2"], ["outer.1", "outer.2"]]),
        ("merged", [["while.1", "while.2", "while.3", "while.4"]]),
    ],
)
def test_sound_groups(fixture, sets):
    db = load_fixture(f"groups/{fixture}")
    assert sets_of(db) == sets
    assert not db["duplicate_device"]
    assert not db.check(select=GROUP_CHECKS)


@pytest.mark.parametrize(("fixture", "shared", "other"), [("duplicated", 0, 1), ("sharded", 3, 5)])
def test_two_companions_on_one_device(fixture, shared, other):
    db = load_fixture(f"groups/{fixture}")
    assert named(db["duplicate_device"]) == {("while.1", "while.2", shared), ("while.2", "while.1", shared)}
    (finding,) = db.check(select=GROUP_CHECKS)
    assert finding.message == (
        f"Companion set:\n  while.1 ({shared})\n  while.2 ({shared})\n  while.3 ({other})\n"
        "has multiple instructions on the same device"
    )


def test_an_outer_companion_has_the_devices_of_its_inner_ones():
    rows = named(load_fixture("groups/nested")["companion_device"])
    assert rows == {("inner.1", 0), ("outer.1", 0), ("inner.2", 1), ("outer.2", 1)}


def test_owners_are_joined_across_a_companion_that_has_none():
    # inner.1 and inner.2 are companions only through the loop of the hub, which is in an entry.
    producer = members_of("groups/nested")[0]
    second = producer.replace(".1", ".2").replace("channel_id=1", "channel_id=2")
    hub = members_of("groups/duplicated")[1]
    assert sets_of(hlologic.loads(producer, second, hub)) == [
        ["inner.1", "inner.2", "while.3"],
        ["outer.1", "outer.2"],
    ]


@pytest.mark.parametrize("check", GROUP_CHECKS)
def test_fixture(check):
    assert_markers_hold(check)


@pytest.mark.parametrize("check", sorted(set(GROUP_CHECKS) - {"channel-device-mismatch"}))
def test_a_lone_member_is_not_judged(check):
    for text in members_of(f"checks/{check}"):
        assert not hlologic.loads(text).check(select=GROUP_CHECKS)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("producer\n", "producer, num_partitions=2\n"),
        (", channel_id", ", frontend_attributes={_xla_send_recv_source_target_pairs={{0,1}}}, channel_id"),
        (", channel_id", ", is_host_transfer=true, channel_id"),
    ],
)
def test_spmd_programs_and_host_transfers_are_not_judged(old, new):
    text = members_of("checks/channel-same-device")[0]
    assert hlologic.loads(text, text).check(select=GROUP_CHECKS)
    assert not hlologic.loads(*[text.replace(old, new)] * 2).check(select=GROUP_CHECKS)


@pytest.mark.parametrize("check", ["channel-repeated", "channel-nest-mismatch"])
def test_a_message_places_the_other_end(check):
    findings = hlologic.load(FIXTURES / "checks" / f"{check}.hlo", group=True).check(select=[check])
    assert findings
    assert all(re.search(rf" at \S+{check}\.hlo:\d+", finding.message) for finding in findings)


def test_a_lone_member_may_use_several_devices_of_its_own():
    db = hlologic.loads("""ENTRY main {
      order = token[] after-all()
      recv = (f32[], u32[], token[]) recv(order), channel_id=1, sharding={maximal device=1}
      done = (f32[], token[]) recv-done(recv), channel_id=1, sharding={maximal device=1}
      ROOT data = f32[] get-tuple-element(done), index=0, sharding={maximal device=0}
    }""")
    assert not db.check(select=GROUP_CHECKS)


def reducing_member(name, groups):
    return f"""HloModule {name}
    sum {{
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      ROOT total = f32[] add(a, b)
    }}
    exchange {{
      x = f32[] parameter(0)
      ROOT y = f32[] all-reduce(x), channel_id=1, replica_groups={groups}, use_global_device_ids=true, to_apply=sum
    }}
    ENTRY main {{
      x = f32[] parameter(0)
      ROOT {name} = f32[] call(x), to_apply=exchange
    }}"""


@pytest.mark.parametrize(("groups", "sets"), [("{{0,1}}", [["left", "right"]]), ("{{0}}", [])])
def test_all_reduces_with_global_device_ids_are_peers_in_a_group(groups, sets):
    texts = [reducing_member(name, groups) for name in ("left", "right")]
    assert sets_of(hlologic.loads(*texts)) == sets
    compare(texts)


@pytest.mark.jax
def test_the_collectives_of_a_lowered_shard_map_are_not_peers():
    import jax

    def twice(x):
        x = jax.lax.fori_loop(0, 3, lambda _, y: y + jax.lax.psum(y, "d"), x)
        return jax.lax.fori_loop(0, 4, lambda _, y: y * jax.lax.psum(y, "d"), x)

    mesh, spec = jax.sharding.AbstractMesh((2,), ("d",)), jax.sharding.PartitionSpec("d")
    argument = jax.ShapeDtypeStruct((4,), "float32", sharding=jax.sharding.NamedSharding(mesh, spec))
    traced = jax.jit(jax.shard_map(twice, mesh=mesh, in_specs=spec, out_specs=spec)).trace(argument)
    text = traced.lower(lowering_platforms=("cpu",)).as_text("hlo")
    assert not hlologic.loads(text, text).check(select=GROUP_CHECKS)
    db = hlologic.loads(text)
    assert len(db.query('opcode(i, "all-reduce"), channel(i, _)')) == 2
    assert not db.check(select=GROUP_CHECKS)


@pytest.mark.parametrize(
    ("sets", "sizes", "findings"), [("many", [2] * 30, 0), ("one", [31], 0), ("crowded", [31], 1)]
)
def test_the_benchmark_groups(sets, sizes, findings):
    db = hlologic.loads(*generate(30, sets))
    assert [len(members) for members in db.companion_sets()] == sizes
    assert len(db.check(select=GROUP_CHECKS).findings) == findings


@given(groups())
def test_rules_agree_with_the_twins_on_sound_channels(texts):
    assert not compare(texts)


@given(groups(faults=True))
def test_rules_agree_with_the_twins_on_broken_channels(texts):
    compare(texts)


def compare(texts):
    db = hlologic.loads(*texts)
    modules = [module for text in texts for module in read_modules(text)]

    def name(place):
        return modules[place.module].names[place.instruction]

    assert named(db["companion"]) == {(name(a), name(b)) for a, b in twins.companion(modules)}
    duplicates = twins.duplicate_device(modules)
    assert named(db["duplicate_device"]) == {(name(a), name(b), d) for a, b, d in duplicates}
    crowded = [
        members for members in twins.companion_sets(modules) if members & {a for a, _, _ in duplicates}
    ]
    assert len(db.check(select=["companion-same-device"]).findings) == len(crowded)
    faults = {(finding.check, finding.rows[0].id) for finding in db.check(select=CHANNEL_CHECKS)}
    assert faults == twins.channel_faults(modules)
    return faults
