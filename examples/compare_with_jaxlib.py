"""Compare the installed jaxlib's trip counts with the rules', on generated loops.

    python examples/compare_with_jaxlib.py [COMMAND...]

Exits with 1 and prints a small module if jaxlib gives a loop a wrong count. A COMMAND takes jaxlib's place.
"""

import re
import sys
from importlib.metadata import version
from pathlib import Path

import hlologic
from hlologic.testing import Disagreement, assert_agrees
from hlologic.testing.strategies import counted_loops


def is_ordinary(text):
    """A loop that counts up, carries an array and ends soon. XLA does not claim to follow an overflow."""
    if not all(part in text for part in ("direction=L", " add(", "f32")):
        return False
    return any(n < 100 for n in hlologic.loads(text).trip_counts().values())


def with_work(text):
    """Make the body negate its array. The compiler would otherwise drop the array, and the loop with it."""
    return re.sub(
        r"  (ROOT \S+ = \((f32\S+), .* tuple\()([^,]+),", r"  work = \2 negate(\3)\n  \1work,", text, count=1
    )


def main(command):
    name = " ".join(command) or f"jaxlib {version('jaxlib')}"
    command = command or [sys.executable, Path(__file__).with_name("jaxlib_trip_counts.py")]
    loops = counted_loops(types=["s32"], max_depth=1).filter(is_ordinary).map(with_work)
    try:
        # XLA may leave a loop without a count, so its rows need only be a subset of ours.
        agreement = assert_agrees("trip_count", command, loops, expect="subset", examples=100)
    except Disagreement as disagreement:
        print(f"{name} and hlologic disagree.\n\n{disagreement}")
        return 1
    print(f"{name} and hlologic agree on {agreement.rows} trip counts in {agreement.compared} modules.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
