"""Shrinks modules while something holds of them.

`draft` is a module that is cheap to edit, and `printing` writes it out. `edits`, `cuts`, `calls`, `tuples`,
`channels` and `details` make drafts smaller and keep every shape right, and `search` tries them.
"""

from hlologic.testing._reducer.search import Reducer, instruction_count

__all__ = ["Reducer", "instruction_count"]
