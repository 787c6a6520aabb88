"""Estimators side by side, on equal budgets and seeds."""

from pgpeopt.comparison.result import Comparison
from pgpeopt.comparison.runs import compare

__all__ = ["Comparison", "compare"]
