import io
from typing import Annotated

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC

import pgpeopt
from pgpeopt import PGPE, Integer, Real, plot

plt.switch_backend("agg")
PLOTS = [plot.progress, plot.parameters, plot.importance]
ODD = r"$\bad{$ <b>"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return ax


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label))


def bars(ax):
    return {
        name.get_text(): bar.get_width() for name, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
    }


def told(candidates, scores, **settings):
    return PGPE(x0=np.zeros(np.shape(candidates)[1]), noise=False, surrogate=False, **settings).tell(
        candidates, scores
    )


@pytest.fixture(scope="module")
def mixed():
    def score(rate, depth, idle=0.0, **rest):
        return np.nan if depth == 5 else -((np.log10(rate) + 4) ** 2) - 0.1 * (rest[ODD] is None)

    space = {
        "rate": Real(1e-6, 1, log=True),
        "depth": Integer(1, 9),
        ODD: [None, ODD, (64, 64)],
        "idle": Real(0, 1, when={ODD: [ODD]}),
    }
    with pytest.warns(UserWarning, match="failed"):
        return PGPE(space=space, max_evals=80, random_state=0).fit(score)


@pytest.mark.parametrize("function", PLOTS)
def test_each_draws_on_the_axes_given_and_keeps_text_as_text(function, mixed):
    figure, (ax, other) = plt.subplots(2)
    assert drawn(function(mixed, ax=ax)) is ax
    assert plt.get_fignums() == [figure.number]
    assert not other.has_data()


def test_progress_shows_the_best_so_far_and_the_failures(mixed):
    ax, history = plot.progress(mixed), mixed.history_
    places, best = line(ax, "best so far").get_data()
    assert best.tolist() == np.fmax.accumulate(history["score"])[places - 1].tolist()
    assert best[-1] == mixed.best_score_
    assert (line(ax, "failed").get_xdata() - 1).tolist() == np.flatnonzero(
        history["status"] == "failed"
    ).tolist()


def test_progress_shows_restarts_the_step_size_and_a_score_of_zero():
    opt = PGPE(x0=[1.0], direction="minimize", max_evals=1500, surrogate=False, random_state=0)
    ax = drawn(plot.progress(opt.fit(lambda x: max(x[0] ** 2 - 1e-12, 0))))
    restarts = next(each for each in ax.collections if each.get_label() == "restart")
    assert len(restarts.get_segments()) == opt.history_["restart"][-1] > 0
    assert line(ax.figure.axes[1], "step size").get_ydata().tolist() == opt.history_["step_size"].tolist()
    assert ax.get_yscale() == "symlog"
    assert ax.get_ylim()[0] < 0


def test_under_noise_the_luckiest_draw_is_not_shown_as_the_best():
    opt = PGPE(x0=[1.0], max_evals=100, random_state=0)
    opt.fit(lambda x, seed: np.random.default_rng(seed).normal() - x[0] ** 2)
    labels = [text.get_text() for text in drawn(plot.progress(opt)).get_legend().get_texts()]
    assert f"result ({opt.best_score_:.4g} ± {opt.best_score_se_:.2g})" in labels
    assert not any("best" in label for label in labels)


def test_one_wild_score_does_not_flatten_the_rest():
    ax = plot.progress(told(np.arange(30.0)[:, None], [*np.linspace(0.5, 0.9, 29), -1e9]))
    assert -2 < ax.get_ylim()[0] < 0.5
    assert "1 off the scale" in ax.get_legend().get_texts()[0].get_text()


def test_parameters_have_their_own_scales(mixed):
    rate, depth, choice, idle = plot.parameters(mixed).child_axes
    assert [panel.get_yscale() for panel in (rate, depth, idle)] == ["log", "linear", "linear"]
    assert {"None", "(64, 64)"} < {text.get_text() for text in choice.get_yticklabels()}
    assert rate.lines[-1].get_ydata().tolist() == [mixed.best_params_["rate"]]


def test_a_signatures_log_scale_is_known():
    def score(rate: Annotated[float, Real(0.1, 1, log=True)], other=0.0):
        return rate

    (panel,) = plot.parameters(PGPE(max_evals=5).fit(score), names="rate").child_axes
    assert panel.get_yscale() == "log"


