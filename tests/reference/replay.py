"""Checks a proof one step at a time against the rules as the naive evaluator reads them."""

from graphlib import CycleError, TopologicalSorter

from hlologic.datalog.core import Atom, Compare, Const
from tests.reference import naive


class Replay:
    def __init__(self, program, facts, rows, prover):
        """`rows` are the finished relations, which only negations and aggregates may consult."""
        self.program, self.facts, self.prover = program, facts, prover
        self.meaning = naive.Evaluation.__new__(naive.Evaluation)
        self.meaning.functors, self.meaning.rows = program.functors, rows

    def check(self, goals):
        """Replays the proofs of these rows down to given ones, and returns how many steps they took."""
        pending, below = list(goals), {}
        for fact in pending:
            if fact not in below:
                derivation = self.prover.derivation(fact)
                self.check_step(fact, derivation)
                below[fact] = derivation.premises
                pending += derivation.premises
        try:
            TopologicalSorter(below).prepare()
        except CycleError as error:
            raise AssertionError(f"a row rests on itself: {error.args[1]}") from None
        return len(below)

    def check_step(self, fact, derivation):
        relation, row = self.program.relations[fact.relation], fact.row
        if derivation.how == "given":
            assert row in self.facts.get(fact.relation, ()), fact
            assert not derivation.premises
        elif derivation.how == "rule":
            assert any(derivation.rule is rule for rule in relation.rules)
            self.check_rule(derivation.rule, row, derivation.premises)
        else:
            assert relation.eqrel
            assert all(premise.relation == fact.relation for premise in derivation.premises)
            first, last = derivation.premises[0].row, derivation.premises[-1].row
            assert {
                "reflexive": row[0] == row[1] and row[0] in first,
                "symmetric": row == first[::-1],
                "transitive": first[1] == last[0] and row == (first[0], last[1]),
            }[derivation.how], (fact, derivation)

    def check_rule(self, rule, row, premises):
        """With each positive atom held to its premise and the head to the row, the body has a solution."""
        atoms = [literal for literal in rule.body if isinstance(literal, Atom)]
        assert [atom.relation for atom in atoms] == [premise.relation for premise in premises]
        args = [arg for atom in atoms for arg in atom.args]
        matched = naive.match(args, [value for premise in premises for value in premise.row], {})
        assert matched, (rule, premises)
        env, postponed = matched
        rest = [literal for literal in rule.body if not isinstance(literal, Atom)]
        head = [Compare("=", arg, Const(value)) for arg, value in zip(rule.head.args, row, strict=True)]
        assert any(True for _ in self.meaning.solve([*postponed, *rest, *head], env)), (rule, row, premises)
