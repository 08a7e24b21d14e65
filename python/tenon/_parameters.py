"""Fits a node's inputs and attributes to the parameters of a Python function."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter
from typing import Any

import numpy as np


class MisfitError(TypeError):
    """The function cannot take the node."""


class Parameters:
    def __init__(self, function: Callable[..., Any]) -> None:
        if isinstance(function, np.ufunc):  # Its further parameters, such as `out`, are NumPy's.
            found = [Parameter(f"x{i}", Parameter.POSITIONAL_ONLY) for i in range(function.nin)]
        else:
            found = list(inspect.signature(function).parameters.values())
        self._name = getattr(function, "__name__", "the function")
        self._positional = [p for p in found if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self._keyword_only = [p for p in found if p.kind == p.KEYWORD_ONLY]
        self._takes_any_inputs = any(p.kind == p.VAR_POSITIONAL for p in found)
        self._takes_any_attributes = any(p.kind == p.VAR_KEYWORD for p in found)

    def select(self, attributes: Iterable[str]) -> set[str]:
        """Returns those of the attributes for which the function has a parameter."""
        names = {p.name for p in self._positional + self._keyword_only}
        return {name for name in attributes if name in names or self._takes_any_attributes}

    def fit(
        self, input_count: int, attributes: Mapping[str, object], defaults: Mapping[str, object]
    ) -> tuple[list[None], dict[str, object], bool]:
        """Returns what follows the inputs, the keyword arguments, and whether `node` is wanted.

        A parameter gets None if neither the node nor a default gives it a value. An attribute needs
        no parameter while it has its default value.
        """
        if input_count > len(self._positional) and not self._takes_any_inputs:
            most = len(self._positional)
            raise MisfitError(f"the node has {input_count} inputs, but {self._name} takes {most}")
        taken = {p.name for p in self._positional[:input_count] if p.kind != p.POSITIONAL_ONLY}
        rest = self._positional[input_count:] + self._keyword_only
        named = {p.name: p for p in rest if p.kind != p.POSITIONAL_ONLY}
        padding = [None for p in rest if p.kind == p.POSITIONAL_ONLY and p.default is p.empty]
        keywords: dict[str, object] = {
            name: None for name, p in named.items() if p.default is p.empty
        }
        for name, value in {**defaults, **attributes}.items():
            if name in named or (self._takes_any_attributes and name not in taken):
                keywords[name] = value
            elif not (name.startswith("__") or _equal(value, defaults.get(name))):
                raise MisfitError(f'{self._name} has no parameter for the attribute "{name}"')
        return padding, keywords, "node" in named and "node" not in attributes


def _equal(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default
