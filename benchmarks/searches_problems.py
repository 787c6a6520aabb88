"""The scikit-learn searches of `benchmarks.searches`, written as for ``RandomizedSearchCV``.

The data are small, so that a fit takes milliseconds. A seed draws the data, or which rows are held out.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from scipy.stats import loguniform, randint, uniform
from sklearn.datasets import (
    load_breast_cancer,
    load_diabetes,
    load_digits,
    make_classification,
    make_friedman1,
)
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor


class Problem(NamedTuple):
    estimator: Any
    distributions: list[dict[str, Any]]
    scoring: str
    data: tuple[Any, Any]
    #: The rows that the search sees. The others are held out.
    n_train: int


def svc_digits(seed: int) -> Problem:
    """The kernel decides which parameters exist."""
    X, y = load_digits(return_X_y=True)
    shared = {"C": loguniform(1e-3, 1e3), "gamma": loguniform(1e-4, 10)}
    distributions = [
        {**shared, "kernel": ["rbf"]},
        {**shared, "kernel": ["poly"], "degree": randint(2, 6), "coef0": uniform(0, 2)},
        {**shared, "kernel": ["sigmoid"], "coef0": uniform(-2, 4)},
    ]
    return Problem(SVC(), distributions, "accuracy", (X / 16, y), 400)


def svr_friedman(seed: int) -> Problem:
    pipeline = Pipeline([("select", SelectKBest(f_regression)), ("model", SVR(max_iter=5000))])
    distributions = {
        "select__k": randint(2, 13),
        "model__C": loguniform(1e-2, 1e3),
        "model__gamma": loguniform(1e-3, 1e2),
        "model__epsilon": loguniform(1e-2, 10),
    }
    return Problem(
        pipeline, [distributions], "r2", make_friedman1(2300, 12, noise=1.0, random_state=seed), 300
    )


def tree_friedman(seed: int) -> Problem:
    distributions = {
        "max_depth": randint(2, 21),
        "min_samples_leaf": randint(1, 51),
        "min_samples_split": randint(2, 51),
        "max_features": uniform(0.1, 0.9),
        "ccp_alpha": loguniform(1e-4, 10),
        "splitter": ["best", "random"],
    }
    data = make_friedman1(4000, 10, noise=1.0, random_state=seed)
    return Problem(DecisionTreeRegressor(random_state=0), [distributions], "r2", data, 2000)


def nystroem_diabetes(seed: int) -> Problem:
    pipeline = Pipeline([("map", Nystroem(random_state=0)), ("model", Ridge())])
    distributions = {
        "map__kernel": ["rbf", "laplacian"],
        "map__gamma": loguniform(1e-2, 1e3),
        "map__n_components": randint(5, 101),
        "model__alpha": loguniform(1e-6, 1e2),
    }
    return Problem(pipeline, [distributions], "r2", load_diabetes(return_X_y=True), 300)


def boosting_generated(seed: int) -> Problem:
    """Ten parameters."""
    distributions = {
        "learning_rate": loguniform(0.01, 1),
        "max_iter": randint(5, 26),
        "max_leaf_nodes": randint(2, 17),
        "max_depth": randint(1, 9),
        "min_samples_leaf": randint(2, 61),
        "l2_regularization": loguniform(1e-3, 1e2),
        "max_features": uniform(0.1, 0.9),
        "max_bins": [4, 8, 16, 32],
        "interaction_cst": [None, "no_interactions"],
        "class_weight": [None, "balanced"],
    }
    data = make_classification(2500, 8, n_informative=5, weights=[0.7], flip_y=0.03, random_state=seed)
    return Problem(HistGradientBoostingClassifier(random_state=0), [distributions], "neg_log_loss", data, 500)


def network_digits(seed: int) -> Problem:
    """Eleven parameters, of which the solver chooses eight or nine."""
    X, y = load_digits(return_X_y=True)
    shared = {
        "hidden_layer_sizes": [8, 16, 32, 64],
        "activation": ["relu", "tanh", "logistic"],
        "alpha": loguniform(1e-6, 10),
        "batch_size": [32, 64, 128],
        "learning_rate_init": loguniform(1e-4, 1),
    }
    distributions = [
        {**shared, "solver": ["sgd"], "momentum": uniform(0, 0.99), "nesterovs_momentum": [True, False]},
        {
            **shared,
            "solver": ["adam"],
            "beta_1": uniform(0.5, 0.49),
            "beta_2": uniform(0.8, 0.199),
            "epsilon": loguniform(1e-9, 1e-2),
        },
    ]
    network = MLPClassifier(max_iter=8, random_state=0)
    return Problem(network, distributions, "neg_log_loss", (X / 16, y), 400)


def pipeline_cancer(seed: int) -> Problem:
    """A choice of three models, each with parameters of its own."""
    pipeline = Pipeline([("scale", StandardScaler()), ("reduce", PCA()), ("model", SVC())])
    shared = {
        "scale": [StandardScaler(), MinMaxScaler(), "passthrough"],
        "reduce__n_components": randint(1, 21),
        "reduce__whiten": [False, True],
    }
    distributions = [
        {**shared, "model": [LogisticRegression(solver="liblinear")], "model__C": loguniform(1e-4, 1e3)},
        {**shared, "model": [SVC()], "model__C": loguniform(1e-2, 1e3), "model__gamma": loguniform(1e-4, 10)},
        {
            **shared,
            "model": [KNeighborsClassifier()],
            "model__n_neighbors": randint(1, 41),
            "model__weights": ["uniform", "distance"],
        },
    ]
    return Problem(pipeline, distributions, "roc_auc", load_breast_cancer(return_X_y=True), 350)


PROBLEMS = {
    problem.__name__: problem
    for problem in (
        svc_digits,
        svr_friedman,
        tree_friedman,
        nystroem_diabetes,
        boosting_generated,
        network_digits,
        pipeline_cancer,
    )
}
