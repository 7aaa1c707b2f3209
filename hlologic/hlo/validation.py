"""Faults in the parts of a module that are read only on demand, and so would otherwise pass unseen."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress

from hlologic.errors import HlologicError
from hlologic.hlo import groups, shardings, values
from hlologic.hlo.document import Fault
from hlologic.hlo.frames import Frames, metadata_fields
from hlologic.hlo.ir import Module
from hlologic.hlo.shapes import Layout, Shape
from hlologic.hlo.tokens import quoted

_Check = tuple[int, Callable[[], object]]


def validate(module: Module) -> list[HlologicError]:
    """Check layouts, shardings, replica groups, aliases and source locations. A fault is reported once."""
    errors: dict[str, HlologicError] = {}
    for offset, check in _checks(module):
        try:
            check()
        except Fault as fault:
            if fault.message not in errors:
                errors[fault.message] = module.document.error(fault.unplaced(), offset)
    return sorted(errors.values(), key=lambda error: error.line or 0)


def _checks(module: Module) -> Iterator[_Check]:
    frames = Frames(module)
    try:
        frames.check()
        check_metadata: Callable[[str], object] = lambda text: frames.place(metadata_fields(text))  # noqa: E731
    except Fault as fault:
        yield fault.offset or module.offset, frames.check
        check_metadata = metadata_fields
    for key, read in (("input_output_alias", values.aliases), ("buffer_donor", values.donors)):
        if key in module.attributes:
            yield module.offset, partial(read, module.attributes[key])
    first_uses = dict(zip(reversed(module.shapes), reversed(module.offsets), strict=True))
    for shape, offset in reversed(first_uses.items()):
        yield offset, partial(_check_layouts, shape)
    readers: dict[str, Callable[[str], object]] = {
        "sharding": shardings.check,
        "replica_groups": groups.Expander().__getitem__,
        "source_target_pairs": values.source_target_pairs,
        "metadata": check_metadata,
    }
    seen = set()
    every = module.instruction_attributes
    for attributes, offset in zip(filter(None, every), compress(module.offsets, every), strict=True):
        for key in attributes:
            if key in readers and (key, attributes[key]) not in seen:
                seen.add((key, attributes[key]))
                yield offset, partial(readers[key], attributes[key])


def _check_layouts(shape: Shape) -> None:
    for _, leaf in shape.leaves():
        if leaf.layout and sorted(leaf.layout.order) != list(range(len(leaf.dimensions))):
            order = str(Layout(leaf.layout.order))
            raise Fault(f"the layout {order} is not a permutation of the axes of {quoted(leaf.plain_text)}")
