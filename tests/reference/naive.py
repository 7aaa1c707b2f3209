"""What a checked program means: every rule runs on every row, again and again, until nothing changes."""

import operator

from hlologic.datalog.core import (
    Aggregate,
    Atom,
    Call,
    Compare,
    Const,
    Generate,
    Negation,
    Pack,
    Var,
    Wildcard,
)
from hlologic.datalog.terms import atoms
from hlologic.datalog.values import record

TESTS = {"!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Unbound(Exception):
    """A literal has to wait for another to bind a variable."""


class NoValue(Exception):
    """A partial functor gave None."""


def evaluate(program, facts, preferred=None):
    """Every relation's rows. Where a choice domain leaves a choice, rows in `preferred` go first."""
    return Evaluation(program, facts, preferred or {}).rows


def strata(uses):
    """The cycles of a graph, each after those that it uses."""
    reach = {name: {name, *used} for name, used in uses.items()}
    for middle in reach:
        for reached in reach.values():
            if middle in reached:
                reached |= reach[middle]
    ordered = sorted(reach, key=lambda name: len(reach[name]))
    return list(
        dict.fromkeys(tuple(other for other in reach if reach[other] == reach[name]) for name in ordered)
    )


class Evaluation:
    def __init__(self, program, facts, preferred):
        self.relations, self.functors, self.preferred = program.relations, program.functors, preferred
        self.facts = {name: set(facts.get(name, ())) for name in self.relations}
        self.rows = {name: set() for name in self.relations}
        uses = {
            name: [
                a.relation for rule in (*relation.rules, *relation.subsumptions) for a, _ in atoms(rule.body)
            ]
            for name, relation in self.relations.items()
        }
        for stratum in strata(uses):
            if self.relations[stratum[0]].order_column is None:
                self.saturate(stratum)
            else:
                self.step_through(stratum)

    def step_through(self, cycle):
        rules = [rule for name in cycle for rule in self.relations[name].rules]
        steps, same_step = set(), {name: [] for name in cycle}
        for rule in rules:
            step = self.step(rule.head)
            outside = [each for each in rule.body if not any(a.relation in cycle for a, _ in atoms([each]))]
            steps |= {env[step.name] for env in self.solve(outside, {}, partly=True)}
            same_step[rule.head.relation] += [
                a.relation for a, _ in atoms(rule.body) if a.relation in cycle and self.step(a) == step
            ]
        for name in cycle:
            self.rows[name] |= self.facts[name]
        for value in sorted(steps, reverse=self.relations[cycle[0]].order_falls):
            for stratum in strata(same_step):
                self.saturate(stratum, value)

    def step(self, atom):
        return atom.args[self.relations[atom.relation].order_column]

    def saturate(self, names, step=None):
        seen = {name: set(self.rows[name]) for name in names}
        while True:
            new = [(name, row) for name in names for row in sorted(self.derive(name, step) - seen[name])]
            if not new:
                return
            wanted = [(name, row) for name, row in new if row in self.preferred.get(name, [row])]
            for name, row in wanted or new:
                seen[name].add(row)
                domains = self.relations[name].choice_domains
                if not any(all(row[k] == old[k] for k in key) for key in domains for old in self.rows[name]):
                    self.rows[name].add(row)
            for name in names:
                self.rows[name] -= self.dominated(name)

    def derive(self, name, step):
        rows = set(self.facts[name])
        for rule in self.relations[name].rules:
            start = {} if step is None else {self.step(rule.head).name: step}
            rows |= self.answers(rule.head.args, rule.body, start)
        if self.relations[name].eqrel:
            pairs = self.rows[name]
            rows |= {(b, a) for a, b in pairs} | {(a, d) for a, b in pairs for c, d in pairs if b == c}
        return rows

    def dominated(self, name):
        pairs = set()
        for worse, better, body, _ in self.relations[name].subsumptions:
            pairs |= self.answers([Pack(worse.args, ""), Pack(better.args, "")], [worse, better, *body], {})
        return {worse.fields for worse, better in pairs if worse != better}

    def answers(self, terms, body, start):
        names = [f" {place}" for place in range(len(terms))]
        results = [Compare("=", Var(name), term) for name, term in zip(names, terms, strict=True)]
        return {tuple(env[name] for name in names) for env in self.solve([*body, *results], start)}

    def solve(self, body, env, partly=False):
        """Each way to satisfy a body. A functor's failure counts only where all the rest holds."""
        failure = None
        for place, literal in enumerate(body):
            try:
                outcomes = self.satisfy(literal, env)
            except Unbound:
                continue
            except NoValue:
                return
            except (ArithmeticError, ValueError) as error:
                failure = error
                continue
            for extended, postponed in outcomes:
                yield from self.solve([*postponed, *body[:place], *body[place + 1 :]], extended, partly)
            return
        if failure:
            raise failure
        assert partly or not body, f"not safe: {body}"
        yield env

    def satisfy(self, literal, env):
        """Each extension of `env` under which a literal holds, with the tests that it has left for later."""
        match literal:
            case Atom(relation, args):
                return [found for row in self.rows[relation] if (found := match(args, row, env))]
            case Negation(atom):
                for term in atom.args:
                    self.require_bound(term, env)
                return [] if any(True for _ in self.solve([atom], env)) else [(env, [])]
            case Compare("=", left, right):
                try:
                    pattern, values = left, [self.value(right, env)]
                except Unbound:
                    pattern, values = right, [self.value(left, env)]
                if isinstance(pattern, Call):
                    return [(env, [])] if self.value(pattern, env) == values[0] else []
            case Compare(op, left, right):
                return [(env, [])] if TESTS[op](self.value(left, env), self.value(right, env)) else []
            case Generate(pattern, call):
                values = self.value(call, env)
            case Aggregate(result=pattern):
                values = self.aggregate(literal, {name: self.value(Var(name), env) for name in literal.outer})
        return [found for value in values if (found := match([pattern], [value], env))]

    def aggregate(self, aggregate, outer):
        body = [*aggregate.body, Compare("=", Var(" target"), aggregate.target or Const(1))]
        distinct = {frozenset(env.items()) for env in self.solve(body, outer)}
        values = [dict(env)[" target"] for env in distinct]
        if aggregate.op in ("count", "sum"):
            return [sum(values)]
        fold = {"min": min, "max": max, "mean": lambda values: sum(values) / len(values)}[aggregate.op]
        return [fold(values)] if values else []

    def require_bound(self, term, env):
        if isinstance(term, Pack):
            for arg in term.args:
                self.require_bound(arg, env)
        elif not isinstance(term, Wildcard):
            self.value(term, env)

    def value(self, term, env):
        match term:
            case Const(value):
                return value
            case Var(name) if name in env:
                return env[name]
            case Pack(args, branch):
                return record(branch, tuple(self.value(arg, env) for arg in args))
            case Call(functor, args):
                result = self.functors[functor].function(*(self.value(arg, env) for arg in args))
                if result is None:
                    raise NoValue
                return result
        raise Unbound


def match(patterns, values, env):
    """`env` extended so that the patterns equal the values, and equations still to test; or None."""
    env, postponed = dict(env), []
    pairs = list(zip(patterns, values, strict=True))
    for pattern, value in pairs:
        match pattern:
            case Var(name) if env.setdefault(name, value) != value:
                return None
            case Const(constant) if constant != value:
                return None
            case Call():
                postponed.append(Compare("=", pattern, Const(value)))
            case Pack(args, branch):
                if value.branch != branch:
                    return None
                pairs += zip(args, value.fields, strict=True)
    return env, postponed
