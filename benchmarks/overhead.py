"""Our own time for each evaluation, beside the peers'. CPU times, taken in turn in one process."""

from __future__ import annotations

import argparse
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.common import interval, print_table, show
from benchmarks.solvers import SOLVERS, Tally
from benchmarks.suites import bbob_function
from pgpeopt import PGPE
from pgpeopt.search.ranks import default_population

#: One round of ask and tell on the objective that it is given; returns the number of evaluations.
Round = Callable[[Callable[[Any], Any]], int]
#: Up to this many parameters, PGPE's default learns a full covariance.
MOST_FULL = 100


def sphere(points: Any) -> np.ndarray:
    points = np.asarray(points)
    return np.einsum("ij,ij->i", points, points)


def our_rounds(dim: int, **options: object) -> Round:
    optimizer = PGPE(1.0, x0=np.ones(dim), direction="minimize", random_state=0, **options)

    def one_round(objective: Any) -> int:
        points = optimizer.ask()
        optimizer.tell(points, objective(points))
        return len(points)

    return one_round


def pycma_rounds(dim: int, diagonal: bool) -> Round:
    import cma

    optimizer = cma.CMAEvolutionStrategy(
        np.ones(dim), 1.0, {"verbose": -9, "seed": 1, "CMA_diagonal": diagonal}
    )

    def one_round(objective: Any) -> int:
        points = optimizer.ask()
        optimizer.tell(points, objective(points).tolist())
        return len(points)

    return one_round


def cmaes_rounds(dim: int, diagonal: bool) -> Round:
    import cmaes

    optimizer = (cmaes.SepCMA if diagonal else cmaes.CMA)(np.ones(dim), 1.0, seed=1)

    def one_round(objective: Any) -> int:
        points = [optimizer.ask() for _ in range(optimizer.population_size)]
        optimizer.tell(list(zip(points, objective(points).tolist(), strict=True)))
        return len(points)

    return one_round


def evotorch_rounds(dim: int, name: str, **settings: Any) -> Round:
    """In its default precision, float32. Its PGPE has no default population, and gets ours."""
    import evotorch
    import torch

    logging.getLogger("evotorch").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    current: list[Any] = []
    problem = evotorch.Problem(
        "min",
        lambda points: torch.from_numpy(current[0](points.numpy())),
        solution_length=dim,
        initial_bounds=(1, 1),
        vectorized=True,
        seed=1,
    )
    if name == "PGPE":
        settings |= {
            "popsize": default_population(dim),
            "center_learning_rate": 0.1,
            "stdev_learning_rate": 0.1,
        }
    searcher = getattr(evotorch.algorithms, name)(problem, stdev_init=1.0, **settings)

    def one_round(objective: Any) -> int:
        current[:] = [objective]
        searcher.step()
        return len(searcher.population)

    return one_round


def microseconds(one_round: Round, n_rounds: int) -> float:
    """For each evaluation, less the objective's own time."""
    inside = 0.0

    def objective(points: Any) -> np.ndarray:
        nonlocal inside
        inside -= time.process_time()
        scores = sphere(points)
        inside += time.process_time()
        return scores

    begin = time.process_time()
    n_evals = sum(one_round(objective) for _ in range(n_rounds))
    return 1e6 * (time.process_time() - begin - inside) / n_evals


