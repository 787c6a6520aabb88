"""From an optimizer's settings to a run: a new one, or the last one brought up to date."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pgpeopt.checks import check_count, check_option, check_positive, make_generator
from pgpeopt.evaluation.function import Function
from pgpeopt.evaluation.objective import Description, Objective
from pgpeopt.evaluation.scores import brief
from pgpeopt.run.budget import Limits, read_limits
from pgpeopt.run.novelty import Novelty
from pgpeopt.run.pending import FRESH, TOLD
from pgpeopt.run.problem import Problem, Traits
from pgpeopt.run.referee import Referee
from pgpeopt.run.run import Run
from pgpeopt.run.stopping import update_stop
from pgpeopt.run.trials import n_final, room
from pgpeopt.search.base import Task, Told
from pgpeopt.space.build import build_space, gives_dimension
from pgpeopt.space.constraints import Constraints
from pgpeopt.space.signature import space_for_start

if TYPE_CHECKING:
    from pgpeopt.base import Estimator

#: A search that takes over learns this many of the latest evaluations, and the best one.
MOST_RELEARNT = 1000


def check_settings(settings: Estimator) -> None:
    check_option("direction", settings.direction, "maximize", "minimize")
    check_option("noise", settings.noise, "auto", True, False)
    check_option("on_error", settings.on_error, "raise", "record")
    for name in ("vectorized", "asynchronous", "warm_start"):
        check_option(name, getattr(settings, name), True, False)
    if not isinstance(settings.verbose, int):
        check_option("verbose", settings.verbose, "auto", True, False)
    if settings.eval_timeout is not None:
        check_positive("eval_timeout", settings.eval_timeout)
    fixed_batch_size(settings)


def fixed_batch_size(settings: Estimator) -> int | None:
    size = settings.batch_size
    return None if isinstance(size, str) and size == "auto" else check_count("batch_size", size, 1, "'auto'")


def read_problem(settings: Estimator, objective: Objective | None, traits: Traits) -> Problem:
    """Without an objective, what only an objective can say is taken from the ``traits`` known so far."""
    description, noise, max_cost, merges = traits
    if gives_dimension(settings.x0, settings.bounds, settings.space):
        named = settings.space
        if named is None and isinstance(settings.x0, Mapping):
            # The signature's annotations still say what kind each parameter is.
            if isinstance(objective, Function):
                named = space_for_start(objective.function, settings.x0)
            elif objective is None and description is not None:
                named = description.space
        description = Description(settings.x0, settings.bounds, named)
    elif objective is not None:
        description = objective.describe()
    if description is None:
        raise ValueError("ask and tell need to know the parameters. Give x0, space or a list of bounds.")
    if settings.bounds is not None:
        description = description._replace(bounds=settings.bounds)
    space = build_space(description.x0, description.bounds, description.space)
    if description.sigma is not None:
        space.domain.scale = space.read_scale("sigma", description.sigma)
    if objective is not None:
        objective.check(space.candidates(space.domain.to_rows(space.domain.start[None]))[0])
        noise, max_cost = objective.noisy or None, objective.max_cost
        merges = type(objective).merge is not Objective.merge
    if settings.noise != "auto":
        noise = bool(settings.noise)
    if settings.vectorized and space.domain.conditions:
        raise ValueError("vectorized=True needs every parameter in every call, so it cannot go with when=.")
    sign = 1.0 if settings.direction == "minimize" else -1.0
    return Problem(space, sign, Traits(description, noise, max_cost, merges))


def new_run(settings: Estimator, problem: Problem, width: int) -> Run:
    space, limits = problem.space, _limits(settings, problem)
    rng = make_generator(settings.random_state)
    if given := _constraints(settings):
        space.domain.constraints = Constraints(given, space, settings.vectorized, rng)
    noisy = bool(problem.traits.noise)
    task = Task(
        space.domain, space.read_scale, rng, limits.evals, limits.given, noisy, problem.traits.max_cost, width
    )
    run = Run(problem, settings.make_search(task), limits)
    run.made_with = _own_settings(settings)
    return run


def update_run(run: Run, settings: Estimator, problem: Problem, width: int) -> None:
    """Take up the settings as they are now. If none has changed, the run goes on exactly as it would have."""
    limits, task = _limits(settings, problem), run.task
    constraints = _current_constraints(run, settings)
    if run.torn or run.made_with != _own_settings(settings):
        replace_search(run, settings, run.search.mean, run.search.sigma)
    run.space.domain.constraints = constraints
    changed = limits != run.limits or run.stop_reason == "converged"
    if problem.traits.noise not in (None, run.referee.noisy):
        run.referee, old, changed = Referee(problem.traits.noise), run.referee, True
        if old.best_row is not None:
            run.referee.note(old.best_row[None], np.array([old.best_loss]))
    run.problem = problem._replace(space=run.space)
    old_limits, run.limits, run.max_cost = run.limits, limits, problem.traits.max_cost
    # A final score stands, unless there is room to search on and to score again.
    outdated = run.referee.confirmed and limits.target < old_limits.target
    if limits != old_limits and (outdated or room(run, n_final(run)) > 0):
        run.referee.reopen()
    task.max_evals, task.persistent, task.noisy = limits.evals, limits.given, run.referee.noisy
    task.max_cost, task.width = problem.traits.max_cost, width
    if changed or run.stop_reason in ("callback", "interrupted"):
        run.stop_reason = None
    if changed and not run.unlearnt:
        update_stop(run)


def replace_search(run: Run, settings: Estimator, mean: np.ndarray, sigma: np.ndarray) -> None:
    """Go on with a new search, which learns what the history holds and starts from ``mean`` and ``sigma``."""
    search, history, referee = settings.make_search(run.task), run.history, run.referee
    run.search, run.made_with, run.unlearnt = search, _own_settings(settings), []
    run.novelty = Novelty(run.space.domain)
    for batch in run.pending.batches.values():
        batch.tags = np.minimum(batch.tags, TOLD)
        run.novelty.claim(batch.rows[batch.open_places()])
    if referee.trial:
        waiting = sum(b.n_open for b in run.pending.batches.values() if b.trial == referee.trial.number)
        referee.trial.asked = referee.trial.n_back + waiting
    with np.errstate(all="ignore"):
        losses = np.where(np.isfinite(history.scores), run.sign * history.scores, np.inf)
        kept = np.flatnonzero(history.tags != FRESH)
        if history.keeps_rows and len(kept):
            if run.novelty.needed and not referee.noisy:
                run.novelty.settle(history.rows[kept], losses[kept])
            kept = np.union1d(kept[-MOST_RELEARNT:], kept[losses[kept].argmin()])
            referee.note(history.rows[kept], losses[kept])
            points = run.space.domain.to_points(history.rows[kept])
            search.learn(Told(points, losses[kept], points, np.full(len(kept), TOLD)))
        if history.count and np.isfinite(mean).all() and (np.isfinite(sigma) & (sigma >= 0)).all():
            search.move_to(mean.copy(), sigma.copy())
    run.torn = False


def _limits(settings: Estimator, problem: Problem) -> Limits:
    space = problem.space
    return read_limits(settings, problem.sign, space.domain.dim, space.named, problem.traits.max_cost > 0)


def _own_settings(settings: Estimator) -> dict[str, Any]:
    """The plain values among the parameters that a subclass adds, such as a learning rate."""
    own = settings._own_params()
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in own.items()}
    return {name: value for name, value in plain.items() if isinstance(value, str | int | float | None)}


def _constraints(settings: Estimator) -> list[Any]:
    given = settings.constraints
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def _current_constraints(run: Run, settings: Estimator) -> Constraints | None:
    """The run's constraints if they are still those of the settings; else new ones that its best meets."""
    given, domain = _constraints(settings), run.space.domain
    constraints = domain.constraints
    if not given:
        return None
    same = constraints is not None and list(map(id, constraints.given)) == list(map(id, given))
    # A checkpoint brings back what was found out about constraints, but cannot tell if they are the same.
    if constraints is None or not same or constraints.excess(domain.repair(domain.start[None])[0]) > 0:
        constraints = Constraints(given, run.space, settings.vectorized, run.task.rng)
    result = run.result()
    for row in [*([result.row] if result else []), *run.pending.rows(domain.dim)]:
        if constraints.excess(row) > 0:
            raise ValueError(
                "The run cannot be continued: the constraints changed, and rule out its best or pending "
                f"candidate {brief(run.space.candidates(row[None])[0])}. Undo that, or start a new run."
            )
    return constraints
