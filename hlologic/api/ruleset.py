"""The library with a user's rules and thresholds on top, whatever module they are asked about."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from hlologic import datalog, library
from hlologic.datalog.compiled import Compiled, RuleSource
from hlologic.datalog.hints import did_you_mean
from hlologic.datalog.values import Value
from hlologic.engine import Limits
from hlologic.errors import RuleError
from hlologic.lint.catalog import Check, Parameter, parameter_values, read_catalog

Rules = str | os.PathLike[str]
Functors = Mapping[str, Callable[..., Any]]


class Layer(NamedTuple):
    sources: tuple[RuleSource, ...]
    includes: tuple[tuple[str, str], ...]
    functors: tuple[tuple[str, Callable[..., Any]], ...]


class Recipe(NamedTuple):
    """All that another process needs to build the same rules, with no file of the user's."""

    layers: tuple[Layer, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()

    @property
    def has_functors(self) -> bool:
        return any(layer.functors for layer in self.layers)


class Ruleset:
    def __init__(
        self,
        compiled: Compiled,
        recipe: Recipe,
        own_checks: Mapping[str, Check],
        parameters: Sequence[Parameter],
    ) -> None:
        self.compiled = compiled
        self.recipe = recipe
        self.own_checks = own_checks
        self.parameters = parameters
        self.values: Mapping[str, Value] = parameter_values(parameters, dict(recipe.settings))

    @staticmethod
    @cache
    def library() -> Ruleset:
        compiled = library.load()
        return Ruleset(compiled, Recipe(), {}, _tagged(compiled, compiled.docs, "@parameter")[1])

    @staticmethod
    def from_recipe(recipe: Recipe) -> Ruleset:
        ruleset = Ruleset.library()
        for layer in recipe.layers:
            ruleset = ruleset.extended(layer.sources, dict(layer.functors), dict(layer.includes))
        return ruleset.tuned(dict(recipe.settings))

    @property
    def warnings(self) -> Sequence[RuleError]:
        return self.compiled.warnings

    @cached_property
    def checks(self) -> Mapping[str, Check]:
        """By id. A user's check replaces a built-in one, so that a new release cannot break old rules."""
        return dict(sorted({**_library_checks(), **self.own_checks}.items()))

    def extended(
        self,
        sources: Sequence[RuleSource],
        functors: Functors | None = None,
        includes: Mapping[str, str] | None = None,
    ) -> Ruleset:
        if not sources:
            return self
        compiled = datalog.compile_program(sources, self.compiled, functors, includes=includes)
        added = [key for key in compiled.docs if key not in self.compiled.docs]
        checks, parameters = _tagged(compiled, added, "@")
        layer = Layer(tuple(sources), tuple(compiled.includes.items()), tuple((functors or {}).items()))
        recipe = self.recipe._replace(layers=(*self.recipe.layers, layer))
        return Ruleset(compiled, recipe, {**self.own_checks, **checks}, [*self.parameters, *parameters])

    def tuned(self, settings: Mapping[str, object]) -> Ruleset:
        if not settings:
            return self
        merged = {name.replace("_", "-"): str(v) for name, v in (*self.recipe.settings, *settings.items())}
        recipe = self.recipe._replace(settings=tuple(sorted(merged.items())))
        return Ruleset(self.compiled, recipe, self.own_checks, self.parameters)

    def key(self, name: str) -> str:
        """The key in the program of a relation that users can name."""
        if not isinstance(name, str):
            raise TypeError(f"a relation is named by a str, not {type(name).__name__}")
        key = self.compiled.names.get(name)
        if key is None:
            hint = did_you_mean(name, self.compiled.names, "`hlologic schema` lists the relations")
            raise RuleError(f"there is no relation `{name}`", hint=hint)
        if key not in self.compiled.program.relations:
            raise RuleError(f"`{name}` has no rows of its own: it only tests values that a rule gives it")
        return key


@cache
def _library_checks() -> Mapping[str, Check]:
    compiled = library.load()
    return _tagged(compiled, compiled.docs, "@check")[0]


def _tagged(compiled: Compiled, keys: Iterable[str], tag: str) -> tuple[dict[str, Check], list[Parameter]]:
    relations = compiled.program.relations
    return read_catalog(relations, [key for key in keys if tag in compiled.docs[key] and key in relations])


def rule_sources(rules: Iterable[Rules]) -> list[RuleSource]:
    """A string is text, and a path is a file or a folder of `.dl` files. No file is read twice."""
    sources: list[RuleSource] = []
    seen: set[str] = set()
    for item in rules:
        if not isinstance(item, str | os.PathLike):
            raise TypeError(f"rules are a str or a Path, not {type(item).__name__}")
        if not isinstance(item, str):
            files = {os.path.realpath(file): file for file in _rule_files(os.fspath(item))}
            sources += [datalog.read_rules(file) for real, file in files.items() if real not in seen]
            seen.update(files)
        elif item.endswith(".dl") and not any(mark in item for mark in "(\n"):
            raise RuleError(f"a string holds rules, not a file's name: `{item}`", hint=f'pass Path("{item}")')
        else:
            sources.append(RuleSource(item))
    return sources


def _rule_files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    files = []
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if not name.startswith(".")]
        files += [os.path.join(folder, name) for name in names if name.endswith(".dl") and name[0] != "."]
    if not files:
        raise RuleError("the folder has no .dl files", file=path)
    return sorted(files)


def checked_limits(limits: Limits | None) -> Limits:
    """A wrong type would otherwise fail deep inside some later question."""
    if limits is None:
        return Limits()
    if not isinstance(limits, Limits) or not all(
        hasattr(each, "__float__") for each in limits if each is not None
    ):
        raise TypeError(
            f"`limits` is a Limits of numbers or None, such as Limits(seconds=10), not {limits!r}"
        )
    return limits


def warn(doubts: Iterable[RuleError], stacklevel: int = 2) -> None:
    for doubt in doubts:
        warnings.warn(str(doubt), stacklevel=stacklevel + 1)
