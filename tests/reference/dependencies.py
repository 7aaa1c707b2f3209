"""Imperative twins of reachability, dominators and dependence across computations.

Instructions are the reader's numbers within one module. A set of them is a bit row counted from the start of its
computation, since real models have hundreds of millions of pairs.
"""

from collections import defaultdict


def predecessors(module, i):
    return (*module.operands[i], *module.control.get(i, ()))


def members(bits, start):
    return [start + n for n in range(bits.bit_length()) if bits >> n & 1]


def ancestors(module, edges_into=predecessors):
    """For each instruction, the bit row of those that reach it."""
    rows = []
    for computation in module.computations:
        for i in range(computation.start, computation.stop):
            bits = 1 << (i - computation.start)
            for p in edges_into(module, i):
                bits |= rows[p]
            rows.append(bits)
    return rows


def pairs(module, rows):
    return {
        (a, b) for c in module.computations for b in range(c.start, c.stop) for a in members(rows[b], c.start)
    }


def reachable(module):
    return pairs(module, ancestors(module))


def executes_before(module):
    return {(a, b) for a, b in reachable(module) if a != b}


def connected(module):
    return {pair for a, b in reachable(module) for pair in ((a, b), (b, a))}


def concurrent(module):
    spans = [range(c.start, c.stop) for c in module.computations]
    return {(a, b) for span in spans for a in span for b in span} - connected(module)


def _dominator_tree(order, edges_into):
    """Each node's parent, by lowest common ancestors. None is the root, above all the nodes without edges."""
    parent, depth = {}, {None: 0}
    for node in order:
        common, *others = edges_into(node) or [None]
        for other in others:
            while common != other:
                if depth[common] < depth[other]:
                    common, other = other, common
                common = parent[common]
        parent[node], depth[node] = common, depth[common] + 1
    return {(above, node) for node, above in parent.items() if above is not None}


def immediate_dominator(module):
    return _dominator_tree(range(len(module.names)), lambda i: predecessors(module, i))


def immediate_post_dominator(module):
    roots = {computation.root for computation in module.computations}
    successors = defaultdict(list)
    for i in range(len(module.names)):
        for p in predecessors(module, i):
            if p not in roots:
                successors[p].append(i)
    return _dominator_tree(reversed(range(len(module.names))), successors.get)


def _chains(module, tree):
    parent = {node: above for above, node in tree}
    rows = set()
    for i in range(len(module.names)):
        above = i
        while above is not None:
            rows.add((above, i))
            above = parent.get(above)
    return rows


def dominates(module):
    return _chains(module, immediate_dominator(module))


def post_dominates(module):
    return _chains(module, immediate_post_dominator(module))


def parameters(module, c):
    span = range(module.computations[c].start, module.computations[c].stop)
    return sorted(
        (i for i in span if module.opcodes[i] == "parameter"), key=lambda i: int(module.literals[i])
    )


def branch_number(call):
    return 1 if call.role == "false_computation" else call.position


def _edges_into_callee(module, i, call):
    opcode, operands, inner = module.opcodes[i], module.operands[i], parameters(module, call.callee)
    if opcode == "while":
        body = next(module.computations[c.callee] for c in module.calls[i] if c.role == "body")
        return [(operands[0], inner[0]), (body.root, inner[0])]
    if opcode == "conditional":
        return [(operands[1 + branch_number(call)], inner[0])]
    if opcode.removesuffix("-start") in ("call", "fusion", "async"):
        return list(zip(operands, inner, strict=False))
    return [(o, p) for o in operands for p in inner]


def _search(starts, *edge_maps):
    seen, pending = set(starts), list(starts)
    while pending:
        node = pending.pop()
        for edges in edge_maps:
            pending += edges[node] - seen
            seen |= edges[node]
    return seen


def depends_on(module):
    """A search from each instruction, first outwards and then inwards."""
    along, outwards, inwards = defaultdict(set), defaultdict(set), defaultdict(set)
    for i in range(len(module.names)):
        for p in predecessors(module, i):
            along[p].add(i)
        for call in module.calls.get(i, ()):
            outwards[module.computations[call.callee].root].add(i)
            for source, parameter in _edges_into_callee(module, i, call):
                inwards[source].add(parameter)
    return {
        (b, a)
        for a in range(len(module.names))
        for b in _search(_search([a], along, outwards), along, inwards)
    }
