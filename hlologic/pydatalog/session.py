"""All that touches pyDatalog's engine. It gets terms and never text, since its `load` and `ask` call `exec`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from pyDatalog import pyEngine, pyParser
from pyDatalog.Logic import Logic

from hlologic.datalog.core import Const, Term, Var
from hlologic.datalog.values import Row, Value

Predicate = str
Call = tuple[Predicate, Sequence[Term]]
"""A predicate with its variables and constants. `~` before the name negates it."""

_serials = count()


def _new_name() -> Predicate:
    """It must not end in a digit: for `p4/3`, pyDatalog would also take a resolver called `p43/3`."""
    return f"hlologic{next(_serials)}_"


class _WatchedLogic(Logic):  # type: ignore[misc]
    """pyDatalog has no hook in its loop of tasks, but it reads `Recursive` before it takes each one."""

    _recursive = False

    @property
    def Recursive(self) -> bool:
        self.watch()
        return self._recursive

    @Recursive.setter
    def Recursive(self, value: bool) -> None:
        self._recursive = value


class Session:
    """A `Logic` of our own. In it every value is a small integer that stands for it, since pyDatalog would
    round floats, take `'True'` for a bool, and take 1 for 1.0."""

    def __init__(self, watch: Callable[[], object] = bool) -> None:
        """`watch` is called all through a search, and may raise to stop it."""
        self._watch = watch
        self._logic: Any = None
        self._codes: dict[tuple[type, Value], int] = {}
        self._values: list[Value] = []
        self._resolvers: dict[str, Callable[..., Iterable[Row]]] = {}
        self._is_open = False

    @contextmanager
    def opened(self) -> Iterator[None]:
        """pyDatalog has one current logic in each thread, and the user's own is put back afterwards."""
        if self._is_open:
            yield
            return
        theirs, their_variables = Logic(True), getattr(pyParser.Thread_storage, "variables", set[str]())
        fresh = Logic()
        fresh.__class__, fresh.watch = _WatchedLogic, self._watch
        self._logic = Logic.tl.logic = self._logic or fresh
        pyEngine.Python_resolvers.update(self._resolvers)
        self._is_open = True
        try:
            yield
        finally:
            self._is_open = False
            for name in self._resolvers:
                del pyEngine.Python_resolvers[name]
            Logic.tl.logic, pyParser.Thread_storage.variables = theirs, their_variables

    def predicate(self, arity: int) -> Predicate:
        name = _new_name()
        pyEngine.insert(self._literal((name, [Const(0)] * arity)).pred)
        return name

    def computed(self, inputs: int, outputs: int, function: Callable[[Row], Iterable[Row]]) -> Predicate:
        """A predicate whose last columns are a function of its first."""

        def resolve(unit: Any, *terms: Any) -> list[Row]:
            codes = [term.id for term in terms[:inputs]]
            found = function(tuple(map(self._values.__getitem__, codes)))
            return [(unit.id, *codes, *map(self._code, row)) for row in found]

        name = _new_name()
        key = f"{name}/{1 + inputs + outputs}"
        self._resolvers[key] = pyEngine.Python_resolvers[key] = resolve
        return name

    def add_rule(self, head: Call, body: Sequence[Call]) -> None:
        # With no body at all it would be taken for a fact.
        literals = list(map(self._literal, body)) or [pyEngine.Literal("==", [pyEngine.Const(0)] * 2)]
        pyEngine.assert_(pyEngine.Clause(self._literal(head), literals))

    def add_row(self, name: Predicate, row: Row) -> None:
        pyEngine.assert_(pyEngine.Clause(self._literal((name, list(map(Const, row)))), []))

    def remove_row(self, name: Predicate, row: Row) -> None:
        pyEngine.retract(pyEngine.Clause(self._literal((name, list(map(Const, row)))), []))

    def ask(self, name: Predicate, given: Row, outputs: int) -> list[Row]:
        """The last columns of the rows that start with `given`."""
        args: list[Term] = [*map(Const, given), *(Var(str(n)) for n in range(outputs))]
        answers = self._literal((name, args)).ask()
        return [tuple(map(self._values.__getitem__, answer[1 + len(given) :])) for answer in answers]

    def _code(self, value: Value) -> int:
        code = self._codes.setdefault((type(value), value), len(self._values))
        if code == len(self._values):
            self._values.append(value)
        return code

    def _literal(self, call: Call) -> Any:
        name, args = call
        terms = [
            pyEngine.Var(arg.name) if isinstance(arg, Var) else pyEngine.Const(self._code(arg[0]))  # type: ignore[misc]
            for arg in args
        ]
        return pyEngine.Literal(
            name, [pyEngine.Const(-1), *terms]
        )  # The extra column keeps the arity above zero.
