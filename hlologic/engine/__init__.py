"""Evaluates checked programs. Knows nothing of HLO."""
