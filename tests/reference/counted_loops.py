"""Loops of the form `for (i = start; i < bound; i += step)`: their text, and two ways to know their count."""

from typing import NamedTuple

from tests.reference.interpreter import compare, wrap

DIRECTIONS = ("LT", "LE", "GT", "GE", "EQ", "NE")
INTEGER_TYPES = tuple(f"{sign}{bits}" for sign in "su" for bits in (1, 2, 4, 8, 16, 32, 64))


def limits(element_type):
    bits = int(element_type[1:])
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if element_type[0] == "s" else (0, 2**bits - 1)


class Loop(NamedTuple):
    type: str
    start: int
    direction: str
    bound: int
    step: int = 1
    update: str = "add"
    bound_first: bool = False

    def holds(self, i):
        return compare(self.direction, *((self.bound, i) if self.bound_first else (i, self.bound)))

    @property
    def increment(self):
        return {"add": self.step, "subtract": -self.step}[self.update]


def module_text(loops, config="", form="plain"):
    """A module in which loop `k` is named `while.k`.

    The form "compiled" fuses the update and the test and copies the start; "disguised" hides the start.
    """
    computations, entry = [], []
    for k, loop in enumerate(loops):
        t = f"{loop.type}[]"
        counter = f"  i = {t} get-tuple-element(state), index=0\n"
        state = f"  state = ({t}) parameter(0)\n{counter}"
        step, bound = f"  step = {t} constant({loop.step})\n", f"  bound = {t} constant({loop.bound})\n"
        update = f"{t} {loop.update}(i, step)"
        test = f"pred[] compare({'bound, i' if loop.bound_first else 'i, bound'}), direction={loop.direction}"
        if form == "compiled":
            computations.append(
                f"update.{k} {{\n  i = {t} parameter(0)\n{step}  ROOT next = {update}\n}}\n"
                f"test.{k} {{\n  bound = {t} parameter(0)\n  i = {t} parameter(1)\n  ROOT test = {test}\n}}\n"
            )
            update = f"{t} fusion(i), kind=kLoop, calls=update.{k}"
            test = f"pred[] fusion(bound, i), kind=kLoop, calls=test.{k}"
        computations.append(
            f"body.{k} {{\n{state}{step}  next = {update}\n  ROOT result = ({t}) tuple(next)\n}}\n"
            f"condition.{k} {{\n{state}{bound}  ROOT test = {test}\n}}\n"
        )
        entry.append(f"  start.{k} = {t} constant({loop.start})\n")
        first = f"start.{k}"
        if form != "plain":
            entry.append(f"  first.{k} = {t} {'copy' if form == 'compiled' else 'opt-barrier'}({first})\n")
            first = f"first.{k}"
        entry.append(
            f"  initial.{k} = ({t}) tuple({first})\n"
            f"  while.{k} = ({t}) while(initial.{k}), condition=condition.{k}, body=body.{k}{config}\n"
        )
    return "".join(["HloModule counted\n", *computations, "ENTRY main {\n", *entry, "}\n"])


def count_by_running(loop):
    """The trip count, or None if the loop never ends. For narrow types."""
    i = loop.start
    for n in range(2 ** int(loop.type[1:])):
        if not loop.holds(i):
            return n
        i = wrap(i + loop.increment, loop.type)
    return None


def count_by_bisection(loop):
    """The same for any width: the largest n for which none of the first n tests fails."""
    low, high = 0, 2 ** int(loop.type[1:])
    if not _failures(loop, high):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _failures(loop, middle) else (middle, high)
    return low


def _failures(loop, n):
    """How many of the counter's first n values fail the test."""
    lowest, highest = limits(loop.type)
    span, first, step = highest - lowest + 1, loop.start - lowest, loop.increment

    def at_least(value):
        shift = span - (value - lowest)
        return _floor_sum(n, span, step, first + shift) - _floor_sum(n, span, step, first)

    above, from_bound = at_least(loop.bound + 1), at_least(loop.bound)
    groups = {loop.bound - 1: n - from_bound, loop.bound: from_bound - above, loop.bound + 1: above}
    return sum(size for value, size in groups.items() if not loop.holds(value))


def _floor_sum(n, m, a, b):
    """The sum of (a * t + b) // m for t below n, by counting lattice points the other way round."""
    if n == 0:
        return 0
    whole = a // m * (n * (n - 1) // 2) + b // m * n
    a, b = a % m, b % m
    top = a * n + b
    return whole + (_floor_sum(top // m, a, m, top % m) if a else 0)
