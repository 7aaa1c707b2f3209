"""Stated limits on rules, far above what people write. docs/language.md lists them."""

MAX_DEPTH = 100
"""Nesting of brackets, operators, components, types and included files."""
MAX_RULE_NODES = 10_000
"""Atoms, operators, variables and constants in one rule."""
MAX_CONDITIONS = 500
"""Conditions in one alternative of a rule."""
MAX_ALTERNATIVES = 4_096
"""Plain rules that one rule's disjunctions and inline relations expand to."""
MAX_EXPANDED_NODES = 1_000_000
"""A rule's size times its alternatives."""
MAX_INSTANCES = 10_000
"""Instances of components, inherited ones included; and included files."""
MAX_DIGITS = 1_000
"""Digits in a number that is read from text."""
MAX_POWER_BITS = 1 << 16
"""Bits in the result of `^`."""
MAX_SYMBOL_LENGTH = 1 << 24
"""Characters in the result of `cat`."""
MAX_FILE_BYTES = 64 << 20
"""A rule file."""
MAX_MACRO_TOKENS = 2_000_000
"""Tokens that macros produce in one file, counted at each level of nesting."""
MAX_FACT_BYTES = 2 << 30
"""A fact file, once unzipped."""
