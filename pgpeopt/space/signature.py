"""Read what to tune from a function's signature. Only what is unambiguous is accepted."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import numpy as np

from pgpeopt.space.build import dimension_of_start
from pgpeopt.space.dimensions import Array, Categorical, Dimension, Integer, Real

EMPTY = inspect.Parameter.empty
NEVER_TUNED = ("seed", "random_state", "verbose", "n_jobs")
ADVICE = """Say what is meant in one of these ways:
  a vector:          PGPE(x0=[0.0, 0.0]).fit(f), or bounds=[(low, high), ...]
  a real number:     def f(rate=1.0), with a decimal point, or def f(rate: float)
  a whole number:    def f(depth: int = 3)
  a range or choice: PGPE(space={"rate": Real(0, 1), "loss": ["l1", "l2"]}).fit(f)
  not to be tuned:   functools.partial(f, cv=5)"""


def signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    """``None`` for compiled functions that do not tell."""
    try:
        return inspect.signature(function)
    except ValueError:
        return None


def free_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters that a call may fill, less those bound by `functools.partial`."""
    signature = signature_of(function)
    _, bound = _unwrap(function)
    return [
        parameter
        for parameter in (signature.parameters.values() if signature else ())
        if parameter.name not in bound
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def read_signature(function: Callable[..., Any]) -> tuple[dict[str, Any] | None, Any]:
    """The ``space`` and ``x0`` that the signature stands for."""
    parameters = [
        parameter.replace(annotation=_annotation(function, parameter))
        for parameter in free_parameters(function)
        if parameter.name not in NEVER_TUNED
    ]
    parameters = [p for p in parameters if p.annotation is not EMPTY or not isinstance(p.default, str | None)]
    if not parameters:
        raise ValueError(f"The objective's signature shows nothing to tune. {ADVICE}")
    if len(parameters) == 1 and _is_vector(parameters[0].default):
        only = parameters[0]
        if not isinstance(_dimension(only), Array | Categorical | list):
            if only.name == free_parameters(function)[0].name and only.kind is not only.KEYWORD_ONLY:
                return None, only.default
            return {only.name: Array(only.default)}, None

    all_bare = len(parameters) > 1 and all(p.annotation is EMPTY and p.default is EMPTY for p in parameters)
    space = {}
    for parameter in parameters:
        space[parameter.name] = Real(None, None) if all_bare else _dimension(parameter)
        if space[parameter.name] is None or parameter.kind is parameter.POSITIONAL_ONLY:
            shown = (
                parameter.name
                if parameter.default is EMPTY
                else f"{parameter.name}={parameter.default!r:.40}"
            )
            raise ValueError(f"Cannot tell from the signature how to tune `{shown}`. {ADVICE}")
    return space, {p.name: p.default for p in parameters if p.default is not EMPTY}


def space_for_start(function: Callable[..., Any], x0: Mapping[str, Any]) -> dict[str, Any]:
    """The ``space`` for a dict ``x0``: its names, with the kinds and ranges that annotations give them."""
    annotated = {
        parameter.name: _dimension(parameter.replace(annotation=_annotation(function, parameter)))
        for parameter in free_parameters(function)
        if parameter.name in x0 and parameter.annotation is not EMPTY
    }
    return {name: annotated.get(name) or dimension_of_start(name, value) for name, value in x0.items()}


def _unwrap(function: Any) -> tuple[Any, set[str]]:
    """The callable inside decorators and partials, and the names that those have bound."""

    def is_partial(layer: Any) -> bool:
        return isinstance(layer, functools.partial)

    bound: set[str] = set()
    while is_partial(function := inspect.unwrap(function, stop=is_partial)):
        function, bound = function.func, bound | function.keywords.keys()
    return function, bound


def _is_vector(default: Any) -> bool:
    """Whole numbers in a tuple, such as ``layers=(64, 64)``, are as unclear as ``cv=5``."""
    if isinstance(default, list | tuple):
        return any(isinstance(item, float) or _is_vector(item) for item in default)
    return isinstance(default, np.ndarray)


def _annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """The annotation as an object, also under ``from __future__ import annotations``."""
    if not isinstance(parameter.annotation, str):
        return parameter.annotation
    function, _ = _unwrap(function)
    if not inspect.isroutine(function):
        function = inspect.unwrap(type(function).__call__)

    # One at a time: a name that only a type checker imports must not spoil the other parameters.
    def holder() -> None: ...

    holder.__annotations__ = {"value": parameter.annotation}
    try:
        return typing.get_type_hints(holder, getattr(function, "__globals__", {}), include_extras=True)[
            "value"
        ]
    except NameError as error:
        if _is_vector(parameter.default) and "Annotated" not in parameter.annotation:
            return EMPTY  # Such as NDArray, which would add nothing to the default.
        raise ValueError(
            f"The annotation of `{parameter.name}` cannot be read: {error}. Import the name at the top of "
            "the module, or give space=."
        ) from None


def _dimension(parameter: inspect.Parameter) -> Any:
    """Its entry in a ``space``, or ``None`` where the signature does not tell."""
    annotation = parameter.annotation
    if typing.get_origin(annotation) is Annotated:
        annotation, *extras = typing.get_args(annotation)
        for extra in extras:
            if isinstance(extra, Dimension | list | range | tuple) or hasattr(extra, "ppf"):
                return extra
    if typing.get_origin(annotation) is Literal:
        return Categorical(typing.get_args(annotation))
    if annotation in (float, np.float64) or (
        annotation is EMPTY and isinstance(parameter.default, float | np.floating)
    ):
        return Real(None, None)
    if annotation is int:
        return Integer(None, None)
    return Categorical([False, True]) if annotation is bool else None
