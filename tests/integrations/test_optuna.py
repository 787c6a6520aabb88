import logging
import pickle

import numpy as np
import optuna
import pytest

from pgpeopt import PGPE, Categorical, Integer
from pgpeopt.integrations import PGPESampler

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Watched(PGPESampler):
    """Notes each value that did not come from `sample_relative`."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.independent = []

    def sample_independent(self, study, trial, name, distribution):
        self.independent.append((trial.number, name))
        return super().sample_independent(study, trial, name, distribution)


def mixed(trial):
    rate = trial.suggest_float("rate", 1e-6, 1, log=True)
    share = trial.suggest_float("share", 0.1, 0.7, step=0.1)
    width = trial.suggest_int("width", 1, 1000, log=True)
    depth = trial.suggest_int("depth", 3, 21, step=3)
    loss = trial.suggest_categorical("loss", [None, "l1", 0.5])
    return (
        (np.log10(rate) + 4) ** 2
        + abs(share - 0.7)
        + abs(np.log(width / 50))
        + abs(depth - 6) / 3
        + (loss != "l1")
    )


def conditional(trial):
    if trial.suggest_categorical("model", ["line", "net", "none"]) == "line":
        return 1 + trial.suggest_float("alpha", 0, 1)
    if trial.params["model"] == "none":
        return 3.0
    layers = trial.suggest_int("layers", 1, 3)
    return abs(layers - 2) + sum((trial.suggest_float(f"unit{i}", 0, 1) - 0.3) ** 2 for i in range(layers))


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + (trial.suggest_float("y", -5, 5) + 2) ** 2


def optimized(objective, n_trials, n_jobs=1, sampler=None, **arguments):
    study = optuna.create_study(sampler=sampler or Watched(), **arguments)
    study.optimize(objective, n_trials=n_trials, n_jobs=n_jobs, catch=(RuntimeError,))
    return study


def test_every_kind_of_suggestion_is_pgpes_after_the_first_trial():
    study = optimized(mixed, 120)
    assert {number for number, _ in study.sampler.independent} == {0}
    assert study.best_value < 0.7


def test_a_conditional_parameter_is_drawn_at_most_a_few_times():
    study = optimized(conditional, 120)
    names = [name for _, name in study.sampler.independent]
    assert max(map(names.count, names)) <= 3
    assert study.best_value < 0.02


def test_no_trial_is_spent_on_a_parameter_that_is_switched_off():
    study = optimized(conditional, 80)
    assert sum(trial.params["model"] == "none" for trial in study.trials) <= 4


def test_the_trials_are_those_of_pgpe_on_its_own():
    def loss(code, width, depth):
        return (3 * code) % 5 + abs(np.log2(width / 64)) + abs(depth - 7)

    def objective(trial):
        code = trial.suggest_categorical("code", [0, 1, 2, 3, 4])
        width = trial.suggest_categorical("width", [8, 16, 32, 64])
        return loss(code, width, trial.suggest_int("depth", 0, 9))

    space = {"code": Categorical(range(5)), "width": [8, 16, 32, 64], "depth": Integer(0, 9)}
    # The sampler's generator comes from its seed and the number of the trial that builds the search.
    alone = PGPE(space=space, direction="minimize", noise=False, random_state=np.random.default_rng([1, 0]))
    for trial in optimized(objective, 25).trials:
        assert alone.ask(1) == [trial.params]
        alone.tell([trial.params], [trial.value])


def test_a_seed_fixes_the_trials_in_either_direction():
    low = optimized(bowl, 20)
    high = optimized(lambda trial: -bowl(trial), 20, direction="maximize")
    other = optimized(bowl, 20, sampler=PGPESampler(seed=1))
    assert (
        [t.params for t in low.trials] == [t.params for t in high.trials] != [t.params for t in other.trials]
    )


def test_enqueued_failed_and_pruned_trials():
    def troubled(trial):
        value = bowl(trial)
        if trial.params["x"] < -1:
            raise RuntimeError
        if trial.params["y"] > 1:
            trial.report(-100.0, step=0)
            raise optuna.TrialPruned
        return value

    study = optuna.create_study(sampler=Watched())
    for params in ({"x": 0, "y": 0}, {"x": -3.0}, {"y": 3.0}, {"x": 70.0, "y": 0.0}, {"x": 0, "y": 0}):
        study.enqueue_trial(params)
    with pytest.warns(UserWarning, match="out of range"):
        study.optimize(troubled, n_trials=120, catch=(RuntimeError,))
    assert study.sampler.independent == []
    assert study.best_value < 0.02


@pytest.mark.skipif(not hasattr(optuna.Trial, "set_constraint"), reason="needs Optuna 5")
def test_the_search_stays_out_of_infeasible_places():
    def constrained(trial):
        value = bowl(trial)
        trial.set_constraint("x", trial.params["x"] + 1)
        return value

    assert optimized(constrained, 150).best_value < 4.5


def test_threads_share_the_sampler():
    study = optimized(bowl, 150, n_jobs=2)
    assert len(study.sampler.independent) <= 4
    assert study.best_value < 0.1


def test_trials_asked_together_differ():
    study = optuna.create_study(sampler=Watched())
    for _ in range(12):
        trials = [study.ask() for _ in range(8)]
        for trial, value in reversed([(trial, bowl(trial)) for trial in trials]):
            study.tell(trial, value)
    assert len({tuple(trial.params.values()) for trial in study.trials[:24]}) == 24
    assert study.best_value < 0.1


def test_a_reloaded_study_goes_on_from_what_it_knows(tmp_path):
    def storage():
        return optuna.storages.JournalStorage(
            optuna.storages.journal.JournalFileBackend(str(tmp_path / "log"))
        )

    optimized(bowl, 20, storage=storage(), study_name="kept")
    for _ in range(3):
        study = optuna.load_study(study_name="kept", storage=storage(), sampler=Watched())
        study.optimize(bowl, n_trials=10)
        assert study.sampler.independent == []
    assert len({tuple(trial.params.values()) for trial in study.trials[:30]}) == 30
    # A uniform draw scores 22 on average.
    assert np.median([trial.value for trial in study.trials[30:]]) < 10


def test_a_pickled_study_goes_on_unchanged():
    study = optimized(mixed, 10, sampler=PGPESampler(seed=0))
    twin = pickle.loads(pickle.dumps(study))
    for each in (study, twin):
        each.optimize(mixed, n_trials=10)
    assert [t.params for t in twin.trials] == [t.params for t in study.trials]


def test_a_range_that_the_objective_computes_is_searched():
    def nested(trial):
        top = trial.suggest_float("top", 1, 10)
        return (top - 8) ** 2 + (trial.suggest_float("inner", 0, top) - 2) ** 2

    assert optimized(nested, 130).best_value < 0.02


def test_an_edited_range_is_searched():
    study = optimized(lambda trial: trial.suggest_float("x", 0, 10), 20)
    study.optimize(lambda trial: abs(trial.suggest_float("x", 20, 30) - 27), n_trials=60)
    assert min(trial.value for trial in study.trials[20:]) < 0.05


def test_a_small_space_is_tried_in_full_and_then_repeated_with_a_message(caplog):
    with caplog.at_level(logging.WARNING, logger="pgpeopt"):
        study = optimized(lambda trial: trial.suggest_int("n", 0, 5), 7)
    assert {trial.params["n"] for trial in study.trials[:6]} == set(range(6))
    assert "every combination" in caplog.text


def test_one_sampler_serves_a_second_study_of_the_same_name():
    sampler = PGPESampler(seed=0)
    optimized(bowl, 10, sampler=sampler, study_name="same")
    again = optimized(mixed, 10, sampler=sampler, study_name="same")
    assert [t.params for t in again.trials] == [t.params for t in optimized(mixed, 10).trials]
