"""Checkpoints, ``save`` and ``load``: a resumed run is the unbroken one."""

import enum
import shutil
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import Bounds
from sklearn.svm import SVC

from pgpeopt import PGPE, SPSA, Array, Categorical, Integer, Real, load

# A run that cannot go on bit for bit says so in a warning.
pytestmark = pytest.mark.filterwarnings("error:The run in")

X0 = np.array([0.8, -0.6, 0.4])
SPACE = {
    "rate": Real(1e-4, 1, log=True),
    "depth": Integer(1, 9),
    "size": [(8, 8), None, "auto"],
    "p": Real(0, 1, when={"size": ["auto"]}),
    "q": stats.norm(1, scale=2),
    "w": Array(np.zeros(2), bounds=Bounds([-1, -2], [1, 2])),
}
PROBLEMS = {
    "vector": ({"x0": X0, "bounds": (-1, 1)}, lambda x: -x @ x if x[0] < 0.9 else np.nan),
    "noisy": ({"x0": X0, "target": 1.0}, lambda x, seed: 0.1 * np.sin(seed) - x @ x),
    "named": ({"space": SPACE}, lambda rate, depth, size, q, w, p=0.0: p - abs(q) + rate * depth + w[0]),
    "signature": ({}, lambda a=1.0, b=2.0: -a * a - b * b),
    "constrained": ({"x0": X0, "constraints": lambda x: 0.5 - x[0]}, lambda x: -x @ x),
    "large": ({"x0": np.ones(1001)}, lambda x: -x @ x),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.pgpe"


@pytest.mark.filterwarnings("ignore:.*evaluations failed")
@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_copy_from_any_moment_goes_on_like_the_run(make, path, assert_same_run, problem):
    settings, f = PROBLEMS[problem]
    settings, copies = {**settings, "max_evals": 50}, []
    whole = make(**settings).fit(f)

    class Copying:
        __wrapped__ = staticmethod(f)

        def __call__(self, *arguments, **keywords):
            copies.append(path.read_bytes())
            return f(*arguments, **keywords)

    assert_same_run(make(**settings, checkpoint=path).fit(Copying()), whole)
    for n_done in (17, 49):
        path.write_bytes(copies[n_done])
        assert load(path, constraints=settings.get("constraints")).n_evals_ == n_done
        assert_same_run(make(**settings, checkpoint=path, warm_start=True).fit(f), whole)


def step(optimizer):
    """Tell one candidate, and leave others out."""
    optimizer.ask(2)
    last = optimizer.pending_[-1:]
    optimizer.tell(last, [last[0]["depth"] * last[0]["rate"]])
    if optimizer.n_evals_ % 4 == 0:
        optimizer.discard(optimizer.pending_[:2])


@pytest.mark.parametrize("way", ["checkpoint", "load", "save"])
def test_ask_and_tell_with_a_new_optimizer_for_each_step(make, path, assert_same_run, way):
    whole = make(space=SPACE)
    step(whole)
    first = make(space=SPACE, checkpoint=None if way == "save" else path)
    step(first)
    first.save(path)
    del first
    for _ in range(4):
        step(whole)
        optimizer = make(space=SPACE, checkpoint=path, warm_start=True) if way == "checkpoint" else load(path)
        step(optimizer)
        if way == "save":
            optimizer.save(path)
        del optimizer
    assert_same_run(load(path), whole)
    np.testing.assert_equal(load(path).pending_, whole.pending_)


def test_a_save_in_mid_batch_goes_on_in_a_new_process(path, start_script, assert_same_run, sphere):
    optimizer = PGPE(x0=X0, max_evals=90, warm_start=True, random_state=0)
    batch = optimizer.fit(sphere, callback=lambda optimizer: optimizer.n_evals_ > 40).ask(6)
    optimizer.tell(batch[3:], list(map(sphere, batch[3:]))).save(path)
    script = start_script("""
        import numpy as np, pgpeopt
        pgpeopt.load("run.pgpe").fit(lambda x: -float(np.sum(x * x))).save("done.pgpe")
    """)
    assert script.communicate() == ("", "")
    assert_same_run(load(path.with_name("done.pgpe")), optimizer.fit(sphere))
    assert sorted(each.name for each in path.parent.iterdir()) == ["done.pgpe", "run.pgpe"]


def test_the_settings_come_back(path, sphere):
    settings = {"bounds": Bounds(-2, 2), "sigma_init": [1, 2, 3], "max_evals": np.int64(9), "max_time": 1e6}
    saved = PGPE(x0=X0, random_state=np.random.RandomState(0), **settings).fit(sphere)
    saved.save(str(path))
    loaded = load(path)
    assert loaded.warm_start and loaded.checkpoint is None
    assert repr(loaded) == repr(saved.set_params(warm_start=True, random_state=loaded.random_state))
    assert loaded.random_state.random() == np.random.RandomState(0).random(3)[2]
    assert (loaded.stop_reason_, load(path, max_evals=12).stop_reason_) == ("max_evals", None)
    assert load(path, max_evals=12).fit(sphere).n_evals_ == 12


def test_code_is_handed_in_again(path):
    kernels = [SVC(), SVC(C=2)]
    settings = {
        "space": {"svc": Categorical(kernels), "a": Real(0, 1)},
        "constraints": lambda svc, a: a - 0.5,
    }
    PGPE(**settings, max_evals=20, checkpoint=path, random_state=0).fit(lambda svc, a: svc.C + a)
    with pytest.raises(ValueError, match=r"load\(path, constraints=\.\.\., space=\.\.\.\)"):
        load(path)
    assert load(path, **settings).best_params_["svc"] is kernels[1]


def test_code_in_a_signature_is_handed_in_as_a_space(path):
    Colour = enum.Enum("Colour", "RED BLUE")

    def f(colour: Literal[Colour.RED, Colour.BLUE]):
        return colour.value

    PGPE(checkpoint=path).fit(f)
    with pytest.raises(ValueError, match="space had an object of type Colour"):
        load(path)
    assert load(path, space={"colour": list(Colour)}).best_params_ == {"colour": Colour.BLUE}


@pytest.mark.parametrize(
    ("broken", "warm_start"),
    [(lambda a=0.0: 1 / 0, False), (lambda a=0.0: 1 / 0, True), (lambda a=0.0: np.nan, False)],
)
def test_a_checkpoint_without_a_score_does_not_block_the_mended_run(path, broken, warm_start):
    settings = {"max_evals": 8, "checkpoint": path, "warm_start": warm_start}
    with pytest.raises((ZeroDivisionError, ValueError)):
        PGPE(**settings).fit(broken)
    PGPE(**settings).fit(lambda b=0.0: -b * b)
    assert load(path).history_["status"].tolist() == ["ok"] * 8


def test_a_checkpoint_that_awaits_its_first_scores_is_kept(path):
    asked = PGPE(x0=X0, checkpoint=path).ask(3)
    with pytest.raises(FileExistsError, match="warm_start=True"):
        PGPE(x0=X0, checkpoint=path).ask()
    assert np.array_equal(load(path).pending_, asked)


def test_paths_as_choices_come_back_as_paths(path):
    space = {"data": [Path("a.csv"), Path("b.csv")]}
    PGPE(space=space).fit(lambda data: float(data.stem == "b")).save(path)
    assert load(path).best_params_ == {"data": Path("b.csv")}


def test_a_private_checkpoint_stays_private(path, sphere):
    PGPE(x0=X0, max_evals=3, checkpoint=path).fit(sphere)
    path.chmod(0o600)
    mode = path.stat().st_mode
    load(path, max_evals=6).fit(sphere)
    assert path.stat().st_mode == mode


def test_save_replaces_no_checkpoint_but_its_own(path, sphere):
    first = PGPE(x0=X0, max_evals=10, checkpoint=path).fit(sphere)
    first.save(path)
    load(path, max_evals=20).fit(sphere)
    for other in (first, PGPE(x0=X0, max_evals=2).fit(sphere)):
        with pytest.raises(FileExistsError, match="checkpoint of another run"):
            other.save(path)
    assert load(path).n_evals_ == 20


def test_an_existing_checkpoint_needs_warm_start(path, sphere):
    optimizer = PGPE(x0=X0, max_evals=10, checkpoint=path).fit(sphere)
    before = path.read_bytes()
    for call in (lambda: optimizer.fit(sphere), PGPE(x0=X0, checkpoint=path).ask):
        with pytest.raises(FileExistsError, match="warm_start=True"):
            call()
    assert (path.read_bytes(), optimizer.n_evals_) == (before, 10)
    assert len(optimizer.set_params(max_evals=12).ask(5)) == 2


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (PGPE(space={"a": Real(0, 1), "b": ["x", "y"]}, direction="minimize"), "direction changed"),
        (
            PGPE(space={"a": Real(0, 2), "b": ["x", "y"]}),
            r"bounds of a changed from \(0.0, 1.0\) to \(0.0, 2.0\)",
        ),
        (PGPE(space={"a": Integer(0, 1), "b": ["x", "y"]}), "kind of a changed from real to whole"),
        (PGPE(space={"a": Real(0, 1), "b": ["y", "x"]}), "choices of b changed"),
        (PGPE(space={"a": Real(0, 1)}), "parameters changed"),
        (SPSA(space={"a": Real(0, 1), "b": ["x", "y"]}), "optimizer changed from PGPE to SPSA"),
    ],
)
def test_a_checkpoint_of_another_problem_is_refused(path, optimizer, message):
    PGPE(space={"a": Real(0, 1), "b": ["x", "y"]}, max_evals=5, checkpoint=path).fit(lambda a, b: a)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        optimizer.set_params(checkpoint=path, warm_start=True).fit(lambda a, b=None: a)
    assert path.read_bytes() == before


