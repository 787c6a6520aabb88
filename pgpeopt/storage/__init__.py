"""Runs in files: checkpoints, ``save`` and `load`."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterator
from typing import Any

from pgpeopt.run.prepare import check_settings, fixed_batch_size, read_problem, update_run
from pgpeopt.storage.checkpoint import Checkpoint
from pgpeopt.storage.contents import Contents
from pgpeopt.storage.file import RecordFile, read_path
from pgpeopt.storage.restore import restore


def load(path: str | os.PathLike[str], **unsaved: Any) -> Any:
    """Read an optimizer from a checkpoint, or from a file that ``save`` wrote.

    No code from the file is run, and the file is not changed, so a checkpoint can be read while its run
    goes on. The optimizer has ``warm_start=True``, so that ``fit``, ``ask`` and ``tell`` continue the
    run. Loaded from a checkpoint, it then keeps that file current.

    Parameters
    ----------
    path : str or path
    **unsaved
        What is code, and so is not in the file: ``constraints``, a ``space`` with objects for choices,
        and for ``best_policy_``, the ``policy`` if it is a `Controller` or a `TorchPolicy`. Any other
        parameter of the optimizer replaces the saved one, such as a larger ``max_evals``.

    Returns
    -------
    The optimizer, with its results. A subclass of your own must be defined or imported first.
    """
    file = RecordFile(read_path("path", path))
    saved = Contents(file)
    kind = _find_class(*saved.first["optimizer"])
    policy = unsaved.pop("policy", None) if saved.first["policy"] else None
    if "space" in saved.first["unsaved"] and (space := getattr(policy, "space", None)) is not None:
        unsaved.setdefault("space", space)
    if missing := {name: what for name, what in saved.first["unsaved"].items() if name not in unsaved}:
        raise ValueError(
            f"{file.path} holds no code, and "
            + " and ".join(f"{name} had {what}" for name, what in missing.items())
            + f". Hand it in again: load(path, {', '.join(f'{name}=...' for name in missing)})."
        )
    known = inspect.signature(kind).parameters
    settings = {name: value for name, value in saved.first["settings"].items() if name in known}
    settings |= {"warm_start": True, "checkpoint": str(file.path) if saved.first["is_checkpoint"] else None}
    optimizer = kind(**settings | unsaved)
    check_settings(optimizer)
    optimizer._run = restore(optimizer, read_problem(optimizer, None, saved.traits), saved)
    if unsaved.keys() & {"max_evals", "max_steps", "max_time", "target"}:
        # So that stop_reason_ says at once whether there is more to do.
        update_run(optimizer._run, optimizer, optimizer._run.problem, optimizer._run.task.width)
    optimizer._policy_maker = saved.policy_maker(policy)
    optimizer._fixed_batch_size = fixed_batch_size(optimizer)
    # So that going on does not read the file again, unless another run has written to it since.
    optimizer._checkpoint = Checkpoint(file.path)
    optimizer._checkpoint.follow(file)
    return optimizer


def _find_class(module: str, name: str) -> type:
    """Among ours and those that the user has defined. A module that the file names is never imported."""
    import pgpeopt
    from pgpeopt.base import Estimator

    ours = module.startswith("pgpeopt.") and name in pgpeopt.__all__
    candidates = [getattr(pgpeopt, name)] if ours else list(_subclasses(Estimator))
    found = [kind for kind in candidates if isinstance(kind, type) and issubclass(kind, Estimator)]
    # A script's class may be another process's import, and a notebook's may have been defined twice.
    found = sorted(
        (kind for kind in found if kind.__qualname__ == name), key=lambda k: k.__module__ == module
    )
    if not found:
        raise ValueError(f"The file holds a run of {name}, from {module}. Import or define that class first.")
    return found[-1]


def _subclasses(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _subclasses(child)
