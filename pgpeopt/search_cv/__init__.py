"""Hyperparameter search by cross-validation, on the public interfaces of scikit-learn and of `PGPE`."""

from pgpeopt.search_cv.estimator import PGPESearchCV

__all__ = ["PGPESearchCV"]
