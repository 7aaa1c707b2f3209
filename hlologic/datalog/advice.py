"""Warnings about rules that are legal, but most likely not what their author meant."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from hlologic.datalog import syntax as s
from hlologic.datalog.compiled import doc_tags
from hlologic.datalog.components import Context
from hlologic.datalog.core import Aggregate, Atom, Literal
from hlologic.datalog.declarations import Scope
from hlologic.datalog.hints import closest, written
from hlologic.datalog.terms import inner_variables, own_terms, variables


def advise(
    scope: Scope,
    context: Context,
    body: Sequence[s.Literal],
    heads: Sequence[Atom],
    lowered: Sequence[Literal],
) -> None:
    _check_values(scope, context, body)
    if len(heads) < 2 and len(lowered) > 1:
        _check_products(scope, lowered)


def _check_values(scope: Scope, context: Context, body: Sequence[s.Literal]) -> None:
    """A column's `@values` tag lists what it usually holds. Anything else is legal, but may be misspelt."""
    nodes = s.walk(body)
    if s.Constant not in map(type, nodes):
        return
    for atom in nodes:
        if not isinstance(atom, s.Atom):
            continue
        relation = scope.relation(atom.name, atom.span, context)
        known = _known_values(relation.doc) if "@values" in relation.doc else {}
        for (column, _, _), arg in zip(relation.columns, atom.args, strict=True) if known else ():
            for _, value, span in _compared_with(arg, nodes) if column in known else ():
                if value not in known[column]:
                    match = closest(value, known[column])
                    hint = (
                        f'did you mean "{match}"?'
                        if match
                        else f'if it is right, write `as("{value}", symbol)`'
                    )
                    scope.warn(span, f'"{value}" is not a known `{column}` of `{atom.name}`', hint)


@lru_cache(maxsize=64)
def _known_values(doc: str) -> dict[str, frozenset[str]]:
    listed = [text.split() for tag, text in doc_tags(doc) if tag == "values" and text]
    return {column: frozenset(values) for column, *values in listed}


def _compared_with(term: s.Term, nodes: Sequence[s.Node]) -> list[s.Constant]:
    found = [term]
    if isinstance(term, s.Variable):
        for node in nodes:
            sides = node.args if isinstance(node, s.Comparison) and node.op in ("=", "!=") else ()
            if any(isinstance(side, s.Variable) and side.name == term.name for side in sides):
                found += sides
    return [each for each in found if isinstance(each, s.Constant) and isinstance(each.value, str)]


def _check_products(scope: Scope, body: Sequence[Literal]) -> None:
    """Warns where nothing links two groups of atoms, so that every pair of their rows matches."""
    groups: list[tuple[set[str], list[Atom]]] = []
    for literal in body:
        names = set(variables(own_terms(literal)))
        if isinstance(literal, Aggregate):
            names.update(inner_variables(literal))
        members = (
            [literal] if isinstance(literal, Atom) and names and not _is_parameter(scope, literal) else []
        )
        linked = [group for group in groups if group[0] & names]
        groups = [group for group in groups if not group[0] & names]
        groups.append(
            (
                names.union(*(group[0] for group in linked)),
                [a for group in linked for a in group[1]] + members,
            )
        )
    firsts = [members[0] for _, members in groups if members]
    if len(firsts) > 1 and firsts[1].span:
        first, second = (written(atom.relation) for atom in firsts[:2])
        message = f"`{second}` shares no variable with `{first}`, so this is a cross product of their rows"
        scope.warn(firsts[1].span, message, "is a variable misspelt, or an atom that links them missing?")


def _is_parameter(scope: Scope, atom: Atom) -> bool:
    relation = scope.relations.get(atom.relation)
    return relation is not None and "@parameter" in relation.doc
