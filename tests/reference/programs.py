"""Random programs that are well typed, safe, stratified and finite, with their facts.

They cover every construct; `autoinc`, whose values are arbitrary, comes from `numbered`. Half of their
relations have a shape that engines treat specially (closures, dataflow, distances), bent a little to probe
where the special treatment must stop.
"""

from typing import NamedTuple

from hypothesis import strategies as st

PRELUDE = """\
.type Pair = [a: number, b: number]
.type Tree = Leaf {} | One {n: number} | Two {n: number, s: symbol}
.functor half(n: number): number
"""
FUNCTORS = {"half": lambda n: None if n % 2 else n // 2}
N, S = "number", "symbol"
INPUTS = {"e": (N, N), "f": (N, N), "g": (N, N, N), "v": (N,), "w": (N,), "name": (N, S), "link": (S, S)}
SYMBOLS = ["a", "b", "ab", "", "True", "it's"]
SIGNS = ["<", "<=", ">", ">=", "!=", "!=", "="]


class Case(NamedTuple):
    declarations: list[str]
    rules: list[tuple[str, list[str]]]
    facts: dict[str, set[tuple]]
    goals: list[str]

    def text(self, shuffle=None):
        """The program; with a `random.Random`, its rules and their bodies are shuffled."""
        order = (lambda items: shuffle.sample(items, len(items))) if shuffle else list
        rules = [
            f"{head} :- {', '.join(order(body))}." if body else f"{head}." for head, body in order(self.rules)
        ]
        return PRELUDE + "\n".join(self.declarations + rules) + "\n"

    def __repr__(self):
        return f"\n{self.text()}facts = {self.facts}\ngoals = {self.goals}\n"


def programs():
    return st.randoms(use_true_random=False).map(generate)


def generate(rng, scale=1):
    """`scale` multiplies the range of numbers and the number of facts."""
    return _Generator(rng, scale).case()


def numbered(rng):
    """A program whose last relation, `numbered`, is `matches` with one more column, from `autoinc`."""
    generator, scope = _Generator(rng, 1), {}
    case = generator.case()
    body = generator.body(generator.complete, scope)
    generator.declare("matches", scope.values())
    generator.declare("numbered", [*scope.values(), N])
    generator.rule(f"matches({', '.join(scope)})", *body)
    generator.rule(f"numbered({', '.join([*scope, 'autoinc()'])})", *body)
    return case


class _Generator:
    def __init__(self, rng, scale):
        self.rng, self.scale = rng, scale
        self.pick = rng.choice
        self.declarations, self.rules = [], []
        self.complete = {}
        """The types of the relations that a new rule may negate or aggregate."""
        self.serial = 0
        odd = self.pick([[], [], [-1], [-3, 70], [2**70]])
        self.numbers = [*range(rng.randint(2, 7) * scale), *odd]

    def chance(self, percent):
        return self.rng.randrange(100) >= 100 - percent

    def case(self):
        facts = {}
        for name, types in INPUTS.items():
            self.declare(name, types)
            self.complete[name] = types
            facts[name] = self.rows(types, self.rng.randint(0, 5 * len(types)) * self.scale)
        if self.chance(30):
            facts["e"] = {(a, b) for a, b in facts["e"] if a < b}
        shapes = [self.free] * 6 + [self.closure] * 4 + [self.dataflow] * 3
        shapes += [self.distance, self.generation, self.equivalence, self.best, self.choice, self.ordered]
        shapes += [self.component, self.heads, self.ungrounded]
        for index in range(self.rng.randint(1, 4)):
            name = f"r{index}"
            self.complete |= self.pick(shapes)(name)
            if self.chance(10) and set(self.complete[name]) <= {N, S}:
                facts[name] = self.rows(self.complete[name], 2)
        derived = {name: types for name, types in self.complete.items() if name not in INPUTS}
        goals = [", ".join(self.body(derived, {})) for _ in range(2)]
        return Case(self.declarations, self.rules, facts, goals)

    def rows(self, types, size):
        return {tuple(self.pick(self.numbers if t == N else SYMBOLS) for t in types) for _ in range(size)}

    def declare(self, name, types, qualifier=""):
        columns = ", ".join(f"c{place}: {kind}" for place, kind in enumerate(types))
        self.declarations.append(f".decl {name}({columns}) {qualifier}".rstrip())
        return {name: tuple(types)}

    def rule(self, head, *body):
        self.rules.append((head, [literal for literal in body if literal]))

    # Pieces of rules. `scope` maps each bound variable to its type.

    def fresh(self, kind, scope):
        self.serial += 1
        scope[f"x{self.serial}"] = kind
        return f"x{self.serial}"

    def constant(self, kind):
        if kind in (N, S):
            return str(self.pick(self.numbers)) if kind == N else f'"{self.pick(SYMBOLS)}"'
        options = {
            "unsigned": ["0u", "3u", "4294967295u"],
            "float": ["0.5", "-2.0"],
            "Pair": ["nil", "[0, 1]"],
        }
        return self.pick(options.get(kind, ["$Leaf()", "$One(1)"]))

    def known(self, kind, scope):
        names = [name for name in scope if scope[name] == kind]
        return self.pick(names) if names and not self.chance(8) else self.constant(kind)

    def computed(self, kind, scope):
        x, y, s, k = self.known(N, scope), self.known(N, scope), self.known(S, scope), self.rng.randint(1, 3)
        same = self.known(kind, scope)
        return self.pick(
            {
                N: [
                    *(
                        f"{x} + {k}",
                        f"{x} - {k}",
                        f"{x} + {y}",
                        f"{k} - {x}",
                        f"{x} * {y}",
                        f"{x} / {k}",
                        f"{x} % -{k}",
                    ),
                    *(
                        f"min({x}, {y})",
                        f"({x} band {y})",
                        f"({x} bshl {k})",
                        f"-({x})",
                        f"@half({x})",
                        f"strlen({s})",
                    ),
                ],
                S: [f"substr(cat({s}, {same}), 0, 2)", f"to_string({x} % 2)"],
                "unsigned": [f"to_unsigned({x})", f"{same} + 1", f"(bnot {same})"],
                "float": [f"to_float({x} % 8)", f"{same} / 2"],
                "Pair": [f"[{x}, {y}]", f"[{x} % 2, 0]"],
                "Tree": [f"$One({x})", f"$Two({y}, {s})"],
            }[kind]
        )

    def argument(self, kind, scope, new):
        """Of a body atom. `new` takes the variables that it binds, or is None under a negation."""
        if self.chance(10):
            return "_"
        if self.chance(6):
            return self.computed(kind, scope)
        if kind in ("Pair", "Tree") and self.chance(50):
            a, b = self.argument(N, scope, new), self.argument(N if kind == "Pair" else S, scope, new)
            return f"[{a}, {b}]" if kind == "Pair" else f"$Two({a}, {b})"
        if new is None or self.chance(45 if kind in scope.values() else 8):
            return self.known(kind, scope)
        return self.known(kind, new) if self.chance(5) else self.fresh(kind, new)

    def atom(self, relations, scope, negated=False):
        name, new = self.pick(list(relations)), {}
        args = [self.argument(kind, scope, None if negated else new) for kind in relations[name]]
        scope.update(new)
        return f"{'!' * negated}{name}({', '.join(args)})"

    def test(self, scope):
        """A condition that binds nothing."""
        x, y, sign = self.known(N, scope), self.known(N, scope), self.pick(SIGNS)
        kind = self.pick([N, *scope.values()])
        options = [
            lambda: f"{x} {sign} {y}",
            lambda: f"{x} {sign} {self.constant(N)}",
            lambda: self.atom(self.complete, scope, negated=True),
            lambda: self.atom(self.complete, scope, negated=True),
            lambda: f"{self.pick('vw')}({x})",
            lambda: f"{self.pick('ef')}({x}, {self.pick([y, '_'])})",
            lambda: f"{x} {sign} {self.computed(N, scope)}",
            lambda: f"{self.known(kind, scope)} {self.pick(['=', '!='])} {self.computed(kind, scope)}",
            lambda: f'{self.pick(["", "!"])}{self.pick(["contains", "match"])}("a", {self.known(S, scope)})',
            lambda: f"{self.known(S, scope)} {sign} {self.known(S, scope)}",
            lambda: f"ord({self.known(S, scope)}) {self.pick(['=', '!='])} ord({self.computed(S, scope)})",
        ]
        return self.pick(options)()

    def aggregate(self, scope, depth=0):
        inner = dict(scope)
        body = [self.atom(self.complete, inner) for _ in range(self.pick([1, 1, 2]))]
        if self.chance(30):
            body.append(self.test(inner))
        if not depth and self.chance(10):
            body.append(self.aggregate(inner, depth + 1))
        own = {name: kind for name, kind in inner.items() if name not in scope}
        op = self.pick(["count", "count", "sum", "min", "max", "mean"])
        target = self.computed(N, inner) if self.chance(20) else self.known(N, own)
        if op in ("min", "max") and own and not depth and self.chance(25):
            witness = self.pick(list(own))
            scope[witness] = own[witness]
            suffix = f", {witness} = {witness}"
        else:
            suffix = ""
        if op == "mean":
            result, target = self.fresh("float", scope), f"to_float(({target}) % 8)"
        elif op == "count" and self.chance(25):
            result = "0"
        else:
            result = self.known(N, scope) if not suffix and self.chance(15) else self.fresh(N, scope)
        return f"{result} = {op} {'' if op == 'count' else target} : {{ {', '.join(body)} }}{suffix}"

    def body(self, relations, scope):
        body = [self.atom(relations, scope)]
        body += [self.atom(self.complete | relations, scope) for _ in range(self.pick([0, 0, 1, 1, 2]))]
        for _ in range(self.pick([0, 1, 1, 2])):
            x, y, roll = self.known(N, scope), self.known(N, scope), self.rng.randrange(10)
            if roll < 4:
                body.append(self.test(scope))
            elif roll < 6:
                body.append(self.aggregate(scope))
            elif roll == 6:
                body.append(f"({self.test(scope)}; {self.test(scope)})")
            elif roll == 7:
                body.append(
                    f"{self.fresh(N, scope)} = range({x} % 4, {y} % 5{self.pick(['', ', 2', ', -1'])})"
                )
            elif roll == 8:
                body += [f"{self.fresh(N, scope)} = {x} / {y}", f"{y} != 0"]
            else:
                kind = self.pick([N, N, S, "Pair", "Tree"])
                value = self.computed(kind, scope)
                body.append(f"{self.fresh(kind, scope)} = {value}")
        return body

    def edge(self, a, b):
        """Conditions that relate two numbers."""
        name = self.pick([name for name, types in self.complete.items() if types == (N, N)])
        mid = self.fresh(N, {})
        plain = [f"{name}({a}, {b})"] * 4 + [f"{name}({b}, {a})", f"g({a}, _, {b})", f"g({a}, 1, {b})"]
        return self.pick([*plain, f"{name}({a}, {mid}), f({mid}, {b})", f"g({a}, {mid}, {b}), v({mid})"])

    def bend(self, names, percent=25):
        return self.test(dict.fromkeys(names, N)) if self.chance(percent) else None

    # Shapes of relations. Each declares and defines some, and returns their types.

    def free(self, name):
        kinds = [N] * 10 + [S, S, "Pair", "Tree", "unsigned", "float"]
        recursive, new = self.chance(45), {}
        for member in [name, f"{name}b"][: 1 + (recursive and self.chance(35))]:
            types = [
                self.pick(kinds[:-1] if recursive else kinds) for _ in range(self.pick([2, 2, 2, 1, 1, 3, 0]))
            ]
            types = [N if recursive and kind == "unsigned" else kind for kind in types]
            new |= self.declare(member, types, "inline" if not recursive and self.chance(8) else "")
        for member, types in new.items():
            for index in range(self.rng.randint(1, 2) + recursive):
                scope = {}
                cyclic = recursive and index > 0
                body = self.body(new if cyclic else self.complete, scope)
                args = [
                    self.computed(t, scope)
                    if self.chance(20) or t not in scope.values()
                    else self.known(t, scope)
                    for t in types
                ]
                if cyclic:  # Keeps the recursion finite.
                    body += [
                        f"{x} < 8, {x} > -4" for x in scope if scope[x] == N and self.is_made(x, body, args)
                    ]
                self.rule(f"{member}({', '.join(args)})", *body)
        return new

    @staticmethod
    def is_made(variable, body, head):
        """Whether a rule may compute a new number from this variable, or into it."""
        return any(
            variable in text and ("=" in text or text in head) and text != variable for text in body + head
        )

    def closure(self, r):
        if self.chance(8):
            self.rule(f"{r}(a, b)", "link(a, b)")
            self.rule(f"{r}(a, c)", *self.pick([(f"{r}(a, b)", "link(b, c)"), (f"{r}(a, b)", f"{r}(b, c)")]))
            return self.declare(r, (S, S))
        k = "k, " if self.chance(15) else ""
        for _ in range(self.pick([1, 1, 2])):
            base = self.pick([("a, b", self.edge("a", "b"))] * 3 + [("a, a", "v(a)"), ("a, b", "v(a), w(b)")])
            self.rule(f"{r}({k}{base[0]})", base[1], k and "w(k)", self.bend("a", 10))
        for _ in range(self.pick([1, 1, 1, 2])):
            left, right = f"{r}({k}a, b)", f"{r}({k}b, c)"
            steps = [(left, self.edge("b", "c")), (self.edge("a", "b"), right)] * 2 + [(left, right)]
            steps += [(f"{r}({k}b, a)", self.edge("b", "c")), (f"{r}({k}c, a)", "v(b)")][
                : 2 * self.chance(25)
            ]
            self.rule(f"{r}({k}a, c)", *self.pick(steps), self.bend(self.pick(["abc", "a", "b", "c", "bc"])))
        return self.declare(r, (N,) * (3 if k else 2))

    def dataflow(self, r):
        flip = self.chance(25)
        out = f"{r}b" if self.chance(35) else r

        def at(name, node, item):
            return f"{name}({item}, {node})" if flip else f"{name}({node}, {item})"

        kill = self.pick(
            [None, "!f(n, x)", "!f(m, x)", "!f(x, n)", "f(n, x)", "x != n", "!g(n, m, x)", "!v(x)"]
        )
        self.rule(at(r, "n", "x"), self.edge("n", "x"))
        self.rule(at(out, "n", "x"), at(r, "m", "x"), self.edge("n", "m"), kill, self.bend("nmx"))
        if out != r:
            self.rule(at(r, "n", "x"), at(out, "n", "x"), self.pick([None, "!f(n, x)"]), self.bend("nx"))
        if self.chance(25):  # As in a points-to analysis.
            self.rule(at(r, "p", "x"), self.edge("n", "m"), at(r, "n", "p"), at(out, "m", "x"))
        return self.declare(r, (N, N)) | (self.declare(out, (N, N)) if out != r else {})

    def distance(self, r):
        k, step = self.pick(["", "k, "]), self.pick(["d + 1", "d + 2", "1 + d", "d - 1", "d + c", "d * 2"])
        bounds = self.pick([("d < 6", "d > -4"), ("d <= 9", "0 <= d"), (f"{step} < 7", "d >= -2"), ("v(d)",)])
        self.rule(f"{r}({k}a, {self.pick(['0', '1', 'a', '-2'])})", "v(a)", k and "e(k, a)")
        edge = "g(a, c, b)" if "c" in step else self.edge("a", "b")
        self.rule(f"{r}({k}b, {step})", f"{r}({k}a, d)", edge, *bounds, self.bend("abd", 15))
        return self.declare(r, (N,) * (3 if k else 2))

    def generation(self, r):
        self.rule(f"{r}(a, b)", "e(a, p)", "e(b, p)", self.pick(["a != b", "a < b", None]))
        self.rule(f"{r}(a, b)", self.edge("a", "p"), f"{r}(p, q)", self.edge("b", "q"), self.bend("abpq"))
        return self.declare(r, (N, N))

    def equivalence(self, r):
        self.rule(f"{r}(a, b)", self.edge("a", "b"), self.bend("ab", 60))
        if self.chance(50):
            self.rule(f"{r}(a, b)", f"{r}(p, q)", "f(p, a)", "f(q, b)", self.bend("abpq"))
        return self.declare(r, (N, N), "eqrel")

    def best(self, r):
        if self.chance(50):  # Shortest paths.
            self.rule(f"{r}(a, 0)", "v(a)")
            self.rule(f"{r}(b, d + c)", f"{r}(a, d)", "g(a, c, b)", "c >= 0")
            self.rule(f"{r}(a, x) <= {r}(a, y)", self.pick(["y < x", "y <= x"]))
        else:
            self.rule(f"{r}(a, b)", self.edge("a", "b"))
            orders = [("(a, x) <= {}(a, y)", "x < y"), ("(a, x) <= {}(b, y)", "a <= b, x <= y")]
            heads, order = self.pick([*orders, ("(_, x) <= {}(_, y)", "x < y, v(x)")])
            self.rule(r + heads.format(r), order)
        return self.declare(r, (N, N))

    def choice(self, r):
        self.rule(f"{r}(a, b)", self.edge("a", "b"), self.bend("ab"))
        if self.chance(50):
            self.rule(f"{r}(b, c)", f"{r}(_, b)", self.edge("b", "c"))
        return self.declare(r, (N, N), f"choice-domain {self.pick(['c0', 'c1', 'c0, c1', '(c0, c1)'])}")

    def ordered(self, r):
        sign, before, after = self.pick([("", "<", ">"), ("-", ">", "<")])
        other, earlier = f"{r}b", f"{self.edge('j', 'i')}, {self.pick([f'j {before} i', f'i {after} j'])}"
        self.rule(f"{other}(i, k)", "e(i, _)", f"{r}(j, k)", earlier)
        for body in (["f(i, k)"], ["e(i, _)", f"{other}(i, a)", "f(a, k)"]):
            if self.chance(40):
                self.rule(f"{other}(i, k)", *body)
        if self.chance(20):
            self.rule(f"{other}(i, k)", "v(i)", f"{other}(i, a)", f"{other}(i, k)", "e(a, k)")
        for _ in range(self.rng.randint(1, 2)):
            head, *body = self.pick(
                [
                    ("n + 1", f"n = max k : {{ {r}(j, k), {earlier} }}"),
                    ("n", f"n = count : {{ {r}(j, k), j {before} i }}"),
                    ("n", f"n = min k : {{ k = range(0, 4), !{other}(i, k) }}"),
                    ("n", f"n = sum k : {{ {other}(i, k) }}"),
                    ("0", f"!{other}(i, _)"),
                    ("j", earlier, f"!{r}(j, _)"),
                    ("b", f"{r}(i, a)", "f(a, b)"),
                    ("k", f"{other}(i, k)", f"{other}(i, k + 1)"),
                    ("i",),
                ]
            )
            self.rule(f"{r}(i, {head})", self.pick(["v(i)", "e(_, i)", "i = range(0, 4)"]), *body)
        if self.chance(30):
            self.rule(f"{r}(1, 2)")
        order = f"order-by {sign}c0"
        return self.declare(r, (N, N), order) | self.declare(other, (N, N), order)

    def component(self, r):
        step = self.pick(["path(a, b), step(b, c)", "step(a, b), path(b, c)", "path(a, b), path(b, c)"])
        own = f"{self.pick(['', '.override step'])} step(a, b) :- {self.edge('a', 'b')}."
        self.declarations += [
            f".comp Base_{r}<T> {{ .decl step(a: T, b: T) overridable .decl path(a: T, b: T)",
            f"step(a, b) :- f(a, b). path(a, b) :- step(a, b). path(a, c) :- {step}. }}",
            f".comp Own_{r} : Base_{r}<number> {{ {own} }}",
            f".init {r}b = Base_{r}<number> .init {r}c = Own_{r}",
        ]
        self.rule(f"{r}b.step(a, b)", self.edge("a", "b"), self.bend("ab"))
        self.rule(f"{r}(a, b)", f"{r}c.path(a, b)", f"{self.pick(['', '!'])}{r}b.path(b, a)")
        return self.declare(r, (N, N)) | {f"{r}b.path": (N, N), f"{r}c.path": (N, N)}

    def heads(self, r):
        self.rule(f"{r}(a, b), {r}b(b)", self.edge("a", "b"), self.bend("ab"))
        self.rule(f"{r}b(c), {r}(c, a), {r}(a, c)", f"{r}(a, b)", f"{r}b(b)", self.edge("b", "c"))
        return self.declare(r, (N, N)) | self.declare(f"{r}b", (N,))

    def ungrounded(self, r):
        self.declare(f"{r}b", (N, N), "inline")
        for _ in range(self.rng.randint(1, 2)):
            self.rule(f"{r}b(p, q)", f"p {self.pick(SIGNS)} q + 1", self.bend("pq", 70))
        use = f"{self.pick(['', '!'])}{r}b({self.pick(['a, b', 'b, a', 'a, a', 'a + 1, 2'])})"
        self.rule(f"{r}(a, b)", self.edge("a", "b"), use)
        return self.declare(r, (N, N))
