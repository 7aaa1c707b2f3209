"""HLO text to a small immutable IR. Knows nothing of Datalog."""
