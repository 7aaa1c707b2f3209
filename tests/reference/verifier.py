"""The imperative twin of the verifier's checks: `faults` gives each check's id with the instruction."""

from collections import defaultdict

from tests.reference.dependencies import branch_number, parameters
from tests.reference.opcodes import BINARY, ELEMENTWISE, TRANSCENDENTAL, UNARY, async_phase, words

ARITY = {
    opcode: n
    for n, opcodes in enumerate(
        [
            words("iota partition-id replica-id rng-get-and-update-state"),
            UNARY
            | words("""bitcast broadcast cholesky copy-start domain fft get-dimension-size get-tuple-element infeed
                opt-barrier recv reshape reverse rng-bit-generator slice topk transpose while"""),
            BINARY
            | words(
                "add-dependency convolution dot gather outfeed pad rng send set-dimension-size triangular-solve"
            ),
            words("clamp select batch-norm-training ragged-dot select-and-scatter"),
            words("scaled-dot"),
            words("batch-norm-grad batch-norm-inference"),
            words("ragged-all-to-all"),
        ]
    )
    for opcode in opcodes
}
# The first letters of the element types that an opcode takes; `bf16` counts as `f`.
TAKES = {
    opcode: letters
    for letters, opcodes in {
        "f": words(
            "cbrt ceil complex erf floor is-finite reduce-precision round-nearest-afz round-nearest-even"
        ),
        "fc": TRANSCENDENTAL | words("atan2 real imag"),
        "su": words("count-leading-zeros mulhi popcnt"),
        "sup": words("and not or xor"),
        "sfc": words("abs sign"),
        "sufc": words("""divide negate power remainder subtract shift-left shift-right-arithmetic
            shift-right-logical"""),
    }.items()
    for opcode in opcodes
}
GIVES = {"compare": "p", "is-finite": "p", "real": "f", "imag": "f", "complex": "c"}
OWN_ASYNC = words("all-gather all-reduce collective-permute copy send recv")


def faults(module):
    users = defaultdict(set)
    for i, operands in enumerate(module.operands):
        for o in operands:
            users[o].add(i)
    found = set()
    for i, opcode in enumerate(module.opcodes):
        result, operands = module.shapes[i], [module.shapes[o] for o in module.operands[i]]
        passed = [_trusted_shape(module, o) for o in module.operands[i]]
        broken = {"operand-count": not _count_fits(opcode, len(operands))}
        if opcode in ELEMENTWISE:
            broken["elementwise-shape"] = not all(_fits(opcode, k, x, result) for k, x in enumerate(operands))
            broken["elementwise-type"] = not _types_fit(opcode, operands, result)
        elif opcode == "tuple":
            broken["tuple-shape"] = not result.is_tuple or _any_differ(result.elements, passed)
        elif opcode == "get-tuple-element" and operands and passed[0]:
            k = int(module.instruction_attributes[i]["index"])
            broken["tuple-element"] = _any_differ(operands[0].elements[k : k + 1], [result])
        elif opcode in ("while", "conditional", "call", "fusion"):
            broken[f"{opcode}-mismatch"] = _caller_disagrees(module, i, passed, result)
        elif async_phase(opcode)[1]:
            broken["async-unpaired"] = _unpaired(module, i, users[i])
            broken["async-mismatch"] = _async_shape_differs(module, i, operands, result)
            if opcode in ("call-start", "fusion-start", "async-start") and len(result.elements) > 1:
                check = f"{async_phase(opcode)[0]}-mismatch"
                differs = _signature_differs(module, module.calls[i][0], operands, result.elements[1])
                broken[check] = broken.get(check) or differs
        found.update((check, i) for check, holds in broken.items() if holds)
    return found


def _trusted_shape(module, i):
    """None where XLA's parser would put another shape in place of the written one."""
    opcode, shape = module.opcodes[i], module.shapes[i]
    if opcode in ("send-done", "outfeed"):
        return shape if shape.element_type == "token" else None
    size = {"send": 3, "recv": 3, "recv-done": 2}.get(opcode)
    return shape if size in (None, len(shape.elements)) else None


def _differ(a, b):
    if a is None or b is None:
        return False
    return a is not b and a.plain_text != b.plain_text and "?" not in a.plain_text + b.plain_text


def _any_differ(these, those):
    return len(these) != len(those) or any(map(_differ, these, those))


def _count_fits(opcode, n):
    if async_phase(opcode)[1] in ("update", "done"):
        return n == 1
    if opcode in ("reduce", "reduce-window"):
        return n >= 2 and n % 2 == 0
    if opcode == "scatter":
        return n >= 3 and n % 2 == 1
    if opcode in ("concatenate", "dynamic-reshape", "dynamic-slice", "map", "sort"):
        return n >= 1
    return n >= 2 if opcode == "dynamic-update-slice" else n == ARITY.get(opcode, n)


