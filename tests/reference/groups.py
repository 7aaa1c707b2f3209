"""Imperative twins of companions and of the channel checks. They take a list of modules."""

import re
from collections import defaultdict
from functools import cache
from itertools import combinations, permutations, product
from typing import NamedTuple

from tests.reference.dependencies import branch_number
from tests.reference.opcodes import TRANSFERS

SHARD_MAP_EDGES = (
    "xla.sdy.GlobalToLocalShape",
    "xla.sdy.LocalToGlobalShape",
    "SPMDFullToShardShape",
    "SPMDShardToFullShape",
)


class Place(NamedTuple):
    module: int
    instruction: int


def _sharded_device(attributes):
    leaves = re.findall(r"\{([^{}]*)\}", attributes.get("sharding", ""))
    found = {match and int(match[1]) for match in (re.fullmatch(r"maximal device=(\d+)", x) for x in leaves)}
    return found.pop() if len(found) == 1 else None


def _is_spmd(module):
    return int(module.attributes.get("num_partitions", 1)) > 1 or any(
        "_xla_send_recv_source_target_pairs" in attributes.get("frontend_attributes", "")
        for opcode, attributes in zip(module.opcodes, module.instruction_attributes, strict=True)
        if opcode in TRANSFERS
    )


class Group:
    def __init__(self, modules):
        self.modules = modules
        self.holder = {}  # place -> its (module, computation)
        self.owners = defaultdict(set)  # (module, computation) -> {(owner, kind)}
        self.transfers = defaultdict(lambda: {opcode: [] for opcode in TRANSFERS})
        self.all_reduces = defaultdict(list)
        for m, module in enumerate(modules):
            spmd = _is_spmd(module)
            for c, computation in enumerate(module.computations):
                for i in range(computation.start, computation.stop):
                    if i in module.calls:
                        self._record_owner(Place(m, i), c)
                    if not spmd and "channel_id" in module.instruction_attributes[i]:
                        self._record_channel(Place(m, i), c)

    def _record_owner(self, place, c):
        module = self.modules[place.module]
        opcode = module.opcodes[place.instruction]
        if opcode in ("while", "conditional", "call"):
            self.holder[place] = place.module, c
            for call in module.calls[place.instruction]:
                kind = branch_number(call) if opcode == "conditional" else call.role
                self.owners[place.module, call.callee].add((place, kind))

    def _record_channel(self, place, c):
        instruction = self.instruction(place)
        attributes, channel = instruction.attributes, int(instruction.attributes["channel_id"])
        self.holder[place] = place.module, c
        if instruction.opcode in TRANSFERS and attributes.get("is_host_transfer") != "true":
            self.transfers[channel][instruction.opcode].append(place)
        elif instruction.opcode == "all-reduce" and not self._in_shard_map(place):
            self.all_reduces[channel].append(place)

    def _in_shard_map(self, place):
        attributes = self.instruction(place).attributes
        if attributes.get("use_global_device_ids") != "true" or self.sharded_device(place) is not None:
            return False
        everything = self.modules[place.module].instruction_attributes
        return (
            len(self.modules) == 1
            or attributes.get("replica_groups") == "{{0}}"
            or any(other.get("custom_call_target", "").strip('"') in SHARD_MAP_EDGES for other in everything)
        )

    def instruction(self, place):
        return self.modules[place.module].instruction(place.instruction)

    def sharded_device(self, place):
        return _sharded_device(self.instruction(place).attributes)

    def device(self, place):
        device = self.sharded_device(place)
        return place.module if device is None else device

    def owners_of(self, place):
        return {owner for owner, _ in self.owners[self.holder[place]]}

    def peers(self):
        for parts in self.transfers.values():
            yield from product(parts["send"] + parts["send-done"], parts["recv"] + parts["recv-done"])
        for places in self.all_reduces.values():
            yield from combinations(places, 2)


def _companion_sets(group):
    set_of = {}

    def unite_owners(holders):
        """The holders, if two or more, must all run in step."""
        holders = [place for place in holders if group.owners_of(place)]
        owners = set().union(*map(group.owners_of, holders))
        if len(holders) < 2 or len(owners) < 2:
            return False
        sets = {id(s): s for s in (set_of.setdefault(owner, {owner}) for owner in owners)}
        largest, *others = sorted(sets.values(), key=len, reverse=True)
        for other in others:
            largest |= other
            set_of.update(dict.fromkeys(other, largest))
        return bool(others)

    def distinct_sets():
        return [frozenset(s) for s in {id(s): s for s in set_of.values()}.values()]

    for pair in group.peers():
        unite_owners(pair)
    while any([unite_owners(members) for members in distinct_sets()]):  # noqa: C419 (visit every set)
        pass
    return set(distinct_sets())


def companion_sets(modules):
    return _companion_sets(Group(modules))


def companion(modules):
    return {pair for members in companion_sets(modules) for pair in product(members, repeat=2)}


def duplicate_device(modules):
    group = Group(modules)
    sets = _companion_sets(group)
    companions = set().union(*sets)
    devices = defaultdict(set)
    for peer in {place for pair in group.peers() for place in pair}:
        enclosing = group.owners_of(peer) & companions
        while enclosing:
            owner = enclosing.pop()
            devices[owner].add(group.device(peer))
            enclosing |= group.owners_of(owner) & companions
    rows = set()
    for members in sets:
        on_device = defaultdict(list)
        for member in members:
            for device in devices[member]:
                on_device[device].append(member)
        rows.update((a, b, d) for d, sharing in on_device.items() for a, b in permutations(sharing, 2))
    return rows


def channel_faults(modules):
    """The id of each channel check that fires, with the channel."""
    group = Group(modules)
    ends = [place for parts in group.transfers.values() for places in parts.values() for place in places]
    named = set(map(group.sharded_device, ends)) - {None}

    @cache
    def nests(computation):
        owners = group.owners[computation]
        return {(*outer, kind) for owner, kind in owners for outer in nests(group.holder[owner])} or {()}

    faults = set()
    for channel, parts in group.transfers.items():
        placed = all(any(group.sharded_device(p) is not None for p in parts[op]) for op in ("send", "recv"))
        if len(modules) == 1 and len(named) < 2 and not placed:
            continue
        holders = [group.holder[place] for places in parts.values() for place in places]
        broken = {
            "missing": not all(parts.values()),
            "repeated": any(len(places) > 1 for places in parts.values()),
            "id-shared": channel in group.all_reduces,
            "misplaced": any(not group.owners[m, c] and c != modules[m].entry for m, c in holders),
            "nest-mismatch": any(nests(holder) != nests(holders[0]) for holder in holders),
            **_faults_between_ends(
                group, {op: places[0] for op, places in parts.items() if len(places) == 1}
            ),
        }
        faults.update((f"channel-{name}", channel) for name, holds in broken.items() if holds)
    return faults


def _faults_between_ends(group, ends):
    device = {opcode: group.device(place) for opcode, place in ends.items()}
    halves = [{device[op] for op in (start, f"{start}-done") if op in device} for start in ("send", "recv")]
    broken = {"device-mismatch": any(len(devices) > 1 for devices in halves)}
    if "send" in ends and "recv" in ends:
        sent = group.modules[ends["send"].module].shapes[group.instruction(ends["send"]).operands[0]]
        received = group.instruction(ends["recv"]).shape.elements[0]
        broken["shape-mismatch"] = sent.plain_text != received.plain_text
        broken["same-device"] = device["send"] == device["recv"]
    return broken
