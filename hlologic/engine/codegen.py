"""Turns a plan into one Python generator expression.

A generator expression has no limit on nested loops, unlike statements. Everything that a user wrote reaches it as
an argument: the source holds only names made here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from hlologic.datalog.core import Call, Compare, Const, Functor, Generate, Term, Var, Wildcard
from hlologic.datalog.values import record
from hlologic.engine import bits, runtime
from hlologic.engine.clauses import Fields
from hlologic.engine.limits import Budget
from hlologic.engine.plan import (
    Aggregate,
    BitRow,
    Let,
    Mask,
    Narrow,
    Plan,
    Record,
    Scan,
    Seed,
    Shift,
    Spread,
    Step,
    Test,
)
from hlologic.engine.runtime import Run
from hlologic.engine.stores.base import projected
from hlologic.engine.stores.ranges import range_getter

_OPERATORS = {"=": "==", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_LONG_LOOP = 8


def generate(plan: Plan, functors: Mapping[str, Functor], budget: Budget) -> Callable[[], Run]:
    """Compile a plan. Each call of the result binds the code to the stores as they are then."""
    writer = _Writer(functors, budget)
    make = _compiled(writer.source(plan))
    return lambda: make(*[provide() for provide in writer.providers])


@lru_cache(4096)
def _compiled(source: str) -> Callable[..., Run]:
    make: Callable[..., Run] = eval(compile(source, "<rule>", "eval"), {})
    return make


def _tuple(parts: Iterable[str]) -> str:
    return f"({''.join(f'{part}, ' for part in parts)})"


def _key(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else _tuple(parts)


def _generator(element: str, clauses: list[str]) -> str:
    start = [] if clauses and clauses[0].startswith("for") else ["for _ in (0,)"]
    return f"({' '.join([element, *start, *clauses])})"


class _Writer:
    def __init__(self, functors: Mapping[str, Functor], budget: Budget) -> None:
        self.providers: list[Callable[[], Any]] = []
        self._functors = functors
        self._budget = budget
        self._values: dict[str, str] = {}
        self._bit_rows: dict[str, str] = {}
        self._clauses: list[str] = []
        self._locals = 0
        self._loops = 0

    def source(self, plan: Plan) -> str:
        parameters = [self._declare(name) for name in plan.parameters]
        if plan.steps and isinstance(plan.steps[0], Seed):
            parameters.append("seed")
        self._steps(plan)
        outputs = [self._values[name] for name in plan.outputs]
        element = f"({_key(outputs)}, {self._bit_rows[plan.row]})" if plan.row else _tuple(outputs)
        provided = ", ".join(f"p{n}" for n in range(len(self.providers)))
        return f"lambda {provided}: lambda {', '.join(parameters)}: {_generator(element, self._clauses)}"

    @contextmanager
    def _nested(self) -> Iterator[list[str]]:
        """Write the clauses of an inner generator."""
        outer, self._clauses = self._clauses, []
        yield self._clauses
        self._clauses = outer

    def _steps(self, plan: Plan) -> None:
        for step in plan.steps[: plan.tail]:
            self._step(step)
        if not plan.steps[plan.tail :]:
            return
        with self._nested() as tail:
            for step in plan.steps[plan.tail :]:
                self._step(step)
        if plan.row:
            self._set_bit_row(
                plan.row, self._constant(bits.union) + _generator(self._bit_rows[plan.row], tail)
            )
        else:
            self._clauses.append(f"if any{_generator('True', tail)}")

    def _provided(self, provide: Callable[[], Any]) -> str:
        self.providers.append(provide)
        return f"p{len(self.providers) - 1}"

    def _constant(self, value: Any) -> str:
        return self._provided(lambda: value)

    def _local(self) -> str:
        self._locals += 1
        return f"v{self._locals}"

    def _declare(self, name: str) -> str:
        self._values[name] = self._local()
        return self._values[name]

    def _term(self, term: Term) -> str:
        if isinstance(term, Var):
            return self._values[term.name]
        if isinstance(term, Const):
            return self._constant(term.value)
        assert isinstance(term, Call)
        args = list(map(self._term, term.args))
        if term.functor in ("+", "-"):
            return f"({args[0]} {term.functor} {args[1]})"
        if term.functor == "*":
            function = self._budget.multiply
        else:
            functor = self._functors[term.functor]
            function = (
                runtime.guarded(term.functor, functor.function) if functor.fallible else functor.function
            )
        return f"{self._constant(function)}({', '.join(args)})"

    def _lookup(self, step: Scan | Test | BitRow) -> str:
        return _key([self._term(step.atom.args[column]) for column in step.key])

    def _bind(self, args: Sequence[Term | None], values: str, bare: bool = False) -> None:
        """Loop over tuples, binding the new variables and comparing with the rest."""
        targets, checks = [], []
        for arg in args:
            if isinstance(arg, Var) and arg.name not in self._values:
                targets.append(self._declare(arg.name))
            elif isinstance(arg, Var | Const):
                targets.append(self._local())
                checks.append(f"if {targets[-1]} == {self._term(arg)}")
            else:
                targets.append("_")
        self._clauses += [f"for {targets[0] if bare else _tuple(targets)} in {values}", *checks]

    def _tick(self) -> None:
        self._clauses.append(f"if not {self._constant(self._budget.tick)}()")

    def _enter_loop(self, is_long: bool) -> None:
        # Loops that yield nothing must still notice the time limit.
        self._loops += 1
        if self._loops == 3 or (self._loops > 1 and is_long):
            self._tick()

    def _set_bit_row(self, name: str, value: str) -> None:
        row = self._bit_rows[name] = self._local()
        self._clauses.append(f"for {row} in [{value}] if {row}")

    def _step(self, step: Step) -> None:
        match step:
            case Seed():
                self._seed(step)
            case Scan():
                self._scan(step)
            case Test():
                self._test(step)
            case Compare():
                self._clauses.append(
                    f"if {self._term(step.left)} {_OPERATORS[step.op]} {self._term(step.right)}"
                )
            case Let():
                self._let(step)
            case Record():
                self._record(step.fields)
            case Generate():
                self._generate(step)
            case Aggregate():
                self._aggregate(step)
            case Narrow():
                self._narrow(step)
            case Shift():
                shifted = (
                    f"{self._constant(bits.shifted)}({self._bit_rows[step.name]}, {self._term(step.offset)})"
                )
                self._set_bit_row(step.name, shifted)
            case Spread():
                self._enter_loop(True)
                members = f"{self._constant(step.codec.decode)}({self._bit_rows[step.name]})"
                self._bind([Var(step.name)], members, bare=True)

    def _seed(self, step: Seed) -> None:
        self._enter_loop(False)
        args = step.atom.args
        if step.distinct:
            kept = tuple(column for column, arg in enumerate(args) if not isinstance(arg, Wildcard))
            distinct = self._constant(lambda rows: dict.fromkeys(projected(rows, kept)))
            self._bind([args[column] for column in kept], f"{distinct}(seed)")
        else:
            self._bind(args, "seed")

    def _scan(self, step: Scan) -> None:
        self._enter_loop(step.fanout > _LONG_LOOP or not step.key)
        store, args = step.store, step.atom.args
        lookup = f"{self._lookup(step)}, ()"
        if step.distinct:
            get = self._provided(lambda: store.projection(step.key, step.out))
            wanted: list[Term | None] = [args[column] for column in step.out]
        else:
            if direct := store.lookup(step.key):
                get, lookup = self._constant(direct), self._lookup(step)
            else:
                get = self._provided(lambda: store.rows_by(step.key))
            wanted = [arg if column in step.out else None for column, arg in enumerate(args)]
        if step.range:
            column, lower, upper, descending = step.range
            ops = (lower.op if lower else None, upper.op if upper else None)
            get = self._provided(lambda: range_getter(store.rows_by(step.key), column, *ops, descending))
            lookup = ", ".join(
                [self._lookup(step), *(self._term(b.bound) if b else "0" for b in (lower, upper))]
            )
        self._bind(wanted, f"{get}({lookup})")

    def _test(self, step: Test) -> None:
        store = step.store
        if len(step.key) == store.arity:
            found = f"{self._provided(store.membership)}({_tuple(map(self._term, step.atom.args))})"
        else:
            found = f"{self._provided(lambda: store.projection(step.key, ()))}({self._lookup(step)}, ())"
        self._clauses.append(f"if {'not ' * step.negated}{found}")

    def _let(self, step: Let) -> None:
        value = self._term(step.value)
        if not isinstance(step.value, Call):
            self._values[step.name] = value
            return
        name, functor = self._declare(step.name), self._functors.get(step.value.functor)
        self._clauses.append(f"for {name} in [{value}]")
        if functor and functor.partial:
            self._clauses.append(f"if {name} is not None")

    def _record(self, fields: Fields) -> None:
        branch = self._constant(fields.branch)
        if fields.whole.name in self._values:
            whole = self._values[fields.whole.name]
            self._clauses.append(f"if {whole}.branch == {branch}")
            self._bind(fields.args, f"[{whole}.fields]")
        else:
            made = f"{self._constant(record)}({branch}, {_tuple(map(self._term, fields.args))})"
            self._bind([fields.whole], f"[{made}]", bare=True)

    def _generate(self, step: Generate) -> None:
        name, functor = step.call.functor, self._functors[step.call.functor]
        function = runtime.guarded_generator(name, functor.function) if functor.fallible else functor.function
        self._enter_loop(True)
        self._bind(
            [step.result],
            f"{self._constant(function)}({', '.join(map(self._term, step.call.args))})",
            bare=True,
        )
        # The tick goes before any test of the result, as the values may never end.
        place = max(n for n, clause in enumerate(self._clauses) if clause.startswith("for"))
        self._clauses.insert(place + 1, f"if not {self._constant(self._budget.tick)}()")

    def _aggregate(self, step: Aggregate) -> None:
        fold, plan = step.fold, step.plan
        known_before, loops = dict(self._values), self._loops
        with self._nested() as clauses:
            self._steps(plan)
        target = self._values[plan.outputs[0]] if plan.outputs else "1"
        matches = _generator(self._bit_rows[plan.row] if plan.row else target, clauses)
        value = self._constant(runtime.reducer(fold, plan)) + matches
        self._values, self._loops = known_before, loops
        if step.repeated:
            known, key = self._provided(dict), _key([self._values[name] for name in fold.outer])
            value = f"({known}[{key}] if {key} in {known} else {known}.setdefault({key}, {value}))"
        if fold.result is None:
            self._clauses.append(f"if {value}")
        else:
            self._bind([fold.result], f"[{value}]", bare=True)
            self._clauses.append(f"if {self._values[fold.result.name]} is not None")

    def _narrow(self, step: Narrow) -> None:
        if self._loops > 1:
            self._tick()
        for operand in step.operands:
            row = self._bit_rows.get(step.name)
            if isinstance(operand, Mask):
                assert row
                self._set_bit_row(step.name, self._masked(row, operand, step.codec))
            elif operand.negated:
                self._set_bit_row(step.name, f"{row} ^ {row} & {self._fetch(operand, step.codec)}")
            else:
                self._set_bit_row(step.name, (f"{row} & " if row else "") + self._fetch(operand, step.codec))

    def _fetch(self, operand: BitRow, codec: bits.Codec) -> str:
        if operand.across:
            return f"{self._provided(lambda: runtime.image(operand, codec))}({self._bit_rows[operand.across.name]})"
        get = self._provided(lambda: operand.store.bit_rows(operand.key, operand.column, codec))
        return f"{get}({self._lookup(operand)}, 0)"

    def _masked(self, row: str, mask: Mask, codec: bits.Codec) -> str:
        function, offset = {
            "=": (codec.only, ""),
            "!=": (codec.without, ""),
            "<": (bits.below, ""),
            "<=": (bits.below, " + 1"),
            ">": (bits.at_least, " + 1"),
            ">=": (bits.at_least, ""),
        }[mask.op]
        return f"{self._constant(function)}({row}, {self._term(mask.bound)}{offset})"
