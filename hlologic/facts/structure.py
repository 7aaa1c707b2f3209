"""Modules, computations, instructions, and the edges between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain

from hlologic.datalog.values import FactSource, Row
from hlologic.facts.group import Group
from hlologic.facts.sources import Column, Places, by_columns, dense, keyed, listed, relation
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
    ids = range(group.computation_count)
    return dense(
        len(ids),
        lambda: ids,
        lambda: list(map(group.module_of_computation, ids)),
        lambda: [c.name for c in group.computations],
    )


@relation
def entry(group: Group) -> FactSource:
    return listed((m, group.entry(m)) for m in range(len(group.modules)))


@relation
def root(group: Group) -> FactSource:
    ids = range(group.computation_count)
    return dense(len(ids), lambda: ids, lambda: [c.root for c in group.computations])


@relation
def computation_attribute(group: Group) -> FactSource:
    return listed(
        (c, *pair) for c, found in enumerate(group.computations) for pair in found.attributes.items()
    )


@relation
def computation_parameter(group: Group) -> FactSource:
    ids = group.with_opcode.get("parameter", [])
    return by_columns(
        len(ids), lambda: list(map(group.owners.__getitem__, ids)), lambda: _numbers(group, ids), lambda: ids
    )


def _numbers(group: Group, parameters: Iterable[int]) -> list[int]:
    return list(map(int, map(group.literals.__getitem__, parameters)))


def _of_instructions(group: Group, *columns: Column, places: Mapping[int, Places] = {}) -> FactSource:
    return dense(group.instruction_count, lambda: group.ids, *columns, places=places)


@relation
def instruction(group: Group) -> FactSource:
    def members() -> dict[int, Sequence[int]]:
        return {c: group.ids[found.start : found.stop] for c, found in enumerate(group.computations)}

    return _of_instructions(
        group, lambda: group.owners, lambda: group.names, places={1: members, 2: lambda: group.with_name}
    )


@relation
def position(group: Group) -> FactSource:
    return _of_instructions(
        group,
        lambda: list(chain.from_iterable(range(c.stop - c.start) for c in group.computations)),
    )


@relation
def opcode(group: Group) -> FactSource:
    return _of_instructions(group, lambda: group.opcodes, places={1: lambda: group.with_opcode})


@relation
def operand(group: Group) -> FactSource:
    operands = group.operands

    return by_columns(
        sum(map(len, operands)),
        lambda: [i for i, used in zip(group.ids, operands, strict=True) for _ in used],
        lambda: list(chain.from_iterable(map(cache(range), map(len, operands)))),
        lambda: list(chain.from_iterable(operands)),
        lists=operands,
    )


@relation
def operand_count(group: Group) -> FactSource:
    return _of_instructions(group, lambda: list(map(len, group.operands)))


@relation
def control_pred(group: Group) -> FactSource:
    return listed((i, p) for i, before in group.control.items() for p in before)


@relation
def calls(group: Group) -> FactSource:
    return listed((i, role, k, c) for i, found in group.calls.items() for role, k, c in found)


@relation
def shape(group: Group) -> FactSource:
    return _of_instructions(group, lambda: list(map(group.shape_ids.__getitem__, group.result_shapes)))


@relation
def layout(group: Group) -> FactSource:
    orders = {shape: ",".join(map(str, shape.layout.order)) for shape in group.shapes if shape.layout}
    column = list(map(orders.get, group.result_shapes))
    ids = [i for i, order in zip(group.ids, column, strict=True) if order is not None]
    return by_columns(len(ids), lambda: ids, lambda: list(map(column.__getitem__, ids)))


def _literals_of(group: Group, opcode: str) -> dict[int, str]:
    texts = group.literals
    return {i: texts[i] for i in group.with_opcode.get(opcode, ())}


@relation
def parameter_number(group: Group) -> FactSource:
    ids = group.with_opcode.get("parameter", [])
    return by_columns(len(ids), lambda: ids, lambda: _numbers(group, ids))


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
