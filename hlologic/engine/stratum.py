"""Relations that are defined in terms of each other, and so are computed together."""

from __future__ import annotations

from collections.abc import Iterator

from hlologic.datalog.core import Rule
from hlologic.engine.clauses import Clause, atoms
from hlologic.engine.context import Context
from hlologic.engine.definitions import Definition


class Stratum(dict[str, Definition]):
    def recurses(self, rule: Rule) -> bool:
        return any(atom.relation in self for atom in atoms(rule.body))

    def recursive_rules(self) -> Iterator[tuple[Definition, Rule]]:
        return ((d, rule) for d in self.values() for rule in d.relation.rules if self.recurses(rule))

    def starting_clauses(self, context: Context, name: str) -> list[Clause]:
        """The rules of one relation that do not recurse, and may fire."""
        definition = self[name]
        rules = (rule for rule in definition.relation.rules if rule.body and not self.recurses(rule))
        return [definition.clause(rule) for rule in rules if not context.cannot_fire(rule)]

    def clauses_reading(self, context: Context, name: str) -> list[Clause]:
        """The rules that read one of these relations, and may fire."""
        return [
            definition.clause(rule)
            for definition in self.values()
            if name in definition.dependencies
            for rule in definition.relation.rules
            if any(atom.relation == name for atom in atoms(rule.body)) and not context.cannot_fire(rule, self)
        ]
