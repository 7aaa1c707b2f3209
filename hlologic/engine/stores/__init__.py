"""The ways to hold a relation. The planner sees them all as a `Store`."""
