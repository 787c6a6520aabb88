"""Problems of COCO's suites, less their optimum."""

from __future__ import annotations

import re
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

import cocoex

from benchmarks.common import cached
from benchmarks.solvers import Function

#: BBOB ends at this dimension. Past it, the same functions come with block rotations, as bbob-largescale.
MOST_PLAIN = 40


def open_problem(suite: str, function: int, dim: int, instance: int) -> tuple[Any, Any]:
    """The suite, which must outlive the problem, and the problem."""
    opened = cocoex.Suite(suite, f"instances: {instance}", f"dimensions: {dim} function_indices: {function}")
    return opened, opened[0]


def suite_optimum(suite: str, function: int, dim: int, instance: int) -> float:
    """A suite tells the optimum only through its log, as the first value's distance from it."""
    cocoex.log_level("error")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        _suite, problem = open_problem(suite, function, dim, instance)
        problem.observe_with(cocoex.Observer("bbob", "result_folder: log"))
        problem(problem.initial_solution)
        problem.free()
        return float(re.findall(r"Fopt \((\S+)\)", next(Path().rglob("*.dat")).read_text())[0])


def bbob_function(function: int, dim: int, instance: int) -> Function:
    if dim <= MOST_PLAIN:
        problem = cocoex.BareProblem("bbob", function, dim, instance)
        optimum = problem.best_value()
        return lambda x: problem(x) - optimum
    optimum = cached(suite_optimum, "bbob-largescale", function, dim, instance)
    opened = open_problem("bbob-largescale", function, dim, instance)
    return lambda x: opened[1](x) - optimum