def _width(shape):
    return 1 if shape.element_type == "pred" else int(shape.element_type.lstrip("bfsuc").partition("e")[0])


def _fits(opcode, k, operand, result):
    if not operand.is_array or not result.is_array:
        return opcode == "copy" and operand.is_array == result.is_array
    if not operand.dimensions and ((opcode == "select" and k == 0) or (opcode == "clamp" and k != 1)):
        return True
    if opcode == "bitcast-convert" and _width(operand) != _width(result):
        return True
    if opcode == "copy" and operand.layout.memory_space != result.layout.memory_space:
        return True
    return len(operand.dimensions) == len(result.dimensions) and all(
        a == b or None in (a, b) for a, b in zip(operand.dimensions, result.dimensions, strict=True)
    )


def _type(shape):
    """Floating-point types count as one. What is not an array is the shape check's business."""
    if not shape.is_array:
        return None
    return "f" if shape.element_type[0] in "bf" else shape.element_type


def _types_fit(opcode, operands, result):
    types, out = [_type(operand) for operand in operands], _type(result)
    if opcode.endswith("convert") or not types:
        return True
    if opcode == "select" and types.pop(0) not in ("pred", None):
        return False
    if any(t and t[0] not in TAKES.get(opcode, t[0]) for t in types):
        return False
    if opcode == "compare" and len(set(types[:2]) - {None}) > 1:
        return False
    if out is None:
        return True
    if opcode in GIVES:
        return out[0] == GIVES[opcode]
    return all(out == ("f" if opcode == "abs" and t[0] == "c" else t) for t in types if t)


def _returned(module, call):
    return module.shapes[module.computations[call.callee].root]


def _signature_differs(module, call, arguments, result):
    taken = [module.shapes[p] for p in parameters(module, call.callee)]
    return _any_differ(taken, arguments) or _differ(
        _trusted_shape(module, module.computations[call.callee].root), result
    )


def _caller_disagrees(module, i, operands, result):
    opcode, calls = module.opcodes[i], module.calls[i]
    if opcode == "call":
        return _signature_differs(module, calls[0], operands, result)
    if opcode == "fusion":
        return _signature_differs(
            module, calls[0], operands[: len(parameters(module, calls[0].callee))], result
        )
    if opcode == "while":
        body, condition = sorted(calls)
        return (
            _any_differ(operands[:1], [result])
            or _signature_differs(module, body, operands[:1], result)
            or _signature_differs(module, condition, operands[:1], _returned(module, condition))
            or _returned(module, condition).plain_text != "pred[]"
        )
    if len(operands) != len(calls) + 1:
        return True
    selector = module.shapes[module.operands[i][0]].plain_text
    if selector != "s32[]" and (selector != "pred[]" or len(calls) != 2):
        return True
    return any(
        _signature_differs(module, call, [operands[1 + branch_number(call)]], result) for call in calls
    )


def _family(module, i):
    kind, phase = async_phase(module.opcodes[i])
    return (kind if kind in OWN_ASYNC else "async"), phase


def _continues(module, before, after):
    (family, phase), (next_family, next_phase) = _family(module, before), _family(module, after)
    in_order = phase in ("start", "update") and next_phase in ("update", "done")
    return in_order and family == next_family and module.operands[after][0] == before


def _unpaired(module, i, users):
    family, phase = _family(module, i)
    carried = family in ("send", "recv", "all-gather")
    if phase != "start" and module.operands[i]:
        start = module.operands[i][0]
        if _continues(module, start, i):
            channels = {module.instruction_attributes[x].get("channel_id") for x in (start, i)}
            if len(channels - {None}) > 1:
                return True
        elif not (carried and module.opcodes[start] == "get-tuple-element"):
            return True
    if phase == "done":
        return False
    if not users:
        wrappers = [calls[0] for w, calls in module.calls.items() if module.opcodes[w] == "async-start"]
        return not (carried and any(module.computations[call.callee].root == i for call in wrappers))
    if len(users) > 1 and family != "all-gather":
        return True
    return not all(_continues(module, i, u) or (carried and module.opcodes[u] == "tuple") for u in users)


def _async_shape_differs(module, i, operands, result):
    family, phase = _family(module, i)
    if phase == "start":
        if family != "async":
            return False
        return len(result.elements) < 2 or any(map(_differ, result.elements[0].elements, operands))
    if family in ("send", "recv") or not operands or not _continues(module, module.operands[i][0], i):
        return False
    if phase == "update" or family == "all-reduce":
        return _differ(operands[0], result)
    promised = operands[0].elements[0 if family == "copy" else 1 :]
    return bool(promised) and _differ(promised[0], result)
