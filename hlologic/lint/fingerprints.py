"""A name for a finding that survives renames and recompiles.

It holds no name, line, layout or trip count: only the check, what the instruction computes on what shapes, and
the loops and branches around it. Several findings can share one, so baselines count them.
"""

from __future__ import annotations

from hashlib import sha256

from hlologic.lint.places import Places

# Calls and fusions come and go with inlining; control flow is the user's own.
_CONTROL_FLOW = {
    "body": "body",
    "condition": "condition",
    "branch_computations": "branch",
    "true_computation": "branch",
    "false_computation": "branch",
}


def fingerprint(places: Places, check: str, type_: str, subject: int) -> str:
    facts = places.facts
    if type_ != "Instruction":
        subject = facts.computation(facts.entry(subject) if type_ == "Module" else subject).root
    instruction = facts.instruction(subject)
    shapes = [facts.shape(facts.shape_id(i)).plain_text for i in (subject, *instruction.operands)]
    parts = [check, instruction.opcode, *shapes]
    computation = facts.computation_of(subject)
    while computation in places.callers:
        caller, role = places.callers[computation][0]
        if role in _CONTROL_FLOW:
            parts.append(_CONTROL_FLOW[role])
        computation = facts.computation_of(caller)
    return sha256("\n".join(parts).encode()).hexdigest()[:20]
