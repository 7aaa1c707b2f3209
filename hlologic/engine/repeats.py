"""Tells from a plan whether it can yield a row twice, which saves looking."""

from __future__ import annotations

from collections.abc import Iterable

from hlologic.datalog.core import Generate, Var, Wildcard
from hlologic.engine.clauses import term_variables
from hlologic.engine.plan import Let, Plan, Scan, Spread


def tell_apart(plan: Plan, names: Iterable[str]) -> bool:
    """Whether no two results agree in these variables: they must settle the turn of every loop."""
    steps, known = plan.steps[: plan.tail], set(names)
    if any(isinstance(step, Generate) for step in steps):
        return False
    scans = [step for step in steps if isinstance(step, Scan)]
    lets = [step for step in steps if isinstance(step, Let)]
    while True:
        size = len(known), len(scans)
        for scan in [scan for scan in scans if _is_settled(scan, known)]:
            scans = [other for other in scans if other is not scan]
            known.update(term_variables(*(scan.atom.args[column] for column in scan.key + scan.out)))
        for let in lets:
            if known.issuperset(term_variables(let.value)):
                known.add(let.name)
            elif let.name in known and isinstance(let.value, Var):
                known.add(let.value.name)
        if size == (len(known), len(scans)):
            return not scans and all(step.name in known for step in steps if isinstance(step, Spread))


def _is_settled(scan: Scan, known: set[str]) -> bool:
    args = scan.atom.args
    read = {
        column for column, arg in enumerate(args) if not isinstance(arg, Var) or column in scan.key + scan.out
    }
    given = {
        c for c in read if not isinstance(args[c], Wildcard) and known.issuperset(term_variables(args[c]))
    }
    if scan.distinct and given.issuperset(scan.key + scan.out):
        return True
    return len(given) == len(args) or scan.store.is_unique(given)
