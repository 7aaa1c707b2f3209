"""Tools for testing code against the analyses. They need the `testing` extra."""
