"""Keep the search distribution of use in a domain with bounds, whole numbers and constraints."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from pgpeopt.search.gaussian import Gaussian
from pgpeopt.space.domain import Domain

#: Samples outside the domain are evaluated at its edge. The mean may lie this many sigmas outside, so
#: that most samples meet an optimum on the edge exactly, while some still look inside.
MARGIN = 1.0
#: The greatest sigma, as a share of the range.
WIDEST = 0.5
#: A sample leaves each settled whole number with the chance (d * population) ** -LEAVING, or the
#: second number if that is less.
LEAVING, MOST_LEAVING = 0.75, 0.3


def cornered(gaussian: Gaussian, domain: Domain) -> bool:
    """Whether the mean lies on or past a bound in every real coordinate."""
    outside = ((gaussian.mean <= domain.low) | (gaussian.mean >= domain.high))[~domain.discrete]
    return bool(outside.all() and domain.extent[~domain.discrete].any())


def confine(gaussian: Gaussian, domain: Domain, population: int) -> None:
    """Limit the spread and the mean after an update."""
    if domain.has_bounds or not domain.plain:
        # A coordinate without effect would drift in size, and so seem never to settle.
        idle = domain.unordered | (domain.extent == 0)
        sigma = np.where(idle, domain.scale, np.minimum(gaussian.sigma, WIDEST * domain.extent))
        low, high = domain.low - MARGIN * sigma, domain.high + MARGIN * sigma
        if domain.discrete.any():
            leaving = min(MOST_LEAVING, (domain.dim * population) ** -LEAVING)
            sigma = np.maximum(sigma, domain.spacing(gaussian.mean) * (-0.5 / ndtri(0.5 * leaving)))
            low, high = np.where(domain.discrete, domain.outermost, (low, high))
        gaussian.sigma = sigma
        gaussian.hold_back(np.minimum(np.maximum(gaussian.mean, low), high))
    if domain.constraints is not None and not domain.constraints.allows(gaussian.mean):
        inside = np.clip(gaussian.mean, domain.low, domain.high)
        pull = domain.evaluated(inside[None])[0] - inside
        distance = float(np.linalg.norm(gaussian.whiten(pull)))
        gaussian.hold_back(gaussian.mean + pull * max(0.0, 1 - MARGIN / max(distance, MARGIN)))
