"""Our own time for each evaluation, beside the peers'. CPU times, taken in turn in one process."""

from __future__ import annotations

import argparse
import functools
import time
from collections.abc import Callable

import numpy as np

from benchmarks.common import interval, print_table, show
from benchmarks.solvers import SOLVERS, Tally
from benchmarks.suites import bbob_function
from pgpeopt import PGPE

#: One round of ask and tell; returns the number of evaluations.
Round = Callable[[], int]


def sphere(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def our_rounds(dim: int, **options: object) -> Round:
    optimizer = PGPE(1.0, x0=np.ones(dim), direction="minimize", random_state=0, **options)

    def one_round() -> int:
        points = optimizer.ask()
        optimizer.tell(points, sphere(points))
        return len(points)

    return one_round


def pycma_rounds(dim: int, diagonal: bool) -> Round:
    import cma

    optimizer = cma.CMAEvolutionStrategy(
        np.ones(dim), 1.0, {"verbose": -9, "seed": 1, "CMA_diagonal": diagonal}
    )

    def one_round() -> int:
        points = optimizer.ask()
        optimizer.tell(points, sphere(np.array(points)).tolist())
        return len(points)

    return one_round


def cmaes_rounds(dim: int, diagonal: bool) -> Round:
    import cmaes

    optimizer = (cmaes.SepCMA if diagonal else cmaes.CMA)(np.ones(dim), 1.0, seed=1)

    def one_round() -> int:
        points = [optimizer.ask() for _ in range(optimizer.population_size)]
        optimizer.tell([(point, point.dot(point)) for point in points])
        return len(points)

    return one_round


def microseconds(one_round: Round, n_rounds: int) -> float:
    begin = time.process_time()
    n_evals = sum(one_round() for _ in range(n_rounds))
    return 1e6 * (time.process_time() - begin) / n_evals


def ratio(peer: np.ndarray, ours: np.ndarray) -> str:
    return show(np.exp(interval(np.log(np.divide(peer, ours)))))


def plain(repeats: int) -> None:
    """Without the surrogate, each library at its default population."""
    rows = []
    for dim in (10, 30, 100, 1000, 10_000, 100_000):
        makers = {"PGPE": functools.partial(our_rounds, dim, surrogate=False)}
        for diagonal in (True, False) if dim <= 100 else (True,):
            form = "diagonal" if diagonal else "full"
            makers[f"pycma, {form}"] = functools.partial(pycma_rounds, dim, diagonal)
            makers[f"cmaes, {form}"] = functools.partial(cmaes_rounds, dim, diagonal)
        times: dict[str, list[float]] = {name: [] for name in makers}
        for _ in range(repeats):
            for name, make in makers.items():
                one_round = make()
                one_round()
                times[name].append(microseconds(one_round, max(2, min(150, 30_000 // dim))))
        ours = times.pop("PGPE")
        fastest = min(times, key=lambda name: float(np.median(times[name])))
        rows.append(
            [
                dim,
                f"{np.median(ours):.1f}",
                f"{np.median(times[fastest]):.1f} ({fastest})",
                ratio(times[fastest], ours),
            ]
        )
    print_table(["d", "PGPE, µs", "fastest peer, µs", "peer over PGPE"], rows)


def with_surrogate(repeats: int) -> None:
    """``fit`` with defaults on all BBOB functions, whose own few microseconds count for both."""
    rows = []
    for dim in (2, 5, 10, 20):
        seconds, counts = np.zeros((2, 2, 24))
        for function in range(24):
            for side, solver in enumerate(("PGPE", "lq-CMA-ES")):
                tally = Tally(bbob_function(function + 1, dim, 6), min(250 * dim, 1000))
                start = functools.partial(np.random.default_rng(function).uniform, -4, 4, dim)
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
                done += one_round()
            begin, first = time.process_time(), done
            while done < end:
                done += one_round()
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
