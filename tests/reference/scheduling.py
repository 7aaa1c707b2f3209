"""Imperative twins of streams and fusion, under the default policies."""

from collections import defaultdict
from itertools import count

from tests.reference.dependencies import ancestors, pairs, predecessors
from tests.reference.opcodes import COLLECTIVES, PRODUCTS, TRANSCENDENTAL, async_phase, words

NEVER_FUSED = COLLECTIVES | words("parameter while conditional call domain custom-call")
SIDE_EFFECTS = words("send send-done recv recv-done infeed outfeed rng rng-get-and-update-state")
EXPENSIVE = words("""
    convolution fft cholesky triangular-solve reduce reduce-window select-and-scatter sort topk gather scatter
    fusion map divide remainder power cbrt erf atan2
""").union(PRODUCTS, TRANSCENDENTAL)


def _inside(module, i):
    for call in module.calls.get(i, ()):
        callee = module.computations[call.callee]
        yield from range(callee.start, callee.stop)


def _is_product(module, i):
    if module.opcodes[i] == "fusion":
        return any(_is_product(module, inner) for inner in _inside(module, i))
    target = module.instruction_attributes[i].get("custom_call_target", "")
    return module.opcodes[i] in PRODUCTS or target.startswith(('"__cublas$gemm', '"__cublas$lt$matmul'))


def stream(module):
    entry, reaching = module.computations[module.entry], ancestors(module)
    streams = {}
    products = []  # For each stream, the bit row of the products on it.
    for i in range(entry.start, entry.stop):
        if module.opcodes[i] in ("parameter", "constant"):
            continue
        if _is_product(module, i):
            n = next(n for n in count() if n == len(products) or products[n] & reaching[i] == products[n])
            if n == len(products):
                products.append(0)
            products[n] |= 1 << (i - entry.start)
            streams[i] = n
        else:
            streams[i] = max((streams.get(o, 0) for o in module.operands[i]), default=0)
    return set(streams.items())


def launched_before(module):
    """For each instruction, the bit row of itself and those that its stream or its inputs make it wait for."""
    last, previous = {}, {}
    for i, n in sorted(stream(module)):
        previous[i] = last.get(n, ())
        last[n] = (i,)
    return ancestors(module, lambda _, i: predecessors(module, i) + previous.get(i, ()))


def stream_before(module):
    return {(a, b) for a, b in pairs(module, launched_before(module)) if a != b}


def _fusable(module):
    effectful, fusable = set(), set()
    for i, opcode in enumerate(module.opcodes):
        declared = module.instruction_attributes[i].get("custom_call_has_side_effect") == "true"
        if opcode in SIDE_EFFECTS or declared or not effectful.isdisjoint(_inside(module, i)):
            effectful.add(i)
        elif opcode not in NEVER_FUSED and async_phase(opcode)[1] is None:
            fusable.add(i)
    return fusable


def can_fuse_on_all_paths(module):
    fusable, users = _fusable(module), defaultdict(set)
    for c, operands in enumerate(module.operands):
        for p in operands:
            users[p].add(c)
    feeding = ancestors(module, lambda _, i: module.operands[i])
    rows = set()
    blocked = []  # For each instruction, the bit row of those with a bad path to it.
    for computation in module.computations:
        for c in range(computation.start, computation.stop):
            bits = 0
            for p in module.operands[c]:
                repeated = module.opcodes[p] in EXPENSIVE and len(users[p]) > 1
                bits |= blocked[p] if p in fusable and c in fusable and not repeated else feeding[p]
            blocked.append(bits)
            rows.update((p, c) for p in module.operands[c] if not bits >> (p - computation.start) & 1)
    return rows
