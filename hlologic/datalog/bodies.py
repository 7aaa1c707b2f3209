"""Rule bodies cut into parts that can run in any order, each remembering the condition that it comes from.

Proofs and the pyDatalog engine read rules in this form. The native engine has its own, which they cross-check.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from hlologic.datalog.core import (
    Aggregate,
    Atom,
    Call,
    Compare,
    Const,
    Functor,
    Generate,
    Literal,
    Negation,
    Pack,
    Term,
    Var,
    Wildcard,
)
from hlologic.datalog.terms import has_wildcard, own_terms, variables

HEAD = -1
"""The origin of the parts that compute a rule's head."""


class Absent(NamedTuple):
    body: Body
    outer: tuple[str, ...]


class Folded(NamedTuple):
    aggregate: Aggregate
    body: Body


class Part(NamedTuple):
    test: Atom | Compare | Generate | Absent | Folded
    origin: int
    """A place in `Body.literals`, or HEAD."""


class Body:
    """Its atoms hold only variables and constants, so that a solution names each row that it used."""

    def __init__(
        self,
        literals: Sequence[Literal],
        functors: Mapping[str, Functor],
        head: Sequence[Term] = (),
        prefix: str = "#",
    ) -> None:
        self.literals = literals
        self.parts: list[Part] = []
        self.main: dict[int, Atom | Compare | Generate | Absent | Folded] = {}
        """For each condition, the part that stands for it."""
        self._functors, self._prefix, self._made, self._origin = functors, prefix, 0, HEAD
        self.head = tuple(map(self._simple, head))
        for self._origin, literal in enumerate(literals):
            self._add_literal(literal)

    def _fresh(self) -> Var:
        self._made += 1
        return Var(f"{self._prefix}{self._made}")

    def _inner(self, literals: Sequence[Literal], head: Sequence[Term] = ()) -> Body:
        return Body(literals, self._functors, head, f"{self._fresh().name}.")

    def _add(self, test: Atom | Compare | Generate | Absent | Folded) -> None:
        self.parts.append(Part(test, self._origin))
        self.main[self._origin] = test

    def _add_literal(self, literal: Literal) -> None:
        if isinstance(literal, Atom):
            self._add(Atom(literal.relation, tuple(map(self._simple, literal.args))))
        elif isinstance(literal, Aggregate):
            self._add(Folded(literal, self._inner(literal.body, [literal.target or Const(1)])))
        elif any(map(self._is_volatile, own_terms(literal))):
            return  # It would give another value this time, so the one in the row is taken on trust.
        elif isinstance(literal, Negation):
            self._add(Absent(self._inner([literal.atom]), tuple(variables(literal.atom.args))))
        elif isinstance(literal, Compare) and literal.op == "=":
            self._equate(literal.left, literal.right)
        elif isinstance(literal, Compare) and any(map(has_wildcard, own_terms(literal))):
            self._add(Absent(self._inner([literal._replace(op="=")]), tuple(variables(own_terms(literal)))))
        else:
            self._add(literal)

    def _simple(self, term: Term) -> Var | Const:
        if isinstance(term, Var | Const):
            return term
        name = self._fresh()
        if not self._is_volatile(term):
            self._equate(name, term)
        return name

    def _pattern(self, term: Term) -> Term:
        if not isinstance(term, Pack):
            return term
        args = (self._simple(arg) if isinstance(arg, Call) else self._pattern(arg) for arg in term.args)
        return Pack(tuple(args), term.branch)

    def _equate(self, left: Term, right: Term) -> None:
        if isinstance(left, Pack) and isinstance(right, Pack):
            self._equate(Const(left.branch), Const(right.branch))
            for pair in zip(left.args, right.args, strict=False):
                self._equate(*pair)
        elif not isinstance(left, Wildcard) and not isinstance(right, Wildcard):
            self._add(Compare("=", self._pattern(left), self._pattern(right)))

    def _is_volatile(self, term: Term) -> bool:
        if isinstance(term, Call) and self._functors[term.functor].volatile:
            return True
        return isinstance(term, Call | Pack) and any(map(self._is_volatile, term.args))


def is_ground(term: Term, bound: Set[str]) -> bool:
    if isinstance(term, Var):
        return term.name in bound
    if isinstance(term, Call | Pack):
        return all(is_ground(arg, bound) for arg in term.args)
    return isinstance(term, Const)


def _can_match(term: Term, bound: Set[str]) -> bool:
    """A sum is solved for its unknown side, or each step back along a counter would scan the relation."""
    if not isinstance(term, Call) or is_ground(term, bound):
        return True
    return term.functor in ("+", "-") and any(
        is_ground(known, bound) and _can_match(other, bound) for known, other in (term.args, term.args[::-1])
    )


def can_run(part: Part, bound: Set[str]) -> bool:
    test = part.test
    if isinstance(test, Atom):
        return True
    if isinstance(test, Absent):
        return all(name in bound for name in test.outer)
    if isinstance(test, Folded):
        return all(name in bound for name in test.aggregate.outer)
    if isinstance(test, Generate):
        return is_ground(test.call, bound)
    left, right = is_ground(test.left, bound), is_ground(test.right, bound)
    if test.op != "=":
        return left and right
    return (left and _can_match(test.right, bound)) or (right and _can_match(test.left, bound))


def names_bound_by(part: Part) -> list[str]:
    test = part.test
    if isinstance(test, Absent):
        return []
    return variables(own_terms(test.aggregate if isinstance(test, Folded) else test))


def arrange(body: Body, given: Iterable[str], choose: Callable[[list[Part], Set[str]], Part]) -> list[Part]:
    """Put the parts in an order in which they can run. Those that wait for a volatile value are left out."""
    bound, waiting, plan = set(given), list(body.parts), []
    while ready := [part for part in waiting if can_run(part, bound)]:
        plan.append(chosen := choose(ready, bound))
        waiting = [part for part in waiting if part is not chosen]
        bound.update(names_bound_by(chosen))
    return plan
