"""Turns steps into HLO text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod

from hlologic.testing.strategies._builder import (
    ComputationBuilder,
    ModuleBuilder,
    Value,
    array_shape,
    commas,
)
from hlologic.testing.strategies._steps import (
    Call,
    Conditional,
    Counter,
    Loop,
    Operation,
    Source,
    Step,
    Transfer,
    Trim,
)

UNARY = ("negate", "exponential", "copy")
BINARY = ("add", "multiply", "maximum")
# Simplest first, since hypothesis shrinks towards the start.
OPCODES = (
    *UNARY,
    *BINARY,
    *("dot", "clamp", "pad", "slice", "transpose", "reshape", "broadcast", "concatenate"),
    *("rng", "select", "convert", "tuple", "reduce"),
)
MIRRORED = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE", "EQ": "EQ", "NE": "NE"}


def module_text(name: str, steps: Iterable[Step], numbers: Iterator[int]) -> str:
    """`numbers` supplies the suffixes of names, so that no name repeats in a group."""
    module = ModuleBuilder(name, numbers)
    entry = ComputationBuilder(module, is_entry=True)
    _run(entry, steps)
    entry.finish("main", entry.result())
    return module.text()


def _run(into: ComputationBuilder, steps: Iterable[Step]) -> None:
    for step in steps:
        match step:
            case Source():
                into.source(step.dimensions, step.trim)
            case Operation():
                _operation(into, step)
            case Loop():
                _loop(into, step)
            case Call():
                _call(into, step)
            case Conditional():
                _conditional(into, step)
            case Transfer():
                _transfer(into, step)


def _operation(into: ComputationBuilder, step: Operation) -> None:
    opcode, trim = step.opcode, step.trim
    x = into.input(step.first)
    sizes = x.dimensions or ()
    axes = range(len(sizes))
    if opcode in UNARY:
        into.array(opcode, sizes, [x], trim=trim)
    elif opcode in BINARY:
        into.array(opcode, sizes, [x, into.input(step.second, sizes)], trim=trim)
    elif opcode == "dot":
        contracted = commas(axes[1:])
        attributes = f"lhs_contracting_dims={{{contracted}}}, rhs_contracting_dims={{{contracted}}}"
        into.array(opcode, sizes[:1] * 2, [x, into.input(step.second, sizes)], attributes, trim=trim)
    elif opcode == "clamp":
        limit = into.input(step.second, ())
        into.array(opcode, sizes, [limit, x, limit], trim=trim)
    elif opcode == "rng":
        limit = into.input(step.second, ())
        into.array(opcode, sizes, [limit, limit], "distribution=rng_uniform", trim=trim)
    elif opcode == "select":
        y = into.input(step.second, sizes)
        mask = into.emit("compare", array_shape(sizes, element_type="pred"), [x, y], "direction=LT")
        into.array(opcode, sizes, [mask, x, y], trim=trim)
    elif opcode == "convert":
        narrow = into.emit(opcode, array_shape(sizes, element_type="bf16"), [x])
        into.array(opcode, sizes, [narrow], trim=trim)
    elif opcode == "tuple":
        into.element(into.tuple([into.input(step.second), x], trim), 1, x)
    elif opcode == "reshape":
        into.array(opcode, (prod(sizes),), [x], trim=trim)
    elif not sizes or (opcode == "broadcast" and len(sizes) < 3):
        # The remaining operations need an axis, which is what a broadcast gives a scalar.
        into.array("broadcast", (*sizes, 2), [x], f"dimensions={{{commas(axes)}}}", trim=trim)
    else:
        _along_axes(into, step, x)


def _along_axes(into: ComputationBuilder, step: Operation, x: Value) -> None:
    opcode, trim, sizes = step.opcode, step.trim, x.dimensions or ()
    if opcode == "pad":
        padding = "x".join(["0_1"] + ["0_0"] * (len(sizes) - 1))
        operands = [x, into.input(step.second, ())]
        into.array(opcode, (sizes[0] + 1, *sizes[1:]), operands, f"padding={padding}", trim=trim)
    elif opcode == "slice":
        kept = (1, *sizes[1:])
        into.array(opcode, kept, [x], f"slice={{{commas([f'[0:{size}]' for size in kept])}}}", trim=trim)
    elif opcode == "concatenate":
        operands = [x, into.input(step.second, sizes)]
        into.array(opcode, (sizes[0] * 2, *sizes[1:]), operands, "dimensions={0}", trim=trim)
    elif opcode == "reduce":
        attributes = f"dimensions={{0}}, to_apply={into.module.reducer()}"
        into.array(opcode, sizes[1:], [x, into.input(step.second, ())], attributes, trim=trim)
    else:
        order = commas(range(len(sizes))[::-1])
        into.array("transpose", sizes[::-1], [x], f"dimensions={{{order}}}", trim=trim)


def _loop(into: ComputationBuilder, loop: Loop) -> None:
    counter = loop.counter
    scalar = f"{counter.type}[]"
    state = [] if loop.carry is None else [into.input(loop.carry)]
    slot = len(state)
    state.append(into.emit("constant", scalar, str(counter.start)))
    if counter.bound_carried:
        state.append(into.emit("constant", scalar, str(counter.bound)))

    condition = ComputationBuilder(into.module)
    body = ComputationBuilder(into.module)
    initial = into.tuple(state)
    whole = condition.parameter(initial.shape)
    _run(condition, loop.condition)
    index = condition.element(whole, slot, state[slot])
    if counter.bound_carried:
        bound = condition.element(whole, slot + 1, state[slot])
    else:
        bound = condition.emit("constant", scalar, str(counter.bound))
    condition_name = condition.finish("condition", _comparison(condition, counter, index, bound))

    whole = body.parameter(initial.shape)
    elements = [body.element(whole, k, like) for k, like in enumerate(state)]
    _run(body, loop.body)
    if slot:
        elements[0] = _last_like(body, state[0])
    step = body.emit("constant", scalar, str(counter.step))
    elements[slot] = body.emit(counter.update, scalar, [elements[slot], step])
    body_name = body.finish("body", body.tuple(elements))

    attributes = f"condition={condition_name}, body={body_name}"
    final = into.emit("while", initial.shape, [initial], attributes, trim=loop.trim)
    if slot:
        into.element(final, 0, state[0])


def _comparison(into: ComputationBuilder, counter: Counter, index: Value, bound: Value) -> Value:
    if counter.bound_first:
        return into.emit("compare", "pred[]", [bound, index], f"direction={MIRRORED[counter.direction]}")
    return into.emit("compare", "pred[]", [index, bound], f"direction={counter.direction}")


def _last_like(computation: ComputationBuilder, like: Value) -> Value:
    return next(value for value in reversed(computation.values) if value.shape == like.shape)


def _callee(module: ModuleBuilder, stem: str, argument: Value, steps: Iterable[Step]) -> str:
    """A computation that returns a value of its argument's shape."""
    callee = ComputationBuilder(module)
    callee.parameter(argument.shape, argument.dimensions)
    _run(callee, steps)
    return callee.finish(stem, _last_like(callee, argument))


