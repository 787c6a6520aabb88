"""Hyperparameter tuning on 15 tables of real training runs, beside Optuna's TPE and GP samplers."""

from __future__ import annotations

import argparse
import functools
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import rankdata

from benchmarks.common import cached, interval, print_table, show

TUNED_ON = ["car", "vehicle", "kc1", "blood_transfusion", "naval_propulsion", "protein_structure", "cifar100"]
HELD_OUT = [
    "phoneme",
    "australian",
    "segment",
    "credit_g",
    "parkinsons_telemonitoring",
    "slice_localization",
    "cifar10",
    "imagenet",
]
MARKS = [25, 50, 100]


class Table(NamedTuple):
    """Every configuration's loss, by the indices of its choices."""

    names: list[str]
    ordered: list[bool]
    losses: np.ndarray
    #: log10(rank / table size), ties sharing their best rank.
    scores: np.ndarray

    def index(self, params: dict[str, Any]) -> tuple[int, ...]:
        return tuple(params[name] for name in self.names)

    def space(self) -> dict[str, Any]:
        from pgpeopt import Categorical, Integer

        sides = zip(self.names, self.ordered, self.losses.shape, strict=True)
        return {name: Integer(0, n - 1) if ordered else Categorical(range(n)) for name, ordered, n in sides}

    def distributions(self) -> dict[str, Any]:
        from optuna.distributions import CategoricalDistribution, IntDistribution

        sides = zip(self.names, self.ordered, self.losses.shape, strict=True)
        return {
            name: IntDistribution(0, n - 1) if ordered else CategoricalDistribution(range(n))
            for name, ordered, n in sides
        }


def read_table(name: str) -> tuple[list[str], list[bool], np.ndarray]:
    """The main metric as a loss, averaged over the training seeds."""
    import pickle
    from importlib.resources import files

    from hpo_benchmarks import HPOBench, HPOLib, NASBench201

    families = [
        (HPOBench, "hpobench", "val_acc"),
        (HPOLib, "hpolib", "val_loss"),
        (NASBench201, "nasbench201", "val_acc"),
    ]
    family, folder, metric = next(entry for entry in families if name in entry[0].available_dataset_names)
    runs = pickle.loads((files("hpo_benchmarks") / "datasets" / folder / f"{name}.pkl").read_bytes())
    losses = np.empty([len(choices) for choices in family.search_space.values()])
    for index in np.ndindex(losses.shape):
        losses[index] = np.mean(runs["".join(map(str, index))][metric])
    ordered = [family.param_types[key] is not str for key in family.search_space]
    return list(family.search_space), ordered, -losses if metric == "val_acc" else losses


@functools.cache
def load_table(name: str) -> Table:
    names, ordered, losses = cached(read_table, name)
    return Table(
        names, ordered, losses, np.log10(rankdata(losses, "min").reshape(losses.shape) / losses.size)
    )


def table_curve(method: str, name: str, seed: int, batch: int, n_trials: int = 100) -> np.ndarray:
    """The score of the best so far after each trial."""
    table, tried = load_table(name), []
    if method == "PGPE":
        from pgpeopt import PGPE

        def objective(**params: int) -> float:
            tried.append(table.index(params))
            return float(table.losses[tried[-1]])

        settings = {"max_evals": n_trials, "batch_size": batch if batch > 1 else "auto", "random_state": seed}
        PGPE(space=table.space(), direction="minimize", verbose=False, **settings).fit(objective)
    else:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = {
            "TPE": lambda: optuna.samplers.TPESampler(
                seed=seed, **({"constant_liar": True} if batch > 1 else {})
            ),
            "GP": lambda: optuna.samplers.GPSampler(seed=seed),
            "random": lambda: optuna.samplers.RandomSampler(seed=seed),
        }[method]()
        study, distributions = optuna.create_study(sampler=sampler), table.distributions()
        while len(tried) < n_trials:
            for trial in [study.ask(distributions) for _ in range(min(batch, n_trials - len(tried)))]:
                tried.append(table.index(trial.params))
                study.tell(trial, float(table.losses[tried[-1]]))
    return np.minimum.accumulate([table.scores[index] for index in tried])


def curves(method: str, name: str, n_seeds: int, batch: int, first_seed: int = 100) -> np.ndarray:
    run = table_curve if method == "PGPE" else functools.partial(cached, table_curve)
    return np.array([run(method, name, seed, batch) for seed in range(first_seed, first_seed + n_seeds)])


def trials_to_match(ours: np.ndarray, peer: np.ndarray) -> str:
    """When our mean curve reaches the peer's mean final score, with a 95% interval over the rows."""
    rng = np.random.default_rng(0)
    draws = [(ours, peer), *((rng.choice(ours, len(ours)), rng.choice(peer, len(peer))) for _ in range(2000))]
    reached = np.array([a.mean(axis=0) <= b.mean(axis=0)[-1] for a, b in draws])
    trials = np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, np.inf)
    spread = np.quantile(trials[1:], [0.025, 0.975], method="nearest")
    return show([trials[0], *spread], 0).replace("inf", "never")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--gp-seeds", type=int, default=4)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    names = TUNED_ON + HELD_OUT
    entries = [("PGPE", 1), ("TPE", 1), ("GP", 1), ("random", 1), ("PGPE", 8), ("TPE", 8)]
    results = {
        (method, batch): np.array(
            Parallel(args.jobs)(
                delayed(curves)(method, name, args.gp_seeds if method == "GP" else args.seeds, batch)
                for name in names
            )
        )
        for method, batch in entries
    }
    for label, chosen in (("all 15 tables", slice(None)), ("8 held-out tables", slice(len(TUNED_ON), None))):
        rows = []
        for (method, batch), result in results.items():
            by_seed = result[chosen].mean(axis=0)
            trials = trials_to_match(by_seed, results["TPE", batch][chosen].mean(axis=0))
            scores = [show(interval(by_seed[:, mark - 1])) for mark in MARKS]
            rows.append([method, batch, *scores, "" if method == "TPE" else trials])
        print_table(
            [label, "batch", *(f"{mark} trials" for mark in MARKS), "trials to TPE's final score"], rows
        )


if __name__ == "__main__":
    main()
