"""Test a hand-written analysis against the rules. This one forgets control edges, and the kit shows where."""

import hlologic
from hlologic.testing import Disagreement, assert_agrees


def reachable(text):
    for computation in hlologic.loads(text).modules[0].computations:
        ancestors = {}
        for i in computation.instructions:
            ancestors[i] = {i}.union(*(ancestors[o] for o in i.operands))
            yield from ((a, i) for a in ancestors[i])


try:
    print(assert_agrees("reachable", reachable))
except Disagreement as disagreement:
    print(disagreement)
