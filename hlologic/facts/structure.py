"""Modules, computations, instructions, and the edges between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, count

from hlologic.datalog.values import FactSource, Row
from hlologic.facts.group import Group
from hlologic.facts.sources import dense, indexed, keyed, listed, relation
from hlologic.hlo import literals, values
from hlologic.hlo.document import Fault
from hlologic.hlo.tokens import maybe_integer


@relation
def module(group: Group) -> FactSource:
    return listed(enumerate(module.name for module in group.modules))


@relation
def module_index(group: Group) -> FactSource:
    return listed((m, m) for m in range(len(group.modules)))


@relation
def module_file(group: Group) -> FactSource:
    return listed(enumerate(module.file for module in group.modules))


@relation
def module_attribute(group: Group) -> FactSource:
    return listed((m, *pair) for m, module in enumerate(group.modules) for pair in module.attributes.items())


@relation
def module_int_attribute(group: Group) -> FactSource:
    numbers = ((m, key, maybe_integer(text)) for m, key, text in module_attribute(group).rows())
    return listed(row for row in numbers if row[2] is not None)


def _from_header(group: Group, key: str, read: Callable[[str], Iterable[Row]]) -> FactSource:
    headers = {
        m: module.attributes[key] for m, module in enumerate(group.modules) if key in module.attributes
    }

    @cache
    def rows_of(m: int) -> list[Row]:
        try:
            return list(dict.fromkeys((m, *row) for row in read(headers[m])))
        except Fault as fault:
            raise group.modules[m].document.error(fault, group.modules[m].offset) from None

    return keyed(headers, rows_of, sum(text.count("(") for text in headers.values()))


@relation
def input_output_alias(group: Group) -> FactSource:
    return _from_header(group, "input_output_alias", values.aliases)


@relation
def buffer_donor(group: Group) -> FactSource:
    return _from_header(group, "buffer_donor", values.donors)


@relation
def computation(group: Group) -> FactSource:
    computations = group.computations
    return keyed(
        range(len(computations)),
        lambda c: ((c, group.module_of_computation(c), computations[c].name),),
        index=(1, 2),
    )


@relation
def entry(group: Group) -> FactSource:
    return listed((m, group.entry(m)) for m in range(len(group.modules)))


@relation
def root(group: Group) -> FactSource:
    return dense(group.computation_count, lambda: [computation.root for computation in group.computations])


@relation
def computation_attribute(group: Group) -> FactSource:
    return listed(
        (c, *pair) for c, found in enumerate(group.computations) for pair in found.attributes.items()
    )


@relation
def computation_parameter(group: Group) -> FactSource:
    ids, opcodes, numbers = group.with_opcode.get("parameter", []), group.opcodes, group.literals

    @cache
    def rows() -> list[Row]:
        owners = group.owners
        return [(owners[i], int(numbers[i]), i) for i in ids]

    @cache
    def of_computation(c: int) -> Sequence[Row]:
        return [(c, int(numbers[i]), i) for i in _members(group, c) if opcodes[i] == "parameter"]

    def of_instruction(i: int) -> Sequence[Row]:
        return ((group.owners[i], int(numbers[i]), i),) if i in numbers and opcodes[i] == "parameter" else ()

    return FactSource(rows, len(ids), {0: of_computation, 2: of_instruction})


def _members(group: Group, c: int) -> range:
    return range(*group.computations[c][1:3]) if 0 <= c < group.computation_count else range(0)


@relation
def instruction(group: Group) -> FactSource:
    names, owners, size = group.names, group.owners, group.instruction_count
    return FactSource(
        lambda: list(zip(count(), owners, names)),
        size,
        {
            0: lambda i: ((i, owners[i], names[i]),) if 0 <= i < size else (),
            1: cache(lambda c: [(i, c, names[i]) for i in _members(group, c)]),
            2: lambda name: [(i, owners[i], name) for i in group.with_name.get(name, ())],
        },
        {0: lambda: list(range(size))},
    )


@relation
def position(group: Group) -> FactSource:
    return dense(
        group.instruction_count,
        lambda: list(chain.from_iterable(range(c.stop - c.start) for c in group.computations)),
    )


@relation
def opcode(group: Group) -> FactSource:
    return dense(group.instruction_count, lambda: group.opcodes, lambda: dict(group.with_opcode))


@relation
def operand(group: Group) -> FactSource:
    operands, size = group.operands, group.instruction_count

    @cache
    def rows() -> list[Row]:
        return [(i, k, o) for i, ids in enumerate(operands) for k, o in enumerate(ids)]

    def of_user(i: int) -> Sequence[Row]:
        return [(i, k, o) for k, o in enumerate(operands[i])] if 0 <= i < size else ()

    # Uses never leave a computation, so only the computations that are asked about get an index.
    uses: list[Sequence[Row] | None] = [None] * size

    def of_producer(o: int) -> Sequence[Row]:
        if not 0 <= o < size:
            return ()
        if uses[o] is None:
            members = _members(group, group.owners[o])
            start = members.start
            found: list[list[Row]] = [[] for _ in members]
            for i in members:
                for k, used in enumerate(operands[i]):
                    found[used - start].append((i, k, used))
            uses[start : members.stop] = found
        return uses[o] or ()

    columns = {
        0: lambda: [i for i, ids in enumerate(operands) for _ in ids],
        2: lambda: list(chain.from_iterable(operands)),
    }
    return FactSource(rows, sum(map(len, operands)), {0: of_user, 2: of_producer}, columns)


@relation
def operand_count(group: Group) -> FactSource:
    return dense(group.instruction_count, lambda: list(map(len, group.operands)))


@relation
def control_pred(group: Group) -> FactSource:
    return listed((i, p) for i, before in group.control.items() for p in before)


@relation
def calls(group: Group) -> FactSource:
    return listed((i, role, k, c) for i, found in group.calls.items() for role, k, c in found)


@relation
def shape(group: Group) -> FactSource:
    return dense(group.instruction_count, lambda: list(map(group.shape_ids.__getitem__, group.result_shapes)))


@relation
def layout(group: Group) -> FactSource:
    orders = {shape: ",".join(map(str, shape.layout.order)) for shape in group.shapes if shape.layout}
    column = list(map(orders.get, group.result_shapes))
    size = len(column)

    @cache
    def rows() -> list[Row]:
        return [row for row in enumerate(column) if row[1] is not None]

    def of_instruction(i: int) -> Sequence[Row]:
        return ((i, column[i]),) if 0 <= i < size and column[i] is not None else ()

    return FactSource(rows, size, {0: of_instruction, 1: indexed(rows, 1)})


def _literals_of(group: Group, opcode: str) -> dict[int, str]:
    texts = group.literals
    return {i: texts[i] for i in group.with_opcode.get(opcode, ())}


@relation
def parameter_number(group: Group) -> FactSource:
    numbers = _literals_of(group, "parameter")
    return keyed(numbers, lambda i: ((i, int(numbers[i])),), index=(1,))


@relation
def literal(group: Group) -> FactSource:
    return listed(_literals_of(group, "constant").items())


def _scalar_constants(group: Group, *, predicates: bool) -> FactSource:
    shapes, read = group.result_shapes, cache(literals.integer_values)
    return listed(
        (i, value)
        for i, text in _literals_of(group, "constant").items()
        if not shapes[i].dimensions and (shapes[i].element_type == "pred") == predicates
        for value in read(shapes[i], text)
    )


@relation
def int_constant(group: Group) -> FactSource:
    return _scalar_constants(group, predicates=False)


@relation
def pred_constant(group: Group) -> FactSource:
    return _scalar_constants(group, predicates=True)


@relation
def int_constant_element(group: Group) -> FactSource:
    shapes = group.result_shapes
    texts = {i: text for i, text in _literals_of(group, "constant").items() if shapes[i].dimensions}
    return keyed(
        texts,
        cache(lambda i: [(i, *pair) for pair in enumerate(literals.integer_values(shapes[i], texts[i]))]),
    )