def test_importance_finds_the_parameter_that_matters(mixed):
    assert bars(plot.importance(mixed))["rate"] > 0.8


def test_importance_is_a_share_of_variance_and_noise_is_flagged():
    points = np.random.default_rng(0).uniform(size=(300, 3))
    shares = bars(plot.importance(told(points, points @ [2.0, 1.0, 0.0])))
    assert [shares[f"x[{i}]"] for i in range(3)] == pytest.approx([0.8, 0.2, 0], abs=0.08)
    luck = np.random.default_rng(1).normal(size=300)
    assert "too little to trust" in plot.importance(told(points, luck)).get_title()


def test_a_parameter_that_only_drifts_with_the_score_is_not_important():
    rng, drift = np.random.default_rng(0), np.linspace(10, 0, 1000)
    points = np.column_stack([drift + rng.normal(size=1000), drift])
    assert bars(plot.importance(told(points, points[:, 0])))["x[0]"] > 0.95


def test_large_runs_are_drawn_with_few_marks():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(6000, 40))
    opt = told(points, -(points[:, 17] ** 2), covariance="diagonal")
    ax = plot.progress(opt)
    assert len(ax.collections[0].get_offsets()) < 6000
    assert line(ax, "best so far").get_ydata()[-1] == opt.best_score_
    assert drawn(plot.parameters(opt)).images[0].get_array().shape == (40, 600)
    shares = bars(plot.importance(opt))
    assert len(shares) == 20
    assert shares["x[17]"] > 0.9


@pytest.mark.parametrize("scores", [[1.0], [np.nan, np.inf], [0.0, 0.0]])
def test_runs_with_little_to_show(scores):
    opt = told(np.arange(len(scores))[:, None], scores)
    assert drawn(plot.progress(opt)).get_xlim()[1] > len(scores)
    assert len(drawn(plot.parameters(opt)).child_axes) == 1
    with pytest.raises(ValueError, match="10 scores or more"):
        plot.importance(opt)


def test_a_search_is_plotted_by_its_guiding_metric():
    spaces = [{"kernel": ["rbf"], "C": loguniform(1e-3, 1e3)}, {"kernel": ["poly"], "degree": [1, 2, 3]}]
    scoring = {"a": "accuracy", "f": "f1_macro"}
    search = pgpeopt.PGPESearchCV(SVC(), spaces, n_iter=14, cv=2, scoring=scoring, refit="f", random_state=0)
    with pytest.raises(NotFittedError):
        plot.progress(search)
    search.fit(*load_iris(return_X_y=True))
    assert line(plot.progress(search), "best so far").get_ydata()[-1] == search.best_score_
    scales = {panel.get_ylabel(): panel.get_yscale() for panel in drawn(plot.parameters(search)).child_axes}
    assert scales == {"kernel": "linear", "C": "log", "degree": "linear"}
    assert bars(plot.importance(search)).keys() == scales.keys()


def test_a_candidate_that_racing_gave_up_is_neither_failed_nor_the_best():
    search = pgpeopt.PGPESearchCV(SVC(), {"C": loguniform(1e-4, 10)}, n_iter=15, racing=True, random_state=0)
    ax = plot.progress(search.fit(*load_iris(return_X_y=True)))
    places, estimates = line(ax, "given up").get_data()
    assert (places - 1).tolist() == np.flatnonzero(np.isnan(search.cv_results_["mean_test_score"])).tolist()
    assert estimates.max() < line(ax, "best so far").get_ydata()[-1] == search.best_score_
    assert not any(each.get_label().startswith("failed") for each in ax.lines)


def test_mistakes_are_named_and_leave_no_figure(mixed):
    for call, error, message in [
        (lambda: plot.progress(PGPE()), NotFittedError, "Call fit"),
        (lambda: plot.progress(mixed.history_), TypeError, "fitted optimizer"),
        (lambda: plot.progress(mixed, ax=np.empty(2)), TypeError, "one Matplotlib Axes"),
        (lambda: plot.parameters(mixed, names=["rat"]), ValueError, "'rate'"),
        (lambda: plot.parameters(told(np.zeros((1, 1001)), [0.0])), ValueError, "too many"),
        (lambda: plot.importance(told(np.eye(12), np.ones(12))), ValueError, "Every score is the same"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert not plt.get_fignums()
