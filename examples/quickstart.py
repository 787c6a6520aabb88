"""Tune a support vector classifier on scikit-learn's handwritten digits.

The function's signature says what to tune and where to start. Run: python examples/quickstart.py
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.svm import SVC

from pgpeopt import PGPE

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, train_size=600, stratify=y, random_state=0)


def model(log_c: float, log_gamma: float) -> SVC:
    return SVC(C=10**log_c, gamma=10**log_gamma)


def accuracy(log_c: float = 0.0, log_gamma: float = -3.0) -> float:
    return cross_val_score(model(log_c, log_gamma), X_train, y_train, cv=3).mean()


def held_out(log_c: float, log_gamma: float) -> float:
    return model(log_c, log_gamma).fit(X_train, y_train).score(X_test, y_test)


optimizer = PGPE(sigma_init=1.0, max_evals=60, random_state=0, verbose=True).fit(accuracy)

best = optimizer.best_params_
print(f"Settings found: C={10 ** best['log_c']:.3g}, gamma={10 ** best['log_gamma']:.3g}")
print(f"Cross-validated accuracy: {optimizer.best_score_:.3f}, after {optimizer.n_evals_} evaluations")
print(f"Held-out accuracy before: {held_out(0.0, -3.0):.3f}")
print(f"Held-out accuracy after:  {held_out(**best):.3f}")
