"""The rule language: text to a checked program. Knows nothing of HLO or of evaluation."""
