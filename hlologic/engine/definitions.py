"""What the engine works out about a relation's rules, once for all the databases that use them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from hlologic.datalog.core import Atom, Functor, Relation, Rule
from hlologic.engine.clauses import Clause, atoms, flatten

_MOST_KEPT = 8192


class Definition:
    def __init__(self, relation: Relation, functors: Mapping[str, Functor]) -> None:
        self.relation = relation
        self.name = relation.name
        self.arity = len(relation.columns)
        self._functors = functors
        self._clauses: dict[int, Clause] = {}

    @cached_property
    def dependencies(self) -> tuple[str, ...]:
        bodies = [rule.body for rule in self.relation.rules] + [
            rule.body for rule in self.relation.subsumptions
        ]
        return tuple(dict.fromkeys(atom.relation for body in bodies for atom in atoms(body)))

    @property
    def is_plain(self) -> bool:
        """Whether its rows are just what its rules derive."""
        relation = self.relation
        return not (relation.eqrel or relation.choice_domains or relation.subsumptions)

    def clause(self, rule: Rule) -> Clause:
        if id(rule) not in self._clauses:
            head = Atom(self.name, rule.head.args)
            self._clauses[id(rule)] = flatten(head, rule.body, rule.span, self._functors)._replace(rule=rule)
        return self._clauses[id(rule)]


_kept: dict[int, Definition] = {}


def definition_of(relation: Relation, functors: Mapping[str, Functor]) -> Definition:
    # By identity: equal tuples can differ, as 1 and 1.0 do. Holding the relation keeps its id from being reused.
    if id(relation) not in _kept:
        if len(_kept) >= _MOST_KEPT:
            _kept.clear()
        _kept[id(relation)] = Definition(relation, functors)
    return _kept[id(relation)]
