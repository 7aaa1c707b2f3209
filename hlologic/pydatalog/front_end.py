"""Writes the clauses of a pyDatalog `Logic` as rules of ours. It reads their objects, and runs no text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

from pyDatalog import pyEngine

from hlologic.datalog.compiled import Compiled, RuleSource, has_tag
from hlologic.datalog.hints import written
from hlologic.errors import RuleError

_FILE = "<pyDatalog>"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NEGATED_BODY = "_pyD_query"
"""The start of the names that pyDatalog makes up for `~(a & b)`."""
_COMPARISONS = {"==": "=", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_MEMBERSHIPS = ("_pyD_in", "_pyD_not_in")
# Python's `//` and `%` round down, and ours round towards zero.
_OPERATORS = {
    "+": "({0} + {1})",
    "-": "({0} - {1})",
    "*": "({0} * {1})",
    "**": "({0} ^ {1})",
    "%": "(({0} % {1} + {1}) % {1})",
    "//": "(({0} - ({0} % {1} + {1}) % {1}) / {1})",
}
_UNSUPPORTED_OPERATORS = {
    "/": "`/`, which gives a float",
    "[": "indexing",
    ".": "an attribute",
    "#": "`len_`",
}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"})


def translate(logic: Any, base: Compiled) -> RuleSource:
    """pyDatalog declares nothing, so the type of each column is inferred from the relations of `base`."""
    return RuleSource(_Translation(logic, base).text(), _FILE)


class _Types:
    """Classes of things that must have one type."""

    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}
        self._names: dict[Hashable, str] = {}

    def _root(self, thing: Hashable) -> Hashable:
        while thing in self._parents:
            thing = self._parents[thing]
        return thing

    def join(self, one: Hashable, other: Hashable) -> None:
        one, other = self._root(one), self._root(other)
        if one != other:
            self._parents[one] = other
            if one in self._names:
                self.know(other, self._names[one])

    def know(self, thing: Hashable, name: str) -> None:
        """A clash is left for the checker to report, with its place."""
        self._names.setdefault(self._root(thing), name)

    def of(self, thing: Hashable) -> str:
        return self._names.get(self._root(thing), "number")


class _Translation:
    def __init__(self, logic: Any, base: Compiled) -> None:
        self._base, self._types = base, _Types()
        defined = {pred.id: pred for pred in logic.Db.values() if not pred.prim and len(pred.db)}
        self._predicates = [pred for pred in defined.values() if not pred.name.startswith(_NEGATED_BODY)]
        for pred in self._predicates:
            used = (literal.pred.id.lstrip("~") for clause in pred.db.values() for literal in clause.body)
            self._predicates += [defined.pop(i) for i in used if i.startswith(_NEGATED_BODY) and i in defined]
        self._declared = {pred.name: pred for pred in self._predicates if not self._takes_clauses(pred.name)}
        self._clauses = [clause for pred in self._predicates for clause in sorted(pred.db.values(), key=str)]
        self._clause: Any = None
        self._constants: list[tuple[Hashable, Any]] = []
        self._uses: Counter[str] = Counter()

    def text(self) -> str:
        if not self._clauses:
            raise RuleError("this pyDatalog logic has no clauses", hint="`Logic(True)` is the current logic")
        for name, times in Counter(pred.name for pred in self._predicates).items():
            if times > 1:
                raise RuleError(f"the pyDatalog predicate `{name}` is defined with {times} different arities")
        for clause in self._clauses:
            self._clause = clause
            for literal in (clause.head, *clause.body):
                self._infer(literal)
        for place, value in self._constants:
            if not isinstance(value, bool):
                self._types.know(place, "symbol" if isinstance(value, str) else "number")
        return (
            "\n".join([*map(self._declaration, self._declared.values()), *map(self._rule, self._clauses)])
            + "\n"
        )

    def _takes_clauses(self, name: str) -> bool:
        key = self._base.names.get(name)
        return key is not None and (
            key not in self._base.sealed or has_tag(self._base.docs[key], "extensible")
        )

    def _infer(self, literal: Any) -> None:
        name = literal.pred.name.lstrip("~")
        if name in _COMPARISONS or name in _MEMBERSHIPS:
            for term in literal.terms:
                self._infer_term(term, id(literal))
            return
        if not _NAME.fullmatch(name):
            is_function = "[" in name or "!" in name
            raise self._refusal("a function or an aggregate" if is_function else f"the name `{name}`")
        key = None if name in self._declared else self._base.names.get(name)
        relation = key and (self._base.templates.get(key) or self._base.program.relations[key])
        for n, term in enumerate(literal.terms):
            if relation and n < len(relation.columns):
                self._types.know((name, n), written(relation.columns[n].type))
            self._infer_term(term, (name, n))

    def _infer_term(self, term: Any, place: Hashable) -> None:
        if isinstance(term, pyEngine.Var):
            self._types.join((id(self._clause), term.id), place)
        elif isinstance(term, pyEngine.Const) and term.id is not None:
            self._types.join(id(term), place)
            self._constants.append((place, term.id))
        for inner in _inner(term):
            self._infer_term(inner, place)

    def _declaration(self, pred: Any) -> str:
        """Columns are named after the variables in the first rule's head, where those serve."""
        head = min(pred.db.values(), key=lambda clause: (not clause.body, str(clause))).head
        names = [str(term) if isinstance(term, pyEngine.Var) else "" for term in head.terms]
        columns = (
            f"{name if _NAME.fullmatch(name) and names.count(name) == 1 else f'column{n}'}: "
            f"{self._types.of((pred.name, n))}"
            for n, name in enumerate(names)
        )
        return f".decl {pred.name}({', '.join(columns)})"

    def _rule(self, clause: Any) -> str:
        self._clause = clause
        terms = [term for literal in (clause.head, *clause.body) for term in literal.terms]
        self._uses = Counter(str(term) for term in _walk(terms) if isinstance(term, pyEngine.Var))
        head, *body = map(self._literal, (clause.head, *clause.body))
        return f"{head} :- {', '.join(body)}." if body else f"{head}."

    def _literal(self, literal: Any) -> str:
        name = literal.pred.name.lstrip("~")
        sign = "!" * ((len(literal.pred.name) - len(name)) % 2)
        if name in _MEMBERSHIPS:
            sign = "" if bool(sign) == (name == "_pyD_not_in") else "!"
            return f"{sign}({self._membership(literal.terms[0], literal.terms[1], bool(sign))})"
        if name in _COMPARISONS:
            text = f" {_COMPARISONS[name]} ".join(map(self._term, literal.terms))
            return f"!({text})" if sign else text
        is_body = literal is not self._clause.head
        args = (
            "_"
            if is_body and isinstance(term, pyEngine.Var) and self._uses[str(term)] == 1
            else self._term(term)
            for term in literal.terms
        )
        return f"{sign}{name}({', '.join(args)})"

    def _membership(self, member: Any, collection: Any, negated: bool) -> str:
        left = self._term(member)
        if isinstance(collection, pyEngine.Operation) and collection.operator == "..":
            stop = self._term(collection.rhs)
            return f"0 <= {left}, {left} < {stop}" if negated else f"{left} = range(0, {stop}, 1)"
        if not isinstance(collection, pyEngine.VarTuple):
            raise self._refusal("`in_` on something other than a tuple or a `range_`")
        return " ; ".join(f"{left} = {self._term(each)}" for each in _inner(collection)) or "false"

    def _term(self, term: Any) -> str:
        if isinstance(term, pyEngine.Var):
            name = str(term)
            return name if _NAME.fullmatch(name) else f"V{name.encode().hex()}"
        if isinstance(term, pyEngine.Operation):
            if not isinstance(term.operator, str) or term.operator not in _OPERATORS:
                raise self._refusal(_UNSUPPORTED_OPERATORS.get(term.operator, "a Python function"))
            return _OPERATORS[term.operator].format(self._term(term.lhs), self._term(term.rhs))
        value = term.id
        # By now pyDatalog has turned the strings 'True' and 'False' into bools.
        if isinstance(value, str) or (isinstance(value, bool) and self._types.of(id(term)) == "symbol"):
            return f'"{str(value).translate(_ESCAPES)}"'
        if not isinstance(value, int):
            raise self._refusal(f"a value of the type `{type(value).__name__}`")
        return f"({value:d})" if value < 0 else f"{value:d}"

    def _refusal(self, what: str) -> RuleError:
        name = re.split(r"[\[!]", self._clause.head.pred.name)[0]
        hint = "write this rule as text, which has aggregates, records and Python functors"
        return RuleError(
            f"the pyDatalog clause for `{name}` uses {what}, and cannot be translated", hint=hint
        )


def _inner(term: Any) -> list[Any]:
    if isinstance(term, pyEngine.Operation):
        return [term.lhs, term.rhs]
    return list(term._id) if isinstance(term, pyEngine.VarTuple) else []


def _walk(terms: list[Any]) -> Iterator[Any]:
    for term in terms:
        yield term
        yield from _walk(_inner(term))
