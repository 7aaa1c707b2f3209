"""Where derived rows go. A sink decides which of them are new, by its relation's declaration."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import filterfalse

from hlologic.datalog.core import Atom, Compare, Relation, Subsumption, Var
from hlologic.datalog.values import Row
from hlologic.engine.clauses import flatten
from hlologic.engine.context import Context
from hlologic.engine.stores.base import Key, Store, key_of
from hlologic.engine.stores.equivalence import Equivalence, NewPairs
from hlologic.engine.stores.row_table import RowTable
from hlologic.engine.trigger import Trigger

Growing = RowTable | Equivalence


def empty_store(relation: Relation) -> Growing:
    return Equivalence() if relation.eqrel else RowTable(len(relation.columns))


class Sink:
    def __init__(self, context: Context, relation: Relation, stores: Mapping[str, Growing]) -> None:
        self.store = stores[relation.name]
        self._budget = context.budget
        self._ordinal = context.functors["ord"].function
        self._choices: list[tuple[Key, set[Key]]] = [
            (key_of(domain), set()) for domain in relation.choice_domains
        ]
        self._pruners = [
            t for rule in relation.subsumptions for t in _pruners(context, relation, rule, stores)
        ]

    def add(self, rows: Iterable[Row]) -> list[Row] | NewPairs:
        """Add rows, and return what the relation gained."""
        if self._choices:
            rows = filter(self._choose, sorted(rows, key=self._preference))
        if self._pruners and isinstance(self.store, RowTable):
            rows = filterfalse(
                self.store.removed.__contains__, rows
            )  # Or a cycle could derive them for ever.
        new = self.store.add(rows)
        if not isinstance(new, list):
            self._budget.spend(len(new.singles))
            return new
        self._budget.spend(len(new))
        return self._prune(new) if self._pruners and new else new

    def _preference(self, row: Row) -> Row:
        """Soufflé meets rows in the order of their symbols' numbers, and so prefers the same of two."""
        return tuple(self._ordinal(value) if type(value) is str else value for value in row)

    def _choose(self, row: Row) -> bool:
        if any(pick(row) in taken for pick, taken in self._choices):
            return False
        for pick, taken in self._choices:
            taken.add(pick(row))
        return True

    def _prune(self, new: list[Row]) -> list[Row]:
        assert isinstance(self.store, RowTable)
        arity = self.store.arity
        pairs = (pair for pruner in self._pruners for pair in pruner.fire(new))
        gone = {pair[:arity] for pair in pairs if pair[:arity] != pair[arity:]}
        self.store.remove(gone)
        return [row for row in new if row not in gone]


def _pruners(
    context: Context, relation: Relation, rule: Subsumption, stores: Mapping[str, Store]
) -> list[Trigger]:
    """Rules for the pairs of a dominated and a dominating row, with a new row on either side."""
    args = rule.dominated.args + rule.dominating.args
    names = tuple(Var(f"#column{n}") for n in range(len(args)))
    sides = Atom(relation.name, names[: len(args) // 2]), Atom(relation.name, names[len(args) // 2 :])
    body = (*sides, *(Compare("=", name, arg) for name, arg in zip(names, args, strict=True)), *rule.body)
    clause = flatten(Atom(relation.name, names), body, rule.span, context.functors)
    places = [n for n, x in enumerate(clause.body) if isinstance(x, Atom) and x.relation == relation.name]
    return [Trigger(context, clause, place, stores) for place in places]
