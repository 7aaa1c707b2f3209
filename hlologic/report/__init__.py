"""One offline HTML page about some modules. The rules analyse; this package arranges their rows."""
