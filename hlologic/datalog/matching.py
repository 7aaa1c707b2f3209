"""Evaluates terms and solves equations for one binding of a body's variables."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence

from hlologic.datalog.bodies import is_ground
from hlologic.datalog.core import Call, Compare, Const, Generate, Pack, Term, Var
from hlologic.datalog.values import Record, Row, Value, record

Env = dict[str, Value]

_ORDERS = {"!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Terms:
    def __init__(self, apply: Callable[[str, Row], Value | None]) -> None:
        """`apply` calls a functor by its key."""
        self._apply = apply

    def value(self, term: Term, env: Env) -> Value | None:
        """None if the term has no value."""
        if isinstance(term, Var):
            return env.get(term.name)
        if isinstance(term, Const):
            return term.value
        if not isinstance(term, Call | Pack):
            return None
        args = tuple([self.value(arg, env) for arg in term.args])
        if None in args:
            return None
        return record(term.branch, args) if isinstance(term, Pack) else self._apply(term.functor, args)

    def satisfy(self, test: Compare | Generate, env: Env) -> Iterable[Env]:
        """Each extension of `env` under which a part that can run holds."""
        if isinstance(test, Generate):
            values = self.value(test.call, env) or ()
            if test.result.name in env:
                return (env,) if env[test.result.name] in values else ()
            return ({**env, test.result.name: value} for value in values)
        if test.op == "=":
            known, other = (
                (test.left, test.right) if is_ground(test.left, env.keys()) else (test.right, test.left)
            )
            return self.match(other, self.value(known, env), env)
        left, right = self.value(test.left, env), self.value(test.right, env)
        return (env,) if left is not None and right is not None and _ORDERS[test.op](left, right) else ()

    def match(self, term: Term, value: Value | None, env: Env) -> Sequence[Env]:
        """`env` extended so that the term has the value, or nothing."""
        env, pairs = dict(env), [(term, value)]
        for term, value in pairs:
            if value is None:
                return ()
            if isinstance(term, Var):
                if not same(env.setdefault(term.name, value), value):
                    return ()
            elif isinstance(term, Pack):
                if not isinstance(value, Record) or value.branch != term.branch:
                    return ()
                pairs += zip(term.args, value.fields, strict=True)
            elif is_ground(term, env.keys()):
                if not same(self.value(term, env), value):
                    return ()
            elif isinstance(term, Call):
                pairs.append(self._inverted(term, value, env))
        return (env,)

    def _inverted(self, call: Call, total: int, env: Env) -> tuple[Term, Value | None]:
        """The unknown side of a sum or a difference, and the value that it must have."""
        left, right = call.args
        known, unknown = (left, right) if is_ground(left, env.keys()) else (right, left)
        value = self.value(known, env)
        if value is None or call.functor == "+":
            return unknown, None if value is None else total - value
        return unknown, value - total if known is left else total + value


def same(left: Value, right: Value) -> bool:
    return bool(left == right or (left != left and right != right))  # A row may hold NaN.
