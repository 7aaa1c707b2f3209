"""Imperative twins of the value-flow relations, which run the module on sets of labels in place of values."""

from collections import defaultdict
from itertools import count

from tests.reference.interpreter import callees


def filled(shape, leaf, path=()):
    """A value of this shape, with `leaf(path)` for each array."""
    if shape.element_type == "tuple":
        return tuple(filled(e, leaf, (*path, k)) for k, e in enumerate(shape.elements))
    return leaf(path)


def leaves(value):
    return [leaf for part in value for leaf in leaves(part)] if isinstance(value, tuple) else [value]


def merged(merge, *values):
    if isinstance(values[0], tuple):
        return tuple(merged(merge, *parts) for parts in zip(*values, strict=True))
    return merge(*values)


class Flow:
    """Passes labels through tuples, copies and calls. Subclasses say what else does to them."""

    def __init__(self, module):
        self.module = module

    def call(self, c, arguments):
        return self.values(c, arguments)[self.module.computations[c].root]

    def values(self, c, arguments):
        values = {}
        for i in range(self.module.computations[c].start, self.module.computations[c].stop):
            instruction = self.module.instruction(i)
            operands = [values[o] for o in instruction.operands]
            match instruction.opcode:
                case "parameter":
                    values[i] = arguments[int(instruction.literal)]
                case "tuple":
                    values[i] = tuple(operands)
                case "get-tuple-element":
                    values[i] = operands[0][int(instruction.attributes["index"])]
                case "copy" | "opt-barrier":
                    values[i] = operands[0]
                case "call" | "fusion":
                    values[i] = self.call(instruction.calls[0].callee, operands)
                case "conditional":
                    branches = callees(instruction)["branches"]
                    values[i] = self.choose(i, operands[0], [*map(self.call, branches, zip(operands[1:]))])
                case "while":
                    values[i] = self.loop(i, callees(instruction), operands[0])
                case _:
                    values[i] = self.compute(i, operands)
        return values

    def parameters(self, c, leaf):
        computation = self.module.computations[c]
        numbered = {
            int(self.module.literals[i]): filled(self.module.shapes[i], lambda path, i=i: leaf(i, path))
            for i in range(computation.start, computation.stop)
            if self.module.opcodes[i] == "parameter"
        }
        return [numbered[n] for n in sorted(numbered)]


class Sources(Flow):
    """`sources`, `uses` and `returned` are the rows of `value_source`, `value_use` and `value_returned`.

    `entered` holds the loops whose bodies are known to run.
    """

    def __init__(self, module, entered=()):
        super().__init__(module)
        self.entered = entered
        self.sources, self.uses, self.done = set(), set(), {}
        called = {call.callee for calls in module.calls.values() for call in calls}
        for c in set(range(len(module.computations))) - called:
            result = self.call(c, self.parameters(c, lambda i, _: frozenset([i])))
            if c == module.entry:
                self.returned = set().union(*leaves(result))

    def values(self, c, arguments):
        key = (c, *arguments)
        if key not in self.done:
            self.done[key] = super().values(c, arguments)
            for i, value in self.done[key].items():
                if not isinstance(value, tuple):
                    self.sources |= {(i, source) for source in value}
        return self.done[key]

    def compute(self, i, operands):
        self.uses |= {(source, i, k) for k, v in enumerate(operands) for leaf in leaves(v) for source in leaf}
        return filled(self.module.shapes[i], lambda _: frozenset([i]))

    def choose(self, i, selector, results):
        self.compute(i, [selector])
        return merged(frozenset.union, *results)

    def loop(self, i, roles, state):
        while (grown := merged(frozenset.union, state, self.call(roles["body"], [state]))) != state:
            state = grown
        self.call(roles["condition"], [state])
        return self.call(roles["body"], [state]) if i in self.entered else state


class Identities(Flow):
    """Gives every array a number, the same one to two arrays only if they are certainly one value."""

    def __init__(self, module):
        super().__init__(module)
        self.fresh = count().__next__

    def compute(self, i, operands):
        return filled(self.module.shapes[i], lambda _: self.fresh())

    def choose(self, i, selector, results):
        return merged(lambda *labels: labels[0] if len(set(labels)) == 1 else self.fresh(), *results)

    def loop(self, i, roles, state):
        before = merged(lambda _: self.fresh(), state)
        after = self.call(roles["body"], [before])
        return merged(lambda initial, a, b: initial if a == b else self.fresh(), state, before, after)

    def alone(self, c):
        return self.values(c, self.parameters(c, lambda *_: self.fresh()))


def equal_arrays(module):
    """The classes of array instructions that share a `value_origin`."""
    identities, classes = Identities(module), defaultdict(set)
    for c in range(len(module.computations)):
        for i, label in identities.alone(c).items():
            if not isinstance(label, tuple):
                classes[label].add(i)
    return set(map(frozenset, classes.values()))


def _operands_by_output(module, i):
    """For a multi-output fusion, each output's number and the operands that it is computed from."""
    if module.opcodes[i] != "fusion":
        return
    root = module.computations[module.calls[i][0].callee].root
    for k, output in enumerate(module.operands[root] if module.opcodes[root] == "tuple" else ()):
        reached = {output}
        for j in reversed(range(output + 1)):
            if j in reached:
                reached.update(module.operands[j])
        numbers = [int(module.literals[j]) for j in reached if module.opcodes[j] == "parameter"]
        yield k, [module.operands[i][n] for n in numbers]


def loop_invariants(module):
    """The rows of `unchanged_element` and of `loop_invariant`, for modules without side effects."""
    identities, unchanged, invariant = Identities(module), set(), set()
    for w, opcode in enumerate(module.opcodes):
        if opcode != "while":
            continue
        roles = callees(module.instruction(w))
        before = filled(module.shapes[w], lambda _: identities.fresh())
        after = identities.call(roles["body"], [before])
        unchanged |= {(w, k) for k in range(len(before)) if before[k] == after[k]}
        for c in roles.values():
            varies = {a: a != b for a, b in zip(leaves(before), leaves(after), strict=True)}
            values = identities.values(c, [before])
            for i, value in values.items():
                for k, operands in _operands_by_output(module, i):
                    if not isinstance(value[k], tuple):
                        varies.setdefault(
                            value[k], any(varies[a] for o in operands for a in leaves(values[o]))
                        )
                inputs = [leaf for o in module.operands[i] for leaf in leaves(values[o])]
                for leaf in leaves(value):
                    varies.setdefault(leaf, any(varies[label] for label in inputs))
                if not any(varies[leaf] for leaf in leaves(value)):
                    invariant.add((w, i))
    return unchanged, invariant