def _plain_times(dim: int, repeats: int) -> dict[str, list[float]]:
    makers = {
        "ours": partial(our_rounds, dim, surrogate=False),
        "pycma, diagonal": partial(pycma_rounds, dim, True),
        "cmaes, diagonal": partial(cmaes_rounds, dim, True),
        "EvoTorch's PGPE, diagonal": partial(evotorch_rounds, dim, "PGPE"),
        "EvoTorch's SNES, diagonal": partial(evotorch_rounds, dim, "SNES"),
    }
    if dim <= MOST_FULL:
        makers |= {
            "ours without correlations": partial(our_rounds, dim, surrogate=False, covariance="diagonal"),
            "pycma, full": partial(pycma_rounds, dim, False),
            "cmaes, full": partial(cmaes_rounds, dim, False),
            "EvoTorch's CMAES, full": partial(evotorch_rounds, dim, "CMAES"),
        }
    times: dict[str, list[float]] = {name: [] for name in makers}
    for _ in range(repeats):
        for name, make in makers.items():
            one_round = make()
            for _ in range(2):
                one_round(sphere)
            times[name].append(microseconds(one_round, max(12, min(150, 100_000 // dim))))
    return times


def plain(repeats: int) -> None:
    """Without the surrogate, each library at its default population."""
    times = {dim: _plain_times(dim, repeats) for dim in (10, 30, 100, 1000, 10_000, 100_000)}

    def row(dim: int, ours: str, form: str | tuple[str, ...]) -> list[object]:
        medians = {name: float(np.median(values)) for name, values in times[dim].items()}
        peer = min((name for name in medians if name.endswith(form)), key=medians.__getitem__)
        return [
            dim,
            f"{medians[ours]:.1f}",
            f"{medians[peer]:.1f} ({peer})",
            ratio(times[dim][peer], times[dim][ours]),
        ]

    header, small = (
        ["PGPE, µs", "fastest peer, µs", "peer over PGPE"],
        [dim for dim in times if dim <= MOST_FULL],
    )
    print_table(["defaults, d", *header], [row(dim, "ours", ("diagonal", "full")) for dim in times])
    print_table(["both full, d", *header], [row(dim, "ours", "full") for dim in small])
    print_table(
        ["both diagonal, d", *header], [row(dim, "ours without correlations", "diagonal") for dim in small]
    )
    peers = [name for name in times[10] if name.endswith("diagonal")]
    rows = [[dim, *(f"{np.median(times[dim][name]):.1f}" for name in peers)] for dim in times]
    print_table(["µs, d", *peers], rows)


def ratio(peer: Any, ours: Any) -> str:
    return show(np.exp(interval(np.log(np.divide(peer, ours)))))


def with_surrogate(repeats: int) -> None:
    """``fit`` with defaults on all BBOB functions, whose own few microseconds count for both."""
    rows = []
    for dim in (2, 5, 10, 20):
        seconds, counts = np.zeros((2, 2, 24))
        for function in range(24):
            for side, solver in enumerate(("PGPE", "lq-CMA-ES")):
                tally = Tally(bbob_function(function + 1, dim, 6), min(250 * dim, 1000))
                start = partial(np.random.default_rng(function).uniform, -4, 4, dim)
                begin = time.process_time()
                tally.run(SOLVERS[solver], start, 2.0, function)
                seconds[side, function], counts[side, function] = time.process_time() - begin, tally.calls
        ours, peer = 1e6 * seconds.sum(axis=1) / counts.sum(axis=1)
        rows.append([dim, f"{ours:.0f}", f"{peer:.0f}", ratio(*(seconds / counts)[::-1])])
    print_table(["d", "PGPE, µs", "lq-CMA-ES, µs", "lq-CMA-ES over PGPE"], rows)


def growth(repeats: int) -> None:
    """Whether ask and tell slow down as the history grows."""
    rows = []
    for surrogate in (False, True):
        one_round, done, row = our_rounds(10, surrogate=surrogate), 0, [f"surrogate={surrogate}"]
        for end in (10_000, 100_000):
            while done < end - 9000:
                done += one_round(sphere)
            begin, first = time.process_time(), done
            while done < end:
                done += one_round(sphere)
            row.append(f"{1e6 * (time.process_time() - begin) / (done - first):.1f}")
        rows.append(row)
    print_table(["d = 10", "µs before 10,000 evaluations", "before 100,000"], rows)


def tuning(repeats: int) -> None:
    """One trial at a time on a table of nine parameters, beside Optuna's TPE."""
    from benchmarks.tables import table_curve

    rows = []
    for n_trials in (100, 2000):
        times = np.zeros((2, repeats if n_trials == 100 else 2))
        for seed in range(times.shape[1]):
            for side, method in enumerate(("PGPE", "TPE")):
                table_curve(method, "slice_localization", seed, 1, 12)
                begin = time.process_time()
                table_curve(method, "slice_localization", seed, 1, n_trials)
                times[side, seed] = 1e3 * (time.process_time() - begin) / n_trials
        rows.append(
            [n_trials, *(f"{value:.2f}" for value in np.median(times, axis=1)), ratio(times[1], times[0])]
        )
    print_table(["trials", "PGPE, ms", "TPE, ms", "TPE over PGPE"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (plain, with_surrogate, growth, tuning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=parts)
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args.repeats)


if __name__ == "__main__":
    main()