def _call(into: ComputationBuilder, call: Call) -> None:
    x = into.input(call.argument)
    if call.opcode == "fusion":
        # XLA allows no dead code in a fusion, so its result gathers every loose value.
        callee = ComputationBuilder(into.module)
        callee.parameter(x.shape, x.dimensions)
        _run(callee, call.body)
        root = callee.result()
        attributes = f"kind=kLoop, calls={callee.finish('fused', root)}"
        into.emit("fusion", root.shape, [x], attributes, trim=call.trim, dimensions=root.dimensions)
        return
    attributes = f"to_apply={_callee(into.module, 'callee', x, call.body)}"
    for _ in range(1 + call.twice):
        x = into.emit("call", x.shape, [x], attributes, trim=call.trim, dimensions=x.dimensions)


def _conditional(into: ComputationBuilder, step: Conditional) -> None:
    x = into.input(step.argument)
    index = into.parameter("s32[]") if into.is_entry else into.emit("constant", "s32[]", "0")
    names = [_callee(into.module, "branch", x, branch) for branch in step.branches]
    attributes = f"branch_computations={{{', '.join(names)}}}"
    operands = [index, *[x] * len(names)]
    into.emit("conditional", x.shape, operands, attributes, trim=step.trim, dimensions=x.dimensions)


def _transfer(into: ComputationBuilder, step: Transfer) -> None:
    channel = f"channel_id={step.channel}"
    start, done = Trim(device=step.device), Trim(device=step.done_device)
    if step.opcode == "all-reduce":
        attributes = f"{channel}, replica_groups={{}}, to_apply={into.module.reducer()}"
        into.array("all-reduce", step.dimensions, [into.input(0, step.dimensions)], attributes, trim=start)
        return
    token = into.emit("after-all", "token[]", [])
    if step.opcode == "send":
        x = into.input(0, step.dimensions)
        send = into.emit("send", f"({x.shape}, u32[], token[])", [x, token], channel, trim=start)
        into.emit("send-done", "token[]", [send], channel, trim=done)
    else:
        data = Value("", array_shape(step.dimensions), step.dimensions)
        recv = into.emit("recv", f"({data.shape}, u32[], token[])", [token], channel, trim=start)
        into.element(into.emit("recv-done", f"({data.shape}, token[])", [recv], channel, trim=done), 0, data)
