"""The loop that the user runs."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from pgpeopt import PGPE, Integer, Real

X0 = np.array([0.8, -0.6, 0.4])
MIXED = {
    "rate": Real(1e-8, 1, log=True),
    "depth": Integer(1, 9),
    "size": [(8, 8), None],
    "p": Real(0, 1, when={"size": [None]}),
}


def scores(batch):
    return -(batch**2).sum(axis=1)


@pytest.mark.parametrize("batch_size", ["auto", 3])
def test_ask_and_tell_are_the_run_of_fit(make, assert_same_run, batch_size):
    optimizer = make(x0=X0, max_evals=50, batch_size=batch_size)
    while optimizer.stop_reason_ is None:
        batch = optimizer.ask()
        optimizer.tell(batch, scores(batch))
    assert_same_run(optimizer, make(x0=X0, max_evals=50, batch_size=batch_size, vectorized=True).fit(scores))


@pytest.mark.parametrize("noise", [False, True])
def test_any_number_comes_until_the_budget_runs_out(make, noise):
    optimizer, sizes = make(x0=X0, max_evals=100, noise=noise, target=1.0), []
    while optimizer.stop_reason_ is None:
        batch = optimizer.ask(7)
        sizes.append(len(optimizer.tell(batch, scores(batch)).history_["score"]))
    assert sizes[:12] == list(range(7, 85, 7))
    assert (sizes[-1], optimizer.ask(5).shape) == (100, (0, 3))


def test_candidates_that_are_out_count_against_the_budget_until_discarded(make):
    optimizer = make(x0=X0, max_evals=10)
    batches = [optimizer.ask(n) for n in (0, 7, 7, 7)]
    assert list(map(len, batches)) == [0, 7, 3, 0]
    np.testing.assert_array_equal(optimizer.pending_, np.concatenate(batches))
    optimizer.discard(batches[1][:2])
    assert (len(optimizer.pending_), len(optimizer.ask(7)), optimizer.n_evals_) == (8, 2, 0)


def test_half_of_each_batch_in_reverse_is_enough(make):
    optimizer, rng = make(x0=X0), np.random.default_rng(0)
    for _ in range(100):
        half = optimizer.ask(8)[np.sort(rng.permutation(8)[:4])[::-1]]
        optimizer.tell(half, scores(half))
    np.testing.assert_array_equal(optimizer.history_["score"][-4:], scores(half))
    assert (optimizer.n_evals_, len(optimizer.pending_)) == (400, 400)
    assert optimizer.best_score_ > (-1e-5 if isinstance(optimizer, PGPE) else -0.3)


@pytest.mark.parametrize(
    "rounded",
    [lambda batch: batch.astype(np.float32), lambda batch: batch.round(10), lambda batch: batch.tolist()],
)
def test_rounded_candidates_are_matched(make, rounded):
    optimizer = make(x0=X0)
    batch = np.concatenate([optimizer.ask(5), optimizer.ask(5)])[::-1]
    optimizer.tell(rounded(batch), scores(batch))
    assert (len(optimizer.pending_), set(optimizer.history_["purpose"])) == (0, {"search"})
    np.testing.assert_array_equal(optimizer.history_["param_x[0]"], batch[:, 0])


def test_named_candidates_survive_a_json_file(make):
    optimizer = make(space=MIXED)
    for candidate in json.loads(json.dumps(optimizer.ask(12)))[::-1]:
        optimizer.tell([candidate], [candidate["depth"]])
    assert (optimizer.pending_, optimizer.n_evals_) == ([], 12)


def test_a_rig_may_change_candidates(make):
    optimizer = make(x0=X0)
    batch = optimizer.ask(6)
    optimizer.tell(batch.round(1), scores(batch.round(1)), asked=batch)
    assert len(optimizer.pending_) == 0
    np.testing.assert_array_equal(optimizer.best_params_, batch.round(1)[scores(batch.round(1)).argmax()])


def test_earlier_experiments_count(make):
    optimizer = make(x0=X0).tell([[0.0, 0.0, 0.1]], [-0.01])
    assert (optimizer.best_score_, optimizer.history_["purpose"].tolist()) == (-0.01, ["told"])
    assert len(optimizer.ask(4)) == 4


def test_earlier_experiments_guide_the_search(make_pgpe):
    earlier = np.random.default_rng(0).uniform(-5, 5, (60, 2))
    optimizer = make_pgpe(bounds=[(-5, 5)] * 2).tell(earlier, scores(earlier - 3))
    assert np.linalg.norm(np.median(optimizer.ask(12), axis=0) - 3) < 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda opt, batch: opt.tell(batch, [1.0] * 3), "Expected a sequence of 4 scores"),
        (lambda opt, batch: opt.tell(batch, 1.0), "Expected a sequence of 4 scores"),
        (lambda opt, batch: opt.tell(batch[:, :2], [1.0] * 4), "must have shape"),
        (lambda opt, batch: opt.tell(batch[0], 1.0), "single candidate in a list"),
        (lambda opt, batch: opt.tell(batch, [1.0, 2.0, 3.0, None]), "one real number"),
        (lambda opt, batch: opt.tell([batch[0], [9, 0, 0]], [1.0, 2.0]), "outside its bounds"),
        (lambda opt, batch: opt.tell([batch[0], [np.nan, 0, 0]], [1.0, 2.0]), "finite"),
        (lambda opt, batch: opt.tell([batch[0], [0, 4, 0]], [1.0, 2.0]), "breaks the constraints"),
        (lambda opt, batch: opt.tell(batch, [1.0] * 4, asked=batch[:2]), "asked has 2 entries"),
        (lambda opt, batch: opt.tell(batch, [1.0] * 4, asked=batch + 0.01), "not in pending_"),
        (lambda opt, batch: opt.discard([batch[0], batch[0]]), "not in pending_"),
        (lambda opt, batch: opt.ask(-1), "n must be a whole number"),
    ],
)
def test_after_an_error_the_state_is_as_before(call, message):
    one, other = (
        PGPE(x0=X0, bounds=(-5, 5), constraints=lambda x: x[1] - 3, random_state=0) for _ in range(2)
    )
    batch = one.ask(4)
    with pytest.raises((ValueError, TypeError), match=message):
        call(one, batch)
    assert one.n_evals_ == 0
    np.testing.assert_array_equal(one.pending_, other.ask(4))
    np.testing.assert_array_equal(*(each.tell(batch, scores(batch)).ask(9) for each in (one, other)))


def test_the_user_may_write_to_candidates(make):
    optimizer = make(x0=X0)
    batch = optimizer.ask(4)
    kept, batch[:] = batch.copy(), 0
    np.testing.assert_array_equal(optimizer.pending_, kept)
    optimizer.tell(kept, scores(kept))
    best, kept[:] = kept[scores(kept).argmax()].copy(), 0
    np.testing.assert_array_equal(optimizer.best_params_, best)


def test_a_larger_budget_lets_the_loop_go_on(make):
    optimizer = make(x0=X0, max_evals=4)
    optimizer.tell(optimizer.ask(4), range(4))
    assert optimizer.stop_reason_ == "max_evals"
    optimizer.max_evals = 6
    assert (len(optimizer.ask(4)), optimizer.stop_reason_) == (2, None)


def test_fit_evaluates_what_was_left_out(make, sphere):
    optimizer = make(x0=X0, max_evals=9, warm_start=True)
    batch = optimizer.ask(5)
    np.testing.assert_array_equal(optimizer.fit(sphere).history_["param_x[0]"][:5], batch[:, 0])
    assert optimizer.n_evals_ == 9


ANY_SCORE = st.floats() | st.sampled_from([0.0, 1.0])


class AnySequence(RuleBasedStateMachine):
    """Holds the optimizer against a model: a list of what is out, and a list of what was told."""

    def __init__(self, make):
        super().__init__()
        self.make, self.out, self.told = make, [], []

    @initialize(
        budget=st.none() | st.integers(1, 60),
        noise=st.sampled_from(["auto", True, False]),
        mixed=st.booleans(),
    )
    def start(self, budget, noise, mixed):
        self.space = {
            "a": Real(-1, 2),
            "b": Integer(0, 3) if mixed else Real(0, 3),
            "c": Real(1e-3, 1, log=mixed),
        }
        self.optimizer = self.make(space=self.space, max_evals=budget, noise=noise)
        self.optimizer.ask(0)

    @rule(n=st.none() | st.integers(0, 20))
    def ask(self, n):
        batch, budget = self.optimizer.ask(n), self.optimizer.max_evals
        for candidate in batch:
            assert all(
                self.space[name].low <= value <= self.space[name].high for name, value in candidate.items()
            )
        self.out += batch
        assert budget is None or not batch or len(self.out) + len(self.told) <= budget
        assert budget is not None or n is None or len(batch) == n

    def take(self, data):
        self.out = data.draw(st.permutations(self.out))
        n = data.draw(st.integers(0, len(self.out)))
        taken, self.out = self.out[:n], self.out[n:]
        return taken

    @rule(data=st.data())
    def tell(self, data):
        candidates = self.take(data)
        values = [data.draw(ANY_SCORE) for _ in candidates]
        self.optimizer.tell(candidates, values)
        self.told += values

    @rule(a=st.floats(-0.9, 1.9), score=ANY_SCORE)
    def tell_unasked(self, a, score):
        # Different each time, as the best of them may be out again for a repeat.
        self.optimizer.tell([{"a": a, "b": 1, "c": 0.123 + len(self.told) / 1e4}], [score])
        self.told.append(score)

    @rule(data=st.data())
    def discard(self, data):
        self.optimizer.discard(self.take(data))

    @rule()
    def copy(self):
        self.optimizer = pickle.loads(pickle.dumps(self.optimizer))

    @invariant()
    def agrees_with_the_model(self):
        assert sorted(map(repr, self.optimizer.pending_)) == sorted(map(repr, self.out))
        np.testing.assert_array_equal(self.optimizer.history_["score"], self.told)
        finite = [score for score in self.told if np.isfinite(score)]
        if finite and self.optimizer.noise is False:
            assert self.optimizer.best_score_ == max(finite)


def test_any_sequence_of_ask_tell_and_discard(make):
    quick = settings(
        max_examples=12,
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: AnySequence(make), settings=quick)
