"""Models of the loss, which save evaluations."""
