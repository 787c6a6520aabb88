"""Optional dependencies."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module that one of the package's extras brings, or say which."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}, which comes with pgpeopt's {extra!r} extra: in a clone of pgpeopt, run "
            f'pip install ".[{extra}]"',
            name=error.name,
        ) from error
