"""Runs a module on fixed-width integers, and records what happened.

This is the imperative twin of `trip_count`, `executions` and `constant_value`: it finds them by running the program.
"""

from collections import Counter, defaultdict


class OutOfFuel(Exception):
    """The program ran for too long."""


def wrap(value, element_type):
    if element_type == "pred":
        return value & 1
    bits = int(element_type[1:])
    value &= (1 << bits) - 1
    return value - (1 << bits) if element_type[0] == "s" and value >> (bits - 1) else value


def compare(direction, a, b):
    return {"LT": a < b, "LE": a <= b, "GT": a > b, "GE": a >= b, "EQ": a == b, "NE": a != b}[direction]


ELEMENTWISE = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: int(a / b) if b else -1,
    "remainder": lambda a, b: a - b * int(a / b) if b else a,
    "negate": lambda a: -a,
    "abs": abs,
    "not": lambda a: ~a,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "maximum": max,
    "minimum": min,
    "clamp": lambda low, a, high: min(max(a, low), high),
    "select": lambda which, a, b: a if which else b,
    "shift-left": lambda a, b: a << b,
}


def callees(instruction):
    """The computations by role; a conditional's are under `"branches"`, in order."""
    roles = {call.role: call.callee for call in instruction.calls}
    if "true_computation" in roles:
        return {"branches": [roles["true_computation"], roles["false_computation"]]}
    if "branch_computations" in roles:
        return {"branches": [call.callee for call in instruction.calls]}
    return roles


class Run:
    """One run of a module. Instructions are their numbers in the module.

    `executions` counts each instruction, `values` holds the scalars that each took, and `trips` the
    iterations that each loop made each time it ran. `endless` is the loop that came back to an earlier state.
    """

    def __init__(self, module, arguments=(), fuel=20_000):
        self.module = module
        self.instructions = [module.instruction(i) for i in range(len(module.names))]
        self.fuel = fuel
        self.executions = Counter()
        self.values = defaultdict(set)
        self.trips = defaultdict(set)
        self.endless = None
        try:
            self.call(module.entry, arguments)
            self.finished = True
        except OutOfFuel:
            self.finished = False

    def call(self, c, arguments):
        computation = self.module.computations[c]
        values = {}
        for i in range(computation.start, computation.stop):
            self.fuel -= 1
            if self.fuel < 0:
                raise OutOfFuel
            values[i] = self.evaluate(i, [values[o] for o in self.instructions[i].operands], arguments)
            self.executions[i] += 1
            if isinstance(values[i], int):
                self.values[i].add(values[i])
        return values[computation.root]

    def evaluate(self, i, operands, arguments):
        instruction = self.instructions[i]
        element_type = instruction.shape.element_type
        match instruction.opcode:
            case "parameter":
                return arguments[int(instruction.literal)]
            case "constant":
                return int({"true": 1, "false": 0}.get(instruction.literal, instruction.literal))
            case "tuple":
                return tuple(operands)
            case "get-tuple-element":
                return operands[0][int(instruction.attributes["index"])]
            case "copy" | "opt-barrier":
                return operands[0]
            case "call" | "fusion":
                return self.call(instruction.calls[0].callee, operands)
            case "conditional":
                branches = callees(instruction)["branches"]
                k = operands[0]
                if self.instructions[instruction.operands[0]].shape.element_type == "pred":
                    k = 1 - k
                k = k if 0 <= k < len(branches) else len(branches) - 1
                return self.call(branches[k], [operands[k + 1]])
            case "while":
                return self.loop(i, callees(instruction), operands[0])
            case "compare":
                return int(compare(instruction.attributes["direction"], *operands))
            case "convert":
                return int(operands[0] != 0) if element_type == "pred" else wrap(operands[0], element_type)
            case "shift-right-logical":
                return wrap(wrap(operands[0], "u" + element_type[1:]) >> operands[1], element_type)
            case "shift-right-arithmetic":
                return wrap(wrap(operands[0], "s" + element_type[1:]) >> operands[1], element_type)
        return wrap(ELEMENTWISE[instruction.opcode](*operands), element_type)

    def loop(self, i, roles, state):
        seen = set()
        while self.call(roles["condition"], [state]):
            if state in seen:
                self.endless = i
                raise OutOfFuel
            seen.add(state)
            state = self.call(roles["body"], [state])
        self.trips[i].add(len(seen))
        return state
