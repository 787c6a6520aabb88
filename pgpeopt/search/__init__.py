"""The search: distribution, sampling, step size, restarts and surrogate. It minimises a loss."""
