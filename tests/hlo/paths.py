"""Holds the reader to one of its paths, so that the two can be compared."""

from contextlib import contextmanager
from unittest.mock import patch

from hlologic.hlo import grammar, heads
from hlologic.hlo.printed import PrintedText


@contextmanager
def grammar_only():
    with (
        patch.object(PrintedText, "instructions", lambda self, scope, position: position),
        patch.object(PrintedText, "computation_head", lambda *_: None),
        patch.object(heads, "match_instruction", lambda *_: None),
        patch.object(heads, "match_computation", lambda *_: None),
    ):
        yield


@contextmanager
def no_grammar():
    with patch.object(grammar, "_parse", side_effect=AssertionError("the grammar was needed")):
        yield


def contents(module):
    """All that a module says, in a form that can be compared."""
    return module._replace(document=None)._asdict()
