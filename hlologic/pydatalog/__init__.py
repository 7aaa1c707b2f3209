"""pyDatalog as a second engine, and as a second syntax for rules."""

from hlologic.pydatalog.evaluator import PyDatalogEngine
from hlologic.pydatalog.front_end import translate

__all__ = ["PyDatalogEngine", "translate"]
