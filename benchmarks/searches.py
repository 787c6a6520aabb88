"""Real scikit-learn searches: PGPESearchCV beside Optuna's TPE and scikit-learn's random searches.

Each method gets the same data, folds and number of candidates, on one core. Time is the CPU time of the
process, which equals wall-clock time on an idle machine. The final refit is not timed.
"""

from __future__ import annotations

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from sklearn.base import clone, is_classifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    check_cv,
    cross_val_score,
    train_test_split,
)

import pgpeopt
from benchmarks.common import interval, print_table, show
from benchmarks.searches_problems import PROBLEMS, Problem

METHODS = ("random", "halving", "tpe", "pgpe", "racing")
N_FOLDS = 5
Record = dict[str, Any]


def suggest(trial: optuna.Trial, distributions: list[dict[str, Any]]) -> dict[str, Any]:
    """The same space for Optuna: ordered numbers are indices, and what the dicts share is one parameter."""
    branch = trial.suggest_categorical("branch", range(len(distributions))) if len(distributions) > 1 else 0
    params = {}
    for key, values in distributions[branch].items():
        name = f"{key} {[other.get(key) is values for other in distributions]}"
        if not isinstance(values, list):
            low, high = values.support()
            if values.dist.name == "randint":
                params[key] = trial.suggest_int(name, int(low), int(high))
            else:
                params[key] = trial.suggest_float(name, low, high, log=values.dist.name == "loguniform")
        elif len(values) == 1:
            params[key] = values[0]
        elif all(type(value) is int for value in values):
            params[key] = values[trial.suggest_int(name, 0, len(values) - 1)]
        else:
            params[key] = values[trial.suggest_categorical(name, range(len(values)))]
    return params


def configured(problem: Problem, params: dict[str, Any]) -> Any:
    return clone(problem.estimator).set_params(**clone(params, safe=False))


def run(name: str, method: str, seed: int, n_iter: int) -> Record:
    """The score of each candidate, the time at which it was known, and the winner's held-out score."""
    problem = PROBLEMS[name](seed)
    X, X_held, y, y_held = train_test_split(*problem.data, train_size=problem.n_train, random_state=seed)
    cv = check_cv(N_FOLDS, y, classifier=is_classifier(problem.estimator))
    scorer, stamps = get_scorer(problem.scoring), []

    def timed_scorer(estimator: Any, X: Any, y: Any) -> float:
        score = scorer(estimator, X, y)
        stamps.append(time.process_time() - start)
        return score

    def evaluate(params: dict[str, Any]) -> float:
        return cross_val_score(configured(problem, params), X, y, scoring=timed_scorer, cv=cv).mean()

    common = {"scoring": timed_scorer, "cv": cv, "refit": False, "random_state": seed}
    given = problem.estimator, problem.distributions
    start = time.process_time()
    if method == "tpe":
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(lambda trial: evaluate(suggest(trial, problem.distributions)), n_trials=n_iter)
        best = suggest(study.best_trial, problem.distributions)
        scores, times = [trial.value for trial in study.trials], stamps[N_FOLDS - 1 :: N_FOLDS]
    elif method == "halving":
        search = HalvingRandomSearchCV(
            *given, n_candidates=n_iter, min_resources="exhaust", return_train_score=False, **common
        )
        # Its own scores come from subsamples, so its winner is scored again like everyone's, untimed.
        best, times = search.fit(X, y).best_params_, stamps[-1:]
        scores = [evaluate(best)]
    else:
        if method == "random":
            search = RandomizedSearchCV(*given, n_iter=n_iter, error_score="raise", **common)
        else:
            racing = method == "racing"
            search = pgpeopt.PGPESearchCV(*given, n_iter=n_iter, racing=racing, error_score="raise", **common)
        results, best = search.fit(X, y).cv_results_, search.best_params_
        ends = np.cumsum(results.get("n_splits_run", [N_FOLDS] * n_iter))
        scores, times = results["mean_test_score"].tolist(), [stamps[end - 1] for end in ends]
    held_out = scorer(configured(problem, best).fit(X, y), X_held, y_held)
    return {"scores": scores, "times": times, "fits": len(stamps), "held_out": held_out}


def share_of_time(ours: list[Record], peers: list[Record]) -> float:
    """When our mean best score reaches the peer's mean final score, as a share of the peer's mean time."""
    target = np.mean([np.nanmax(record["scores"]) for record in peers])
    moments = np.sort(np.concatenate([record["times"] for record in ours]))
    curves = [
        np.append(-np.inf, np.fmax.accumulate(record["scores"]))[
            np.searchsorted(record["times"], moments, side="right")
        ]
        for record in ours
    ]
    reached = np.mean(curves, axis=0) >= target - 1e-12
    return moments[reached.argmax()] / np.mean([r["times"][-1] for r in peers]) if reached.any() else np.inf


def report(records: dict[str, dict[str, list[Record]]]) -> None:
    columns = {
        "Best cross-validated score": (lambda record: np.nanmax(record["scores"]), 4),
        "Held-out score": (lambda record: record["held_out"], 4),
        "Seconds": (lambda record: record["times"][-1], 1),
    }
    for title, (measure, digits) in columns.items():
        rows = []
        for name, runs in records.items():
            values = {method: np.array([measure(record) for record in runs[method]]) for method in METHODS}
            leads = [show(interval(values[method] - values["tpe"]), digits) for method in ("pgpe", "racing")]
            rows.append([name, *(f"{values[method].mean():.{digits}f}" for method in METHODS), *leads])
        print_table([title, *METHODS, "pgpe - tpe", "racing - tpe"], rows)

    # Seeds are resampled whole. A mean curve that never gets there counts as infinitely late.
    shares = {}
    for name, runs in records.items():
        n = len(runs["tpe"])
        draws = [range(n), *np.random.default_rng(0).integers(n, size=(500, n))]
        shares[name] = [
            [share_of_time(*([runs[m][i] for i in draw] for m in (method, "tpe"))) for draw in draws]
            for method in ("pgpe", "racing")
        ]
    shares["median"] = np.median(list(shares.values()), axis=0)
    print_table(
        ["Time to TPE's final score, over TPE's time", "pgpe", "racing"],
        [
            [name, *(show([s[0], *np.quantile(s[1:], [0.025, 0.975], method="nearest")]) for s in both)]
            for name, both in shares.items()
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=list(PROBLEMS), choices=list(PROBLEMS))
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0, help="racing was tuned on 100 and above")
    parser.add_argument("--n-iter", type=int, default=50)
    parser.add_argument("--keep", type=Path, help="a folder for finished runs, to measure in several parts")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")  # Poor candidates do not converge, and say so.

    records: dict[str, Any] = {name: {method: [] for method in options.methods} for name in options.problems}
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        for name, runs in records.items():
            for method in options.methods:
                path = options.keep and options.keep / f"{name}-{method}-{seed}-{options.n_iter}.json"
                if path and path.exists():
                    runs[method].append(json.loads(path.read_text()))
                    continue
                runs[method].append(run(name, method, seed, options.n_iter))
                if path:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(json.dumps(runs[method][-1]))
    if set(options.methods) == set(METHODS):
        report(records)


if __name__ == "__main__":
    main()