def test_a_second_run_on_one_file_is_refused_but_may_read_it(path, sphere):
    def intrude(optimizer):
        for call in (PGPE(x0=X0, checkpoint=path, warm_start=True).ask, lambda: load(path).save(path)):
            with pytest.raises(RuntimeError, match="in use by another run"):
                call()
        assert load(path).n_evals_ == optimizer.n_evals_

    first = PGPE(x0=X0, max_evals=10, checkpoint=path, warm_start=True).fit(sphere, callback=intrude)
    # Once it is free, the file is the truth, also for an optimizer that remembers less.
    load(path, max_evals=20).fit(sphere)
    assert first.fit(sphere).n_evals_ == 20


def test_the_objective_may_change_the_working_folder(path, sphere, monkeypatch):
    monkeypatch.chdir(path.parent)
    PGPE(x0=X0, max_evals=5, checkpoint="run.pgpe").fit(lambda x: monkeypatch.chdir("/") or sphere(x))
    assert load(path).n_evals_ == 5


def test_a_long_run_keeps_its_file_small(path, sphere):
    sizes = []
    optimizer = PGPE(x0=X0, max_evals=4000, surrogate=False, checkpoint=path)
    optimizer.fit(sphere, callback=lambda optimizer: sizes.append(path.stat().st_size))
    assert max(sizes) < 1.5e6


