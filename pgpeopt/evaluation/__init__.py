"""Run an objective, and turn trouble into a status."""
