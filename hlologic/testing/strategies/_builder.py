"""Writes the lines of a module, one instruction at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple, TypeVar

from hlologic.testing.strategies._steps import Dimensions, Trim

T = TypeVar("T")
PLAIN = Trim()


class Value(NamedTuple):
    name: str
    shape: str
    dimensions: Dimensions | None = None
    """Set for the f32 arrays, which are what steps take as inputs."""


def pick(choices: Sequence[T], number: int) -> T:
    """Count back from the end, so that 0, the simplest number, makes a chain."""
    return choices[-1 - number % len(choices)]


def commas(items: Sequence[object]) -> str:
    return ",".join(map(str, items))


def array_shape(dimensions: Dimensions, layout: int = 0, element_type: str = "f32") -> str:
    if not dimensions:
        return f"{element_type}[]"
    orders = list(permutations(reversed(range(len(dimensions)))))
    return f"{element_type}[{commas(dimensions)}]{{{commas(orders[layout % len(orders)])}}}"


def tuple_shape(elements: Sequence[Value]) -> str:
    return f"({', '.join(element.shape for element in elements)})"


def ones(dimensions: Dimensions) -> str:
    return f"{{{', '.join([ones(dimensions[1:])] * dimensions[0])}}}" if dimensions else "1"


class ModuleBuilder:
    def __init__(self, name: str, numbers: Iterator[int]) -> None:
        self.blocks = [f"HloModule {name}"]
        self.numbers = numbers
        self.sum: str | None = None

    def fresh(self, stem: str) -> str:
        return f"{stem}.{next(self.numbers)}"

    def reducer(self) -> str:
        """The module's one computation that adds two scalars."""
        if self.sum is None:
            adder = ComputationBuilder(self)
            operands = [adder.parameter("f32[]"), adder.parameter("f32[]")]
            self.sum = adder.finish("sum", adder.emit("add", "f32[]", operands))
        return self.sum

    def text(self) -> str:
        return "\n\n".join(self.blocks) + "\n"


class ComputationBuilder:
    def __init__(self, module: ModuleBuilder, is_entry: bool = False) -> None:
        self.module = module
        self.is_entry = is_entry
        self.values: list[Value] = []
        self.lines: list[str] = []
        self.used: set[str] = set()
        self.parameters = 0

    def emit(
        self,
        opcode: str,
        shape: str,
        operands: Sequence[Value] | str,
        *attributes: str,
        trim: Trim = PLAIN,
        dimensions: Dimensions | None = None,
    ) -> Value:
        """Add an instruction. A string in place of the operands is a literal or a parameter's number."""
        if not isinstance(operands, str):
            self.used.update(operand.name for operand in operands)
            operands = ", ".join(operand.name for operand in operands)
        value = Value(self.module.fresh(opcode), shape, dimensions)
        parts = [f"{value.name} = {shape} {opcode}({operands})", *attributes]
        if trim.device is not None:
            parts.append(f"sharding={{maximal device={trim.device}}}")
        if trim.after and self.values:
            earlier = dict.fromkeys(pick(self.values, number).name for number in trim.after)
            parts.append(f"control-predecessors={{{', '.join(earlier)}}}")
        self.values.append(value)
        self.lines.append(", ".join(parts))
        return value

    def array(
        self,
        opcode: str,
        dimensions: Dimensions,
        operands: Sequence[Value] | str,
        *attributes: str,
        trim: Trim = PLAIN,
    ) -> Value:
        shape = array_shape(dimensions, trim.layout)
        return self.emit(opcode, shape, operands, *attributes, trim=trim, dimensions=dimensions)

    def parameter(self, shape: str, dimensions: Dimensions | None = None, trim: Trim = PLAIN) -> Value:
        self.parameters += 1
        return self.emit("parameter", shape, str(self.parameters - 1), trim=trim, dimensions=dimensions)

    def source(self, dimensions: Dimensions, trim: Trim = PLAIN) -> Value:
        # XLA gives parameters and constants no control predecessors.
        trim = trim._replace(after=())
        if self.is_entry:
            return self.parameter(array_shape(dimensions, trim.layout), dimensions, trim)
        return self.array("constant", dimensions, ones(dimensions), trim=trim)

    def element(self, whole: Value, index: int, like: Value) -> Value:
        return self.emit(
            "get-tuple-element", like.shape, [whole], f"index={index}", dimensions=like.dimensions
        )

    def tuple(self, elements: Sequence[Value], trim: Trim = PLAIN) -> Value:
        return self.emit("tuple", tuple_shape(elements), elements, trim=trim)

    def input(self, number: int, dimensions: Dimensions | None = None) -> Value:
        """An array, of these dimensions if any are given. It is made if there is none."""
        arrays = [v for v in self.values if v.dimensions is not None and dimensions in (None, v.dimensions)]
        if arrays:
            return pick(arrays, number)
        return self.source((2, 2) if dimensions is None else dimensions)

    def result(self) -> Value:
        """A value that depends on everything, so that a compiler keeps it all."""
        if not self.values:
            return self.source(())
        loose = [value for value in self.values if value.name not in self.used and value.shape != "token[]"]
        return loose[0] if len(loose) == 1 else self.tuple(loose)

    def finish(self, stem: str, root: Value) -> str:
        name = self.module.fresh(stem)
        lines = [
            f"  {'ROOT ' * (value is root)}{line}"
            for value, line in zip(self.values, self.lines, strict=True)
        ]
        self.module.blocks.append("\n".join([f"{'ENTRY ' * self.is_entry}{name} {{", *lines, "}"]))
        return name