def test_a_search_that_cannot_be_saved_goes_on_from_its_results(hill_climber, path, sphere):
    class Holding(hill_climber):
        def make_search(self, task):
            search = super().make_search(task)
            search.model = SVC()
            return search

    saved = Holding(x0=X0, max_evals=30, checkpoint=path, random_state=0).fit(sphere)
    with pytest.warns(UserWarning, match="holds an object of type SVC"):
        loaded = load(path, max_evals=90)
    np.testing.assert_equal(
        (loaded.mean_, loaded.sigma_, loaded.history_), (saved.mean_, saved.sigma_, saved.history_)
    )
    assert loaded.fit(sphere).best_score_ > saved.best_score_


@pytest.mark.parametrize("noise", [False, True])
def test_another_release_opens_a_live_checkpoint_whole(make, path, monkeypatch, noise):
    saved = make(space=SPACE, max_evals=60, noise=noise, checkpoint=path)
    for _ in range(15):
        step(saved)
    copy = shutil.copy(path, path.with_name("copy.pgpe"))
    monkeypatch.setattr("pgpeopt.storage.snapshot._source_hash", lambda: "later")
    with pytest.warns(UserWarning, match="another release"):
        loaded = load(copy)
    for name in ("history_", "pending_", "best_params_", "best_score_", "best_score_se_", "mean_", "n_iter_"):
        np.testing.assert_equal(getattr(loaded, name), getattr(saved, name), err_msg=name)
    for name in ("rate", "depth", "q", "w"):
        np.testing.assert_allclose(loaded.sigma_[name], saved.sigma_[name])
    assert loaded.fit(PROBLEMS["named"][1]).n_evals_ == 60


def test_the_checkpoint_of_the_first_release_still_opens(path):
    """Never write this fixture again: it stands for the files that users hold."""
    shutil.copy(Path(__file__).with_name("release-0.1.pgpe"), path)
    with pytest.warns(UserWarning, match="another release"):
        optimizer = load(path)
    assert (optimizer.n_evals_, len(optimizer.pending_), optimizer.max_evals) == (30, 2, 80)
    assert optimizer.history_["status"].tolist().count("failed") == 1

    def f(rate, depth, loss):
        return -((np.log10(rate) + 2) ** 2) - abs(depth - 5) + (loss == "l2")

    best = optimizer.best_score_
    assert best == f(**optimizer.best_params_) == np.nanmax(optimizer.history_["score"])
    assert optimizer.fit(f).best_score_ >= max(best, 0.99)
    assert load(path).n_evals_ == 80
