"""From checks to findings, and from findings to text, JSON, SARIF and baselines."""
