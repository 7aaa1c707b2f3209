"""Reads the clauses of a pyDatalog `Logic` into plain tuples. It looks at their objects, and runs no text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from pyDatalog import pyEngine

from hlologic.errors import RuleError

COMPARISONS = {"==": "=", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
MEMBERSHIP = "_pyD_in"
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

_NEGATED_BODY = "_pyD_query"
"""The start of the names that pyDatalog makes up for `~(a & b)`."""
_FUNCTION = re.compile(rf"({NAME.pattern})\[\d+\](==|!=|<=?|>=?)(?:!(\d+))?")
"""`f[X] < Y` is `f[1]<`, and the rows that an aggregate is taken over are `f[1]==!7`."""
_AGGREGATES = {"Len": "count", "Sum": "sum", "Min": "min", "Max": "max"}


class Literal(NamedTuple):
    name: str
    terms: list[Any]
    negated: bool = False


class Clause(NamedTuple):
    head: Literal
    body: list[Literal]
    aggregate: tuple[str, Any] | None = None
    """With an operation and its target, the head's last term is that aggregate over the body's one literal."""


def read_clauses(logic: Any) -> list[Clause]:
    defined = {pred.id: pred for pred in logic.Db.values() if not pred.prim and len(pred.db)}
    # Past queries leave such predicates behind, so only those that a clause uses are wanted.
    wanted = [pred for pred in defined.values() if not pred.name.startswith(_NEGATED_BODY)]
    for pred in wanted:
        used = (literal.pred.id.lstrip("~") for clause in pred.db.values() for literal in clause.body)
        wanted += [defined.pop(i) for i in used if i.startswith(_NEGATED_BODY) and i in defined]
    return [_clause(clause) for pred in wanted for clause in sorted(pred.db.values(), key=str)]


def refusal(name: str, what: str) -> RuleError:
    hint = "write this rule as text, which has aggregates, records and Python functors"
    name = re.split(r"\[|__rows", name)[0]
    return RuleError(f"the pyDatalog clause for `{name}` uses {what}, and cannot be translated", hint=hint)


def _clause(clause: Any) -> Clause:
    name, serials = clause.head.pred.name, count()
    head, *body = (
        each for literal in (clause.head, *clause.body) for each in _literals(literal, name, serials)
    )
    function = _FUNCTION.fullmatch(name)
    if not function or function[3]:
        return Clause(head, body)
    aggregate = clause.body[0].aggregate if len(clause.head.pred.db) == len(clause.body) == 1 else None
    if aggregate is None:
        # Of several values for one key, pyDatalog keeps whichever it comes to first.
        raise refusal(name, "a function that is not one aggregate")
    op = _AGGREGATES.get(type(aggregate).__name__)
    if op is None:
        raise refusal(name, f"the aggregate `{type(aggregate).__name__.lower()}_`")
    target = aggregate.Y._pyD_lua
    orders = [(term._pyD_name, term._pyD_negated) for term in aggregate.order_by]
    if op in ("min", "max") and (orders != [(str(target), False)] or any(aggregate.reverse_order)):
        raise refusal(name, f"`{op}_` in another order than that of its value")
    return Clause(head, [body[0]._replace(terms=body[0].terms[:-1])], (op, target))


def _literals(literal: Any, owner: str, serials: Iterator[int]) -> list[Literal]:
    name, terms = literal.pred.name.lstrip("~"), list(literal.terms)
    negated = bool((len(literal.pred.name) - len(name)) % 2)
    if name == "_pyD_not_in":
        return [Literal(MEMBERSHIP, terms, not negated)]
    if name in COMPARISONS or NAME.fullmatch(name):
        return [Literal(name, terms, negated)]
    function = _FUNCTION.fullmatch(name)
    if function is None:
        raise refusal(owner, f"the name `{name}`")
    name, op, serial = function.groups()
    if op == "==":  # The first term is the class, of which a plain function has none.
        return [Literal(f"{name}__rows{serial}" if serial else name, terms[1:], negated)]
    if negated:
        raise refusal(owner, "a negated comparison of a function")
    value = pyEngine.Var(f"_pyD_value{next(serials)}")
    return [Literal(name, [*terms[1:-1], value]), Literal(op, [value, terms[-1]])]
