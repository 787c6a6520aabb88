"""PGPE inside other libraries: a method for SciPy's ``minimize``, and a sampler for Optuna."""

from typing import TYPE_CHECKING, Any

from pgpeopt.extras import require
from pgpeopt.integrations.scipy_method import minimize_pgpe

if TYPE_CHECKING:
    from pgpeopt.integrations.sampler import PGPESampler

__all__ = ["PGPESampler", "minimize_pgpe"]


def __getattr__(name: str) -> Any:
    # The sampler derives from a class of Optuna's, which SciPy's users need not have.
    if name == "PGPESampler":
        require("optuna", extra="optuna")
        from pgpeopt.integrations.sampler import PGPESampler

        return PGPESampler
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
