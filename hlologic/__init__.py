"""A Datalog analysis engine for XLA's HLO."""
