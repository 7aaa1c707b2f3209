"""The imperative twins as a user would hand them to the kit, each with a fault that can be switched on."""

from itertools import product

import hlologic
from hlologic.hlo import read_modules
from tests.reference import dependencies, groups, layouts
from tests.reference.counted_loops import Loop, count_by_bisection


def reachable(text, fault=None):
    (module,) = read_modules(text)
    if fault == "control edges ignored":
        module = module._replace(control={})
    rows = [(module.names[a], module.names[b]) for a, b in dependencies.reachable(module)]
    return [(b, a) for a, b in rows] if fault == "reachability reversed" else rows


def layout_violation(text, fault=None):
    (module,) = read_modules(text)
    for i, result in enumerate(module.shapes):
        for k, o in enumerate(module.operands[i]):
            operand = module.shapes[o]
            if module.opcodes[i] not in layouts.KEEPING or not (result.is_array and operand.is_array):
                continue
            if len(result.dimensions) != len(operand.dimensions) and fault != "rank guard dropped":
                continue
            if result.layout.order != operand.layout.order:
                yield module.names[i], k, module.names[o]


def _constant(instruction):
    return int(instruction.text.partition("constant(")[2].partition(")")[0])


def _counted_loop(loop):
    """The counter of a loop as the strategies write it, or else None."""
    callees = {callee.name: callee for callee in loop.callees}
    condition, body = (callees[loop.attributes[role]] for role in ("condition", "body"))
    (initial,) = loop.operands

    def element(value, k):
        return value.operands[k] if value.opcode == "tuple" else None

    def read(value):
        is_read = value.opcode == "get-tuple-element" and value.operands[0].opcode == "parameter"
        return int(value.attributes["index"]) if is_read else None

    if (condition.root.opcode, initial.opcode, body.root.opcode) != ("compare", "tuple", "tuple"):
        return None
    direction = condition.root.attributes["direction"]
    mirrored = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE"}.get(direction, direction)
    left, right = condition.root.operands
    for index, bound, holds in ((left, right, direction), (right, left, mirrored)):
        k, carried = read(index), read(bound)
        if carried is not None and read(element(body.root, carried)) == carried:
            bound = element(initial, carried)
        if k is None or (update := element(body.root, k)).opcode not in ("add", "subtract"):
            continue
        start, (counter, step) = element(initial, k), update.operands
        if read(counter) == k and {start.opcode, bound.opcode, step.opcode} == {"constant"}:
            increment = _constant(step) * (1 if update.opcode == "add" else -1)
            return Loop(start.shape.element_type, _constant(start), holds, _constant(bound), increment)
    return None


def _count(loop, fault):
    """None for a loop that never ends."""
    if loop.direction == "LE" and fault == "<= taken for <":
        loop = loop._replace(direction="LT")
    count = count_by_bisection(loop)
    distance = abs(loop.bound - loop.start) + (loop.direction in ("LE", "GE"))
    is_by_formula = count and loop.direction not in ("EQ", "NE") and count == -(-distance // abs(loop.step))
    return distance // abs(loop.step) if is_by_formula and fault == "floor for ceiling" else count


def trip_count(text, fault=None):
    computations = hlologic.loads(text).modules[0].computations
    loops = {i: _counted_loop(i) for c in computations for i in c.instructions if i.opcode == "while"}
    if None in loops.values():
        return None
    return [(w, n) for w, loop in loops.items() if (n := _count(loop, fault)) is not None]


def companion(*texts, fault=None):
    modules = [module for text in texts for module in read_modules(text)]
    if fault == "companion sets not merged":
        sets = _unmerged_sets(groups.Group(modules))
    else:
        sets = groups.companion_sets(modules)
    names = [[modules[m].names[i] for m, i in members] for members in sets]
    return [pair for members in names for pair in product(members, repeat=2)]


def _unmerged_sets(group):
    """A set for each pair of peers, and for the owners of each set, left apart where they overlap."""
    sets, pending = set(), list(group.peers())
    while pending:
        holders = [place for place in pending.pop() if group.owners_of(place)]
        owners = frozenset().union(*map(group.owners_of, holders))
        if len(holders) > 1 and len(owners) > 1 and owners not in sets:
            sets.add(owners)
            pending.append(owners)
    return sets


FAULTS = {
    "control edges ignored": reachable,
    "reachability reversed": reachable,
    "rank guard dropped": layout_violation,
    "<= taken for <": trip_count,
    "floor for ceiling": trip_count,
    "companion sets not merged": companion,
}
