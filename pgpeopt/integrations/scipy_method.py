"""`PGPE` as a ``method=`` of `scipy.optimize.minimize`."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, OptimizeWarning

from pgpeopt.integrations.scipy_options import Stopping, read_constraints, read_options
from pgpeopt.pgpe import PGPE
from pgpeopt.space.bounds import fit_bounds, read_array

#: SciPy's status and a message for each way to end. 0 is success, and 99 is SciPy's code for a callback.
ENDINGS = {
    "converged": (0, "The search converged."),
    "exhausted": (0, "Every point within the bounds was evaluated."),
    "tolerance": (0, "The search has narrowed to the tolerance."),
    "target": (0, "The target was reached."),
    "max_evals": (1, "The evaluations are spent. Raise the option maxfev, or loosen tol."),
    "maxiter": (2, "The iterations are spent. Raise the option maxiter."),
    "max_time": (3, "The time is spent. Raise the option max_time."),
    "unbounded": (4, "The function looks unbounded below. Check its sign, or give bounds."),
    "failed": (5, "Every evaluation failed, or gave NaN or an infinity. Try another x0."),
    "callback": (99, "`callback` raised `StopIteration`."),
}
#: A search that ends this many times wider than its start is large has run away rather than converged.
RUNAWAY = 1e9
#: Warnings point past `_warn`, `minimize_pgpe` and ``minimize``, at the user's line.
USER_FRAME = 4


def minimize_pgpe(
    fun: Callable[..., Any],
    x0: Any,
    args: tuple[Any, ...] = (),
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable[..., Any] | None = None,
    **options: Any,
) -> OptimizeResult:
    """Minimize with `PGPE`, as ``scipy.optimize.minimize(fun, x0, method=minimize_pgpe)``.

    Parameters
    ----------
    fun, x0, args, bounds, callback
        As for `scipy.optimize.minimize`. The callback gets the best point so far after each batch.
    constraints : dict, LinearConstraint, NonlinearConstraint or a list of them
        Inequalities only. ``fun`` is never called where they do not hold.
    jac, hess, hessp
        Not used, with a warning.
    **options
        Any parameter of `PGPE` that does not describe the problem, and SciPy's ``maxfev``, ``maxiter``,
        ``xatol``, ``fatol``, ``tol`` (the default of both), ``disp``, ``return_all`` and ``rng``. Like
        SciPy's methods it ends on convergence; ``restarts=True`` spends the whole of ``maxfev``.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With ``x``, ``fun``, ``success``, ``status``, ``message``, ``nfev`` and ``nit``, and the fitted
        `PGPE` as ``optimizer``.

    Examples
    --------
    >>> from scipy.optimize import minimize, rosen
    >>> result = minimize(rosen, [-1.2, 1.0], method=minimize_pgpe, options={"rng": 0})
    >>> result.success, result.x.round(4).tolist()
    (True, [1.0, 1.0])
    """
    for name, value in {"jac": jac, "hess": hess, "hessp": hessp}.items():
        if value is not None:
            _warn(f"Method minimize_pgpe does not use derivatives ({name}). Leave it out.", RuntimeWarning)
    parameters, own, unknown = read_options(options)
    if unknown:
        _warn(f"Unknown solver options: {', '.join(unknown)}. See help(minimize_pgpe).", OptimizeWarning)
    start = np.atleast_1d(read_array("x0", x0))
    if bounds is not None:
        # To SciPy a tuple of pairs is a list of pairs, and a single pair serves every entry.
        pairs = list(bounds) if np.iterable(bounds) else bounds
        pairs = pairs[0] if isinstance(pairs, list) and len(pairs) == 1 and start.size > 1 else pairs
        bounds = Bounds(*fit_bounds("x0", pairs, start.shape))
        if np.all(bounds.lb <= bounds.ub) and np.any((start < bounds.lb) | (start > bounds.ub)):
            _warn("Initial guess is not within the specified bounds; it is moved inside.", OptimizeWarning)
            start = np.clip(start, bounds.lb, bounds.ub)

    optimizer = PGPE(
        x0=start, bounds=bounds, constraints=read_constraints(constraints), direction="minimize", **parameters
    )
    stopping = Stopping(own)
    report = _reporter(callback)
    path = [start] if own.get("return_all") else None

    def after_batch(optimizer: PGPE) -> bool:
        if (report or path) and hasattr(optimizer, "best_score_"):
            if path:
                path.append(optimizer.best_params_)
            if report:
                try:
                    report(_state(optimizer))
                except StopIteration:
                    stopping.reason = "callback"
        return stopping.due(optimizer)

    try:
        optimizer.fit(lambda x: fun(x, *args), callback=after_batch)
    except ValueError:
        # A run that ended without any score is a result to SciPy, which lets basinhopping hop on.
        if optimizer.stop_reason_ in (None, "interrupted") or hasattr(optimizer, "best_score_"):
            raise
    result = _result(optimizer, stopping.reason)
    if path:
        result.allvecs = path
    if own.get("disp"):
        print(f"{result.message} fun={result.fun:.6g} after {result.nfev} evaluations.")
    return result


def _warn(message: str, category: type[Warning]) -> None:
    warnings.warn(message, category, stacklevel=USER_FRAME)


def _reporter(callback: Callable[..., Any] | None) -> Callable[[OptimizeResult], Any] | None:
    """SciPy tells its two styles of callback apart by the name of the parameter."""
    if callback is None:
        return None
    if not callable(callback):
        raise TypeError(f"callback must be a function of x or of intermediate_result; got {callback!r}.")
    if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
        return lambda state: callback(intermediate_result=state)
    return lambda state: callback(state.x)


def _state(optimizer: PGPE) -> OptimizeResult:
    x, fun = getattr(optimizer, "best_params_", optimizer.x0), getattr(optimizer, "best_score_", math.nan)
    return OptimizeResult(x=x, fun=fun, nfev=optimizer.n_evals_, nit=optimizer.n_iter_)


def _result(optimizer: PGPE, reason: str | None) -> OptimizeResult:
    result, history = _state(optimizer), optimizer.history_
    if reason != "callback" and optimizer.stop_reason_ != "callback":
        reason = optimizer.stop_reason_
    if math.isnan(result.fun):
        reason = "failed"
    elif reason == "converged" and optimizer.sigma_.max() > RUNAWAY * (1 + np.abs(optimizer.x0).max()):
        reason = "unbounded"
    elif reason in ("max_evals", "max_time") and history["restart"][-1]:
        reason = "converged"
    status, message = ENDINGS[str(reason)]
    result.update(success=status == 0, status=status, message=message, optimizer=optimizer)
    if optimizer.constraints:
        result.maxcv = 0.0
    return result
